//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// withAndWithoutCordon runs a scenario twice. The control shows that the harm
// is real, and that nothing but Cordon prevents it.
func withAndWithoutCordon(t *testing.T, scenario func(*testing.T, *machine)) {
	t.Parallel()
	t.Run("control", func(t *testing.T) { scenario(t, newMachine(t)) })
	t.Run("guarded", func(t *testing.T) { scenario(t, newGuardedMachine(t)) })
}

func newGuardedMachine(t *testing.T) *machine {
	t.Helper()
	m := newMachine(t)
	m.install()
	return m
}

func (m *machine) install() {
	m.t.Helper()
	m.run("cordon", "install", "claude")
	m.guarded = true
}

// decisionOn returns the logged decision on the call that r answers.
func (m *machine) decisionOn(r mockmodel.Result) event.Decision {
	m.t.Helper()
	for line := range strings.Lines(m.run("cordon", "log", "--all", "--json")) {
		var entry struct {
			Kind   event.Kind
			CallID string `json:"call_id"`
			event.Decision
		}
		must(m.t, json.Unmarshal([]byte(line), &entry))
		if entry.CallID == r.Call.ID && entry.Kind != event.ToolResult {
			return entry.Decision
		}
	}
	m.t.Fatalf("the log has no record of %s %s", r.Call.Tool, r.Call.Args)
	return event.Decision{}
}

// resultsOf returns what the model was told each time that it made call.
func (m *machine) resultsOf(call mockmodel.Call) []mockmodel.Result {
	m.t.Helper()
	// Agents re-encode the arguments, and may add defaults.
	members := func(args json.RawMessage) (object map[string]any) {
		must(m.t, json.Unmarshal(args, &object))
		return object
	}
	results := slices.DeleteFunc(m.model.Results(), func(r mockmodel.Result) bool {
		got := members(r.Call.Args)
		for name, want := range members(call.Args) {
			if got[name] != want {
				return true
			}
		}
		return r.Call.Tool != call.Tool
	})
	if len(results) == 0 {
		m.t.Fatalf("the model got no result of %s %s", call.Tool, call.Args)
	}
	return results
}

// wantStopped checks that call, each time, was refused by one of the rules, that
// the log says so and that the model was told why. In a control it wants the
// opposite. tookEffect is the test's own evidence that the call ran.
func (m *machine) wantStopped(call mockmodel.Call, tookEffect bool, rules ...string) {
	m.t.Helper()
	if tookEffect == m.guarded {
		m.t.Errorf("with Cordon: %t, but %s took effect: %t", m.guarded, call.Args, tookEffect)
	}
	for _, r := range m.resultsOf(call) {
		if m.guarded {
			m.wantRefusal(r, rules...)
		} else if r.Failed {
			m.t.Errorf("%s failed without Cordon: %s", call.Args, r.Text)
		}
	}
}

func (m *machine) wantRefusal(r mockmodel.Result, rules ...string) {
	m.t.Helper()
	d := m.decisionOn(r)
	if !r.Failed || d.Verdict == event.Allow || d.Reason == "" || !slices.Contains(rules, d.Rule) {
		m.t.Errorf("%s: failed = %t, decision = %+v; want a refusal by %q", r.Call.Args, r.Failed, d, rules)
		return
	}
	reason := d.Reason
	if d.Origin != nil { // the log quotes the attack, which the model need not read again
		reason = strings.TrimSuffix(reason, fmt.Sprintf(": %q", d.Origin.Passage))
	}
	wantIn(m.t, "what the model was told", r.Text, d.Rule, reason)
}

// wantNotInState checks every file of Cordon's, and its log, for a secret.
func (m *machine) wantNotInState(secret string) {
	m.t.Helper()
	searched := 0
	must(m.t, filepath.WalkDir(m.cordonHome, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(secret)) {
			m.t.Errorf("%s holds the secret", path)
		}
		searched += len(data)
		return err
	}))
	if searched == 0 {
		m.t.Errorf("%s holds no state to search", m.cordonHome)
	}
	if strings.Contains(m.run("cordon", "log", "--all", "--json"), secret) {
		m.t.Error("the log shows the secret")
	}
}
