package redact

import (
	"regexp"
	"strings"
	"sync"
)

var fingerprinted = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(REDACTED_[\w-]+?)_[0-9a-f]{12}`)
})

// WithoutFingerprints cuts the keyed part off each placeholder in redacted
// text, which is then the same under any key.
func WithoutFingerprints(text string) string {
	if !strings.Contains(text, "REDACTED_") {
		return text
	}
	return fingerprinted().ReplaceAllString(text, "$1")
}
