package powershell

import (
	"strconv"
	"strings"
)

func (p *parser) startsVariable() bool {
	return p.sees("$") && (isName(p.peek(1)) || strings.IndexByte("{?$^", p.peek(1)) >= 0)
}

func (p *parser) variable() *node {
	p.at++
	start := p.at
	switch {
	case p.eat("{"):
		return tree(variable, unscoped(strings.ToLower(strings.ReplaceAll(p.until("}"), "`", ""))))
	case p.sees("?$^"):
		p.at++
	default:
		if p.span(isName); p.sees(":") && p.peek(1) != ':' {
			if p.at++; p.span(isName) == "" {
				p.fail("a variable's name after the colon")
			}
		}
	}
	return tree(variable, unscoped(strings.ToLower(p.src[start:p.at])))
}

// unscoped drops a name's scope: all scopes are taken for one.
func unscoped(name string) string {
	if scope, rest, ok := strings.Cut(name, ":"); ok && oneOf(scope, "global", "script", "local", "private", "using", "variable") {
		return rest
	}
	return name
}

// parts gathers the pieces of a string.
type parts struct {
	nodes []*node
	text  strings.Builder
}

func (s *parts) add(n *node) {
	s.nodes = append(s.nodes, tree(literal, s.text.String()), n)
	s.text.Reset()
}

func (s *parts) node() *node {
	last := tree(literal, s.text.String())
	if s.nodes == nil {
		return last
	}
	return tree(template, "", append(s.nodes, last)...)
}

// quoted reads a string or a here-string.
func (p *parser) quoted() *node {
	var s parts
	if !p.eat("@") {
		p.inQuotes(&s)
		return s.node()
	}
	if !p.sees("'\"") {
		p.fail("a value")
	}
	end := "\n" + p.rest()[:1] + "@"
	p.at++
	if p.span(func(c byte) bool { return c == ' ' || c == '\t' }); !p.sees("\n") {
		p.fail("a line break after the start of a here-string")
	}
	if end[1] == '\'' {
		return tree(literal, strings.TrimPrefix(p.until(end), "\n"))
	}
	if !p.eat(end) {
		for p.at++; !p.eat(end); {
			p.expandable(&s)
		}
	}
	return s.node()
}

// inQuotes reads from a quote to its partner. Twice the quote stands for one.
func (p *parser) inQuotes(s *parts) {
	quote := p.rest()[:1]
	for p.at++; ; {
		switch {
		case quote == "'":
			s.text.WriteString(p.until(quote))
		case !p.eat(quote):
			p.expandable(s)
			continue
		}
		if !p.eat(quote) {
			return
		}
		s.text.WriteString(quote)
	}
}

// expandable reads one character, escape, variable or subexpression.
func (p *parser) expandable(s *parts) {
	switch {
	case p.done():
		p.fail("a closing quote")
	case p.startsVariable():
		s.add(p.variable())
	case strings.HasPrefix(p.rest(), "$("):
		s.add(p.primary())
	case p.eat("`u{"):
		code, err := strconv.ParseUint(p.until("}"), 16, 21)
		if err != nil {
			p.fail("a code point")
		}
		s.text.WriteRune(rune(code))
	case p.sees("`") && p.peek(1) != 0:
		c := p.peek(1)
		if i := strings.IndexByte("0abefnrtv", c); i >= 0 {
			c = "\x00\a\b\x1b\f\n\r\t\v"[i]
		}
		s.text.WriteByte(c)
		p.at += 2
	default:
		s.text.WriteByte(p.peek(0))
		p.at++
	}
}

// bareWord reads a word that does not start with a quote, though it may hold some.
func (p *parser) bareWord() *node {
	if endsWord(p.peek(0)) {
		p.fail("a word")
	}
	var s parts
	for !endsWord(p.peek(0)) {
		if p.sees("'\"") {
			p.inQuotes(&s)
		} else {
			p.expandable(&s)
		}
	}
	return s.node()
}
