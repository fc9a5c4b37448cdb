package redact

import (
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/detect/span"
	"github.com/cordon/cordon/internal/event"
)

// recallReversed finds the remembered values that are written backwards.
func (r *Redactor) recallReversed(text string) []event.Finding {
	if r.memory == nil {
		return nil
	}
	reversed := []byte(text)
	slices.Reverse(reversed)
	found := r.recall(string(reversed))
	slices.Reverse(found)
	for i, f := range found {
		found[i].Start, found[i].End = len(text)-f.End, len(text)-f.Start
	}
	return found
}

// longestWord is the length beyond which small letters alone may be base32.
const longestWord = 20

// isBase32 reports whether c is a digit of the alphabet whose 0 is the letter a.
func isBase32(c, a byte) bool { return c-a < 26 || c-'2' < 6 }

func base32Length(bytes int) int { return (bytes*8 + 4) / 5 }

// base32Runs visits the parts of a run that are base32, in either case.
func (d *decoder) base32Runs(run string) {
	least := base32Length(d.shortest)
	for _, a := range []byte{'A', 'a'} {
		isDigit := func(c byte) bool { return isBase32(c, a) }
		for at := 0; at+least <= len(run); at++ {
			end := span.Skip(run, at, isDigit)
			if n := end - at; n >= least && (n > longestWord || !span.All(run[at:end], span.IsLower)) {
				for skip := range 8 { // as for base64
					d.base32(run[:end], at+skip, a)
				}
			}
			at = end
		}
	}
}

// base32 decodes run from start on. Its digit for 0 is the letter a.
func (d *decoder) base32(run string, start int, a byte) {
	out, bits, count := d.decoded[:0], uint(0), uint(0)
	for i := start; i < len(run); i++ {
		digit := run[i] - a
		if span.IsDigit(run[i]) {
			digit = run[i] - '2' + 26
		}
		bits = bits<<5 | uint(digit)
		if count += 5; count >= 8 {
			count -= 8
			out = append(out, byte(bits>>(count&7)))
		}
	}
	d.decoded = out
	for _, f := range d.search() {
		d.report(f, start+f.Start*8/5, start+(f.End*8+4)/5)
	}
}

// isZeroWidth recognises the characters that take no room. Tag characters are
// not among them: they spell text, which a span must not cover.
func isZeroWidth(r rune) bool {
	return r == 0xad || r == 0x34f || r == 0x180e || r == 0xfeff || 0x200b <= r && r <= 0x200f ||
		0x202a <= r && r <= 0x202e || 0x2060 <= r && r <= 0x2069 || 0xfe00 <= r && r <= 0xfe0f
}

// zeroWidthEnd returns the end of the zero-width characters that start at text[i].
func zeroWidthEnd(text string, i int) int {
	for {
		r, size := utf8.DecodeRuneInString(text[i:])
		if !isZeroWidth(r) {
			return i
		}
		i += size
	}
}

// zeroWidth searches the text without the zero-width characters that stand
// between ASCII ones. Elsewhere they are part of a script or an emoji.
func (d *decoder) zeroWidth() {
	type gap struct{ at, removed int } // in joined; bytes removed up to its end
	text, done := d.text, 0
	var joined []byte
	var gaps []gap
	for i := span.SkipASCII(text, 1); i < len(text); i = span.SkipASCII(text, i+1) {
		if text[i-1] >= utf8.RuneSelf {
			i = span.Skip(text, i, func(c byte) bool { return c >= utf8.RuneSelf })
			continue
		}
		if end := zeroWidthEnd(text, i); end > i && end < len(text) && text[end] < utf8.RuneSelf {
			joined = append(joined, text[done:i]...)
			gaps = append(gaps, gap{len(joined), end - len(joined)})
			i, done = end, end
		}
	}
	if gaps == nil {
		return
	}
	locate := func(offset int) int {
		if n := sort.Search(len(gaps), func(i int) bool { return gaps[i].at > offset }); n > 0 {
			return offset + gaps[n-1].removed
		}
		return offset
	}
	for _, f := range d.find(string(append(joined, text[done:]...)), d.depth) {
		f.Start, f.End = locate(f.Start), locate(f.End-1)+1
		d.found = append(d.found, f)
	}
}
