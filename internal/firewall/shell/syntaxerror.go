package shell

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parseScript is parse for a whole script, with two faults read as a shell
// reads them. Any other fault is returned: the shell that runs the script may
// accept what this parser does not.
func parseScript(code string) (*syntax.File, error) {
	file, err := parse(code)
	fault, ok := errors.AsType[syntax.ParseError](err)
	if !ok {
		return file, err
	}
	// A here-document that is never closed runs to the end of the script.
	if delimiter, ok := strings.CutPrefix(fault.Text, "unclosed here-document `"); ok {
		if file, retry := parse(code + "\n" + strings.TrimSuffix(delimiter, "`") + "\n"); retry == nil {
			return file, nil
		}
	}
	if at := int(fault.Pos.Offset()); at <= len(code) && runsNothing(code[:at], code[at:], fault.Text) {
		return &syntax.File{}, nil
	}
	return nil, err
}

// runsNothing reports whether every shell gives up on a script at this fault,
// before it has named any program. Models do emit such scraps, and a person who
// is asked about one has nothing to decide.
func runsNothing(before, after, fault string) bool {
	switch {
	case strings.ContainsAny(before, "\"'`$\\(){<"):
		return false // only in plain text are shells sure to agree on where the fault is
	case strings.HasPrefix(fault, "reached EOF without closing quote"):
		if strings.ContainsAny(after, "$`") || strings.TrimSpace(before[strings.LastIndexAny(before, "\n;&|")+1:]) == "" {
			return false
		}
	case strings.HasPrefix(fault, "`>") && strings.HasSuffix(fault, "must be followed by a word"):
		// zsh has operators that bash lacks, such as >! and >>|, but none with a third ">" or a gap.
		if next := strings.TrimLeft(after, ">"); next != "" && next[0] > ' ' && !strings.HasPrefix(after, ">>>") {
			return false
		}
	case fault == "`}` can only be used to close a block":
	case fault != "`;` can only immediately follow a statement" || strings.Trim(after, "; \t\n") != "":
		return false
	}
	for command := range strings.FieldsFuncSeq(before, func(r rune) bool { return strings.ContainsRune("\n;&|", r) }) {
		if words := strings.Fields(command); len(words) > 0 && (words[0] != ":" || strings.Contains(command, ">")) {
			return false
		}
	}
	return true
}
