package keyword

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAgreesWithPlainSearch(t *testing.T) { rapid.Check(t, agreesWithPlainSearch) }

func FuzzAgreesWithPlainSearch(f *testing.F) {
	f.Add(bytes.Repeat([]byte("keywords and a text"), 200))
	f.Fuzz(rapid.MakeFuzz(agreesWithPlainSearch))
}

func agreesWithPlainSearch(t *rapid.T) {
	words := rapid.SliceOfNDistinct(rapid.StringMatching(`[abc_.]{2,7}`), 1, 12, rapid.ID).Draw(t, "words")
	padding := rapid.IntRange(0, 9).Draw(t, "padding")
	text := strings.Repeat(" ", padding) + rapid.StringMatching(`[abcABC_.\x0e\x7fé ]{0,200}`).Draw(t, "text")
	text += strings.ToUpper(rapid.SampledFrom(words).Draw(t, "last")) + strings.Repeat(" ", rapid.IntRange(0, 5).Draw(t, "tail"))

	var want []Hit
	lower := strings.ToLower(text)
	for index, word := range words {
		for at := padding; at < len(text); at++ {
			if strings.HasPrefix(lower[at:], word) {
				want = append(want, Hit{index, at, at + len(word)})
			}
		}
	}
	got := slices.Collect(NewSet(words).In(text))
	if !slices.IsSortedFunc(got, func(a, b Hit) int { return a.End - b.End }) {
		t.Fatalf("hits out of order: %v", got)
	}
	order := func(a, b Hit) int { return cmp.Or(a.Index-b.Index, a.Start-b.Start) }
	if slices.SortFunc(got, order); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
