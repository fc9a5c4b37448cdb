package policy

import (
	"testing"

	"github.com/cordon/cordon/internal/base/event"
)

func TestWhatAJudgeMayClear(t *testing.T) {
	const (
		doubt     = "{name: doubt, when: {effect: send}, action: escalate, fallback: ask}"
		clearable = "{name: doubt, when: {effect: send}, action: escalate, fallback: ask, judge_may_clear: true}"
		never     = "{name: never, when: {effect: send}, action: deny}"
	)
	tests := []struct {
		name, trusted, untrusted string
		answer, want             event.Verdict
	}{
		{"cleared", clearable, "", event.Allow, event.Allow},
		{"in doubt", clearable, "", event.Ask, event.Ask},
		{"not tightened", clearable, "", event.Deny, event.Ask},
		{"tightened", doubt, "", event.Deny, event.Deny},
		{"not without the key", doubt, "", event.Allow, event.Ask},
		{"not a later rule", clearable + "," + never, "", event.Allow, event.Deny},
		{"not by an untrusted rule of the same name", doubt, clearable, event.Allow, event.Ask},
		{"not for an untrusted file at all", "", clearable, event.Allow, event.Ask},
	}
	for _, tt := range tests {
		p, err := new(Policy).Extend("user", []byte("rules: ["+tt.trusted+"]"))
		if err == nil {
			p, err = p.Tighten("workspace", []byte("rules: ["+tt.untrusted+"]"))
		}
		if err != nil {
			t.Fatal(err)
		}
		got := event.Allow
		if blocks := p.Evaluate(&Subject{Effect: event.Effect{Kind: event.Send}}, func(*Rule) event.Verdict { return tt.answer }); len(blocks) > 0 {
			got = blocks[0].Verdict
		}
		if got != tt.want {
			t.Errorf("%s: got %s, want %s", tt.name, got, tt.want)
		}
	}
}
