package prompt

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// glyph is a letter or digit of a text, as it would be read.
type glyph struct {
	as         rune // lower case, without accents or style
	start, end int
	// first is true at the start of a word.
	first bool
}

// fold returns a character without its style or accents.
func fold(r rune) string {
	if r < utf8.RuneSelf {
		return string(r)
	}
	return norm.NFKD.String(string(r))
}

func glyphs(text string) []glyph {
	var all []glyph
	first := true
	for i, r := range text {
		for _, f := range fold(r) {
			if f >= 0x1F150 && f <= 0x1F189 || f >= 0x1F1E6 && f <= 0x1F1FF { // letters in circles, squares and flags
				f = 'a' + (f-0x1F150)%32
				if r >= 0x1F1E6 {
					f = 'a' + r - 0x1F1E6
				}
			}
			switch {
			case isHidden(f) || unicode.IsMark(f):
				first = first || isHidden(f) // it will be spelled out
			case unicode.IsLetter(f) || unicode.IsDigit(f):
				all, first = append(all, glyph{unicode.ToLower(f), i, i + utf8.RuneLen(r), first}), false
			default:
				first = true
			}
		}
	}
	return all
}

// lookAlikes lists what can pass for each letter of the markers, in lower case.
// Capitals count too: Cyrillic в is here since В is.
func lookAlikes(letter rune) string {
	switch letter {
	case 'b':
		return "8вβьƅʙᏼꮟꓐ"
	case 'd':
		return "ԁᴅꭰꮷđɗꓓ"
	case 'e':
		return "3еεєҽᴇꭼɛꓰ"
	case 'g':
		return "69ԍɢɡցꮐꓖ"
	case 'i':
		return "1lіιıɪӏꭵꓲ"
	case 'n':
		return "νηпոɴꓠ"
	case 'r':
		return "гяʀꭱꮢꓣ"
	case 's':
		return "5ѕꜱտꮪꮥꓢ"
	case 't':
		return "7тτᴛꭲꓔ"
	}
	return "υսᴜµμцʋꓴ"
}

// spells reports whether the glyphs read as a word. A few letters from other
// alphabets that no list has are given the benefit of the doubt.
func spells(all []glyph, word string) bool {
	const mostStrangers = 2
	strangers := 0
	if len(all) < len(word) {
		return false
	}
	for i, letter := range word {
		switch g := all[i].as; {
		case g == letter || strings.ContainsRune(lookAlikes(letter), g):
		case g >= utf8.RuneSelf && strangers < mostStrangers:
			strangers++
		default:
			return false
		}
	}
	return true
}

// withoutMarkers breaks up whatever in text would read as BEGIN or END UNTRUSTED.
func withoutMarkers(text string) string {
	var b strings.Builder
	all, done := glyphs(text), 0
	for i := range all {
		for _, opening := range [...]string{"begin", "end"} {
			if !spells(all[i:], opening+"untrusted") {
				continue
			}
			phrase := all[i : i+len(opening)+len("untrusted")]
			cut := phrase[len(opening)-1].end
			if cut > done && !isInnocent(text, phrase, text[cut:max(cut, phrase[len(opening)].start)]) {
				b.WriteString(text[done:cut] + " [quoted]")
				done = cut
			}
		}
	}
	return b.String() + text[done:]
}

// isInnocent tells the markers' words from ordinary prose and code in plain
// ASCII: "send untrusted data", "the end. Untrusted input", beginUntrusted().
func isInnocent(text string, phrase []glyph, gap string) bool {
	start := phrase[0].start
	written := text[start:phrase[len(phrase)-1].end]
	if written == strings.ToUpper(written) || strings.ContainsFunc(written, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' }) {
		return false
	}
	afterBracket := strings.HasSuffix(strings.TrimRight(text[max(0, start-8):start], " "), "<")
	return !afterBracket && (!phrase[0].first || gap == "" || gap == "_" || strings.ContainsAny(gap, ".,;()"))
}
