// Package printable makes hostile text safe to show on a terminal. Whatever
// could move the cursor, reorder a line or hide in it is spelled out as a Go
// escape, such as \x1b or \u202e, so that the reader sees that it was there.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line returns s as one line, with line breaks and tabs spelled out too.
func Line(s string) string { return escape(s, "") }

// Text returns s with its line breaks and tabs kept. CRLF becomes LF.
func Text(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

// JSON returns a compact JSON document with the same value and only visible
// characters: encoding/json lets C1 controls and invisible ones through.
func JSON(document []byte) string {
	var b strings.Builder
	for _, r := range string(document) {
		if visible(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

func escape(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case visible(r) || strings.ContainsRune(keep, r):
			b.WriteRune(r)
		default:
			quoted := strconv.QuoteRuneToASCII(r)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

func visible(r rune) bool {
	if r < utf8.RuneSelf {
		return ' ' <= r && r <= '~'
	}
	// The emoji selector U+FE0F is common in honest text; its siblings can
	// spell a hidden message.
	return r == '\ufe0f' || unicode.IsGraphic(r) &&
		!unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
