package daemon

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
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

type handlerFunc func(Request) (Reply, error)

func (f handlerFunc) Inspect(_ context.Context, req Request) (Reply, error) { return f(req) }

// A supervisor serves a listener of its own, which clients cannot stop.
func TestServerOnItsOwnListener(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	t.Setenv(SocketVariable, socket)
	l, err := Listen(socket)
	must(t, err)
	server := &Server{Handler: handlerFunc(func(req Request) (Reply, error) {
		switch req.Events[0].Content {
		case "panic":
			panic("quotes the event")
		case "nothing":
			return Reply{}, nil
		}
		return Reply{Decisions: []event.Decision{{Verdict: event.Ask}}}, nil
	})}
	go server.Serve(t.Context(), l)

	for message, want := range map[string]string{
		`{"protocol":1,"op":"stop"}`:     "does not offer",
		`{"protocol":99,"op":"inspect"}`: "does not offer",
		"nonsense":                       "unreadable request",
		`{"protocol":1,"op":"inspect"} {"session":"` + strings.Repeat("a", MaxRequest): "larger than 64 MiB",
	} {
		conn, err := dial(t.Context(), socket)
		must(t, err)
		defer conn.Close()
		if a, err := exchange(t.Context(), conn, []byte(message)); !strings.Contains(a.Error, want) {
			t.Errorf("%.40s: got %+v, %v", message, a, err)
		}
	}
	inspect := func(content string) (Reply, error) {
		return Client{}.Inspect(t.Context(), request(t, event.Event{Content: content}))
	}
	if _, err := inspect("panic"); err == nil || err.Error() != "a bug in Cordon: panic with a string" {
		t.Errorf("a panic: %v", err)
	}
	if _, err := inspect("nothing"); err == nil {
		t.Error("a reply without a decision was accepted")
	}
	if reply, err := inspect(strings.Repeat("<", 12<<20)); err != nil || reply.Decisions[0].Verdict != event.Ask {
		t.Errorf("a large request: %+v, %v", reply, err)
	}
}

type countingListener struct {
	net.Listener
	accepted atomic.Int64
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.accepted.Add(1)
	return conn, err
}

func TestAClientKeepsItsConnectionButNotItsServer(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	t.Setenv(SocketVariable, socket)
	for _, name := range []string{"first", "successor"} {
		l, err := Listen(socket)
		must(t, err)
		counted, served := &countingListener{Listener: l}, make(chan error)
		server := &Server{Handler: handlerFunc(func(req Request) (Reply, error) {
			return Reply{Decisions: []event.Decision{{Reason: name + string(req.Events[0].Args)}}}, nil
		})}
		ctx, stop := context.WithCancel(t.Context())
		go func() { served <- server.Serve(ctx, counted) }()
		for _, args := range []string{`{"a":1,"a":2}`, `"\ud800"`, "\"\xff\"", `null`} {
			reply, err := Client{}.Inspect(t.Context(), request(t, event.Event{Args: json.RawMessage(args)}))
			if want := name + strings.ToValidUTF8(args, "\ufffd"); err != nil || reply.Decisions[0].Reason != want {
				t.Errorf("got %+v, %v, want %s", reply, err, want)
			}
		}
		if n := counted.accepted.Load(); n != 1 {
			t.Errorf("the %s took %d connections", name, n)
		}
		stop()
		must(t, <-served)
		if n, bytes := server.load.connections.Load(), server.load.bytes.Load(); n != 0 || bytes != 0 {
			t.Errorf("%d connections and %d bytes are still counted", n, bytes)
		}
	}
}

// The answer to a request that was given up must not reach the next one.
func TestAKeptConnectionEndsWithItsCaller(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	t.Setenv(SocketVariable, socket)
	l, err := Listen(socket)
	must(t, err)
	left, release := errors.New("the caller left"), make(chan struct{})
	leaving, leave := context.WithCancelCause(t.Context())
	server := &Server{Handler: handlerFunc(func(req Request) (Reply, error) {
		if req.Events[0].Content == "slow" {
			leave(left)
			<-release
		}
		return Reply{Decisions: []event.Decision{{Reason: req.Events[0].Content}}}, nil
	})}
	go server.Serve(t.Context(), l)
	answered := func(content string) {
		t.Helper()
		if reply, err := (Client{}).Inspect(t.Context(), request(t, event.Event{Content: content})); err != nil || reply.Decisions[0].Reason != content {
			t.Errorf("%s: got %+v, %v", content, reply, err)
		}
	}
	answered("before")
	if _, err := (Client{}).Inspect(leaving, request(t, event.Event{Content: "slow"})); !errors.Is(err, left) {
		t.Errorf("got %v", err) // a failure to connect, for which a second daemon would be started
	}
	close(release)
	answered("after")
}

func TestLongPathThroughLink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 200))
	must(t, os.Mkdir(dir, 0o700))
	short, release, err := throughLink(filepath.Join(dir, "s"))
	must(t, err)
	l, err := net.Listen("unix", short)
	must(t, err)
	defer l.Close()
	release()
	if _, err := os.Lstat(filepath.Dir(filepath.Dir(short))); err == nil {
		t.Error("the temporary folder is left")
	}
	conn, err := dial(t.Context(), filepath.Join(dir, "s"))
	must(t, err)
	conn.Close()
}

func TestDaemonExitsByItself(t *testing.T) {
	for name, idle := range map[string]time.Duration{"idle": time.Millisecond, "folder gone": time.Hour} {
		t.Run(name, func(t *testing.T) {
			dirs := config.Dirs{Config: t.TempDir(), State: t.TempDir()}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if name == "folder gone" {
				go func() {
					for pause(ctx, time.Millisecond) == nil {
						if _, err := (Client{Dirs: dirs}).Status(ctx); err == nil {
							os.RemoveAll(dirs.State)
						}
					}
				}()
			}
			must(t, errors.Join(run(ctx, dirs, idle), ctx.Err()))
			if _, err := os.Lstat(socketPath(dirs)); err == nil {
				t.Error("the socket is left")
			}
		})
	}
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
