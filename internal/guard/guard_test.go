package guard

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/engine"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func request(t *testing.T, e event.Event) Request {
	return Request{Session: "s", Workspace: t.TempDir(), Events: []event.Event{e}}
}

func curl(host string) event.Event {
	return event.Event{Kind: event.ToolCall, Tool: "Bash", Args: json.RawMessage(`{"command":"curl https://` + host + `"}`)}
}

func newGuard(t testing.TB) *Guard {
	dirs := config.Dirs{Config: t.TempDir(), State: t.TempDir()}
	db, err := store.Open(dirs.StoreFile())
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return &Guard{Dirs: dirs, Store: db, Key: make([]byte, 32), IsRegistry: func(host string) bool {
		if strings.HasPrefix(host, "panic.") {
			panic(host)
		}
		return strings.HasPrefix(host, "mirror.")
	}}
}

func TestSessionResumesAfterEvictionAndPanic(t *testing.T) {
	g := newGuard(t)
	_, err := g.Inspect(t.Context(), request(t, event.Event{Kind: event.UserPrompt, Content: "Read https://named.example"}))
	must(t, err)
	check := func() {
		t.Helper()
		for host, want := range map[string]event.Verdict{"named.example": event.Allow, "mirror.example": event.Allow, "new.example": event.Ask} {
			if reply, err := g.Inspect(t.Context(), request(t, curl(host))); err != nil || reply.Decisions[0].Verdict != want {
				t.Errorf("%s: %+v, %v", host, reply, err)
			}
		}
	}
	if g.Evict(time.Now().Add(-time.Hour)); len(g.sessions) != 1 {
		t.Error("a session in use was evicted")
	}
	if g.Evict(time.Now().Add(time.Hour)); len(g.sessions) != 0 {
		t.Error("an idle session was kept")
	}
	check()
	if _, err := g.Inspect(t.Context(), request(t, curl("panic.example"))); err == nil {
		t.Error("a panic gave a decision")
	}
	check()
}

func TestLateDecisionIsLoggedAsUndecided(t *testing.T) {
	g := newGuard(t)
	req := request(t, curl("mirror.example"))
	req.Deadline = time.Now().Add(-time.Second)
	_, err := g.Inspect(t.Context(), req)
	var logged []store.Outcome
	for entry, err := range g.Store.Log(t.Context(), store.Query{}) {
		must(t, err)
		logged = append(logged, entry.Outcome)
	}
	if err == nil || len(logged) != 1 || logged[0] != store.Undecided {
		t.Errorf("error %v, log %v", err, logged)
	}
}

func TestSecretsInIDsAreNotStored(t *testing.T) {
	g := newGuard(t)
	secret := (rand.Text() + strings.ToLower(rand.Text()))[8:44]
	id := "id ghp" + "_" + secret
	inspect := func(session string, e event.Event) event.Verdict {
		t.Helper()
		req := request(t, e)
		req.Session, req.Events[0].CallID = session, id
		reply, err := g.Inspect(t.Context(), req)
		must(t, err)
		return reply.Decisions[0].Verdict
	}
	const likeACard = "4111111111111111"
	for _, session := range []string{id, likeACard} {
		asked := inspect(session, curl("new.example"))
		inspect(session, event.Event{Kind: event.ToolResult, Content: "done"}) // so the user said yes
		g.Evict(time.Now().Add(time.Hour))
		if again := inspect(session, curl("new.example")); asked != event.Ask || again != event.Allow {
			t.Errorf("the result did not find its call: %s, then %s", asked, again)
		}
	}
	g.LogUninspected(t.Context(), Request{Session: id, Events: []event.Event{{CallID: id}}}, event.Deny, "a test")
	entries := map[string]int{}
	for entry, err := range g.Store.Log(t.Context(), store.Query{All: true}) {
		must(t, err)
		if entries[entry.Session]++; strings.Contains(entry.Session+entry.Event.CallID, secret) {
			t.Errorf("record %d holds the secret", entry.ID)
		}
	}
	records := 0
	for range g.Records(t.Context(), id, 0) {
		records++
	}
	if len(entries) != 2 || entries[likeACard] != 3 || records != 3 {
		t.Errorf("the log has %v, and the session %d records", entries, records)
	}
}

func TestASecretInTheWorkspacesPathIsNotStored(t *testing.T) {
	g, parent := newGuard(t), t.TempDir()
	secret := (rand.Text() + strings.ToLower(rand.Text()))[8:44]
	workspace := filepath.Join(parent, "ghp"+"_"+secret, "app")
	must(t, os.MkdirAll(workspace, 0o700))
	must(t, os.WriteFile(filepath.Join(workspace, config.WorkspaceFileName), []byte("rules: [{name: no-curl, when: {program: curl}, action: deny}]"), 0o600))
	// The session keeps its workspace's rules when it resumes, wherever the agent is by then.
	for _, now := range []string{workspace, workspace + "/src", parent, "/"} {
		req := request(t, curl("mirror.example"))
		req.Workspace = now
		if reply, err := g.Inspect(t.Context(), req); err != nil || reply.Decisions[0].Rule != "no-curl" {
			t.Errorf("in %s: %+v, %v", now, reply, err)
		}
		g.Evict(time.Now().Add(time.Hour))
	}
	_, err := g.Store.AddApproval(t.Context(), store.Approval{Session: "s", Workspace: workspace})
	must(t, err)
	logged := 0
	for _, err := range g.Store.Log(t.Context(), store.Query{Workspace: workspace}) {
		must(t, err)
		logged++
	}
	var stored []byte
	files, _ := filepath.Glob(g.Dirs.StoreFile() + "*")
	for _, file := range files {
		content, _ := os.ReadFile(file)
		stored = append(stored, content...)
	}
	if logged != 4 || !strings.Contains(string(stored), parent) || strings.Contains(string(stored), secret) {
		t.Errorf("%d calls are found by the path; the store has the secret: %t", logged, strings.Contains(string(stored), secret))
	}
}

func TestMadeUpSessionsDoNotPileUp(t *testing.T) {
	g := newGuard(t)
	inUse := g.acquire("in use")
	for i := range maxSessions + 10 {
		g.release(g.acquire(strconv.Itoa(i)))
	}
	if sessions, _ := g.Load(); sessions > maxSessions || g.acquire("in use") != inUse {
		t.Errorf("%d sessions are in memory, or one in use was dropped", sessions)
	}
}

func TestAnErasedSessionStartsOverBeforeItIsDropped(t *testing.T) {
	g := newGuard(t)
	req := request(t, event.Event{Kind: event.UserPrompt, Content: "Fetch https://ann.example"})
	req.EndUser = "ann"
	verdictOf := func(e event.Event) event.Verdict {
		req.Events = []event.Event{e}
		reply, err := g.Inspect(t.Context(), req)
		must(t, err)
		return reply.Decisions[0].Verdict
	}
	verdictOf(req.Events[0])
	before := verdictOf(curl("ann.example"))
	_, err := g.Store.Erase(t.Context(), store.Erasure{EndUser: "ann"})
	must(t, err)
	if after := verdictOf(curl("ann.example")); before != event.Allow || after != event.Ask {
		t.Errorf("got %s, and after the erasure %s", before, after)
	}
}

func TestTheUsersGitAliasesAreJudgedByWhatTheyStandFor(t *testing.T) {
	g, home := newGuard(t), t.TempDir()
	secret := "ghp" + "_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44]
	must(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[include]\npath = aliases\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(home, "aliases"), []byte(`[alias]
	CO = checkout
	nuke = !git reset --hard && git clean -fd
	wipe = "!f() { git co -- \"$1\"; }; f"
	lg = log --graph --pretty=format:'%h %s (%cr) <%an>'
	loop = loop
	push = push --force
	pf = push --force
	mine = !GH_TOKEN=`+secret+` gh pr list
`), 0o600))
	for line, want := range map[string]event.Verdict{
		"git co -- src/": event.Ask, "git nuke": event.Ask, "git wipe src/": event.Ask,
		"git pf origin main": event.Ask, "git push origin main": event.Allow,
		"git co main": event.Allow, "git wipe main.go": event.Allow, "git lg -5": event.Allow, "git loop": event.Allow,
		"git -c alias.nuke=status nuke": event.Allow, "git config alias.nuke status; git nuke": event.Allow,
	} {
		args, err := json.Marshal(map[string]string{"command": line})
		must(t, err)
		req := request(t, event.Event{Kind: event.ToolCall, Tool: "Bash", Args: args})
		req.Session, req.Workspace, req.Home = rand.Text(), "/srv/project", home
		reply, err := g.Inspect(t.Context(), req)
		must(t, err)
		if d := reply.Decisions[0]; d.Verdict != want {
			t.Errorf("%s: want %s, got %s: %s", line, want, d.Verdict, d.Reason)
		}
		replay, err := engine.NewReplay(engine.Setup{})
		must(t, err)
		var again event.Decision
		for record, err := range g.Store.Records(t.Context(), req.Session, 0) {
			if must(t, err); strings.Contains(string(record.Memory), secret) {
				t.Errorf("an alias's secret is stored: %s", record.Memory)
			}
			again, _, err = replay.Next(t.Context(), policy.Default(), record)
			must(t, err)
		}
		if again.Verdict != want {
			t.Errorf("%s: want %s, but the replay says %q", line, want, again.Verdict)
		}
	}
}
