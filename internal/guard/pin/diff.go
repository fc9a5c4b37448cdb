package pin

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/cordon/cordon/internal/guard/store"
)

// Line is one line of a difference.
type Line struct {
	// Op is '-' for the pinned definition, '+' for the offered one and ' ' for both.
	Op byte
	// Text is the server's own: escape it for wherever it is shown.
	Text string
}

// Diff compares the definition that p offers with the pinned one. Each change
// has a few lines around it, and "…" stands for the lines between.
func Diff(p store.Pin) (lines []Line) {
	if !Withheld(p) {
		return nil
	}
	hunks := 0
	for line := range strings.Lines(string(diff.Diff("pinned", layOut(p.Pinned), "offered", layOut(p.Offered)))) {
		if line[0] == '@' {
			if hunks++; hunks > 1 {
				lines = append(lines, Line{' ', "…"})
			}
		} else if hunks > 0 { // past the header
			lines = append(lines, Line{line[0], strings.TrimSuffix(line[1:], "\n")})
		}
	}
	return lines
}

// layOut gives each member a line, and each line of a long description too.
func layOut(definition []byte) []byte {
	if len(definition) == 0 {
		return nil
	}
	v := jsontext.Value(canonical(definition))
	v.Indent(jsontext.WithIndent("  "))
	return []byte(strings.NewReplacer(`\\`, `\\`, `\n`, "\\n\n    ").Replace(string(v)) + "\n")
}
