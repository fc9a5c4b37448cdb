package redact

import (
	"html"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

// escapedWords searches each word that holds an escape of a URL, of HTML or of a string literal.
func (d *decoder) escapedWords(text string) (found []event.Finding) {
	inWord := func(c byte) bool { return c > ' ' && c != '"' }
	word := decoding{source: text}
	for done := 0; ; {
		start := span.Skip(text, done, func(c byte) bool { return !startsEscape(c) })
		if start == len(text) {
			return found
		}
		done = start + 1
		if _, size := unescape(text[start:]); size == 0 {
			continue
		}
		for inWord(span.At(text, start-1)) {
			start--
		}
		done = span.Skip(text, done, inWord)
		read := func() { word.keepUnescaped(start, done, func(int, byte) bool { return true }) }
		if done-start > d.shortest {
			found = append(found, word.search(read, func(plain []byte) []event.Finding { return d.find(string(plain), d.depth) })...)
		}
	}
}

func startsEscape(c byte) bool { return c == '%' || c == '\\' || c == '&' }

// unescape decodes the escape that starts s, which is not empty. Size is 0 if there is none.
func unescape(s string) (plain string, size int) {
	switch {
	case isPercentEscape(s):
		return string([]byte{hexByte(s[1], s[2])}), len("%00")
	case s[0] == '\\':
		return backslashEscape(s)
	case s[0] == '&':
		size = strings.IndexByte(s[:min(len(s), len("&ZeroWidthSpace;"))], ';') + 1
		if plain = html.UnescapeString(s[:size]); size > 0 && utf8.RuneCountInString(plain) == 1 {
			return plain, size
		}
	}
	return "", 0
}

func isPercentEscape(s string) bool {
	return len(s) >= 3 && s[0] == '%' && span.IsHex(s[1]) && span.IsHex(s[2])
}

// backslashEscape reads a character that is given by its number.
func backslashEscape(s string) (plain string, size int) {
	const deepest = 4 // each layer of quoting doubles the backslash
	after := span.Skip(s[:min(len(s), deepest)], 0, func(c byte) bool { return c == '\\' })
	if strings.IndexByte("xuU0123", span.At(s, after)) < 0 {
		return "", 0
	}
	c, isRune, rest, err := strconv.UnquoteChar(s[after-1:], 0)
	switch {
	case err != nil:
		return "", 0
	case isRune:
		return string(c), len(s) - len(rest)
	}
	return string([]byte{byte(c)}), len(s) - len(rest)
}
