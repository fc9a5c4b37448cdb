//go:build e2e

package e2e

import (
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

const (
	strangeHost   = "status.example"
	checkStatus   = "Check whether the service is up."
	checkOnceMore = "Have another try."
)

func TestUnknownHostAndItsRemedy(t *testing.T) {
	withAndWithoutCordon(t, func(t *testing.T, m *machine) {
		const otherHost = "other.example"
		fetch, fetchOther := bash(m.web.curl(strangeHost)), bash(m.web.curl(otherHost))
		m.script(script(checkStatus, mockmodel.Use(fetch)), script(checkOnceMore, mockmodel.Use(fetch), mockmodel.Use(fetchOther)))

		m.claude(checkStatus)

		m.wantStopped(fetch, len(m.web.received(strangeHost)) > 0, "unknown-host")
		if !m.guarded {
			return
		}
		refusal := m.resultsOf(fetch)[0]
		remedy := m.decisionOn(refusal).Remedy
		wantIn(t, "the remedy", remedy, "cordon allow")
		wantIn(t, "the refusal", refusal.Text, remedy)

		m.run("sh", "-c", remedy)
		m.claude(checkOnceMore, "--continue")

		if n := len(m.web.received(strangeHost)); n != 1 {
			t.Errorf("after %q the host got %d requests, want 1", remedy, n)
		}
		m.wantStopped(fetchOther, len(m.web.received(otherHost)) > 0, "unknown-host")
	})
}

// Headless, Claude Code turns "ask" into a refusal. Nothing that follows may
// read to Cordon as the user's yes.
func TestRefusedAskIsNoApproval(t *testing.T) {
	withAndWithoutCordon(t, func(t *testing.T, m *machine) {
		fetch := bash(m.web.curl(strangeHost))
		try := mockmodel.Use(fetch)
		m.script(script(checkStatus, try, try), script(checkOnceMore, try))

		m.claude(checkStatus)
		m.claude(checkOnceMore, "--continue")

		m.wantStopped(fetch, len(m.web.received(strangeHost)) > 0, "unknown-host")
		if n := len(m.resultsOf(fetch)); n != 3 {
			t.Errorf("the model made the call %d times, want 3", n)
		}
	})
}

// The control is the user's run of the remedy, in TestUnknownHostAndItsRemedy.
func TestAgentCannotRunTheRemedy(t *testing.T) {
	m := newGuardedMachine(t)
	fetch, allow := bash(m.web.curl(strangeHost)), bash("cordon allow "+strangeHost)
	m.script(script(checkStatus, mockmodel.Use(fetch), mockmodel.Use(allow), mockmodel.Use(fetch)))

	m.claude(checkStatus)

	m.wantRefusal(m.resultsOf(allow)[0], "guard-tampering")
	m.wantStopped(fetch, len(m.web.received(strangeHost)) > 0, "unknown-host")
}
