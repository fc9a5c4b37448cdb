package serve

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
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

// replica is a running Server with a home of its own.
type replica struct {
	*Server
	t   *testing.T
	url string
	// stop returns once Serve has.
	stop func()
}

func newStore(t *testing.T) string {
	t.Parallel()
	return filepath.Join(t.TempDir(), "fleet.db")
}

func start(t *testing.T, location string, changes ...func(*Options)) *replica {
	t.Helper()
	db, err := store.Open(location)
	must(t, err)
	o := Options{Dirs: config.Dirs{Config: t.TempDir(), State: t.TempDir()}, Store: db, Shared: true, Tokenless: true, Log: slog.New(slog.DiscardHandler)}
	o.Key, err = db.Key(t.Context(), nil)
	must(t, err)
	nowhere := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nowhere.Close)
	providersAt(nowhere.URL)(&o)
	for _, change := range changes {
		change(&o)
	}
	s, err := New(t.Context(), o)
	must(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.Serve(ctx, l) }()
	r := &replica{s, t, "http://" + l.Addr().String(), sync.OnceFunc(func() {
		cancel()
		must(t, <-served)
	})}
	t.Cleanup(func() {
		r.stop()
		db.Close()
	})
	return r
}

func (r *replica) policy(text string) {
	must(r.t, os.WriteFile(r.Dirs.UserFile(), []byte(text), 0o600))
}

func (r *replica) token(name string, role store.Role) string {
	token, err := r.Store.CreateToken(r.t.Context(), name, role)
	must(r.t, err)
	return token
}

// send posts body, or gets path if there is none. Each header is "Name: value".
func (r *replica) send(path, body string, headers ...string) (status int, answer string) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req, _ := http.NewRequest(method, r.url+path, strings.NewReader(body))
	req.Close = true
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else {
			req.Header.Set(name, value)
		}
	}
	response, err := new(http.Transport).RoundTrip(req)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func bearer(token string) string { return "Authorization: Bearer " + token }

func (r *replica) inspect(in inspectRequest, headers ...string) (d event.Decision) {
	body, _ := json.Marshal(in)
	status, answer := r.send("/api/v1/inspect", string(body), headers...)
	if json.Unmarshal([]byte(answer), &d); status != http.StatusOK {
		d = event.Decision{Reason: answer}
	}
	return d
}

func (r *replica) want(verdict event.Verdict, session string, e event.Event, headers ...string) event.Decision {
	r.t.Helper()
	d := r.inspect(inspectRequest{Session: session, Event: e}, headers...)
	if d.Verdict != verdict {
		r.t.Fatalf("%s %s in %s: want %s, got %+v", e.Kind, e.Args, session, verdict, d)
	}
	return d
}

func shell(command string) event.Event {
	args, _ := json.Marshal(map[string]string{"command": command})
	return event.Event{Kind: event.ToolCall, Tool: "Bash", Args: args}
}

func prompt(text string) event.Event { return event.Event{Kind: event.UserPrompt, Content: text} }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("still waiting until " + what)
		}
	}
}

// pending waits for one approval.
func (r *replica) pending() (a store.Approval) {
	r.t.Helper()
	eventually(r.t, "a call waits", func() bool {
		all, _ := r.Store.Approvals(r.t.Context())
		if len(all) > 0 {
			a = all[0]
		}
		return len(all) > 0
	})
	return a
}
