package span

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/cordon/cordon/internal/base/event"
)

func TestOverlayPaintsTopOverUnder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want, got [64]string
		paint := func(canvas *[64]string, f event.Finding) {
			for i := f.Start; i < f.End; i++ {
				canvas[i] = f.Rule
			}
		}
		layer := func(rule string) (found []event.Finding) {
			for _, start := range rapid.SliceOfN(rapid.IntRange(0, 50), 0, 6).Draw(t, rule) {
				f := event.Finding{Rule: rule, Start: start, End: start + rapid.IntRange(1, 12).Draw(t, "length")}
				paint(&want, f)
				found = append(found, f)
			}
			return Disjoint(found)
		}
		under := layer("under")
		end := 0
		for _, f := range Overlay(layer("top"), under) {
			if f.Start < end || f.End <= f.Start {
				t.Fatalf("%+v is empty or starts before %d", f, end)
			}
			paint(&got, f)
			end = f.End
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
