package effect

import (
	"slices"
	"strings"
)

// source is code in any C-like or scripting language, cut into its strings and
// the rest. It is no parser: it need only be right about ordinary code.
type source struct {
	text string
	// bare is the code without strings and comments, in lower case.
	bare     string
	literals []literal
}

// literal is one string, with any that are added to it.
type literal struct {
	text string
	// lead is the code since the string before, and trail that up to the next;
	// both are short and in lower case.
	lead, trail string
	// call is the code from the start of the statement, or of the argument list
	// that is still open; first is true if no other string stands in it.
	call  string
	first bool
	// next is the following string, if it is the next argument.
	next string
	// command is true of $`...`, which Bun, zx and execa hand to a shell.
	command bool
}

// isJoined reports whether the string is only the first part of a path.
func (l literal) isJoined() bool {
	trail := strings.ReplaceAll(l.trail, " ", "")
	return strings.HasSuffix(l.call, "join(") && strings.HasPrefix(trail, ",") || strings.HasPrefix(trail, ")/")
}

func scanSource(text string) *source {
	s := &source{text: text}
	var bare []byte
	mark := 0 // where the code since the last string starts in bare
	for i := 0; i < len(text); {
		ch := text[i]
		if ch == '#' && (i == 0 || text[i-1] <= ' ') || strings.HasPrefix(text[i:], "// ") {
			line, _, _ := strings.Cut(text[i:], "\n")
			i += len(line)
			continue
		}
		value, n := readString(text[i:])
		if n == 0 {
			if 'A' <= ch && ch <= 'Z' {
				ch += 'a' - 'A'
			}
			bare = append(bare, ch)
			i++
			continue
		}
		s.add(literal{text: value, command: ch == '`' && i > 0 && text[i-1] == '$'}, string(bare[mark:]))
		mark, i = len(bare), i+n
	}
	if last := len(s.literals) - 1; last >= 0 {
		s.literals[last].trail = string(bare[mark:min(len(bare), mark+40)])
	}
	s.bare = string(bare)
	return s
}

func (s *source) add(lit literal, gap string) {
	lit.lead = gap[max(0, len(gap)-32):]
	// Closed calls before this one are no part of it, but require("fs").rmSync( is.
	lit.call = gap[strings.LastIndexAny(gap, ";\n")+1:]
	if open := strings.TrimRight(gap, " \t\n["); strings.HasSuffix(open, "(") {
		lit.call = open[strings.LastIndexAny(open, ";\n")+1:]
	}
	lit.call = lit.call[max(0, len(lit.call)-80):]
	lit.first = strings.Count(lit.call, "(") > 0 && !strings.Contains(lit.call[strings.LastIndexByte(lit.call, '('):], ",") &&
		!strings.HasSuffix(strings.TrimSpace(lit.call), "/")
	if last := len(s.literals) - 1; last >= 0 {
		previous := &s.literals[last]
		joint := strings.TrimSpace(gap)
		if (joint == "+" || joint == "." || gap == "" || gap == " ") && len(previous.text) < 1024 {
			previous.text += lit.text
			return
		}
		previous.trail = gap[:min(len(gap), 40)]
		if joint = strings.TrimLeft(joint, ")"); joint == "," || joint == ", mode=" {
			previous.next = lit.text
		}
	}
	s.literals = append(s.literals, lit)
}

// readString returns the string at the start of text, and its length there.
func readString(text string) (value string, length int) {
	if text[0] != '"' && text[0] != '\'' && text[0] != '`' {
		return "", 0
	}
	quote := text[:1]
	if strings.HasPrefix(text, quote+quote+quote) {
		quote = text[:3]
	}
	var b strings.Builder
	for i := len(quote); i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], quote):
			return b.String(), i + len(quote)
		case text[i] == '\n' && (quote == `"` || quote == `'`):
			return b.String(), i // not a string after all; its line is lost, not the file
		case text[i] == '\\' && i+1 < len(text) && text[i+1] != '\\' && text[i+1] != quote[0] && isWindowsPath(text[len(quote):]) && text[len(quote)] != '\\':
			// a raw string, or one that was meant as such
		case text[i] == '\\' && i+1 < len(text):
			if i++; text[i] == 'n' {
				b.WriteByte('\n')
				continue
			}
		}
		b.WriteByte(text[i])
	}
	return b.String(), len(text)
}

// evaluates reports whether the code runs text as code.
func (s *source) evaluates() bool {
	count := 0
	for _, name := range []string{"exec(", "eval(", "eval ", "new function("} {
		for at := 0; ; {
			i := strings.Index(s.bare[at:], name)
			if i < 0 {
				break
			}
			at += i + 1
			if isCall := at == 1 || strings.ContainsRune(" \n\t;(=>{,:", rune(s.bare[at-2])); isCall && !strings.HasSuffix(s.bare[:at-1], "def ") {
				count++
			}
		}
	}
	for _, lit := range s.literals { // a fixed command line, as Node.js's exec takes, runs nothing that came in
		isFixed := !strings.ContainsAny(lit.text, "({$") && (strings.HasPrefix(lit.trail, ")") || strings.HasPrefix(lit.trail, ","))
		if before, ok := strings.CutSuffix(strings.ReplaceAll(lit.lead, "eval(", "exec("), "exec("); ok && isFixed && strings.TrimRight(before, " \n\t;(") != before {
			count--
		}
	}
	return count > 0 || strings.Contains(s.bare, ".then(eval)")
}

// writes reports whether the code writes any file.
func (s *source) writes() bool {
	return containsAny(s.bare, slices.Concat(writeCalls, []string{".write_text(", ".write_bytes(", ".write(", "json.dump(", "shutil.copy", "shutil.move", "os.rename(", "os.replace("})...) ||
		slices.ContainsFunc(s.literals, func(lit literal) bool { return lit.text == ">" || lit.text == ">>" })
}
