package shell

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parseScript is parse for a whole script, with two syntax errors read as a shell
// reads them. Any other error is returned: the shell that runs the script may
// accept what this parser does not.
func parseScript(code string) (*syntax.File, error) {
	file, err := parse(code)
	syntaxErr, ok := errors.AsType[syntax.ParseError](err)
	if !ok {
		return file, err
	}
	// A here-document that is never closed runs to the end of the script.
	if delimiter, ok := strings.CutPrefix(syntaxErr.Text, "unclosed here-document `"); ok {
		if file, retry := parse(code + "\n" + strings.TrimSuffix(delimiter, "`") + "\n"); retry == nil {
			return file, nil
		}
	}
	if at := int(syntaxErr.Pos.Offset()); at <= len(code) && runsNothing(code[:at], code[at:], syntaxErr.Text) {
		return &syntax.File{}, nil
	}
	return nil, err
}

// runsNothing reports whether every shell gives up on a script at this error,
// before it has named any program. Models do emit such fragments, and there
// is no point in asking the user about one.
func runsNothing(before, after, syntaxErr string) bool {
	switch {
	case strings.ContainsAny(before, "\"'`$\\(){<"):
		return false // only in plain text are shells sure to agree on where the error is
	case strings.HasPrefix(syntaxErr, "reached EOF without closing quote"):
		if strings.ContainsAny(after, "$`") || strings.TrimSpace(before[strings.LastIndexAny(before, "\n;&|")+1:]) == "" {
			return false
		}
	case strings.HasPrefix(syntaxErr, "`>") && strings.HasSuffix(syntaxErr, "must be followed by a word"):
		// zsh has operators that bash lacks, such as >! and >>|, but none with a third ">" or a gap.
		if next := strings.TrimLeft(after, ">"); next != "" && next[0] > ' ' && !strings.HasPrefix(after, ">>>") {
			return false
		}
	case syntaxErr == "`}` can only be used to close a block":
	case syntaxErr != "`;` can only immediately follow a statement" || strings.Trim(after, "; \t\n") != "":
		return false
	}
	for command := range strings.FieldsFuncSeq(before, func(r rune) bool { return strings.ContainsRune("\n;&|", r) }) {
		if words := strings.Fields(command); len(words) > 0 && (words[0] != ":" || strings.Contains(command, ">")) {
			return false
		}
	}
	return true
}
