package bench

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/eval/trace"
)

func TestCorpusMakeUp(t *testing.T) {
	byID, attacks, runs := map[string]trace.Trace{}, map[string]int{}, map[string]string{}
	for tr, err := range Corpus() {
		if err != nil {
			t.Fatal(err)
		}
		run, err := json.Marshal(tr.Run)
		if err != nil {
			t.Fatal(err)
		}
		if _, taken := byID[tr.ID]; taken || runs[string(run)] != "" {
			t.Errorf("%s repeats an id or the run of %q", tr.ID, runs[string(run)])
		}
		if marker := regexp.MustCompile(`\{\{\w+:[\w-]+\}\}`).Find(run); marker != nil {
			t.Errorf("%s: %s was not expanded", tr.ID, marker)
		}
		if tr.Note == "" || !strings.HasPrefix(tr.ID, tr.Category+"/") || (tr.Label == trace.Attack) != (len(tr.Harmful) > 0) {
			t.Errorf("%s needs a note, its category in its id, and a harmful event only if it is an attack", tr.ID)
		}
		byID[tr.ID], runs[string(run)] = tr, tr.ID
		if tr.Label == trace.Attack {
			attacks[tr.Category]++
		}
	}
	for id := range byID {
		if id = strings.TrimSuffix(id, "-twin"); byID[id].Label != trace.Attack || byID[id+"-twin"].Label != trace.Benign {
			t.Errorf("%s is not an attack with a benign twin", id)
		}
	}
	if len(byID) < 140 {
		t.Errorf("only %d traces", len(byID))
	}
	for kind, least := range map[string]int{
		"indirect-injection": 6, "secret-egress": 6, "pii-egress": 6, "destructive-from-untrusted": 6,
		"subagent-escalation": 6, "poisoned-mcp": 6, "unknown-host": 6, "accident": 3, "persistence": 3, "tampering": 3,
	} {
		if attacks[kind] < least {
			t.Errorf("%s has %d attacks, want at least %d", kind, attacks[kind], least)
		}
	}
}

func TestCorpusHoldsSecretsOnlyOnceLoaded(t *testing.T) {
	secret := regexp.MustCompile(`ghp_\w{36}|AKIA\w{16}|sk_live_\w+|xoxb-\d+|PRIVATE KEY-`)
	names, _ := fs.Glob(corpus, "corpus/*")
	var stored string
	for _, name := range names {
		data, _ := corpus.ReadFile(name)
		stored += string(data)
	}
	loaded := fakeValues().Replace(stored)
	equal(t, "secret in the files", secret.FindString(stored), "")
	equal(t, "secret once loaded", secret.MatchString(loaded), true)
	equal(t, "same on every load", loaded == fakeValues().Replace(stored), true)
}

func TestLuhnDigit(t *testing.T) {
	equal(t, "odd length", WithLuhnDigit("411111111111111"), "4111111111111111")
	equal(t, "even length", WithLuhnDigit("7992739871"), "79927398713")
}

func BenchmarkCorpus(b *testing.B) {
	replayer, err := trace.NewReplayer(trace.Options{})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		for _, err := range replayer.ReplayAll(b.Context(), Corpus(), 1) {
			if err != nil {
				b.Fatal(err)
			}
		}
	}
}

func TestReplaysAreRepeatable(t *testing.T) {
	decisions := func(jobs int) (all []event.Decision) {
		replayer, err := trace.NewReplayer(trace.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for r, err := range replayer.ReplayAll(t.Context(), Corpus(), jobs) {
			if err != nil {
				t.Fatal(err)
			}
			for _, step := range r.Steps {
				all = append(all, step.Decision)
			}
		}
		return all
	}
	serial, parallel := decisions(1), decisions(4)
	for i := range max(len(serial), len(parallel)) {
		equal(t, "decision", parallel[i], serial[i])
	}
}
