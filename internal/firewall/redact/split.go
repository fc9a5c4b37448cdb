package redact

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

// shortestSplit, and the need for a digit, keep a password that is made of words
// from being found in a sentence that has them.
const shortestSplit = 16

// splitFilters each guess which characters of a text belong to a value and which are
// delimiters. A delimiter cannot be told from the value's own symbols, so the usual
// alphabets are tried in turn, and then every other character.
var splitFilters = []func(n int, c byte) bool{
	alphabet(""), alphabet("_"), alphabet("-"), alphabet("_-"), alphabet("_-."), alphabet("+/="),
	func(_ int, c byte) bool { return mayBeInValue(c) },
	func(n int, _ byte) bool { return n%2 == 0 },
	func(n int, _ byte) bool { return n%2 == 1 },
}

func alphabet(symbols string) func(int, byte) bool {
	return func(_ int, c byte) bool { return span.IsAlnum(c) || strings.IndexByte(symbols, c) >= 0 }
}

// FindOutgoing is Find for what an agent wrote. At several times the cost, it
// also finds a remembered value that is cut up by delimiters.
func (r *Redactor) FindOutgoing(text string) []event.Finding {
	return span.Overlay(r.Find(text), span.Disjoint(inWindows(text, r.findSplit)))
}

// InDisguise reports whether text holds a secret that is encoded, reversed or cut up.
func (r *Redactor) InDisguise(text string) bool {
	found := slices.Concat(r.encoded(text, maxEncodingDepth), r.findReversed(text), inWindows(text, r.findSplit))
	return slices.ContainsFunc(found, func(f event.Finding) bool { return f.Kind == event.FoundSecret })
}

func (r *Redactor) findSplit(text string) (found []event.Finding) {
	if r.memory == nil || len(text) <= shortestSplit {
		return nil
	}
	joined := decoding{source: text}
	for _, keeps := range splitFilters {
		found = append(found, joined.search(func() { joined.keepUnescaped(0, len(text), keeps) }, r.findLongRemembered)...)
	}
	// Each filter also finds the values that are not cut up at all.
	return span.Subtract(span.Disjoint(found), r.findRemembered(text))
}

// findLongRemembered hashes only the text around digits, which spares most of it.
func (r *Redactor) findLongRemembered(joined []byte) (found []event.Finding) {
	text := string(joined)
	for digit := nextDigit(text, 0); digit < len(text); {
		start, end := max(0, digit-longestPiece), digit
		for digit < len(text) && digit <= end+longestPiece {
			digit, end = nextDigit(text, digit+1), min(len(text), digit+longestPiece)
		}
		around := text[start:end]
		for _, f := range r.findRemembered(around) {
			if f.End-f.Start >= shortestSplit && span.Any(around[f.Start:f.End], span.IsDigit) {
				f.Start, f.End = f.Start+start, f.End+start
				found = append(found, f)
			}
		}
	}
	return found
}
