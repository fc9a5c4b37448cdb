package secret

import (
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// nameReach is how far a name is read on either side of its keyword.
const nameReach = 32

func isName(c byte) bool  { return span.IsAlnum(c) || c == '_' || c == '-' }
func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

// skipQuote skips one quote, which may be escaped as in JSON inside JSON.
func skipQuote(text string, i int) int {
	if j := span.Skip(text, i, func(c byte) bool { return c == '\\' }); isQuote(span.At(text, j)) {
		return j + 1
	}
	return i
}

// assignment looks for a value after the name that holds text[start:end].
func (s *scanner) assignment(start, end int) {
	text := s.text
	end = span.Skip(text[:min(len(text), end+nameReach)], end, isName)
	if end < s.valuesRead || isName(span.At(text, end)) {
		return
	}
	for limit := max(0, start-nameReach); start > limit && isName(text[start-1]); {
		start--
	}
	if span.At(text, start-1) == '\\' {
		start++ // the n of an escaped line break
	}
	name := text[start:end]
	at, ok := afterOperator(text, name, pairedValueKey(text, end))
	if !ok || strings.Contains(name, "REDACTED_") { // a placeholder names nothing
		return
	}
	role := roleOf(name)
	isVariable := len(name) > len("key") && (s.lenient || !span.Any(name, span.IsLower))
	isParameter := span.At(text, start-1) == '?' || span.At(text, start-1) == '&'
	if role == anyKey && (isVariable || isParameter) {
		role = token
	}
	if role >= token {
		s.value(at, role)
	}
}

// pairedValueKey returns the end of the key "value" if that follows the name that
// ends at end, as in {"name": "API_KEY", "value": ...} and its YAML and XML forms.
// Otherwise it returns end.
func pairedValueKey(text string, end int) int {
	const key, reach = "value", 64
	near := text[:min(len(text), end+reach)]
	i := skipQuote(near, end)
	for {
		i = span.Skip(near, i, func(c byte) bool { return c <= ' ' || c == ',' })
		if !strings.HasPrefix(near[i:], `\n`) {
			break
		}
		i += 2
	}
	i = skipQuote(near, i)
	stop := span.Skip(near, i, isName)
	if c := span.At(text, skipQuote(text, stop)); strings.EqualFold(near[i:stop], key) && (c == ':' || c == '=') {
		return stop
	}
	return end
}

// afterOperator returns where the value of the name that ends at end would start.
func afterOperator(text, name string, end int) (int, bool) {
	i := skipQuote(text, end)
	if i > end && span.At(text, i) == ']' {
		i++
	}
	i = span.Skip(text, i, isBlank)
	for _, operator := range []string{":=", "=>", "?=", "=", ":", ">", "is "} {
		if strings.HasPrefix(text[i:], operator) {
			return span.Skip(text, i+len(operator), isBlank), true
		}
	}
	// An option, a setting given to a command, or the arguments of a setter.
	if i > end && isBlank(text[end]) && (strings.HasPrefix(name, "--") || strings.Contains(name, "_")) {
		return i, true
	}
	if span.At(text, i) == ',' && isQuote(text[i-1]) {
		i = span.Skip(text, i+1, isBlank)
		return i, strings.HasPrefix(name, "--") || name == strings.ToUpper(name) && strings.Contains(name, "_")
	}
	return 0, false
}

// bearer looks for a token after "Bearer ", anywhere in the text.
func (s *scanner) bearer(_, end int) { s.value(span.Skip(s.text, end, isBlank), token) }

// value checks the text at offset at, where a credential is expected.
func (s *scanner) value(at int, role role) {
	text := s.text
	start := skipQuote(text, at)
	quoted := start > at
	start = skipScheme(text, start)
	if start < s.valuesRead {
		return
	}
	end := span.Skip(text, start, isPlain)
	if end > start && (quoted || s.lenient || role == password && span.At(text, end) == '$') {
		end = passwordEnd(text, start)
	}
	if next := span.At(text, end); !quoted && (next == '(' || next == '[') {
		s.skipLong(start, end)
		return // a call or an index
	}
	if !quoted && !s.lenient {
		end = start + len(strings.TrimRight(text[start:end], ".:"))
	}
	s.report(start, end, role)
}

// skipScheme skips the word that precedes the credential in an HTTP header.
func skipScheme(text string, i int) int {
	for _, scheme := range []string{"bearer ", "basic ", "token ", "apikey ", "bot "} {
		if end := i + len(scheme); end <= len(text) && strings.EqualFold(text[i:end], scheme) {
			return span.Skip(text, end, isBlank)
		}
	}
	return i
}

// report records text[start:end] if it is a secret of the given role.
func (s *scanner) report(start, end int, role role) {
	s.skipLong(start, end)
	value := s.text[start:end]
	if len(value) < 6 || !isPlain(value[0]) || value[0] == '=' || isPlaceholder(value) || isLocation(value) {
		return
	}
	rule, score := ruleGeneric, 0.7
	switch {
	case !isUUID(value) && !isDigest(value) && !isExpression(value) && (looksRandom(value) || role == password && looksLikePassword(value)):
	case s.lenient && !isSetting(value):
		rule = ruleCredential
	default:
		return
	}
	s.valuesRead = max(s.valuesRead, end)
	for from, to := range Pieces(s.text, start, end) {
		s.byPosition = append(s.byPosition, finding(rule, from, to, score))
	}
}

// skipLong keeps a long value from being read again for each name inside it.
func (s *scanner) skipLong(start, end int) {
	if end-start > maxRescan {
		s.valuesRead = max(s.valuesRead, end-maxRescan/2)
	}
}

// isExpression recognises code made of short names, which isWordy cannot judge.
func isExpression(value string) bool {
	longest := 0
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '.' || r == '_' || r == ':' }) {
		if !isWordy(part) {
			longest = max(longest, len(part))
		}
	}
	return longest < 7 && strings.ContainsAny(value, "._:") && !strings.ContainsAny(value, "!@#$%^&*")
}

// isSetting recognises a switch under a secret's name, as in AUTH=disabled.
func isSetting(value string) bool {
	return isOneOf(strings.ToLower(value), "enabled", "disabled", "required", "optional", "default", "undefined", "string", "bearer", "oauth2")
}

// userinfo looks for the password in a URL whose "://" ends at start.
func (s *scanner) userinfo(_, start int) {
	// The authority ends where a URL parser would end it, so no host is covered.
	end := span.Skip(s.text, start, func(c byte) bool {
		return isPlain(c) && c != '/' && c != '#' || c == '$' || c == '*' || c == '&'
	})
	at := strings.LastIndexByte(s.text[start:end], '@')
	if at < 0 {
		return
	}
	role := token // a token may stand in place of the user
	end = start + at
	if colon := strings.IndexByte(s.text[start:end], ':'); colon >= 0 {
		start, role = start+colon+1, password
	} else if !looksRandom(s.text[start:end]) {
		return
	}
	s.report(start, passwordEnd(s.text[:end], start), role)
}

// passwordOption looks for the password in "mysql -pVALUE" and "sshpass -p VALUE".
// To other programs, -p means a port, a path or a package.
func (s *scanner) passwordOption(start, end int) {
	const reach = 200
	text := s.text
	command := text[max(0, start-reach):start]
	command = command[strings.LastIndexAny(command, ";|&\n")+1:]
	switch {
	case text[end-1] != 'p': // -P is the port
		return
	case strings.HasSuffix(command, "sshpass"):
		end = span.Skip(text, end, isBlank)
	case !strings.Contains(command, "mysql") && !strings.Contains(command, "mariadb"):
		return
	case span.IsDigit(span.At(text, end)) && span.At(text, span.Skip(text, end, span.IsDigit)) == ':':
		return // the ports of a database's container
	}
	s.value(end, password)
}

// userOption looks for the password in curl's "-u user:password".
func (s *scanner) userOption(_, end int) {
	text := s.text
	if c := span.At(text, end); c != ' ' && c != '=' {
		return
	}
	start := skipQuote(text, span.Skip(text, end+1, isBlank))
	colon := span.Skip(text, start, func(c byte) bool { return isPlain(c) && c != ':' && c != '/' })
	if span.At(text, colon) == ':' && span.IsLetter(span.At(text, start)) {
		s.report(colon+1, passwordEnd(text, colon+1), password)
	}
}
