package judge

import (
	"slices"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// FuzzVerdict checks that a reply gives a verdict or an error, never both or
// neither, and that a classifier cannot deny.
func FuzzVerdict(f *testing.F) {
	f.Add([]byte(`{"choices":[{"message":{"content":"<think>allow</think> **Deny**."}}]}`))
	f.Add([]byte(`{"content":[{"text":"ask"}]}`))
	f.Add([]byte(`[{"label":"INJECTION","score":0.9},{"label":"SAFE","score":0.1}]`))
	f.Fuzz(func(t *testing.T, reply []byte) {
		for _, settings := range []policy.Judge{{API: policy.OpenAI}, {API: policy.Anthropic}, {Threshold: 50}} {
			valid := []event.Verdict{event.Allow, event.Ask}
			if settings.Threshold == 0 {
				valid = append(valid, event.Deny)
			}
			if verdict, err := protocolFor(settings).verdict(reply); slices.Contains(valid, verdict) != (err == nil) {
				t.Errorf("%q gives %q, %v", settings.API, verdict, err)
			}
		}
	})
}
