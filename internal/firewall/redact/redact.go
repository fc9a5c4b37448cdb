// Package redact is the one point at which secrets and personal data are taken
// out of text, before it reaches a log, a message or the store.
//
// A value is replaced by a placeholder such as REDACTED_github_pat_1a2b3c4d5e6f.
// Equal values have equal placeholders under one key, so redacted texts can still
// be matched against each other.
package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/base/span"
	"github.com/cordon/cordon/internal/firewall/detect/pii"
)

// Redactor finds and replaces the sensitive values of one session. It is not
// safe for concurrent use.
type Redactor struct {
	key    []byte
	mac    hash.Hash // built on first use
	memory *memory   // nil until something is remembered
}

// New returns a Redactor whose placeholders and fingerprints depend on key.
func New(key []byte) *Redactor { return &Redactor{key: slices.Clone(key)} }

// Find returns all that is sensitive in text, sorted and disjoint: secrets,
// remembered values (also backwards) and personal data, whether plain, broken up
// by invisible characters, escaped, or in base64, base32, hexadecimal or a list of numbers,
// and the placeholders of secrets, since a redacted script that is run later still
// carries what they stand for.
func (r *Redactor) Find(text string) []event.Finding {
	found := r.find(text, maxEncodingDepth)
	marks := placeholders(text)
	if len(marks) == 0 {
		return found
	}
	found = span.Subtract(found, marks)
	marks = slices.DeleteFunc(marks, func(f event.Finding) bool { return f.Kind != event.FoundSecret })
	return span.Overlay(marks, found)
}

// find combines the detectors. A remembered value takes precedence, so that it keeps
// its rule when it is disguised as another service's token.
func (r *Redactor) find(text string, depth int) []event.Finding {
	var encodedSecrets, encodedPersonal []event.Finding
	for _, f := range r.encoded(text, depth) {
		if f.Kind == event.FoundSecret {
			encodedSecrets = append(encodedSecrets, f)
		} else {
			encodedPersonal = append(encodedPersonal, f)
		}
	}
	secrets := span.Overlay(span.Disjoint(encodedSecrets), secret.Find(text))
	secrets = join(span.Overlay(span.Overlay(r.findRemembered(text), r.findReversed(text)), secrets))
	return span.Overlay(secrets, span.Overlay(pii.Find(text), span.Disjoint(encodedPersonal)))
}

// join makes one finding of neighbours that touch and share a rule.
func join(found []event.Finding) []event.Finding {
	joined := found[:0]
	for _, f := range found {
		if last := len(joined) - 1; last >= 0 && joined[last].End == f.Start && joined[last].Rule == f.Rule {
			joined[last].End = f.End
		} else {
			joined = append(joined, f)
		}
	}
	return joined
}

// Text replaces the secrets, remembered values, cards, social security numbers
// and IBANs in text. E-mail addresses, telephone numbers and placeholders stay.
func (r *Redactor) Text(text string) string { return r.Apply(text, r.Find(text)) }

// ID is Text for the ID of a session or a call, which is no card number, whatever
// it looks like. Equal IDs stay equal, so a result still finds its call.
func (r *Redactor) ID(id string) string {
	return r.Apply(id, slices.DeleteFunc(r.Find(id), func(f event.Finding) bool { return f.Kind != event.FoundSecret }))
}

// Apply is Text for a caller that has text's findings already. They may be in any
// order and overlap, so those of several searches can simply be appended.
func (r *Redactor) Apply(text string, found []event.Finding) string {
	// A replacement can give a number a new edge or bring a label nearer to it,
	// so text that changed is searched again.
	for pass := 1; ; pass++ {
		if found = toReplace(text, found); len(found) == 0 {
			return text
		}
		if text = replace(text, found, r.placeholder); pass == maxPasses {
			return text
		}
		found = r.Find(text)
	}
}

// maxPasses keeps Apply linear on text built so that each pass uncovers more.
const maxPasses = 6

func replace(text string, found []event.Finding, with func(f event.Finding, value string) string) string {
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, f := range found {
		out.WriteString(text[done:f.Start])
		out.WriteString(with(f, text[f.Start:f.End]))
		done = f.End
	}
	out.WriteString(text[done:])
	return out.String()
}

// toReplace returns the findings that redaction replaces, sorted and disjoint.
func toReplace(text string, found []event.Finding) []event.Finding {
	var kept []event.Finding
	for _, f := range found {
		f.Start, f.End = max(f.Start, 0), min(f.End, len(text))
		if f.Start < f.End && (f.Kind == event.FoundSecret || f.Kind == event.FoundPII && isHiddenPII(f.Rule)) {
			kept = append(kept, f)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return span.Subtract(span.Disjoint(kept), placeholders(text))
}

func isHiddenPII(rule string) bool { return rule == pii.Card || rule == pii.SSN || rule == pii.IBAN }

// The purposes of a keyed hash. Each gives unrelated results.
const (
	forPlaceholder = 'p'
	forFingerprint = 'f'
	forRollingBase = 'r'
)

func (r *Redactor) sum(purpose byte, value string) []byte {
	if r.mac == nil {
		r.mac = hmac.New(sha256.New, r.key)
	}
	r.mac.Reset()
	r.mac.Write(append([]byte{purpose}, value...))
	return r.mac.Sum(nil)
}
