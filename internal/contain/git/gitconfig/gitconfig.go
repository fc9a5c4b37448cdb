// Package gitconfig reads git's configuration format. What it accepts, it reads
// as git does; a few oddities that git lets through are errors here.
package gitconfig

import (
	"errors"
	"fmt"
	"strings"
)

// An Entry is one setting. Section and Name are in lower case.
type Entry struct {
	Section, Subsection, Name string
	Value                     string
	// Bare is set for a name without "=", which git takes as true.
	Bare bool
}

// Key returns the name by which git lists e.
func (e Entry) Key() string {
	if e.Subsection == "" {
		return e.Section + "." + e.Name
	}
	return e.Section + "." + e.Subsection + "." + e.Name
}

// Parse returns the settings in data, in order, without following includes.
// With an error it returns those that came before it.
func Parse(data []byte) ([]Entry, error) {
	text := strings.TrimPrefix(string(data), "\ufeff")
	p := parser{text: strings.ReplaceAll(text, "\r\n", "\n")}
	for p.at < len(p.text) {
		start := p.at
		err := p.item()
		if strings.Contains(p.text[start:min(p.at, len(p.text))], "\x00") {
			err = errors.New("NUL byte")
		}
		if err != nil {
			return p.entries, fmt.Errorf("line %d: %w", 1+strings.Count(p.text[:start], "\n"), err)
		}
	}
	return p.entries, nil
}

type parser struct {
	text                string
	at                  int
	section, subsection string
	entries             []Entry
}

// next returns the next byte; past the end there are only line breaks.
func (p *parser) next() byte {
	p.at++
	if p.at > len(p.text) {
		return '\n'
	}
	return p.text[p.at-1]
}

// span consumes the bytes for which ok holds, which it must not for a line break.
func (p *parser) span(ok func(byte) bool) string {
	start := p.at
	for ok(p.next()) {
	}
	p.at--
	return p.text[start:p.at]
}

func isBlank(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func inName(c byte) bool   { return isLetter(c) || '0' <= c && c <= '9' || c == '-' }
func inLine(c byte) bool   { return c != '\n' }

func (p *parser) item() error {
	switch c := p.next(); {
	case c == '\n' || isBlank(c):
	case c == '#' || c == ';':
		p.span(inLine)
	case c == '[':
		return p.header()
	case isLetter(c):
		p.at--
		return p.setting()
	default:
		return fmt.Errorf("unexpected %q", c)
	}
	return nil
}

func (p *parser) header() error {
	name := strings.ToLower(p.span(func(c byte) bool { return inName(c) || c == '.' }))
	section, sub, hasSub := strings.Cut(name, ".")
	if p.span(isBlank) != "" {
		quoted, err := p.quotedSubsection()
		if err != nil {
			return err
		}
		if hasSub {
			quoted = sub + "." + quoted
		}
		sub, hasSub = quoted, true
	}
	if p.next() != ']' || section == "" || hasSub && sub == "" {
		return errors.New("bad section header")
	}
	p.section, p.subsection = section, sub
	return nil
}

func (p *parser) quotedSubsection() (string, error) {
	if p.next() != '"' {
		return "", errors.New("bad section header")
	}
	var name []byte
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", errors.New("unfinished section header")
		}
		name = append(name, c)
	}
	return string(name), nil
}

func (p *parser) setting() (err error) {
	if p.section == "" {
		return errors.New("setting outside a section")
	}
	e := Entry{Section: p.section, Subsection: p.subsection, Name: strings.ToLower(p.span(inName))}
	p.span(func(c byte) bool { return c == ' ' || c == '\t' })
	switch p.next() {
	case '\n':
		e.Bare = true
	case '=':
		if e.Value, err = p.value(); err != nil {
			return err
		}
	default:
		return errors.New("bad name")
	}
	p.entries = append(p.entries, e)
	return nil
}

// value reads to the end of the line. An unquoted tab or carriage return inside
// a value becomes a space, as in git before 2.45; later versions keep it.
func (p *parser) value() (string, error) {
	var value []byte
	quoted, blanks := false, 0
	for c := p.next(); c != '\n'; c = p.next() {
		if !quoted && isBlank(c) {
			if len(value) > 0 {
				blanks++
			}
			continue
		}
		if !quoted && (c == '#' || c == ';') {
			p.span(inLine)
			continue
		}
		for ; blanks > 0; blanks-- {
			value = append(value, ' ')
		}
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			c = p.next()
			if i := strings.IndexByte(`ntb\"`, c); i >= 0 {
				value = append(value, "\n\t\b\\\""[i])
			} else if c != '\n' {
				return "", errors.New("unknown escape")
			}
		default:
			value = append(value, c)
		}
	}
	if quoted {
		return "", errors.New("unfinished quote")
	}
	return string(value), nil
}
