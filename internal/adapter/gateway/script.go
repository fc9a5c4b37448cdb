package gateway

import (
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
)

// callsOfScript returns the literal tool calls in one of Codex's JavaScript programs. A program that
// may make others is logged as not inspected.
func (s *session) callsOfScript(c call) (events []event.Event) {
	if s.hooked {
		return nil // hooks see each call as the program makes it
	}
	calls, complete := literalCalls(c.args.Text())
	if !complete {
		s.x.logUninspected(event.Allow, c.tool, "a JavaScript program computes its tool calls, which only Codex's hooks can see")
	}
	for _, inner := range calls[:min(len(calls), maxCalls)] {
		inner.id = c.id
		events = append(events, inner.event())
	}
	return events
}

// literalCalls finds each tools.NAME(LITERAL). It is complete if the program
// uses "tools" in no other way, and has no plain means to run a text as code.
func literalCalls(program string) (calls []call, complete bool) {
	complete = true
	for s := (&script{rest: program}); s.skipSpace(); {
		if s.rest[0] == '"' || s.rest[0] == '\'' { // a template can hold code, so it is read as such
			if ahead := (script{rest: s.rest}); ahead.text() != nil {
				complete = complete && !strings.Contains(s.rest[:len(s.rest)-len(ahead.rest)], "tools")
				s.rest = ahead.rest
				continue
			}
		}
		switch word := s.word(); word {
		case "":
			complete = complete && s.rest[0] != '\\'
			s.rest = s.rest[1:]
		case "eval", "Function", "globalThis", "constructor", "this", "import":
			complete = false
		case "tools":
			c, ok := s.call()
			if complete = complete && ok; ok {
				calls = append(calls, c)
			}
		}
	}
	return calls, complete && len(calls) <= maxCalls
}

// script reads the literals of JavaScript. Its methods return nil for anything else.
type script struct {
	rest  string
	depth int
}

func (s *script) skipSpace() (more bool) {
	s.rest = strings.TrimLeft(s.rest, " \t\r\n")
	return s.rest != ""
}

func (s *script) take(mark string) (found bool) {
	s.skipSpace()
	s.rest, found = strings.CutPrefix(s.rest, mark)
	return found
}

func (s *script) word() string {
	s.skipSpace()
	word := s.rest
	s.rest = strings.TrimLeft(s.rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$")
	return word[:len(word)-len(s.rest)]
}

func (s *script) call() (c call, ok bool) {
	if !s.take(".") {
		return c, false
	}
	if c.tool = s.word(); c.tool == "" || !s.take("(") {
		return c, false
	} else if s.take(")") {
		return c, true
	}
	c.args = s.value()
	s.take(",")
	return c, c.args != nil && s.take(")")
}

func (s *script) value() *tree.Node {
	const deepest = 32
	s.depth++
	defer func() { s.depth-- }()
	switch {
	case !s.skipSpace() || s.depth > deepest:
		return nil
	case s.take("{"):
		return s.list(tree.Build("{}"), "}")
	case s.take("["):
		return s.list(tree.Array(), "]")
	case strings.IndexByte("\"'`", s.rest[0]) >= 0:
		return s.text()
	}
	word := s.word()
	if word == "tools" {
		s.rest = "" // what follows is not read, and the program counts as incomplete
	}
	scalar, _ := tree.Parse([]byte(word))
	return scalar
}

func (s *script) list(into *tree.Node, end string) *tree.Node {
	for !s.take(end) {
		key := ""
		if into.IsObject() {
			if key = s.word(); key == "" {
				key = s.text().Text()
			}
			if !s.take(":") {
				return nil
			}
		}
		value := s.value()
		if value == nil || len(into.Items()) >= maxCalls {
			return nil
		}
		if into.Set(key, value).Append(value); !s.take(",") && !strings.HasPrefix(s.rest, end) {
			return nil
		}
	}
	return into
}

func (s *script) text() *tree.Node {
	if s.rest == "" || strings.IndexByte("\"'`", s.rest[0]) < 0 {
		return nil
	}
	quote := s.rest[0]
	var text strings.Builder
	for s.rest = s.rest[1:]; s.rest != ""; {
		switch next := s.rest[0]; {
		case next == quote:
			s.rest = s.rest[1:]
			return tree.String(text.String())
		case quote == '`' && strings.HasPrefix(s.rest, "${"), quote != '`' && next == '\n':
			return nil
		case next != '\\' || len(s.rest) < 2:
			text.WriteByte(next)
			s.rest = s.rest[1:]
		case strings.IndexByte("bfnrtvxu0123456789\r\n", s.rest[1]) < 0:
			text.WriteByte(s.rest[1])
			s.rest = s.rest[2:]
		default:
			char, _, rest, err := strconv.UnquoteChar(s.rest, quote)
			if err != nil {
				return nil
			}
			text.WriteRune(char)
			s.rest = rest
		}
	}
	return nil
}
