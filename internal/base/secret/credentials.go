package secret

import (
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// credentialLines reads the formats that have no "name=value" in them.
func (s *scanner) credentialLines() {
	at := 0
	for line := range strings.Lines(s.text) {
		start := at + lineNumberLength(line)
		at += len(line)
		end := start + len(strings.TrimRight(s.text[start:at], " \t\r\n"))
		s.netrc(start, end)
		s.pgpass(start, end)
		s.loneToken(start, end)
	}
	s.valuesRead = 0
}

// lineNumberLength measures a line's indentation and the number that an agent's
// file reader puts before it.
func lineNumberLength(line string) int {
	indent := span.Skip(line, 0, isBlank)
	if digits := span.Skip(line, indent, span.IsDigit); digits > indent {
		for _, mark := range []string{"→", "\t", ": ", "| ", " | "} {
			if strings.HasPrefix(line[digits:], mark) {
				return span.Skip(line, digits+len(mark), isBlank)
			}
		}
	}
	return indent
}

// netrc reads "password VALUE" at the start of a line or in a machine's entry.
func (s *scanner) netrc(start, end int) {
	text := s.text[:end]
	expected := false
	for i := start; i < end; {
		stop := span.Skip(text, i, func(c byte) bool { return !isBlank(c) })
		word := text[i:stop]
		if i == start && !isOneOf(word, "machine", "default", "login", "password", "account", "requirepass") {
			return
		}
		if expected {
			from := skipQuote(text, i)
			s.report(from, passwordEnd(text, from), password)
		}
		expected = word == "password" || word == "requirepass"
		i = span.Skip(text, stop, isBlank)
	}
}

// pgpass reads "host:port:database:user:password".
func (s *scanner) pgpass(start, end int) {
	fields := strings.SplitN(s.text[start:end], ":", 5)
	if len(fields) < 5 || fields[1] != "*" && (len(fields[1]) < 2 || !span.All(fields[1], span.IsDigit)) {
		return
	}
	from := end - len(fields[4])
	if !strings.ContainsAny(s.text[start:from], "= ") {
		s.report(from, passwordEnd(s.text[:end], from), password)
	}
}

// loneToken reads a file that holds nothing but a token.
func (s *scanner) loneToken(start, end int) {
	value := s.text[start:end]
	if len(s.text)-len(value) > 16 || strings.ContainsAny(strings.TrimRight(value, "="), "=:") {
		return
	}
	if span.All(value, isPlain) && looksRandom(value) {
		s.report(start, end, token)
	}
}
