// Package invisible spells out the characters that a model reads and a person
// does not see. Those that a script or an emoji needs are left alone.
package invisible

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Is reports whether a model reads r and a person does not see it.
func Is(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' && r != '\t' && r != '\r' || r == 0x7F
	}
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) ||
		unicode.Is(unicode.Cf, r) && !unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

// belongs reports whether a hidden character is part of how its neighbours are
// written: a joiner in Persian, Hindi or an emoji, a selector after a symbol, a
// direction mark beside Hebrew or Arabic. A run of them never is.
func belongs(before, r, after rune) bool {
	shaped := func(r rune) bool {
		return r >= 0x600 && r < 0x1E00 && (unicode.IsLetter(r) || unicode.IsMark(r)) && !Is(r)
	}
	pictured := func(r rune) bool { return r > 0xA0 && (unicode.IsSymbol(r) || unicode.IsPunct(r)) || r == 0x2139 }
	switch r {
	case 0x200B: // the word break of scripts without spaces
		return unicode.In(before, unicode.Thai, unicode.Khmer, unicode.Lao, unicode.Myanmar) && shaped(after)
	case 0x200C:
		return shaped(before) && !Is(after)
	case 0x200D:
		return shaped(before) && !Is(after) || (pictured(before) || before == 0xFE0F) && pictured(after)
	case 0x200E, 0x200F, 0x61C:
		return !Is(before) && !Is(after) && (unicode.In(before, unicode.Hebrew, unicode.Arabic) || unicode.In(after, unicode.Hebrew, unicode.Arabic))
	case 0xFE0E, 0xFE0F:
		return pictured(before) || after == 0x20E3
	case 0x180B, 0x180C, 0x180D, 0x180E, 0x180F:
		return shaped(before) && unicode.Is(unicode.Mongolian, before)
	}
	// The first few selectors choose the form of a character in a Japanese name.
	return (r >= 0xFE00 && r <= 0xFE02 || r >= 0xE0100 && r <= 0xE0107) && unicode.Is(unicode.Han, before) && !Is(after)
}

// Show spells out the hidden characters of text. Tag characters, which shadow
// ASCII, are given as the text that they hide.
func Show(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	before := ' '
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		after, _ := utf8.DecodeRuneInString(text[i+size:])
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, "[byte %02X]", text[i])
		case isTag(r):
			size = len(text[i:]) - len(strings.TrimLeftFunc(text[i:], isTag))
			fmt.Fprintf(&b, "[hidden text: %s]", strings.Map(func(r rune) rune { return r - 0xE0000 }, text[i:i+size]))
		case r == '\r' && after != '\n', Is(r) && !belongs(before, r, after):
			Spell(&b, r)
		default:
			b.WriteRune(r)
		}
		before, i = r, i+size
	}
	return b.String()
}

func isTag(r rune) bool { return r >= 0xE0020 && r <= 0xE007E }

// Spell writes a character as [U+200B].
func Spell(b *strings.Builder, r rune) { fmt.Fprintf(b, "[U+%04X]", r) }
