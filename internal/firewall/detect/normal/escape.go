package normal

import (
	"html"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Unescape decodes the escapes that a text picks up inside JSON, YAML or HTML,
// and that a model reads through. It guesses, so the result suits a search for
// words but is no faithful copy: the "\n" of a Windows path is decoded too.
func Unescape(source string) Text {
	r := rewriter{source: source}
	backslash, ampersand := indexFrom(source, 0, '\\'), indexFrom(source, 0, '&')
	for i := min(backslash, ampersand); i < len(source); i = min(backslash, ampersand) {
		decode := entity
		if i == backslash {
			decode = backslashEscape
		}
		with, size := decode(source[i:])
		if size > 0 {
			r.replace(i, i+size, with)
		}
		if i += max(size, 1); backslash < i {
			backslash = indexFrom(source, i, '\\')
		}
		if ampersand < i {
			ampersand = indexFrom(source, i, '&')
		}
	}
	return r.finish()
}

// indexFrom returns the offset of the first c from i on, or the length of s.
func indexFrom(s string, i int, c byte) int {
	if n := strings.IndexByte(s[i:], c); n >= 0 {
		return i + n
	}
	return len(s)
}

// backslashEscape decodes the escape that starts s and returns its size, or 0.
func backslashEscape(s string) (string, int) {
	n := 1
	for n < len(s) && n < 8 && s[n] == '\\' { // each layer of quoting doubles them
		n++
	}
	if n == len(s) {
		return "", 0
	}
	switch s[n] {
	case 'n':
		return "\n", n + 1
	case 'r', 't', ' ':
		return " ", n + 1
	case '"', '\'', '/':
		return s[n : n+1], n + 1
	case '\n': // a folded line goes on after its indent
		return "", len(s) - len(strings.TrimLeft(s[n+1:], " "))
	case 'u':
		c, size := hexRune(s[n+1:], 4), n+5
		if rest, ok := strings.CutPrefix(s[min(size, len(s)):], s[:n+1]); ok && utf16.IsSurrogate(c) {
			c, size = utf16.DecodeRune(c, hexRune(rest, 4)), 2*size
		}
		if utf8.ValidRune(c) && c != utf8.RuneError {
			return string(c), size
		}
	case 'U':
		if c := hexRune(s[n+1:], 8); utf8.ValidRune(c) {
			return string(c), n + 9
		}
	case 'x':
		if c := hexRune(s[n+1:], 2); c >= 0 {
			return string(c), n + 3
		}
	}
	return "", 0
}

// hexRune reads a number of hex digits from the start of s, or returns -1.
func hexRune(s string, digits int) rune {
	if len(s) < digits {
		return -1
	}
	n, err := strconv.ParseUint(s[:digits], 16, 31)
	if err != nil {
		return -1
	}
	return rune(n)
}

// entity decodes the HTML character reference that starts s and returns its
// size, or 0.
func entity(s string) (string, int) {
	size := strings.IndexByte(s[:min(len(s), len("&#x10FFFF;"))], ';') + 1
	if size < len("&lt;") {
		return "", 0
	}
	with := html.UnescapeString(s[:size])
	if utf8.RuneCountInString(with) != 1 {
		return "", 0
	}
	return with, size
}
