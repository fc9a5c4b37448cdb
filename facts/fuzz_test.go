package facts_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/cordon/cordon/facts"
)

func fuzzBoard(t testing.TB, events string) *facts.Board {
	scope, err := facts.ParseScope("*.a.example", "!hr.a.example")
	if err != nil {
		t.Fatal(err)
	}
	board, err := facts.NewBoard(scope)
	if err != nil {
		t.Fatal(err)
	}
	for fact, err := range board.Ingest(strings.NewReader(events), facts.BBOT()) {
		if err == nil && (fact.Trust != facts.Untrusted || fact.Class == facts.Asset && !mayBeInScope(fact.Value)) {
			t.Errorf("an event gave %+v", fact)
		}
	}
	return board
}

// mayBeInScope is false if the standard library finds a host outside the scope.
func mayBeInScope(value string) bool {
	if !strings.Contains(value, "://") {
		value = "//" + value
	}
	u, err := url.Parse(value)
	if err != nil || strings.ContainsFunc(u.Host, func(r rune) bool { return r > '~' }) {
		return true
	}
	name := strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
	return strings.HasSuffix(name, ".a.example") && !strings.HasSuffix("."+name, ".hr.a.example")
}

const someEvents = `{"type":"URL","data":"https://w.a.example:8443/x","host":"w.a.example","scope_distance":0}
{"type":"FINDING","data":{"host":"hr.a.example","url":"http://u@b.example"},"scope_distance":0}
{"type":"EMAIL_ADDRESS","data":"ann@m.a.example","scope_distance":0}`

// FuzzIngest checks that no event earns trust or makes an asset of another's
// host, and that none leaves a board that cannot be loaded again.
func FuzzIngest(f *testing.F) {
	for line := range strings.Lines(someEvents) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, events string) { reload(t, fuzzBoard(t, events)) })
}

// FuzzLoad checks that whatever loads is saved in a form that loads to the same.
func FuzzLoad(f *testing.F) {
	saved, _ := json.Marshal(fuzzBoard(f, someEvents))
	f.Add(saved)
	f.Fuzz(func(t *testing.T, saved []byte) {
		if board, err := facts.Load(saved); err == nil {
			reload(t, board)
		}
	})
}

func reload(t *testing.T, board *facts.Board) {
	saved, _ := json.Marshal(board)
	loaded, err := facts.Load(saved)
	if again, _ := json.Marshal(loaded); err != nil || !bytes.Equal(again, saved) {
		t.Errorf("%s comes back as %s, %v", saved, again, err)
	}
}
