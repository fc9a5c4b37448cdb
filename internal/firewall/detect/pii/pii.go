// Package pii finds personal data in text: payment cards, bank accounts, US
// social security numbers, e-mail addresses and telephone numbers.
package pii

import (
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

// The rules of this package's findings.
const (
	Card  = "card"
	IBAN  = "iban"
	SSN   = "ssn"
	Email = "email"
	Phone = "phone"
)

// Find returns the personal data in text, sorted and disjoint, in time linear in
// its length.
func Find(text string) []event.Finding {
	var found, emails []event.Finding
	for at := 0; ; at++ {
		n := strings.IndexByte(text[at:], '@')
		if at += n; n < 0 {
			break
		}
		if start, end, ok := email(text, at); ok {
			emails = append(emails, finding(Email, start, end, 0.9))
		}
	}
	for i := 0; i < len(text); i++ {
		// A number may start right after the digits of an escape such as %20.
		if !span.IsDigit(text[i]) || span.IsDigit(span.At(text, i-1)) && span.At(text, i-3) != '%' {
			continue
		}
		if f, ok := number(text, i); ok {
			found, i = append(found, f), max(i, f.End-1)
		}
	}
	return span.Overlay(span.Disjoint(found), span.Disjoint(emails))
}

// fewestDigits is the length of the shortest value, a local telephone number.
const fewestDigits = 7

// number recognises the value whose first digit is text[i].
func number(text string, i int) (event.Finding, bool) {
	if !span.StartsWord(text, i) {
		end, ok := iban(text, i-2)
		return finding(IBAN, i-2, end, 0.99), ok
	}
	if span.At(text, i-1) == '.' && span.IsDigit(span.At(text, i-2)) {
		return event.Finding{}, false // a fraction, or part of a version
	}
	if _, digits := digitGroups(text, i); digits < fewestDigits {
		return event.Finding{}, false
	}
	if end, ok := card(text, i); ok {
		return finding(Card, i, end, 0.9), true
	}
	if end, ok := ssn(text, i); ok {
		return finding(SSN, i, end, 0.8), true
	}
	start, end, ok := phone(text, i)
	return finding(Phone, start, end, 0.6), ok
}

func finding(rule string, start, end int, score float64) event.Finding {
	return event.Finding{Kind: event.FoundPII, Rule: rule, Start: start, End: end, Score: score}
}

// grouped reports whether text[i:] starts with groups of digits of the given
// sizes, all separated by the same one of separators, and where they end.
func grouped(text string, i int, separators string, sizes ...int) (end int, ok bool) {
	separator := span.At(text, i+sizes[0])
	for n, size := range sizes {
		if n > 0 {
			if span.At(text, i) != separator || strings.IndexByte(separators, separator) < 0 {
				return 0, false
			}
			i++
		}
		if i+size > len(text) || !span.All(text[i:i+size], span.IsDigit) {
			return 0, false
		}
		i += size
	}
	return i, endsNumber(text, i)
}

// endsNumber reports whether a number that reaches offset i really stops there.
func endsNumber(text string, i int) bool {
	c := span.At(text, i)
	if c == '.' || c == 'x' { // an x starts a telephone's extension
		end := span.Skip(text[:min(len(text), i+7)], i+1, span.IsDigit)
		if c == '.' {
			return end == i+1
		}
		return end > i+1 && !span.IsAlnum(span.At(text, end))
	}
	return !span.IsAlnum(c)
}

// inDashedToken reports whether text[start:end] is part of a longer identifier,
// such as a UUID or a part number.
func inDashedToken(text string, start, end int) bool {
	return span.At(text, start-1) == '-' && span.IsAlnum(span.At(text, start-2)) ||
		span.At(text, end) == '-' && span.IsAlnum(span.At(text, end+1))
}

// follows reports whether one of the lower-case labels starts a word shortly
// before offset i.
func follows(text string, i int, labels ...string) bool {
	before := text[max(0, i-40):i]
	before = before[strings.LastIndexByte(before, '&')+1:] // another parameter's label does not count
	for at := range len(before) {
		if span.IsLetter(span.At(before, at-1)) && (span.IsUpper(before[at-1]) || !span.IsUpper(before[at])) {
			continue
		}
		for _, label := range labels {
			if end := at + len(label); before[at]|0x20 == label[0] && end <= len(before) && strings.EqualFold(before[at:end], label) &&
				!strings.HasSuffix(text[:i-len(before)+at], "REDACTED_") { // a placeholder labels nothing
				return true
			}
		}
	}
	return false
}

func digitsOf(s string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, s)
}
