package toolsecret

import (
	"slices"
	"strings"

	detect "github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// name matches up to the start of a value. One of its groups captures the name.
var name = lazyRegexp(`(?i)\bkey="([\w.:-]+)"\s+value=` + // NuGet
	`|(?:["']--|define\(\s*["'])([\w.-]+)["']\s*,\s*` + // arguments in a list, and PHP
	`|<([\w.-]+)>` +
	`|(_auth\w*|_password)"?[ \t]+\B` + // Yarn 1
	`|([a-z_][\w.-]*)["']?[ \t]*(?:=>|[=:])[ \t]*`)

// valuePrefix matches the part of a header that is not hidden: its name and scheme.
var valuePrefix = lazyRegexp(`(?i)^(?:[\w-]+:[ \t]+)?(?:(?:bearer|basic|token)[ \t]+)?`)

func isSecretName(key string) bool {
	lower := strings.ToLower(key)
	if slices.Contains([]string{"signingkey", "smtpauth", "singlekey", "always-auth"}, lower) || strings.HasSuffix(lower, "keyword") {
		return false
	}
	return detect.IsVariable(key) || slices.Contains([]string{"extraheader", "npmauthident", "smtppass"}, lower) ||
		strings.HasPrefix(key, "BUNDLE_") && strings.Contains(key, "__COM")
}

// namedValues finds the values whose names call them secret.
func (s *scanner) namedValues() {
	for _, m := range name().FindAllStringSubmatchIndex(s.text, -1) {
		group := 2 + slices.IndexFunc(m[2:], func(at int) bool { return at >= 0 })
		key, at := s.text[m[group]:m[group+1]], m[1]
		if s.claimed[m[group]] || at == len(s.text) || !isSecretName(key) && !s.strict {
			continue
		}
		line := s.text[strings.LastIndexByte(s.text[:m[0]], '\n')+1 : m[0]]
		indent := len(line) - len(strings.TrimLeft(line, blanks))
		switch first := s.text[at]; {
		case s.text[m[0]] == '<':
			s.value(key, skip(s.text, at, blanks+"\r\n"), s.until(at, "<"))
		case first == '"' || first == '\'':
			start, end := s.quoted(at)
			s.value(key, start, end)
		case !isSecretName(key) && strings.IndexByte("[{\r\n", first) >= 0: // what is in it is judged in turn
		case first == '[' || first == '{' && !strings.HasPrefix(s.text[at:], "{{"):
			s.collection(key, at)
		case strings.HasPrefix(s.text[at:], "<<"):
			s.hereDocument(key, at)
		case s.text[len(strings.TrimRight(s.text[:at], blanks))-1] == ':' && strings.Trim(s.text[at:s.until(at, "\r\n")], "|>+- ") == "":
			s.indented(key, at, indent)
		case strings.HasSuffix(line, `"`) && s.text[m[group+1]] == '"': // a number or a switch in JSON
		case strings.ContainsAny(line, `="'`) || strings.Contains(line, ": "): // within another value
			s.value(key, at, s.until(at+len(valuePrefix().FindString(s.text[at:])), blanks+"\r\n\"';&,\\"))
		default:
			s.value(key, at, s.lineEnd(at))
		}
	}
}

// value judges the value of a key.
func (s *scanner) value(key string, start, end int) {
	if start >= end {
		return
	}
	start = skip(s.text[:end], start, blanks)
	start += len(valuePrefix().FindString(s.text[start:end]))
	text := strings.TrimRight(s.text[start:end], blanks+"\r\n")
	// A secret's name does not hide a harmless URL. A login in it was already found by addresses.
	isHarmless := (!isSecretName(key) || strings.Contains(text, "://") || strings.HasPrefix(text, "//")) && dotenv.IsHarmless(key, text)
	if isReference(text) && !strings.Contains(text, ":-") || strings.HasSuffix(text, ":-}") || isHarmless || !isSecretName(key) && strings.HasPrefix(text, "//") {
		if strings.HasPrefix(text, "${") {
			s.claim(start, s.until(start, "}\n"))
		}
		return
	}
	s.add(start, start+len(text), key)
}

// until returns where the first byte of set is, from at on, or the end of the text.
func (s *scanner) until(at int, set string) int {
	if i := strings.IndexAny(s.text[at:], set); i >= 0 {
		return at + i
	}
	return len(s.text)
}

// lineEnd returns the end of a value without quotes, which a backslash continues and a comment ends.
func (s *scanner) lineEnd(at int) int {
	end := s.until(at, "\r\n")
	for end < len(s.text) && s.text[end-1] == '\\' {
		end = s.until(skip(s.text, end, "\r\n"), "\r\n")
	}
	if i := strings.Index(s.text[at:end], " # "); i >= 0 {
		return at + i
	}
	return end
}

// quoted returns what is between the quotes that open at at. One that is left open ends with its line.
func (s *scanner) quoted(at int) (start, end int) {
	quote := s.text[at : at+1]
	if three := strings.Repeat(quote, 3); strings.HasPrefix(s.text[at:], three) {
		quote = three
	}
	start = at + len(quote)
	for end = start; end < len(s.text); end++ {
		if strings.HasPrefix(s.text[end:], quote) {
			return start, end
		} else if s.text[end] == '\\' && quote[0] == '"' {
			end++
		}
	}
	return start, s.until(start, "\r\n")
}

// collection judges the strings of a list or a table, but for its keys.
func (s *scanner) collection(key string, at int) {
	for depth := 0; at < len(s.text); at++ {
		switch s.text[at] {
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth == 0 {
				return
			}
		case '"', '\'':
			start, end := s.quoted(at)
			at = min(end+start-at, len(s.text)) - 1
			if next := strings.TrimLeft(s.text[at+1:], blanks); !strings.HasPrefix(next, ":") && !strings.HasPrefix(next, "=") {
				s.value(key, start, end)
			}
		}
	}
}

func (s *scanner) hereDocument(key string, at int) {
	start := s.until(at, "\r\n")
	length := strings.Index(s.text[start:], strings.Trim(s.text[at:start], `<-~"' `))
	if length < 0 {
		length = len(s.text) - start
	}
	s.value(key, skip(s.text, start, blanks+"\r\n"), start+length)
}

// indented judges what YAML has on the deeper lines after at: a text, or entries.
func (s *scanner) indented(key string, at, indent int) {
	isText := s.text[at] == '|' || s.text[at] == '>'
	for at = s.until(at, "\n") + 1; at < len(s.text); at = s.until(at, "\n") + 1 {
		start, end := skip(s.text, at, blanks), s.until(at, "\r\n")
		if start < end && start-at <= indent && !strings.HasPrefix(s.text[start:], "- ") {
			return
		}
		if !isText {
			start = skip(s.text[:end], start, "- ")
			if i := strings.Index(s.text[start:end]+" ", ": "); i >= 0 {
				start = skip(s.text[:end], start+i+1, blanks)
			}
		}
		s.value(key, start, end)
	}
}
