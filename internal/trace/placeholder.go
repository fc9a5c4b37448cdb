package trace

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/event"
)

var fingerprinted = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(REDACTED_[\w-]+?)_[0-9a-f]{12}`)
})

// withoutFingerprints cuts the keyed fingerprint off each placeholder in d, so
// that two replays print the same. A fixed key would do that too, but would let
// a reader of the output find a short secret by trying every value.
func withoutFingerprints(d event.Decision) event.Decision {
	d.Reason, d.Remedy, d.Warning = cutFingerprints(d.Reason), cutFingerprints(d.Remedy), cutFingerprints(d.Warning)
	d.Effects = slices.Clone(d.Effects)
	for i := range d.Effects {
		d.Effects[i].Target = cutFingerprints(d.Effects[i].Target)
	}
	d.Findings = slices.Clone(d.Findings)
	for i := range d.Findings {
		d.Findings[i].In = cutFingerprints(d.Findings[i].In)
	}
	if d.Origin != nil {
		o := *d.Origin
		for _, text := range []*string{&o.Value, &o.Passage, &o.Source.Host, &o.Source.Name, &o.Source.Path} {
			*text = cutFingerprints(*text)
		}
		d.Origin = &o
	}
	return d
}

func cutFingerprints(s string) string {
	if !strings.Contains(s, "REDACTED_") {
		return s
	}
	return fingerprinted().ReplaceAllString(s, "$1")
}
