package span

import (
	"testing"

	"pgregory.net/rapid"
)

func TestNextRunAgreesWithForwardSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[0-9a]{0,80}`).Draw(t, "text")
		at, n := rapid.IntRange(0, len(text)).Draw(t, "at"), rapid.IntRange(1, 20).Draw(t, "n")
		want := at
		for want < len(text) && Skip(text, want, IsDigit) < want+n {
			want++
		}
		if got := NextRun(text, at, n, IsDigit); got != want {
			t.Fatalf("the next run is at %d, want %d", got, want)
		}
	})
}
