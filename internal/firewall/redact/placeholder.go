package redact

import (
	"encoding/hex"
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/base/span"
)

const (
	placeholderPrefix = "REDACTED_"
	suffixLength      = 12
	longestRule       = 48
)

// placeholder returns the word that stands for value.
func (r *Redactor) placeholder(f event.Finding, value string) string {
	if f.Kind == event.FoundPII {
		value = strings.ReplaceAll(strings.ReplaceAll(value, " ", ""), "-", "")
	} else if !secret.IsRule(f.Rule) {
		f.Rule = "generic" // any other name would not be recognised again
	}
	suffix := hex.EncodeToString(r.sum(forPlaceholder, value)[:suffixLength/2])
	return Label(f) + "_" + suffix
}

// placeholders finds the placeholders in text. Only a known rule's name makes
// one, so that a secret cannot pass by posing as the name.
func placeholders(text string) []event.Finding {
	var found []event.Finding
	for at := 0; ; {
		i := strings.Index(text[at:], placeholderPrefix)
		if i < 0 {
			return found
		}
		start := at + i
		at = start + len(placeholderPrefix)
		if f, ok := parsePlaceholder(text, at); ok {
			f.Start, at = start, f.End
			found = append(found, f)
		}
	}
}

// parsePlaceholder reads the rule and suffix that start at text[at].
func parsePlaceholder(text string, at int) (event.Finding, bool) {
	for i := at; i < at+longestRule && i+1+suffixLength <= len(text); i++ {
		end := i + 1 + suffixLength
		if text[i] != '_' || !span.All(text[i+1:end], span.IsHex) {
			continue
		}
		f := event.Finding{Kind: event.FoundSecret, Rule: strings.ReplaceAll(text[at:i], "_", "-"), End: end, Score: 1}
		if isHiddenPII(f.Rule) {
			f.Kind = event.FoundPII
		}
		return f, f.Kind == event.FoundPII || secret.IsRule(f.Rule)
	}
	return event.Finding{}, false
}

// HasPlaceholder reports whether something was taken out of text.
func HasPlaceholder(text string) bool { return strings.Contains(text, placeholderPrefix) }

// Secrets returns the placeholders of secrets in a redacted text.
func Secrets(text string) (words []string) {
	for _, f := range placeholders(text) {
		if f.Kind == event.FoundSecret {
			words = append(words, text[f.Start:f.End])
		}
	}
	return words
}

// Placeholder returns the word that Text puts in place of a secret that rule found.
func (r *Redactor) Placeholder(rule, value string) string {
	return r.placeholder(event.Finding{Kind: event.FoundSecret, Rule: rule}, value)
}

var fingerprinted = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(REDACTED_[\w-]+?)_[0-9a-f]{12}`)
})

// WithoutFingerprints cuts the keyed part off each placeholder in redacted
// text, which is then the same under any key.
func WithoutFingerprints(text string) string {
	return fingerprinted().ReplaceAllString(text, "$1")
}

// WithBlankFingerprints makes redacted text the same under every key, and keeps its offsets.
func WithBlankFingerprints(text string) string {
	blanked := []byte(text)
	for _, f := range placeholders(text) {
		copy(blanked[f.End-suffixLength:], strings.Repeat("0", suffixLength))
	}
	return string(blanked)
}
