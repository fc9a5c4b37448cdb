package console

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
)

// span is a range of bytes in a text.
type span struct{ start, end int }

// matchKind says how much of a quote a text holds.
type matchKind int

const (
	absent matchKind = iota
	valueOnly
	prefixOnly // a passage can end with decoded text, which its source does not hold
	whole
)

// minPrefix is the fewest letters that are unlikely to match by chance.
const minPrefix = 20

// locate finds what o quotes in a text. A quote was unescaped, rewrapped, cut
// short and perhaps stripped of markup, so only letters and digits are compared.
func locate(text string, o event.Origin) (span, matchKind) {
	quote := strings.TrimSpace(strings.Trim(cmp.Or(o.Passage, o.Value), "…"))
	if i := strings.Index(text, quote); i >= 0 && quote != "" && utf8.ValidString(quote) {
		return span{i, i + len(quote)}, whole
	}
	// A backslash is an escape in a JSON result, and itself in a Windows path.
	candidates := []lettersOnly{read(text, false)}
	if strings.Contains(text, `\`) {
		candidates = append(candidates, read(text, true))
	}
	wanted := []rune(read(quote, false).letters)
	held := func(r lettersOnly) int {
		return sort.Search(len(wanted), func(n int) bool { return !strings.Contains(r.letters, string(wanted[:n+1])) })
	}
	best := slices.MaxFunc(candidates, func(a, b lettersOnly) int { return held(a) - held(b) })
	switch n := held(best); {
	case n == len(wanted) && n > 0:
		return best.find(string(wanted)), whole
	case n >= minPrefix:
		return best.find(string(wanted[:n])), prefixOnly
	}
	value := read(o.Value, false).letters
	for _, r := range candidates {
		if value != "" && strings.Contains(r.letters, value) {
			return r.find(value), valueOnly
		}
	}
	return span{}, absent
}

// lettersOnly is a text with only its letters and digits left.
type lettersOnly struct {
	text, letters string
	escaped       bool
}

func read(text string, escaped bool) lettersOnly {
	r := lettersOnly{text: text, escaped: escaped}
	var b strings.Builder
	for _, letter := range r.all() {
		b.WriteRune(letter)
	}
	r.letters = b.String()
	return r
}

// tagBase is the start of Unicode's tag characters, an invisible copy of ASCII.
const tagBase = 0xe0000

// all yields each letter or digit in lower case, with its place in the text.
func (r lettersOnly) all() iter.Seq2[span, rune] {
	return func(yield func(span, rune) bool) {
		for at := 0; at < len(r.text); {
			c, size := utf8.DecodeRuneInString(r.text[at:])
			if c == '\\' && r.escaped {
				c, size = unescape(r.text[at:])
			}
			if c > tagBase && c < tagBase+unicode.MaxASCII {
				c -= tagBase
			}
			if (unicode.IsLetter(c) || unicode.IsDigit(c)) && !yield(span{at, at + size}, unicode.ToLower(c)) {
				return
			}
			at += size
		}
	}
}

// unescape reads the escape at the start of text. All but \uXXXX stand for no letter.
func unescape(text string) (c rune, size int) {
	if len(text) >= 6 && text[1] == 'u' {
		if code, err := strconv.ParseUint(text[2:6], 16, 16); err == nil {
			return rune(code), 6
		}
	}
	if len(text) >= 2 && strings.IndexByte(`\nrt`, text[1]) >= 0 {
		return ' ', 2
	}
	return ' ', 1
}

// find returns where some of r's letters stand in its text.
func (r lettersOnly) find(wanted string) (at span) {
	start := strings.Index(r.letters, wanted)
	passed := 0
	for place, letter := range r.all() {
		if passed == start {
			at.start = place.start
		}
		if passed += utf8.RuneLen(letter); passed == start+len(wanted) {
			at.end = place.end
			break
		}
	}
	return at
}
