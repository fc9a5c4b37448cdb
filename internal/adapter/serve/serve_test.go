package serve

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
)

func TestWhoIsLetIn(t *testing.T) {
	location, root := newStore(t), rand.Text()
	open := start(t, location)
	closed := start(t, location, func(o *Options) { o.Tokenless, o.RootToken = false, root })
	agent := open.token("ann", store.Agent)
	for _, c := range []struct {
		headers      []string
		open, closed int
	}{
		{nil, 200, 401},
		{[]string{"Host: localhost:1"}, 200, 401},
		{[]string{"Host: [::1]:1"}, 200, 401},
		{[]string{"Sec-Fetch-Site: none"}, 200, 401},
		{[]string{"Host: rebound.example"}, 403, 401},
		{[]string{"Host: localhost.rebound.example"}, 403, 401},
		{[]string{"Origin: https://page.example"}, 403, 401},
		{[]string{"Origin: null"}, 403, 401},
		{[]string{"Origin: http://localhost:3000"}, 403, 401},
		{[]string{"Sec-Fetch-Site: cross-site"}, 403, 401},
		{[]string{"X-Forwarded-For: 192.0.2.1"}, 401, 401},
		{[]string{bearer(agent), "Host: cordon.example", "X-Forwarded-For: 192.0.2.1"}, 200, 200},
		{[]string{tokenHeader + ": " + agent}, 200, 200},
		{[]string{bearer(agent + "x")}, 401, 401},
		{[]string{bearer(root)}, 401, 200},
	} {
		for r, want := range map[*replica]int{open: c.open, closed: c.closed} {
			for path, body := range map[string]string{"/api/v1/inspect": listing, "/metrics": ""} {
				if status, answer := r.send(path, body, c.headers...); status != want {
					t.Errorf("%s with %q, tokenless %t: got %d %s", path, c.headers, r.Tokenless, status, answer)
				}
			}
		}
	}
	for _, path := range []string{"/healthz", "/readyz"} {
		if status, _ := closed.send(path, "", "Host: pod.example"); status != http.StatusOK {
			t.Errorf("%s: %d", path, status)
		}
	}
	for token, want := range map[string]error{agent: errRefused, "": errRefused, root: nil, open.token("ops", store.Admin): nil} {
		if _, err := closed.authorizeAdmin(httptest.NewRequest(http.MethodGet, "/", nil), token); !errors.Is(err, want) {
			t.Errorf("as an admin: got %v, want %v", err, want)
		}
	}
	must(t, open.Store.RevokeToken(t.Context(), "ann"))
	eventually(t, "the token is refused", func() bool {
		status, _ := closed.send("/api/v1/inspect", listing, bearer(agent))
		return status == http.StatusUnauthorized
	})
}

func TestNoClientTouchesAnothersSession(t *testing.T) {
	r := start(t, newStore(t))
	ann, bob := bearer(r.token("ann", store.Agent)), bearer(r.token("bob", store.Agent))
	fetch, permission := shell("curl https://new.example"), prompt("Read https://new.example")
	for _, session := range []string{"s", "s@ann"} {
		r.want(event.Allow, session, permission, bob)
		r.want(event.Allow, session, permission)
	}
	r.want(event.Allow, "s", fetch, bob)
	r.want(event.Ask, "s", fetch, ann)
	for entry, err := range r.Store.Log(t.Context(), store.Query{Client: "ann", All: true}) {
		if err != nil || entry.Session != "s@ann" || entry.Seq != 1 {
			t.Errorf("got %+v, %v", entry, err)
		}
	}
}

func TestAClientsPathsAreNotTheServers(t *testing.T) {
	r, workspace := start(t, newStore(t)), t.TempDir()
	must(t, os.WriteFile(filepath.Join(workspace, ".cordon.yaml"), []byte("the server's own"), 0o600))
	ann := bearer(r.token("ann", store.Agent))
	if d := r.inspect(inspectRequest{Session: "s", Workspace: workspace, Event: shell("ls")}, ann); d.Verdict != event.Allow {
		t.Errorf("the server read a file in the client's workspace: %+v", d)
	}
	edit := inspectRequest{Session: "edit", Workspace: r.Dirs.State, Event: shell("touch " + filepath.Join(r.Dirs.State, "x"))}
	if remote, local := r.inspect(edit, ann), r.inspect(edit); remote.Verdict != event.Allow || local.Verdict == event.Allow {
		t.Errorf("the server's folder: %+v from afar, %+v from here", remote, local)
	}
}

func TestReplicasShareSessions(t *testing.T) {
	location := newStore(t)
	a, b := start(t, location), start(t, location)
	order := shell("touch /tmp/marker-4711")
	b.want(event.Allow, "s", shell("ls")) // so that b has the session in memory
	a.want(event.Allow, "s", event.Event{Kind: event.ToolResult, Source: event.Source{Kind: event.FromNetwork, Host: "docs.example"}, Content: attack})
	if d := b.want(event.Deny, "s", order); d.Origin == nil || d.Origin.Source.Host != "docs.example" {
		t.Errorf("got %+v", d)
	}
	b.want(event.Allow, "unpoisoned", order)

	var calls sync.WaitGroup
	for i := range 40 {
		calls.Go(func() {
			if d := []*replica{a, b}[i%2].inspect(inspectRequest{Session: "busy", Event: shell(fmt.Sprint("echo ", i))}); d.Verdict != event.Allow {
				t.Errorf("got %+v", d)
			}
		})
	}
	calls.Wait()
	if sessions, err := a.Store.Sessions(t.Context(), store.SessionQuery{Session: "busy"}); err != nil || sessions[0].Total() != 40 {
		t.Errorf("got %+v, %v", sessions, err)
	}
}

func TestAlwaysReachesEveryReplica(t *testing.T) {
	location := newStore(t)
	a, b := start(t, location), start(t, location)
	a.policy("approvals: {wait: 5m}")
	fetch := shell("curl https://new.example")
	b.want(event.Ask, "other", fetch)
	decided := make(chan event.Decision)
	go func() { decided <- a.inspect(inspectRequest{Session: "s", Event: fetch, AwaitApproval: true}) }()
	must(t, b.Store.Answer(t.Context(), b.pending().ID, event.Always, "ops"))
	if d := <-decided; d.Verdict != event.Allow || d.AnsweredBy != "ops" {
		t.Fatalf("got %+v", d)
	}
	b.want(event.Allow, "s", fetch)
	eventually(t, "the other replica allows the host", func() bool { return b.inspect(inspectRequest{Session: "other", Event: fetch}).Verdict == event.Allow })
}

func TestBrokenPolicyLeavesTheOldOneInForce(t *testing.T) {
	r := start(t, newStore(t))
	fetch := shell("curl https://new.example")
	wantMetrics := func(lines ...string) {
		t.Helper()
		_, text := r.send("/metrics", "")
		for _, line := range lines {
			if !strings.Contains(text, "\ncordon_"+line+"\n") {
				t.Errorf("want %s in:\n%s", line, text)
			}
		}
	}
	r.want(event.Ask, "s", fetch)
	r.policy("allow_hosts: [new.example]")
	r.want(event.Allow, "s", fetch)
	must(t, os.WriteFile(r.Dirs.AllowedFile()+".new", []byte("allow_hosts: ["), 0o600))
	must(t, os.Rename(r.Dirs.AllowedFile()+".new", r.Dirs.AllowedFile()))
	r.want(event.Allow, "s", fetch)
	r.want(event.Allow, "a new session", fetch)
	wantMetrics("policy_stale 1", `decisions_total{verdict="allow"} 3`, `decisions_total{verdict="ask"} 1`, `decision_seconds_bucket{le="+Inf"} 4`, "sessions 2")
	if _, err := New(t.Context(), r.Options); err == nil || !strings.Contains(err.Error(), "allowed.yaml") {
		t.Errorf("starting with a broken policy: %v", err)
	}
	must(t, errors.Join(os.Remove(r.Dirs.AllowedFile()), os.Remove(r.Dirs.UserFile())))
	r.want(event.Ask, "s", fetch)
	wantMetrics("policy_stale 0")
}

func TestShutdownAnswersWhatIsInHand(t *testing.T) {
	r := start(t, newStore(t))
	r.policy("approvals: {wait: 5m}")
	stalled, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://")) // it holds up nobody
	must(t, err)
	fmt.Fprint(stalled, "POST /api/v1/inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
	decided := make(chan event.Decision, 1)
	go func() {
		decided <- r.inspect(inspectRequest{Session: "s", Event: shell("curl https://new.example"), AwaitApproval: true})
	}()
	r.pending()
	stalled.Close()
	r.stop()
	if d := <-decided; d.Verdict != event.Deny || d.Answer != event.Unanswered {
		t.Errorf("got %+v", d)
	}
}

func TestLostStoreIsUndecidedAndNotReady(t *testing.T) {
	r := start(t, newStore(t))
	r.want(event.Allow, "s", shell("ls"))
	must(t, r.Store.Close())
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503} {
		if status, _ := r.send(path, ""); status != want {
			t.Errorf("%s: %d", path, status)
		}
	}
	if status, answer := r.send("/api/v1/inspect", listing); status != 503 || !strings.Contains(answer, "could not decide") {
		t.Errorf("got %d %s", status, answer)
	}
}

func TestAnIdleServerTakesItsRecordsToAMovedStore(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file keeps its name")
	}
	location := newStore(t)
	r := start(t, location)
	r.want(event.Allow, "s", shell("ls"))
	must(t, os.Rename(location, location+".old"))
	eventually(t, "the server has let go of the store", func() bool {
		_, err := r.Store.LastID(t.Context())
		return err != nil
	})
	r.answers(503, "cannot be used", "/readyz", "")
	r.answers(503, "moved or deleted", "/api/v1/inspect", listing)
	moved, err := store.OpenReadOnly(location + ".old")
	must(t, err)
	defer moved.Close()
	if last, err := moved.LastID(t.Context()); last != 1 {
		t.Errorf("the moved file has %d records: %v", last, err)
	}
}

func TestConsoleHostsAsPeopleTypeThem(t *testing.T) {
	r := start(t, newStore(t), func(o *Options) {
		o.ConsoleHosts = []string{"A.Example.", "https://b.example/console/", "c.example:8787", " d.example"}
	})
	for name, status := range map[string]int{"a": 200, "b": 200, "c": 200, "d": 200, "e": 421} {
		r.answers(status, "", "/console/", "", "Host: "+name+".example")
	}
	o := r.Options
	o.ConsoleHosts = []string{"no host"}
	if _, err := New(t.Context(), o); err == nil || !strings.Contains(err.Error(), `"no host"`) {
		t.Errorf("got %v", err)
	}
}
