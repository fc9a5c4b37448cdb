package cmdtable

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/glob"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

// pattern is a command's first words, and flags that may stand anywhere. Each is a list of alternatives.
type pattern struct{ words, flags [][]string }

// readPattern reads a pattern of the named programs, and refuses the slips that would make it match nothing.
func readPattern(n yamlfile.Node, names []string) (p pattern) {
	text := n.Pattern()
	switch first, _, more := strings.Cut(text, " "); {
	case strings.Contains(text, ", "):
		n.Fail("%q has a comma: put a list of patterns in [ ]", text)
	case strings.ContainsAny(text, "–—"):
		n.Fail("%q has a long dash: type - or --", text)
	case more && slices.Contains(names, first):
		n.Fail("%q starts with the program's name: leave that out", text)
	}
	for part := range strings.FieldsSeq(text) {
		choices := strings.Split(part, "|")
		if slices.ContainsFunc(choices, func(c string) bool { return strings.Trim(c, "-") == "" || isFlag(c) != isFlag(part) }) {
			n.Fail("%q in %q is not a word or a flag, or several of one sort joined by |", part, text)
		}
		if isFlag(part) {
			p.flags = append(p.flags, choices)
		} else {
			p.words = append(p.words, strings.Split(strings.ToLower(part), "|"))
		}
	}
	if len(p.words)+len(p.flags) == 0 {
		n.Fail(`a command's pattern is empty; to match every command, write "*"`)
	}
	return p
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// line is a command's arguments, up to a "--".
type line struct {
	operands []operand
	// flags holds each flag that is on, by its name and as NAME=VALUE.
	flags map[string]bool
}

type operand struct {
	text string
	// mayBeValue is true if it follows a flag that is not known to take a value.
	mayBeValue bool
}

func readLine(args, valued []string) line {
	l, previous := line{flags: map[string]bool{}}, ""
	for _, arg := range args {
		if arg == "--" {
			break
		}
		if previous != "" {
			l.flags[previous+"="+arg] = true
		}
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case slices.Contains(valued, previous):
			previous = ""
		case !isFlag(arg):
			l.operands, previous = append(l.operands, operand{strings.ToLower(arg), previous != ""}), ""
		case joined:
			l.flags[name], l.flags[arg], previous = IsOn(value), true, ""
		default:
			l.flags[arg], previous = true, arg
			if negated, ok := strings.CutPrefix(arg, "--no-"); ok {
				l.flags["--"+negated] = false
			} else if arg[1] != '-' && len(arg) <= len("-abc") && !slices.Contains(valued, arg[:2]) { // a longer one is more likely a word
				for _, letter := range arg[1:] {
					l.flags["-"+string(letter)] = true
				}
			}
		}
	}
	return l
}

// IsOn reports whether a switch with this value is on. It is off in --dry-run=false.
func IsOn(value string) bool {
	return !slices.Contains([]string{"false", "f", "0", "no", "none", "off"}, strings.ToLower(value))
}

func (p pattern) matches(l line) bool {
	for _, choices := range p.flags {
		if !slices.ContainsFunc(choices, l.has) {
			return false
		}
	}
	// reached[i] is true if the operands so far can be the first i words.
	reached := make([]bool, len(p.words)+1)
	reached[0] = true
	for _, o := range l.operands {
		for i := len(p.words) - 1; i >= 0; i-- {
			if reached[i] && slices.ContainsFunc(p.words[i], func(want string) bool { return glob.Text(want, o.text) }) {
				reached[i+1] = true
			}
			reached[i] = reached[i] && o.mayBeValue
		}
	}
	return reached[len(p.words)] || len(p.words) == 1 && p.words[0][0] == "*"
}

func (l line) has(want string) bool {
	if !strings.Contains(want, "*") {
		return l.flags[want]
	}
	for flag, on := range l.flags {
		if on && strings.Contains(flag, "=") == strings.Contains(want, "=") && glob.Text(want, flag) {
			return true
		}
	}
	return false
}
