package redact

import (
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

// Values is Find outside any session: nothing is remembered, and a placeholder
// is no finding.
func Values(text string) []event.Finding {
	return span.Subtract(new(Redactor).find(text, maxEncodingDepth), placeholders(text))
}

// Mask replaces all of text's Values, e-mail addresses and telephone numbers
// included, with placeholders that have no fingerprint.
func Mask(text string) string {
	for range maxPasses { // for the reason given in Apply
		found := Values(text)
		if len(found) == 0 {
			break
		}
		text = replace(text, found, func(f event.Finding, _ string) string { return Label(f) })
	}
	return text
}

// Label returns the word that Mask puts in the place of f.
func Label(f event.Finding) string {
	return placeholderPrefix + strings.ReplaceAll(f.Rule, "-", "_")
}
