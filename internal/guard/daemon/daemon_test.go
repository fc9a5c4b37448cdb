package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func request(t *testing.T, e event.Event) guard.Request {
	return guard.Request{Session: "s", Workspace: t.TempDir(), Events: []event.Event{e}}
}

type handlerFunc func(guard.Request) (guard.Reply, error)

func (f handlerFunc) Inspect(_ context.Context, req guard.Request) (guard.Reply, error) {
	return f(req)
}

// A supervisor serves a listener of its own, which clients cannot stop.
func TestServerOnItsOwnListener(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	t.Setenv(SocketVariable, socket)
	l, err := Listen(socket)
	must(t, err)
	server := &Server{Handler: handlerFunc(func(req guard.Request) (guard.Reply, error) {
		switch req.Events[0].Content {
		case "panic":
			panic("quotes the event")
		case "nothing":
			return guard.Reply{}, nil
		}
		return guard.Reply{Decisions: []event.Decision{{Verdict: event.Ask}}}, nil
	})}
	go server.Serve(t.Context(), l)

	for message, want := range map[string]string{
		`{"protocol":1,"op":"stop"}`:     "does not offer",
		`{"protocol":99,"op":"inspect"}`: "does not offer",
		"nonsense":                       "unreadable request",
	} {
		conn, err := dial(t.Context(), socket)
		must(t, err)
		defer conn.Close()
		if a, err := exchange(t.Context(), conn, []byte(message)); !strings.Contains(a.Error, want) {
			t.Errorf("%.40s: got %+v, %v", message, a, err)
		}
	}
	inspect := func(content string) (guard.Reply, error) {
		return Client{}.Inspect(t.Context(), request(t, event.Event{Content: content}))
	}
	if _, err := inspect("panic"); err == nil || err.Error() != "a bug in Cordon: panic with a string" {
		t.Errorf("a panic: %v", err)
	}
	if _, err := inspect("nothing"); err == nil {
		t.Error("a reply without a decision was accepted")
	}
}

func TestOddJSONReachesTheHandlerAsItIs(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	t.Setenv(SocketVariable, socket)
	l, err := Listen(socket)
	must(t, err)
	server := &Server{Handler: handlerFunc(func(req guard.Request) (guard.Reply, error) {
		return guard.Reply{Decisions: []event.Decision{{Reason: string(req.Events[0].Args)}}}, nil
	})}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, l) }()
	for _, args := range []string{`{"a":1,"a":2}`, `"\ud800"`, "\"\xff\"", `null`} {
		reply, err := Client{}.Inspect(t.Context(), request(t, event.Event{Args: json.RawMessage(args)}))
		if want := strings.ToValidUTF8(args, "\ufffd"); err != nil || reply.Decisions[0].Reason != want {
			t.Errorf("got %+v, %v, want %s", reply, err, want)
		}
	}
	stop()
	must(t, <-served)
	if n, bytes := server.load.connections.Load(), server.load.bytes.Load(); n != 0 || bytes != 0 {
		t.Errorf("%d connections and %d bytes are still counted", n, bytes)
	}
}

// The heartbeat keeps a hook waiting, and its failure tells the server that the hook is gone.
func TestWaitOverTheSocket(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	l, err := Listen(socket)
	must(t, err)
	ended := make(chan struct{})
	go (&Server{Handler: waiter{ended}}).Serve(t.Context(), l)
	message, _ := appendLine(nil, question{Protocol: protocol, Op: opInspect})
	message, _ = appendLine(message, request(t, event.Event{}))

	stalled, err := dial(t.Context(), socket) // it holds up nobody
	must(t, err)
	defer stalled.Close()
	stalled.Write(message[:len(message)/2])

	conn, err := dial(t.Context(), socket)
	must(t, err)
	beats := 0
	ctx, leave := guard.WithHeartbeat(t.Context(), func() error {
		if beats++; beats == 2 {
			return os.ErrClosed
		}
		return nil
	})
	defer leave()
	if a, err := exchange(ctx, conn, message); err == nil || beats < 2 {
		t.Fatalf("after %d heartbeats: %+v, %v", beats, a, err)
	}
	<-ended
}

// waiter waits for an approval until its caller leaves.
type waiter struct{ ended chan struct{} }

func (w waiter) Inspect(ctx context.Context, _ guard.Request) (guard.Reply, error) {
	defer close(w.ended)
	for pause(ctx, 10*time.Millisecond) == nil {
		guard.Heartbeat(ctx)
	}
	return guard.Reply{}, ctx.Err()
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
