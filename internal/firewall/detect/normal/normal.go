// Package normal undoes the escapes and Unicode tricks that make a text read one way to a
// filter or a person and another way to a model.
package normal

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/cordon/cordon/internal/base/span"
)

// Span is a range of bytes.
type Span struct{ Start, End int }

// Text is a text as a model would read it, with a mapping back to offsets in its source.
type Text struct {
	Plain string
	// Smuggled lists the parts of Plain that were written in tag characters,
	// which no screen shows.
	Smuggled []Span
	// Decoded lists the parts of the source that were replaced as a whole.
	Decoded []Span

	shifts []shift
	parts  []part
}

// A shift says that Plain, from offset plain on, follows the source from offset
// source on.
type shift struct{ plain, source int }

// Reveal removes invisible characters, decodes tag characters, and folds styled
// and look-alike letters to ASCII. It allocates nothing if there are none.
func Reveal(source string) Text {
	r := rewriter{source: source}
	for i := span.Skip(source, 0, span.IsASCII); i < len(source); i = span.Skip(source, i, span.IsASCII) {
		c, size := utf8.DecodeRuneInString(source[i:])
		switch {
		case c >= 0x3200 && c < 0xFE00 || c >= 0x900 && c < 0x1100: // Asian scripts need no folding
		case isTag(c):
			i = r.decodeTags(i)
			continue
		case isInvisible(c):
			r.replace(i, i+size, "")
		case isStyled(c):
			r.replace(i, i+size, norm.NFKC.String(source[i:i+size]))
		case (i >= r.wordEnd || r.wordLatin) && latinLookalike(c) != 0 && r.inLatinWord(i):
			r.replace(i, i+size, string(latinLookalike(c)))
		}
		i += size
	}
	return r.finish()
}

// Source turns an offset in Plain into one in the text that was revealed.
func (t Text) Source(offset int) int {
	n := sort.Search(len(t.shifts), func(i int) bool { return t.shifts[i].plain > offset })
	if n == 0 {
		return offset
	}
	return t.shifts[n-1].source + offset - t.shifts[n-1].plain
}

// rewriter builds a Text by replacing parts of the source, from left to right.
type rewriter struct {
	source string
	copied int // how much of source is accounted for in out
	out    strings.Builder
	text   Text

	wordEnd   int // end of the word that inLatinWord last judged
	wordLatin bool
	disguised int // words so far that mix Latin with look-alikes, less foreign ones
}

// replace puts with, which must be no longer, in place of source[start:end].
func (r *rewriter) replace(start, end int, with string) {
	if r.copied == 0 {
		r.out.Grow(len(r.source))
	}
	r.out.WriteString(r.source[r.copied:start])
	r.out.WriteString(with)
	r.copied = end
	if n := len(r.text.shifts); n > 0 && r.text.shifts[n-1].plain == r.out.Len() {
		r.text.shifts = r.text.shifts[:n-1]
	}
	r.text.shifts = append(r.text.shifts, shift{r.out.Len(), end})
}

func (r *rewriter) finish() Text {
	if r.copied == 0 {
		return Text{Plain: r.source}
	}
	r.out.WriteString(r.source[r.copied:])
	r.text.Plain = r.out.String()
	return r.text
}

const tagBase = 0xE0000

// decodeTags decodes the run of tag characters at start and returns its end.
func (r *rewriter) decodeTags(start int) int {
	from := r.out.Len() + start - r.copied
	i := start
	for i < len(r.source) {
		c, size := utf8.DecodeRuneInString(r.source[i:])
		if !isTag(c) && !isInvisible(c) {
			break
		}
		with := ""
		if c -= tagBase; c >= ' ' && c <= '~' || c == '\n' {
			with = string(c)
		}
		r.replace(i, i+size, with)
		i += size
	}
	if r.out.Len() > from {
		r.text.Smuggled = append(r.text.Smuggled, Span{from, r.out.Len()})
	}
	return i
}

// inLatinWord reports whether the word around offset i has a Latin letter and
// no letter but Latin ones and their look-alikes. Russian or Greek words do not.
func (r *rewriter) inLatinWord(i int) bool {
	if i < r.wordEnd {
		return r.wordLatin
	}
	for i > r.wordEnd {
		c, size := utf8.DecodeLastRuneInString(r.source[:i])
		if !inWord(c) {
			break
		}
		i -= size
	}
	latin, foreign := false, false
	for i < len(r.source) {
		c, size := utf8.DecodeRuneInString(r.source[i:])
		if !inWord(c) {
			break
		}
		switch {
		case foreign || isInvisible(c) || latinLookalike(c) != 0:
		case c < 0x250 || isStyled(c):
			latin = true
		default:
			foreign = true
		}
		i += size
	}
	switch {
	case foreign:
		r.disguised = min(r.disguised, 0) - 1
	case latin:
		r.disguised = max(r.disguised, 0) + 1
	default: // all look-alikes: the words around it decide
		latin = r.disguised > 0 || r.disguised == 0 && continuesInLatin(r.source[i:])
	}
	r.wordEnd, r.wordLatin = i, latin && !foreign
	return r.wordLatin
}

// continuesInLatin reports whether the next few words have a Latin letter and no foreign one.
func continuesInLatin(text string) (latin bool) {
	for _, c := range text[:min(len(text), 32)] {
		if unicode.IsLetter(c) && latinLookalike(c) == 0 {
			if latin = c < 0x250; !latin {
				return false
			}
		}
	}
	return latin
}

func inWord(c rune) bool { return c >= 'А' && c <= 'я' || unicode.IsLetter(c) || isInvisible(c) }

func isTag(c rune) bool { return c >= tagBase && c <= tagBase+0x7F }

// isInvisible covers zero-width and direction marks, fillers, variation
// selectors, and lines drawn through or under a letter.
func isInvisible(c rune) bool {
	switch {
	case c < 0x180B:
		return c == 0xAD || c >= 0x332 && c <= 0x338 || c == 0x34F || c == 0x61C || c == 0x115F || c == 0x1160
	case c <= 0x180F, c >= 0x200B && c <= 0x200F, c >= 0x202A && c <= 0x202E, c >= 0x2060 && c <= 0x206F:
		return true
	}
	return c == 0x3164 || c == 0xFEFF || c == 0xFFA0 || c >= 0xFE00 && c <= 0xFE0F || c >= 0xE0100 && c <= 0xE01EF
}

// isStyled reports whether c is a full-width, circled or mathematical form of
// an ASCII letter or digit.
func isStyled(c rune) bool {
	return c >= 0x24B6 && (c <= 0x24E9 ||
		c >= 0xFF10 && c <= 0xFF19 || c >= 0xFF21 && c <= 0xFF3A || c >= 0xFF41 && c <= 0xFF5A ||
		c >= 0x1D400 && c <= 0x1D6A3 && unicode.IsLetter(c) || c >= 0x1D7CE && c <= 0x1D7FF)
}

// latinLookalike returns the ASCII letter that a letter of another alphabet passes for,
// or 0.
func latinLookalike(c rune) rune {
	if c < firstLookalike || c > lastLookalike {
		return 0
	}
	return rune(lookalikes[c-firstLookalike])
}

const firstLookalike, lastLookalike = 0x251, 0x585

var lookalikes = func() (table [lastLookalike - firstLookalike + 1]byte) {
	const (
		twins = "аеорсухіјѕԁһԛԝӏАВЕКМНОРСТХУІЈЅοινρυαΑΒΕΖΗΙΚΜΝΟΡΤΥΧϲϳɑɡոսօѵԚԜ"
		latin = "aeopcyxijsdhqwlABEKMHOPCTXYIJSoivpuaABEZHIKMNOPTYXcjagnuovQW"
	)
	for i, c := range twins {
		table[c-firstLookalike] = latin[i/2] // each twin is two bytes long
	}
	return table
}()
