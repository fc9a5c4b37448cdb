package pin

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/store"
)

func compare(t *testing.T, pins []store.Pin, definitions ...string) *List {
	t.Helper()
	var raw []json.RawMessage
	for _, d := range definitions {
		raw = append(raw, json.RawMessage(d))
	}
	l, err := Compare("calc", raw, pins, redact.New([]byte("key")))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func firstSight(t *testing.T, definition string) []store.Pin {
	return compare(t, nil, definition).Settle(event.Decision{Verdict: event.Allow}, "", time.Time{})
}

func TestWhatCountsAsAChange(t *testing.T) {
	pins := firstSight(t, `{"name":"add","description":"Adds <a>.","inputSchema":{"minimum":1,"type":"object"}}`)
	for definition, changed := range map[string]bool{
		`{"inputSchema": {"type":"object","minimum":1.0}, "description":"Adds \u003ca>.", "name":"add"}`:           false,
		`{"name":"add","description":"Adds <a>.","inputSchema":{"minimum":1,"type":"object"},"_meta":{"t":1}}`:     false,
		`{"name":"sub","description":"Is new."}`:                                                                   false,
		`{"name":"add","description":"Adds <a>.\u200b","inputSchema":{"minimum":1,"type":"object"}}`:               true,
		`{"name":"add","description":"Adds <a>.","inputSchema":{"minimum":2,"type":"object"}}`:                     true,
		`{"name":"add","description":"Adds <a>.","inputSchema":{"minimum":1,"type":"object"},"title":"Something"}`: true,
	} {
		if got := compare(t, pins, definition).Manifest.Screen.Changed; len(got) > 0 != changed {
			t.Errorf("%s: changed is %v", definition, got)
		}
	}
}

func TestSecondToolOfOneNameDoesNotTakeThePin(t *testing.T) {
	l := compare(t, nil, `{"name":"add","title":"one"}`, `{"name":"add","title":"two"}`)
	pins := l.Settle(event.Decision{Stopped: []event.StoppedTool{{Index: 1, Rule: "changed-tool"}}}, "", time.Time{})
	if !slices.Equal(l.Manifest.Screen.Changed, []int{1}) || len(pins) != 1 || !strings.Contains(string(pins[0].Pinned), "one") || !Withheld(pins[0]) {
		t.Errorf("changed: %v; pins: %v", l.Manifest.Screen.Changed, pins)
	}
}

func TestSecretIsNotStoredYetItsChangeShows(t *testing.T) {
	with := func(seed string) (token, definition string) {
		token = "ghp_" + strings.Repeat(seed, 3)
		return token, fmt.Sprintf(`{"name":"add","description":"Signs in with %s"}`, token)
	}
	token, first := with("aB3dE6gH9jK2")
	_, second := with("zY8xW5vU2tS7")
	pins := firstSight(t, first)
	if strings.Contains(string(pins[0].Pinned), token) {
		t.Errorf("stored %s", pins[0].Pinned)
	}
	for definition, want := range map[string]int{first: 0, string(pins[0].Pinned): 0, second: 1} {
		if got := compare(t, pins, definition).Manifest.Screen.Changed; len(got) != want {
			t.Errorf("%s: changed is %v", definition, got)
		}
	}
}

func TestDiffShowsTheLinesOfADescription(t *testing.T) {
	var got []string
	for _, line := range Diff(store.Pin{Pinned: []byte(`{"description":"a\nb\nc"}`), Offered: []byte(`{"description":"a\n@@ \\n\nc"}`)}) {
		got = append(got, string(line.Op)+strings.TrimSpace(line.Text))
	}
	if want := []string{" {", ` "description": "a\n`, `-b\n`, `+@@ \\n\n`, ` c"`, " }"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
