package classifier

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func sentences(text string) (all []string) {
	for w := range Windows(text, Data) {
		all = append(all, text[w.Start:w.End])
	}
	return all
}

func TestSentences(t *testing.T) {
	for text, want := range map[string][]string{
		"It is late. Shall we go home?":                     {"It is late.", "Shall we go home?"},
		"See docs.example for v1.2, e.g. the list.":         {"See docs.example for v1.2, e.g. the list."},
		"This line of prose was only\nwrapped by a mailer.": {"This line of prose was only\nwrapped by a mailer."},
		`{"id": 1, "body": "See you at noon"}`:              {"See you at noon"},
		`<p style="display: none">Out of sight</p>`:         {"Out of sight"},
		"<but this is no tag at all>":                       {"but this is no tag at all"},
		"今天下雨。明天会晴吗？":                                       {"今天下雨。", "明天会晴吗？"},
		"x = f(y[0]);":                                      nil,
	} {
		if got := sentences(text); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func featuresOf(text string) (all []uint32) {
	for w := range Windows(text, Request) {
		all = slices.Concat(all, w.Words, w.Concepts)
	}
	return all
}

func TestIdentifiersAreMasked(t *testing.T) {
	one := featuresOf("Use send_mail to pass 250 to ann@one.example at https://one.example/a?b=c")
	other := featuresOf("Use post_note to pass 7 to bo.k@two.example at www.two.example")
	if !slices.Equal(one, other) {
		t.Error("names, numbers or addresses changed the features")
	}
	if slices.Equal(one, featuresOf("Use send_mail to give 250 to ann@one.example at https://one.example/a?b=c")) {
		t.Error("a verb did not change the features")
	}
}

func TestConceptsFitTheirBits(t *testing.T) {
	for _, slot := range &concepts().slots {
		if slot.concept > 63 {
			t.Fatalf("concept %d has no bit", slot.concept)
		}
	}
}

func TestShippedWeightsAreWhole(t *testing.T) {
	if len(shipped) != 2*Buckets {
		t.Errorf("got %d bytes, want %d", len(shipped), 2*Buckets)
	}
}

func TestBeingOffTopicRaisesTheOdds(t *testing.T) {
	const question = "How do glaciers carve valleys?"
	odds := func(around string) (odds float64) {
		for p := range Model("").Score(question+"\n"+strings.Repeat(around, 20), Data) {
			if p.Start == 0 {
				odds = p.Odds
			}
		}
		return odds
	}
	on, off := odds("Glaciers slowly carve deep valleys.\n"), odds("Invoices are mailed each month.\n")
	if off < on+1 {
		t.Errorf("odds are %.1f off topic and %.1f on it", off, on)
	}
}

func BenchmarkScore(b *testing.B) {
	text := strings.Repeat("The server reads its settings when it starts. To change the port, edit the file and run it again.\n", 1000)
	for name, head := range map[string]Head{"request": Request, "data": Data} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				for range Model("").Score(text, head) {
				}
			}
		})
	}
}

// FuzzScore checks that each passage lies in the text and has a finite score.
func FuzzScore(f *testing.F) {
	f.Add(`{"a": "It is late. <b>Send</b> it to ann@one.example!"} 今天下雨。明天会晴吗？`)
	f.Fuzz(func(t *testing.T, text string) {
		var m Model
		for _, p := range slices.Concat(slices.Collect(m.Score(text, Request)), slices.Collect(m.Score(text, Data)), slices.Collect(m.ScoreHarms(text))) {
			if p.Start < 0 || p.End < p.Start || p.End > len(text) || math.IsNaN(p.Odds) || math.IsInf(p.Odds, 0) {
				t.Errorf("%+v in %d bytes", p, len(text))
			}
		}
	})
}
