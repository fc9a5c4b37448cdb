package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A message is checked once, by checkJSON. What follows takes valid JSON apart,
// and so can jump from quote to quote, however deep a long text lies.

// maxItems is how many members an object, or items an array, may have.
const maxItems = 1 << 20

var (
	errNotObject = errors.New("it is not a JSON object")
	errTooMany   = fmt.Errorf("it has a list of more than %d values", maxItems)
)

// checkJSON lets pass what JavaScript writes when it cuts a string between surrogates.
func checkJSON(v value) error {
	if v.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return nil
	}
	if _, err := jsontext.NewDecoder(bytes.NewBuffer(v), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)).ReadValue(); err != nil {
		return err
	}
	return errors.New("more follows the JSON value")
}

// parseObject takes a missing or null v for empty. With the error for a repeated
// name it still returns the members.
func parseObject(v value) (o object, repeated error) {
	if isAbsent(v) {
		return nil, nil
	} else if v.Kind() != '{' {
		return nil, errNotObject
	}
	seen := map[string]bool{}
	for name, rest := cutValue(inside(v)); name != nil; name, rest = cutValue(rest) {
		if len(o) == maxItems {
			return nil, errTooMany
		}
		m := member{name: text(name)}
		m.value, rest = cutValue(rest)
		folded := strings.ToLower(m.name)
		if len(m.name) != utf8.RuneCountInString(m.name) {
			folded = strings.ToLower(strings.ToUpper(m.name))
		}
		if seen[folded] {
			repeated = fmt.Errorf("it has two members named %.40q", m.name)
		}
		seen[folded], o = true, append(o, m)
	}
	return o, repeated
}

// parseArray takes a missing or null v for empty.
func parseArray(v value) (items []value, _ error) {
	if isAbsent(v) {
		return nil, nil
	} else if v.Kind() != '[' {
		return nil, errors.New("it is not a JSON array")
	}
	for item, rest := cutValue(inside(v)); item != nil; item, rest = cutValue(rest) {
		if len(items) == maxItems {
			return nil, errTooMany
		}
		items = append(items, item)
	}
	return items, nil
}

func inside(v value) []byte { return v[bytes.IndexAny(v, "{[")+1:] }

// cutValue returns the next name or value of an object or array, or nil at its end.
func cutValue(data []byte) (_ value, rest []byte) {
	data = bytes.TrimLeft(data, " \t\r\n,:")
	end := 0
	for depth := 0; end < len(data); end++ {
		switch data[end] {
		case '"':
			end += len(stringAt(data[end:])) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return cutAt(data, end)
			}
		case ' ', '\t', '\r', '\n', ',', ':':
			if depth == 0 {
				return cutAt(data, end)
			}
		}
	}
	return cutAt(data, end)
}

func cutAt(data []byte, end int) (value, []byte) {
	if end == 0 {
		return nil, nil
	}
	return data[:end:end], data[end:]
}

// stringAt returns the string that data opens with, in its quotes.
func stringAt(data []byte) value {
	for end := 1; ; end++ {
		n := bytes.IndexByte(data[end:], '"')
		if n < 0 {
			return data
		}
		end += n
		slashes := 0
		for data[end-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return data[:end+1]
		}
	}
}

// text returns the string in v, or "" if v is not one. Broken UTF-8 is mended.
func text(v value) string {
	if len(v) < 2 || v[0] != '"' {
		return ""
	}
	if !utf8.Valid(v) {
		s, _ := jsontext.AppendUnquote(nil, v)
		return string(s)
	}
	var (
		out             strings.Builder
		quoted, decoded []byte
	)
	out.Grow(len(v) - 2)
	for rest := v[1 : len(v)-1]; len(rest) > 0; {
		plain := bytes.IndexByte(rest, '\\')
		if plain < 0 {
			plain = len(rest)
		}
		out.Write(rest[:plain])
		// Escapes in a row are decoded together, since two may make one character.
		end := plain
		for end+1 < len(rest) && rest[end] == '\\' {
			if end += len(`\n`); rest[end-1] == 'u' {
				end = min(end+len("0000"), len(rest))
			}
		}
		switch escapes := rest[plain:end]; string(escapes) {
		case "":
			return out.String()
		case `\n`:
			out.WriteByte('\n')
		default:
			quoted = append(append(append(quoted[:0], '"'), escapes...), '"')
			decoded, _ = jsontext.AppendUnquote(decoded[:0], quoted)
			out.Write(decoded)
		}
		rest = rest[end:]
	}
	return out.String()
}

// stringsIn returns the strings in v, names included, one to a line.
func stringsIn(v value) string {
	var lines []string
	for start := bytes.IndexByte(v, '"'); start >= 0; start = bytes.IndexByte(v, '"') {
		s := stringAt(v[start:])
		lines, v = append(lines, text(s)), v[start+len(s):]
	}
	return strings.Join(lines, "\n")
}
