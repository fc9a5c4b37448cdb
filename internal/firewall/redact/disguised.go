package redact

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

// findReversed finds the remembered values that are written backwards.
func (r *Redactor) findReversed(text string) []event.Finding {
	if r.memory == nil {
		return nil
	}
	reversed := []byte(text)
	slices.Reverse(reversed)
	found := r.findRemembered(string(reversed))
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

func base32Value(c, a byte) byte {
	if span.IsDigit(c) {
		return c - '2' + 26
	}
	return c - a
}

func base32Length(bytes int) int { return (bytes*8 + 4) / 5 }

// base32Runs visits the parts of a run that are base32, in either case.
func (d *decoder) base32Runs(run string) {
	least := base32Length(d.shortest)
	for _, a := range []byte{'A', 'a'} {
		isDigit := func(c byte) bool { return isBase32(c, a) }
		value := func(c byte) byte { return base32Value(c, a) }
		for at := 0; at+least <= len(run); at++ {
			end := span.Skip(run, at, isDigit)
			if n := end - at; n >= least && (n > longestWord || !span.All(run[at:end], span.IsLower)) {
				for skip := range 8 { // as for base64
					d.searchDigits(run[:end], at+skip, 5, value)
				}
			}
			at = end
		}
	}
}

// isInvisible recognises the characters that have no width.
func isInvisible(c rune) bool {
	return c >= utf8.RuneSelf && unicode.In(c, unicode.Cf, unicode.Mn, unicode.Me, unicode.Cc, unicode.Other_Default_Ignorable_Code_Point)
}

func isTag(c rune) bool { return 0xe0000 <= c && c <= 0xe007f }

// withoutInvisible searches the text without the invisible characters
// between ASCII ones. Elsewhere they are part of a script or an emoji.
func (d *decoder) withoutInvisible(text string) []event.Finding {
	done := 0
	joined := decoding{source: text}
	for start := span.Skip(text, 0, span.IsASCII); start < len(text); {
		end := span.Skip(text, start, func(c byte) bool { return c >= utf8.RuneSelf })
		if start > 0 && end < len(text) && strings.TrimLeftFunc(text[start:end], isInvisible) == "" {
			joined.keep(done, start)
			done = end
		}
		start = span.Skip(text, end, span.IsASCII)
	}
	if done == 0 {
		return nil
	}
	joined.keep(done, len(text))
	return joined.locate(d.find(string(joined.plain), d.depth))
}
