package shell

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// Models often write commands that no shell accepts, and there is no point in asking the user about
// one. But a shell runs the lines before the error, an interactive one those after it too, and zsh
// takes some of what bash refuses. So an everyday slip is mended, and all of the script is judged.
// Any other error stands: there, a shell may well accept what this parser does not.

const maxMends = 48

// Parses reports whether code is valid for bash as it stands.
func Parses(code string) bool {
	_, err := parse(code)
	return err == nil
}

// script is a parsed script.
type script struct {
	*syntax.File
	// slipLine is that of the first slip that was mended, or 0.
	slipLine uint
	// aside holds the text that mending took out of the script's flow.
	aside []string
}

// follow takes a mended script as one that may or may not run.
func (sh *Shell) follow(s script, stdin Value) Value {
	if s.slipLine == 0 {
		return sh.stmts(s.Stmts, stdin)
	}
	dir := sh.Dir
	out := sh.branch(s.Stmts, stdin)
	for _, text := range s.aside {
		sh.Sub().RunFragment(text)
	}
	if s.slipLine == 1 && sh.depth == 0 { // nothing ran, so the next call starts where this one did
		sh.Dir = dir
	}
	return out
}

// parseScript is parse with slips mended.
func (sh *Shell) parseScript(code string) (s script, first error) {
	for range maxMends {
		file, err := parse(code)
		if s.File = file; err == nil {
			return s, nil
		} else if first == nil {
			first = err
		}
		slip, ok := errors.AsType[syntax.ParseError](err)
		if foreign, is := errors.AsType[syntax.LangError](err); is {
			slip, ok = syntax.ParseError{Pos: foreign.Pos, Text: foreign.Feature}, true
		}
		if !ok || int(slip.Pos.Offset()) > len(code) || !sh.Spend(len(code)) {
			break
		}
		mended, taken, ok := mend(code, int(slip.Pos.Offset()), slip.Text)
		if !ok {
			break
		}
		if code, s.slipLine = mended, cmp.Or(s.slipLine, slip.Pos.Line()); taken != "" {
			s.aside = append(s.aside, taken)
		}
	}
	return script{}, first
}

// slips match the parser's messages. Each captures the token that is missing or in the way.
var slips = sync.OnceValue(func() (s struct{ unclosed, unended, stray, field, zshQualifier, zshBlock *regexp.Regexp }) {
	s.unclosed = regexp.MustCompile("^reached EOF without (?:closing quote|matching `(?:\\$?\\(|\\{)` with) [`\"](.)[`\"]$")
	s.unended = regexp.MustCompile("^(?:unclosed here-document|`\\w+` statement must end with) `(.*)`$")
	s.stray = regexp.MustCompile("^`([^`]+)` (?:can only (?:be used (?:to|in)|immediately follow)|must be followed by a (?:word|statement)$)")
	s.field = regexp.MustCompile(`^\$\{(?:([A-Za-z_]\w*)(?:[^\n{}$"'\\\x60]|'[\w ]*')*)?\}`)
	// This passes over the simple qualifiers, to one that runs code or takes a text between delimiters.
	s.zshQualifier = regexp.MustCompile(`^(?:#q|[-/F.@=p*%bcrwxAIERWXsStUGMTNDn^,]|[amcdlYugfL][A-Za-z]?[-+=]?[\d?]+|[oO][nLlamcdN]|\[[^\]]*\])*[oO]?(?:\+\w|([eugfP])(?s:(.)))`)
	s.zshBlock = regexp.MustCompile(`\b(?:repeat|foreach|nocorrect|coproc|always)\b`)
	return s
})

// mend returns code without the error at an offset.
func mend(code string, at int, message string) (mended, aside string, ok bool) {
	before, rest := code[:at], code[at:]
	if m := slips().unclosed.FindStringSubmatch(message); m != nil {
		if m[1] == ")" || m[1] == "}" {
			return code + "\n" + m[1], "", true
		}
		_, laterLines, _ := strings.Cut(rest, "\n")
		return code + " " + m[1], laterLines, true
	}
	if m := slips().unended.FindStringSubmatch(message); m != nil {
		return code + "\n" + m[1] + "\n", "", true
	}
	// A template's field in another language, such as ${cost:.2f}, is a bad substitution.
	if start := strings.LastIndex(code[:min(at+2, len(code))], "${"); start >= 0 {
		if m := slips().field.FindStringSubmatch(code[start:]); m != nil && at < start+len(m[0]) && !Parses(`: "`+m[0]+`"`) {
			return code[:start] + "${" + cmp.Or(m[1], "_") + "@Q}" + code[start+len(m[0]):], "", true
		}
	}
	switch m := slips().stray.FindStringSubmatch(message); {
	case message == "`foo(` must be followed by `)`", strings.HasSuffix(message, "words and redirects; encountered `(`"):
		if open := strings.IndexByte(rest, '('); open >= 0 {
			return mendParentheses(code, at+open)
		}
	case message == "floating point arithmetic" && strings.HasPrefix(strings.TrimLeft(rest, "0123456789"), "."):
		return before + strings.Replace(rest, ".", "", 1), "", true
	case message == "redirects before compound commands": // unless the parenthesis is part of the file's name
		if open := strings.IndexAny(rest, "({\n"); open > 0 && rest[open] == '(' && len(strings.Fields(strings.TrimLeft(rest[:open+1], "<>"))) == 1 {
			return mendParentheses(code, at+open)
		}
	case strings.HasSuffix(message, "words and redirects; encountered `)`") && strings.HasPrefix(rest, ")"):
		return before + "\n" + rest[1:], "", true
	case message == "statements must be separated by &, ; or a newline" && strings.HasPrefix(rest, "("):
		return mendParentheses(code, at)
	case message == "statements must be separated by &, ; or a newline":
		return before + "\n" + rest, "", true
	case message == "`foo()` must be followed by a statement":
		name, after, _ := strings.Cut(rest, "()")
		return before + name + "\n" + after, "", true
	case message == "`if <cond>` must be followed by `then`" && strings.HasPrefix(rest, "if"):
		return before + rest[len("if"):], "", true
	case m != nil && strings.HasPrefix(rest, m[1]) && !strings.HasPrefix(rest[len(m[1]):], "("):
		gap := "\n"
		if strings.ContainsAny(m[1], "<>") { // the command goes on
			gap = " "
		}
		return before + gap + rest[len(m[1]):], "", true
	}
	return "", "", false
}

// mendParentheses reads parentheses among a command's words as zsh does, as a pattern.
func mendParentheses(code string, open int) (mended, aside string, ok bool) {
	before, length := code[:open], groupLength(code[open:])
	line := before[strings.LastIndexByte(before, '\n')+1:]
	if slips().zshBlock.MatchString(line) {
		return "", "", false
	} else if length == 0 {
		return before + " " + code[open+1:], "", true
	}
	inside, after := code[open+1:open+length-1], code[open+length:]
	qualifiers := strings.NewReplacer(`"`, "", `'`, "", `\`, "").Replace(inside)
	switch {
	case runsCode(qualifiers), (strings.Contains(inside, "$(") || strings.Contains(inside, "`")) && !Parses(inside):
		return "", "", false
	case strings.HasSuffix(before, " ="): // the output of a command, as a file
		return before[:open-1] + "<" + code[open:], "", true
	case inside == "": // what follows is a function's body
		return before + "\n" + after, "", true
	case !strings.ContainsAny(inside, "|(") && strings.IndexAny(after+" ", " \t\n;&|<>") == 0: // qualifiers, which only narrow the word
		return before + after, inside, true
	case !strings.ContainsAny(inside, "|*?[<^#~$`"):
		return before + "'" + strings.NewReplacer("(", "", ")", "").Replace(qualifiers) + "'" + after, inside, true
	}
	return before + "*" + after, inside, true
}

// runsCode reports whether zsh, given text as a pattern's qualifiers, would run code. A bare word
// between two letters, as in "(text, x)", is taken for chance.
func runsCode(text string) bool {
	for {
		m := slips().zshQualifier.FindStringSubmatch(text)
		if m == nil || m[1] == "" {
			return m != nil
		}
		closer := m[2]
		if i := strings.Index("([{<", closer); i >= 0 {
			closer = ")]}>"[i : i+1]
		}
		argument, rest, closed := strings.Cut(text[len(m[0]):], closer)
		if !closed || m[1] == "e" && (closer < "a" || strings.ContainsAny(argument, " \t\n$`{<>;&|/")) {
			return closed
		}
		text = rest
	}
}

// groupLength returns the length of the parentheses with which text starts, or 0 if they are never closed.
func groupLength(text string) int {
	var quote byte
	for i, depth := 0, 0; i < len(text); i++ {
		switch ch := text[i]; {
		case ch == '\\' && quote != '\'':
			i++
		case quote != 0:
			if ch == quote {
				quote = 0
			}
		case ch == '"' || ch == '\'':
			quote = ch
		case ch == '(':
			depth++
		case ch == ')':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}
