package prompt

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/cordon/cordon/internal/base/invisible"
)

const lastWord = "untrusted"

// glyph is a character of a text that could be read as a letter.
type glyph struct {
	as         rune // lower case, without accents or style
	start, end int
	// first is true at the start of a word.
	first bool
	// symbol is true for a character such as $ or 5, which may be read as a letter or skipped.
	symbol bool
}

// decomposed removes a character's style, and separates its accents.
func decomposed(char string) string {
	switch r, _ := utf8.DecodeRuneInString(char); {
	case r < utf8.RuneSelf:
		return char
	case r >= 0x1F150 && r <= 0x1F189: // letters in dark circles and squares
		return string('a' + (r-0x1F150)%32)
	case r >= 0x1F1E6 && r <= 0x1F1FF: // the letters of flags
		return string('a' + r - 0x1F1E6)
	}
	return norm.NFKD.String(char)
}

func glyphs(text string) iter.Seq[glyph] {
	return func(yield func(glyph) bool) {
		first := true
		for start, end := 0, 0; start < len(text); start = end {
			_, size := utf8.DecodeRuneInString(text[start:])
			end = start + size
			for _, r := range decomposed(text[start:end]) {
				letter := (unicode.IsLetter(r) || unicode.IsDigit(r)) && !invisible.Is(r)
				if (letter || strings.ContainsRune("$§!|€℮∈∃∪⋃⊤⟙†", r)) && !yield(glyph{unicode.ToLower(r), start, end, first, !unicode.IsLetter(r)}) {
					return
				}
				if !unicode.IsMark(r) || invisible.Is(r) { // a hidden one will be spelled out
					first = !letter
				}
			}
		}
	}
}

// lookAlikes lists what can pass for each letter of the markers, in lower case.
// Capitals count too: Cyrillic в is here since В is.
func lookAlikes(letter byte) string {
	switch letter {
	case 'b':
		return "8вβьƅʙᏼꮟꓐⲃᗷ"
	case 'd':
		return "ԁᴅꭰꮷđɗꓓᗪᗞ"
	case 'e':
		return "3еεєҽᴇꭼɛꓰɇⴹᗴ€℮∈∃"
	case 'g':
		return "69ԍɢɡցꮐꓖ"
	case 'i':
		return "1lіιıɪӏꭵꓲⲓ!|"
	case 'n':
		return "νηпиɴꓠոⲛŋᑎ"
	case 'r':
		return "гяʀꭱꮢꓣɍᖇ"
	case 's':
		return "5ѕꜱտꮪꮥꓢᔕ$§"
	case 't':
		return "7тτᴛꭲꓔⲧŧ⊤⟙†"
	}
	return "υսᴜµμцʋꓴʉᑌ∪⋃"
}

// match is a partial match of a marker's words, from some position in a text.
type match struct {
	letters string
	// next counts the letters matched, and guesses those among them that are not known look-alikes.
	next, guesses int
	start         int
	atWordStart   bool
	// The gap between the two words.
	gapStart, gapEnd int
}

// with extends the match by g, if g can be its next letter. A few unknown letters of other alphabets
// count as look-alikes, but never a whole first word.
func (r match) with(g glyph) (match, bool) {
	if letter := r.letters[r.next]; g.as != rune(letter) && !strings.ContainsRune(lookAlikes(letter), g.as) {
		if g.as < utf8.RuneSelf || g.symbol || r.guesses >= min(4, 2+r.next/3) || unicode.In(g.as, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul) {
			return r, false
		}
		r.guesses++
	}
	switch r.next++; len(r.letters) - r.next {
	case len(lastWord):
		r.gapStart = g.end
	case len(lastWord) - 1:
		r.gapEnd = max(r.gapStart, g.start)
	}
	return r, true
}

// advance appends to next the matches that survive g, at most one for each position.
func advance(next, open []match, g glyph) []match {
	keep := func(r match) {
		if i := slices.IndexFunc(next, func(o match) bool { return o.next == r.next && o.letters == r.letters }); i < 0 {
			next = append(next, r)
		} else if r.guesses < next[i].guesses {
			next[i] = r
		}
	}
	for _, r := range open {
		if r.next == len(r.letters) {
			continue
		}
		if g.symbol {
			keep(r)
		}
		if r, ok := r.with(g); ok {
			keep(r)
		}
	}
	for _, letters := range [...]string{"begin" + lastWord, "end" + lastWord} {
		if r, ok := (match{letters: letters, start: g.start, atWordStart: g.first}).with(g); ok {
			keep(r)
		}
	}
	return next
}

// withoutMarkers breaks up whatever in text would read as BEGIN or END UNTRUSTED.
func withoutMarkers(text string) string {
	var (
		b           strings.Builder
		open, spare []match
		done        int
	)
	for g := range glyphs(text) {
		open, spare = advance(spare[:0], open, g), open
		for _, r := range open {
			if r.next == len(r.letters) && r.gapStart > done && !r.isOrdinary(text, g.end) {
				b.WriteString(text[done:r.gapStart])
				b.WriteString(" [quoted]")
				done = r.gapStart
			}
		}
	}
	return b.String() + text[done:]
}

// isOrdinary recognises plain ASCII prose and code that only resembles a marker: "send untrusted
// data", "the end. Untrusted input", beginUntrusted().
func (r match) isOrdinary(text string, end int) bool {
	written, gap := text[r.start:end], text[r.gapStart:r.gapEnd]
	odd := func(c rune) bool { return c > '~' || invisible.Is(c) }
	afterBracket := strings.HasSuffix(strings.TrimRight(text[max(0, r.start-8):r.start], " \t/"), "<")
	if afterBracket || written == strings.ToUpper(written) || strings.ContainsFunc(written, odd) {
		return false
	}
	opensName := strings.Contains(gap, "\n") && strings.HasPrefix(text[end:], "_") // after the end of a block, in Ruby or Lua
	return !r.atWordStart || gap == "" || gap == "_" || strings.ContainsAny(gap, ".,;()=0123456789") || opensName
}
