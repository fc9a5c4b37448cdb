package origin

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// unescape decodes the escapes of JSON, Python and YAML strings. Unlike normal.Unescape it
// removes one level only: guessing at more would take an escaped backslash before
// "tom@a.example" for a tab, and hide that address.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, `\`)
		b.WriteString(before)
		if !found || rest == "" {
			return b.String()
		}
		switch text = rest[1:]; rest[0] {
		case 'n':
			b.WriteByte('\n')
		case 't', 'r':
			b.WriteByte(' ')
		case '\n': // YAML's folded line
			text = strings.TrimLeft(text, " ")
		case 'u':
			var c rune
			if c, text = cutCodePoint(text); c >= 0 {
				b.WriteRune(c)
			}
		default:
			b.WriteByte(rest[0])
		}
	}
}

// cutCodePoint reads what follows \u, with the second half of a surrogate pair.
// It gives -1 if that is no number.
func cutCodePoint(text string) (c rune, rest string) {
	cut := func(text string) (rune, string) {
		n := min(4, len(text))
		if code, err := strconv.ParseUint(text[:n], 16, 16); err == nil {
			return rune(code), text[n:]
		}
		return -1, text
	}
	c, rest = cut(text)
	if next, ok := strings.CutPrefix(rest, `\u`); ok {
		low, after := cut(next)
		if pair := utf16.DecodeRune(c, low); pair != unicode.ReplacementChar {
			return pair, after
		}
	}
	return c, rest
}
