// Package dotenv reads .env files, replaces their secret values with
// placeholders, and puts the values back into copies.
//
// The format has no standard, and its readers disagree on the edges. So every
// byte but the syntax belongs to some [Entry], and what is not plainly an
// assignment is kept whole, to be judged as a secret.
package dotenv

import (
	"strings"
	"unicode"
)

// Kind is what an [Entry] is.
type Kind int

// The kinds.
const (
	Assignment Kind = iota
	// Disabled is an assignment in a comment.
	Disabled
	Comment
	// Malformed is any other line. Its Name is what a lenient reader might take for one.
	Malformed
)

// An Entry is a value, a comment, or a line that is neither.
type Entry struct {
	Kind Kind
	Name string
	// Value is as it is written, without the quotes around it.
	Value  string
	Quoted bool
	at     int // where Value starts in the text
}

// outer returns where the value starts and ends, with its quotes.
func (e Entry) outer() (start, end int) {
	if e.Quoted {
		return e.at - 1, e.at + len(e.Value) + 1
	}
	return e.at, e.at + len(e.Value)
}

const blanks = " \t"

// Parse returns the entries of a text, in order.
func Parse(text string) []Entry {
	var p parser
	for at := 0; at < len(text); at++ {
		at = p.line(text, at)
	}
	return p.entries
}

type parser struct{ entries []Entry }

func lineEnd(text string, at int) int {
	if i := strings.IndexAny(text[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(text)
}

func skip(text string, at int, set string) int {
	return len(text) - len(strings.TrimLeft(text[at:], set))
}

// line reads from at to the end of the line, or of the last line of a quoted value, and returns that end.
func (p *parser) line(text string, at int) int {
	at = skip(text, at, blanks+"\ufeff")
	end := lineEnd(text, at)
	line := strings.TrimRight(text[at:end], blanks)
	if line == "" {
		return end
	}
	if line[0] == '#' {
		p.comment(text[:end], at)
		return end
	}
	name, valueAt := cutName(line)
	if valueAt == 0 {
		p.entries = append(p.entries, Entry{Kind: Malformed, Name: name, Value: line, at: at})
		return end
	}
	end, rest := p.value(Entry{Kind: Assignment, Name: name}, text, at+valueAt)
	p.prose(text[:end], rest)
	return end
}

// comment reads the comment whose "#" is at at. text ends where the line does.
func (p *parser) comment(text string, at int) {
	at = skip(text, at, blanks+"#")
	if name, valueAt := cutName(text[at:]); valueAt > 0 && text[at+valueAt-1] == '=' {
		_, at = p.value(Entry{Kind: Disabled, Name: name}, text, at+valueAt)
	}
	p.prose(text, at)
}

func (p *parser) prose(text string, at int) {
	at = skip(text, at, blanks+"#")
	if body := strings.TrimRight(text[at:], blanks); body != "" {
		p.entries = append(p.entries, Entry{Kind: Comment, Value: body, at: at})
	}
}

// cutName returns the last word before the "=" or ":", and where the value starts, which is 0 unless
// line is an assignment.
func cutName(line string) (name string, valueAt int) {
	sign := strings.IndexAny(line, "=:")
	if sign < 0 {
		sign = len(line)
	}
	words := strings.FieldsFunc(line[:sign], func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	if len(words) == 0 {
		return "", 0
	}
	name = words[len(words)-1]
	if sign == len(line) || len(words) > 2 || len(words) == 2 && words[0] != "export" || !isName(name) {
		return name, 0
	}
	value := strings.TrimRight(line[sign+1:], blanks+`"'`)
	switch {
	case line[sign] == ':' && !strings.HasPrefix(value, " "): // user:password
		return name, 0
	case strings.Trim(value, "=") == "" && !strings.Contains(name, "_") && (value != "" || len(pieces(name)) > 1): // the end of base64
		return name, 0
	}
	return name, sign + 1
}

func isName(name string) bool {
	return only(name, letters+digits+"_.-") && only(name[:1], letters+"_") && IsPlain(name)
}

// value adds e with the value at at. It returns the end of the value's last line, and where a comment may follow.
func (p *parser) value(e Entry, text string, at int) (end, rest int) {
	e.at = skip(text, at, blanks)
	end = lineEnd(text, e.at)
	rest = end
	if closing := closingQuote(text, e.at); closing > 0 {
		end = lineEnd(text, closing)
		if rest = skip(text[:end], closing+1, blanks); rest == end || text[rest] == '#' && rest > closing+1 {
			e.Value, e.Quoted, e.at = text[e.at+1:closing], true, e.at+1
			p.entries = append(p.entries, e)
			return end, rest
		}
		rest = end // to some readers what follows the quote is part of the value
	} else {
		for i := e.at; i < end; i++ {
			if text[i] == '#' && i > at && only(text[i-1:i], blanks) {
				rest = i
				break
			}
		}
	}
	e.Value = strings.TrimRight(text[e.at:rest], blanks)
	p.entries = append(p.entries, e)
	return end, rest
}

// closingQuote returns where the quote that opens at at closes, or 0.
func closingQuote(text string, at int) (closing int) {
	if at == len(text) || !only(text[at:at+1], "\"'`") {
		return 0
	}
	for i := at + 1; i < len(text); i++ {
		if text[i] == text[at] {
			return i
		}
		if text[i] == '\\' {
			if i++; i < len(text) && text[i] == text[at] {
				closing = i // unless another follows, the backslash was meant as itself
			}
		}
	}
	return closing
}
