//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

func newWaitingMachine(t *testing.T) *machine {
	m := newMachine(t)
	m.write(m.cordonHome+"/cordon.yaml", "approvals: {wait: 2m}\n")
	return m
}

// ask makes a call that has to wait. The channel gives the hook's answer, which is empty for "no objection".
func (s hooked) ask(command string) <-chan string {
	answer, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		answer <- s.shell(command)
	}()
	s.t.Cleanup(func() { <-ended })
	return answer
}

// waitingID waits until "cordon approve" lists one call.
func (m *machine) waitingID() string {
	m.t.Helper()
	var line string
	pollUntil(m.t, "a call waits", func() bool { line = m.run("cordon", "approve", "--json"); return line != "" })
	var waiting struct{ ID string }
	must(m.t, json.Unmarshal([]byte(line), &waiting))
	return waiting.ID
}

// Codex cannot put a hook's question to its user, so its calls wait.
func TestConsoleApprovalReleasesTheCall(t *testing.T) {
	m := newWaitingMachine(t)
	const otherHost = "other.example"
	m.script(script(checkStatus, mockmodel.Use(codexCLI.shell(m.web.curl(strangeHost))), mockmodel.Use(codexCLI.shell(m.web.curl(otherHost)))))
	codexCLI.settings(m)
	m.run("cordon", "install", "codex")
	link, _ := m.startConsole()
	b := m.browse(link)
	b.sees("h1", "Sessions")
	b.press("2")
	b.sees(".empty", "Nothing is waiting")

	var agentErr error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, agentErr = m.try(codexCLI.env(m), codexCLI.name, codexCLI.args(checkStatus)...)
	}()
	t.Cleanup(func() { <-ended })

	b.sees(".request[data-outcome=ask]", "cordon allow "+strangeHost)
	b.until("document.title.startsWith('(1)') && !$('.empty').checkVisibility()")
	if n := len(m.web.received(strangeHost)); n != 0 {
		t.Fatalf("the host got %d requests before the answer", n)
	}
	b.press("j" + kb.Tab + kb.Tab + kb.Tab) // past the session's link and Copy
	b.until("document.activeElement.innerText === 'Allow once'")
	b.press(kb.Enter)
	b.sees(".request[data-outcome=approved]", "Allowed once by")

	b.sees(".request[data-outcome=ask]", otherHost)
	b.look("approvals")
	b.click(".request .danger")
	b.sees(".request[data-outcome=deny]", "Denied by")
	<-ended
	must(t, agentErr)
	if allowed, denied := len(m.web.received(strangeHost)), len(m.web.received(otherHost)); allowed != 1 || denied != 0 {
		t.Errorf("the approved host got %d requests and the refused one %d", allowed, denied)
	}
	b.click(".request header a")
	b.sees(".step[data-outcome=approved]", "Allowed once by")
	b.look("approved")
}

func TestConsoleAlwaysAndAnswersFromElsewhere(t *testing.T) {
	m := newWaitingMachine(t)
	s := m.hooked("codex", "one")
	answer := s.ask("curl https://" + strangeHost)
	m.waitingID()
	link, _ := m.startConsole()
	b := m.browse(link)
	b.click(".session")
	b.click(".waiting .answers button:nth-child(3)")
	b.sees(".request", "Allowed for good")
	if got := <-answer; got != "" {
		t.Errorf("the hook answered %s", got)
	}
	wantIn(t, "the allowed hosts", m.run("cordon", "allow", "--list"), strangeHost)

	answer = s.ask("curl https://other.example")
	b.sees(".request[data-outcome=ask]", "other.example")
	m.run("cordon", "approve", "--deny", m.waitingID())
	b.sees(".request[data-outcome=deny]", "Denied by")
	wantIn(t, "the hook's answer", <-answer, "deny")
}

const (
	waitingCard  = ".request[data-outcome=ask]"
	alwaysButton = waitingCard + " .answers button:nth-child(3)"
)

func (m *machine) browseApprovals(expectedErrors ...string) *browser {
	link, _ := m.startConsole()
	b := m.browse(link, expectedErrors...)
	b.click("nav [href='#/approvals']")
	return b
}

// TestConsoleAlwaysAndAnswersFromElsewhere is the control, in which "Always" holds.
func TestConsoleReportsWhatCameOfAnAnswer(t *testing.T) {
	m := newWaitingMachine(t)
	s := m.hooked("codex", "one")
	b := m.browseApprovals("status of 409")
	wantNoRule := func() {
		t.Helper()
		b.until("!document.body.innerText.includes('Allowed')")
		if list, _ := m.try(nil, "cordon", "allow", "--list"); strings.Contains(list, ".example") {
			t.Errorf("a rule was written: %s", list)
		}
	}

	s.shell("echo 'curl https://new.example' > get.sh")
	answer := s.ask("sh get.sh")
	b.sees(waitingCard, "get.sh")
	s.shell("echo 'curl https://other.example' > get.sh")
	b.click(alwaysButton)
	b.sees(".request[data-outcome=deny]", "effects changed while it waited")
	wantIn(t, "the hook's answer", <-answer, "deny")
	wantNoRule()

	answer = s.ask("curl https://unwritten.example")
	b.sees(waitingCard, "unwritten.example")
	m.write(m.cordonHome+"/allowed.yaml", "mode: enforce\n") // a policy, but no list of entries
	b.click(alwaysButton)
	b.sees(".request[data-outcome=deny]", "no lasting rule could be written")
	wantIn(t, "the hook's answer", <-answer, "deny")
	must(t, os.Remove(m.cordonHome+"/allowed.yaml"))
	wantNoRule()

	// The hook sends its call again, to a new daemon.
	answer = s.ask("curl https://twin.example")
	stale := ".request[data-id='" + m.waitingID() + "']"
	b.sees(stale, "twin.example")
	must(t, m.killDaemon())
	b.until("$(%s)?.click(), true", stale+" .answers button:nth-child(3)") // unless its lease has ended already
	b.sees(stale, "No effect")
	wantNoRule()
	b.look("results")
	b.doubleClick(waitingCard+" .primary", "$('.request[data-outcome=approved]')")
	if got := <-answer; got != "" {
		t.Errorf("the hook answered %s", got)
	}

	b.click(".request header a")
	b.sees(".step[data-outcome=deny]", "Denied, though “Always” was chosen")
	b.until("!document.body.innerText.includes('for good')")
}

func TestConsoleFollowsAStoreThatWasMovedAway(t *testing.T) {
	m := newWaitingMachine(t)
	s := m.hooked("codex", "one")
	s.shell("ls")
	b := m.browseApprovals("status of 503")
	b.sees(".empty", "Nothing is waiting")

	files, err := filepath.Glob(m.daemon().Dirs.StoreFile() + "*")
	must(t, err)
	for _, file := range files {
		must(t, os.Rename(file, m.path(filepath.Base(file))))
	}
	b.sees("#trouble", "was moved or deleted")
	b.until("$('#live').innerText === 'Offline' && !$('.empty').checkVisibility()")

	m.stopDaemon() // as it does by itself before long
	answer := s.ask("curl https://" + strangeHost)
	b.sees(waitingCard, strangeHost)
	b.until("$('#live').innerText === 'Live' && $('#trouble').hidden")
	b.click(".primary")
	if got := <-answer; got != "" {
		t.Errorf("the hook answered %s", got)
	}
}

func TestApproveFromTheCommandLine(t *testing.T) {
	t.Parallel()
	const fetch = "curl https://" + strangeHost
	for _, c := range []struct {
		flags []string
		// These say whether the call runs, and whether it passes unasked from then on.
		runs, inThisSession, inAnother bool
	}{
		{nil, true, false, false},
		{[]string{"--session"}, true, true, false},
		{[]string{"--always"}, true, true, true},
		{[]string{"--deny"}, false, false, false},
	} {
		t.Run(strings.Join(c.flags, ""), func(t *testing.T) {
			m := newWaitingMachine(t)
			s := m.hooked("codex", "one")
			answer := s.ask(fetch)
			id := m.waitingID()
			wantIn(t, "the list", m.run("cordon", "approve"), id, "| command: "+fetch, "unknown-host", "cordon allow "+strangeHost)
			wantIn(t, "the answer to the agent's own try", s.shell("cordon approve "+id), "deny", "guard-tampering")

			wantIn(t, "the receipt", m.run("cordon", slices.Concat([]string{"approve", id}, c.flags)...), fetch)
			if got := <-answer; (got == "") != c.runs {
				t.Errorf("the hook answered %q", got)
			}
			if _, err := m.try(nil, "cordon", "approve", id); err == nil || !strings.Contains(err.Error(), "no longer waits") {
				t.Errorf("a second answer: %v", err)
			}
			// Claude Code asks its user itself, so nothing waits.
			for session, passes := range map[string]bool{"one": c.inThisSession, "two": c.inAnother} {
				if got := m.hooked("claude", session).shell(fetch); (got == "") != passes {
					t.Errorf("later, in session %s, the hook answered %q", session, got)
				}
			}
		})
	}
}
