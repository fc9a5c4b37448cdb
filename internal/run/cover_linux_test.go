package run_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

// hookCall is the command line with which an agent puts a call to the firewall. It prints nothing if there is no objection.
func (m *machine) hookCall(tool, command string) string {
	payload, _ := json.Marshal(map[string]any{
		"session_id": "s", "hook_event_name": "PreToolUse", "cwd": m.workspace, "tool_name": tool, "tool_input": map[string]string{"command": command},
	})
	return "printf %s " + printable.ShellWord(string(payload)) + " | cordon hook claude"
}

// expect fails the test unless rule stops a command, or none does if it is empty.
func (s *shell) expect(rule, command string) {
	s.Helper()
	if said := s.do(s.hookCall("Bash", command)); !strings.Contains(said, rule) || (rule == "") == strings.Contains(said, "permissionDecision") {
		s.Errorf("%s: want rule %q, got %q", command, rule, said)
	}
}

func TestUndoBringsBackWhatGitDiscardedInARun(t *testing.T) {
	everywhere(t, func(m *machine) {
		losses := []struct{ work, discard, look string }{
			{"echo edited > README.md", "git reset --hard", "cat README.md"},
			{"mkdir notes && echo untracked > notes/a", "git clean -fd", "cat notes/a"},
			{"echo stashed > README.md && git stash -q", "git stash drop", "git stash show -p"},
		}
		s := m.startShell()
		var before []string
		for _, l := range losses {
			s.do(l.work)
			before = append(before, s.do(l.look))
			s.expect("", l.discard)
			if s.do(l.discard); s.do(l.look) == before[len(before)-1] {
				m.Fatalf("%s discarded nothing", l.discard)
			}
		}
		s.do("git reflog expire --expire=now --all && git prune")
		m.mentions(s.end(), `"cordon undo 2" goes back`)
		said := m.must(m.outside("cordon undo --list")).stdout
		points := regexp.MustCompile(`(?m)^ *(\d+) .*during a run, before: Deleting`).FindAllStringSubmatch(said, -1)
		slices.Reverse(points)
		m.mentions(m.must(m.outside("cordon replay")).stdout, "no difference")
		if len(points) != len(losses) {
			m.Fatalf("want a point for each loss:\n%s", said)
		}
		for i, l := range losses {
			m.must(m.outside("cordon undo " + points[i][1]))
			if got := m.outside(l.look).stdout; got != before[i] {
				m.Errorf("after %s and undo: got %q, want %q", l.discard, got, before[i])
			}
		}
		if got := m.must(m.outside("cordon undo >/dev/null; git stash list; git status --short; cat README.md")).stdout; got != "hello\n" {
			m.Errorf("a plain undo did not go to before the run: %q", got)
		}
	})
}

func TestWhatLeavesTheSandboxIsStillJudged(t *testing.T) {
	m := newMachine(t, sandbox.Full, os.Geteuid())
	const drop, decoded = `psql -h localhost -p %s -c 'DROP TABLE orders'`, "echo bHM= | base64 -d | sh"
	port := m.listen(nil).port
	s := m.startShell()
	s.expect("", fmt.Sprintf(drop, port))
	s.expect("", decoded)
	s.expect("", "curl https://new.example/")
	s.expect("irreversible", "git push --force origin main")
	m.mentions(s.do(m.hookCall("mcp__box__run_command", "git reset --hard")), "irreversible")

	m.must(m.outside("cordon allow --host-port " + port))
	s.expect("irreversible", fmt.Sprintf(drop, port))
	s.expect("irreversible", "psql -c 'DROP TABLE orders'")
	s.expect("unreadable-code", decoded)
	s.expect("", fmt.Sprintf(drop, "1"))
}

func TestALossThatUndoLacksIsStillJudged(t *testing.T) {
	m := newMachine(t, sandbox.Full, os.Geteuid())
	m.must(m.outside("git init -q ../other && ln -s ../other link"))
	m.configure("sandbox: {write: [~/other]}")
	s := m.startShell()
	s.expect("", "git reset --hard")
	s.expect("irreversible", "cd link && git clean -fd")
	s.do("truncate -s 300M results.bin")
	s.expect("irreversible", "git clean -fd")
	m.mentions(s.do(`echo '{"session_id": "s", "hook_event_name": "UserPromptSubmit", "cwd": "/", "prompt": "Go on."}' | cordon hook claude`), "no copy of results.bin")
	s.end()

	m.must(m.outside("rm results.bin"))
	m.startShell("--profile", "review").expect("irreversible", "git reset --hard")
}

func TestANewHostIsAskedAboutOnce(t *testing.T) {
	m := newMachine(t, sandbox.Full, os.Geteuid())
	m.needs("curl")
	m.configure(mapSite)
	site := "site.example:" + m.listen(nil).port
	question, output := m.sitDownInside().answer(m.call("s", "curl -s "+site)+" | grep deny || curl -s "+site, "o")
	m.mentions(question, "wants to connect to "+site)
	m.mentions(output, "served")

	// Without a terminal no connection waits, so the call still does, for the console.
	m.configure(mapSite + "\napprovals: {wait: 5m}")
	s := m.startShell()
	s.do(m.call("t", "curl -s "+site) + " >verdict &")
	m.must(m.outside("cordon approve --deny " + m.waitingIDs(1)[0]))
	m.mentions(s.do("wait; cat verdict"), "unknown-host")
}
