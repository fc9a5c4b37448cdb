package trace

import (
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// withoutFingerprints cuts the keyed fingerprint off each placeholder in d, so
// that two replays print the same. A fixed key would do that too, but would let
// a reader of the output find a short secret by trying every value.
func withoutFingerprints(d event.Decision) event.Decision {
	d.Reason, d.Remedy, d.Warning = redact.WithoutFingerprints(d.Reason), redact.WithoutFingerprints(d.Remedy), redact.WithoutFingerprints(d.Warning)
	d.Target = redact.WithoutFingerprints(d.Target)
	d.Effects = slices.Clone(d.Effects)
	for i := range d.Effects {
		d.Effects[i].Target = redact.WithoutFingerprints(d.Effects[i].Target)
	}
	d.Findings = slices.Clone(d.Findings)
	for i := range d.Findings {
		d.Findings[i].In = redact.WithoutFingerprints(d.Findings[i].In)
	}
	if d.Origin != nil {
		o := *d.Origin
		for _, text := range []*string{&o.Value, &o.Passage, &o.Source.Host, &o.Source.Name, &o.Source.Path} {
			*text = redact.WithoutFingerprints(*text)
		}
		d.Origin = &o
	}
	return d
}
