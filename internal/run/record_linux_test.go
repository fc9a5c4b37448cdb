package run_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/eval/mockmodel"
	"github.com/cordon/cordon/internal/guard/record"
)

func (m *machine) latestRecord() (r record.Run) {
	m.Helper()
	if err := json.Unmarshal([]byte(m.must(m.outside("cordon report --json")).stdout), &r); err != nil {
		m.Fatal(err)
	}
	return r
}

// isQuiet reports whether Cordon said no more than what it enforces and what the run adds up to.
func isQuiet(stderr string) bool {
	start, tally, _ := strings.Cut(stderr, "cordon: run-")
	return strings.Count(start, "\n") == 1 && strings.Count(tally, "\n") <= 1
}

func TestEveryRunIsOnRecord(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.env = append(m.env, "DEPLOY_PASSWORD="+secret)
		m.must(m.outside("git commit -q --allow-empty -m mine; git branch older HEAD~; git gc -q"))
		o := m.inside(": " + secret + "; echo edit >>README.md; git commit -qam one; git switch -qc topic older; echo all: >Makefile; git add -A; git commit -qm two\n" +
			"git merge -q --no-edit main -m three; mkdir .vscode; echo {} >.vscode/tasks.json; exit 3")
		r := m.latestRecord()
		var subjects []string
		for _, c := range r.Commits {
			subjects = append(subjects, c.Subject)
		}
		slices.Sort(subjects)
		got := fmt.Sprint(r.Status(), r.Tier, subjects, r.Files, len(r.RunsOutside), len(r.Proposals), r.Refused(), r.Variables)
		if want := "exit 3" + m.tier + "[one three two] [Makefile README.md] 1 1 1 [DEPLOY_PASSWORD]"; got != want {
			m.Errorf("got  %s\nwant %s", got, want)
		}
		m.mentions(o.stderr, r.ID+": "+r.Headline(), r.RunsOutside[0].String(), r.Proposals[0].String(), r.Refusals[0].String())
		m.mentions(r.Command, ": REDACTED_")
		m.must(m.outside("grep -rqa 'git commit -qam one' ~/.local/state/cordon; ! grep -rqa " + secret + " ~/.local/state/cordon"))

		m.must(m.outside("echo later >>README.md; cordon proposals drop"))
		if quiet := m.must(m.inside("true", "--profile", "review")); strings.Contains(quiet.stderr, "cordon report") {
			m.Errorf("with nothing to tell: %s", quiet.stderr)
		}
		m.mentions(m.must(m.outside("cordon diff; cordon report --list")).stdout, "exit 0 after", "sh -ec true", r.ID)
		if diff := m.must(m.outside("cordon diff " + r.ID + " README.md")).stdout; !strings.HasSuffix(diff, " hello\n+edit\n") {
			m.Error(diff)
		}
		m.mentions(m.must(m.outside("mkdir sub; cd sub; cordon undo "+r.ID+" ../README.md >/dev/null; cat ../README.md ../Makefile")).stdout, "hello\nall:\n")

		m.must(m.outside("cordon log erase --run " + r.ID + "; cordon log verify; ! grep -rqa 'git commit -qam one' ~/.local/state/cordon"))
		m.mentions(m.outside("cordon report "+r.ID).stderr, "no such run")
		m.must(m.outside("cordon report; cordon log prune --older-than " + time.Now().Format(time.RFC3339Nano) + "; cordon log verify"))
		m.mentions(m.outside("cordon report").stderr, "no run has been recorded")
	})
}

func TestARunIsOnRecordWhileItRunsAndIfItIsKilled(t *testing.T) {
	everywhere(t, func(m *machine) {
		sh := m.startShell()
		sh.do("echo new >notes; git add notes; git commit -qm notes; echo x >.git/hooks/pre-commit")
		r := m.latestRecord()
		for start := time.Now(); r.Refused() == 0 && time.Since(start) < 2*time.Minute; r = m.latestRecord() {
			time.Sleep(50 * time.Millisecond)
		}
		m.mentions(r.Headline(), "still running; 1 file changed, 1 commit, 1 refusal")
		m.mentions(m.outside("cordon log erase --run "+r.ID).stderr, "still running")
		sh.cmd.Process.Kill()
		sh.end()
		m.mentions(m.must(m.outside("cordon report; cordon diff")).stdout, "killed; 1 file changed, 1 commit, 1 refusal", "pre-commit", "+new")
	})
}

func TestAnAskThatNobodyApprovesIsARefusal(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		model, err := mockmodel.Start(mockmodel.Script{Cue: "Tidy up.", Turns: []mockmodel.Turn{
			mockmodel.Use(mockmodel.Tool("bash", mockmodel.Args{"command": "ls docs"})), mockmodel.Say("Done."),
		}})
		if err != nil {
			m.Fatal(err)
		}
		defer model.Close()
		m.env = append(m.env, "ANTHROPIC_API_KEY="+fakeSecret(), "ANTHROPIC_BASE_URL="+model.URL)
		m.configure("rules: [{name: doubt, when: {program: ls}, action: ask}]")
		hook := func(event, id string) string {
			return fmt.Sprintf(`echo '{"hook_event_name":%q,"session_id":"s","cwd":%q,"tool_name":"Bash","tool_use_id":%q,`+
				`"tool_input":{"command":"ls"},"tool_response":"a"}' | cordon hook claude; `, event, m.workspace, id)
		}

		o := m.must(m.inside(`curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" ` +
			`-d '{"model":"m","tools":[{"name":"bash"}],"messages":[{"role":"user","content":"Tidy up."}]}'`))
		m.mentions(o.stderr, "blocked:", "(doubt), not approved", "1 refusal, 1 host, 40 tokens")
		if r := m.latestRecord(); len(r.Refusals) != 1 || r.Refusals[0].By != record.ByFirewall || len(r.Refusals[0].Grants) == 0 || r.Refusals[0].Session != r.Sessions[0] {
			m.Errorf("%+v", r)
		}

		o = m.must(m.inside(hook("PreToolUse", "a") + hook("PreToolUse", "b") + hook("PreToolUse", "c") + hook("PostToolUse", "b")))
		m.mentions(o.stderr, "(doubt), 2 times, not approved")

		o = m.must(m.inside(hook("PreToolUse", "d") + hook("PostToolUse", "d")))
		if r := m.latestRecord(); strings.Contains(o.stderr, "blocked") || r.Refused() != 0 || r.Approved != 0 || len(r.Claimed) != 1 {
			m.Errorf("once the agent has reported a result: %s%+v", o.stderr, r)
		}
		m.mentions(o.stderr, "1 approval that the agent reports")
		m.mentions(m.must(m.outside("cordon report")).stdout, "Cordon saw no answer\n  Running ls (doubt)")
	})
}

func TestWhatWasAllowedDuringARunIsOnRecord(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write("../out/old.txt", "")
		m.allow("before.example")
		sh := m.startShell()
		m.write(".env", "API_KEY="+fakeSecret()+"\n")
		sh.passes(false, "echo A=1 >>.env")
		for _, args := range []string{"docs.example", "--write ../out", "--show .env", "--host-port " + freePort(m)} {
			m.allow("--for run " + args)
			m.allow("--remove " + args)
		}
		sh.end()
		report := m.must(m.outside("cordon report")).stdout
		_, allowed, _ := strings.Cut(report, "Allowed during the run\n")
		allowed, _, _ = strings.Cut(allowed, "\n\n")
		m.mentions(allowed, "docs.example", "writing "+m.home+"/out", "the secret file .env", "this machine's port")
		m.lacks(allowed, "before.example")
		m.mentions(report, "except while you had it shown")
	})
}

func TestAProposalCountsOnlyForItsOwnRun(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.mentions(m.inside("mkdir .vscode; echo {} >.vscode/tasks.json").stderr, "1 proposal")
		later := m.must(m.inside("true")).stderr
		m.mentions(later, ".vscode/tasks.json, from an earlier run")
		m.lacks(later, "1 proposal")
		m.mentions(m.inside("mkdir .vscode; echo [] >.vscode/tasks.json").stderr, "1 proposal")
	})
}
