package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/base/safefile"
)

// This file names the slips of saving and pasting that a parser's own message hides.

const needsQuotes = `; put a value that starts with "*", "!" or "&" in quotes`

func syntaxError(name string, source []byte, err error) error {
	if !safefile.IsUTF16(source) {
		if bytes.IndexByte(source[:min(len(source), 4)], 0) >= 0 {
			return fmt.Errorf("%s: this looks like UTF-32, or UTF-16 without a byte order mark: save it as UTF-8", name)
		}
		for i, line := range bytes.Split(source, []byte("\n")) {
			if !utf8.Valid(line) {
				return fmt.Errorf("%s:%d: this line is not UTF-8: save the file as UTF-8", name, i+1)
			}
		}
	}
	if fault, ok := errors.AsType[*yaml.LoadError](err); ok && fault.Mark.Line > 0 {
		return fmt.Errorf("%s:%d: not valid YAML: %s%s", name, fault.Mark.Line, fault.Message, likelyCause(source, fault.Mark.Line))
	}
	return fmt.Errorf("%s: not valid YAML: %w", name, err)
}

// likelyCause names what pasting leaves in a file. The parser may stumble over a
// no-break space only on the next line.
func likelyCause(source []byte, number int) string {
	if strings.HasPrefix(strings.TrimSpace(safefile.Text(source)), "```") {
		return "; remove the ``` lines around the text"
	}
	return cmp.Or(oddSpace(source, number), bareIndicator(source, number),
		strings.Replace(oddSpace(source, number-1), "this line", "the line before", 1))
}

func lineAt(source []byte, number int) string {
	lines := strings.Split(safefile.Text(source), "\n")
	return lines[min(max(number, 1), len(lines))-1]
}

// oddSpace names white space on a line that looks like a space and is none to YAML.
func oddSpace(source []byte, number int) string {
	switch line := lineAt(source, number); {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "; indent this line with spaces, not tabs"
	case strings.Contains(line, "\u00a0"):
		return "; this line has a no-break space: type an ordinary one"
	}
	return ""
}

// bareIndicator names a pattern such as *.example.com, which YAML takes for an alias.
func bareIndicator(source []byte, number int) string {
	line := lineAt(source, number)
	for _, before := range []string{"- ", ": ", "[", ", "} {
		if strings.Contains(line, before+"*") || strings.Contains(line, before+"!") {
			return needsQuotes
		}
	}
	return ""
}
