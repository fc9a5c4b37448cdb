package redact

import "strings"

// WithBlankFingerprints makes redacted text the same under every key, and keeps its offsets.
func WithBlankFingerprints(text string) string {
	found := placeholders(text)
	if len(found) == 0 {
		return text
	}
	blanked := []byte(text)
	for _, f := range found {
		copy(blanked[f.End-suffixLength:], strings.Repeat("0", suffixLength))
	}
	return string(blanked)
}
