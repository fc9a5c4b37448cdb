// Under the race detector, reading this much can take longer than a client is given.

//go:build !race

package daemon

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
)

func TestLargeRequests(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	t.Setenv(SocketVariable, socket)
	l, err := Listen(socket)
	must(t, err)
	server := &Server{Handler: handlerFunc(func(guard.Request) (guard.Reply, error) {
		return guard.Reply{Decisions: []event.Decision{{Verdict: event.Ask}}}, nil
	})}
	go server.Serve(t.Context(), l)

	reply, err := Client{}.Inspect(t.Context(), request(t, event.Event{Content: strings.Repeat("<", 12<<20)}))
	if err != nil || reply.Decisions[0].Verdict != event.Ask {
		t.Errorf("a large request: %+v, %v", reply, err)
	}
	conn, err := dial(t.Context(), socket)
	must(t, err)
	defer conn.Close()
	tooLarge := `{"protocol":1,"op":"inspect"} {"session":"` + strings.Repeat("a", guard.MaxRequest)
	if a, err := exchange(t.Context(), conn, []byte(tooLarge)); !strings.Contains(a.Error, "larger than 64 MiB") {
		t.Errorf("one that is too large: %+v, %v", a, err)
	}
}
