package daemon

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/base/hop/hoptest"
	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/guard"
)

func (s *Server) answerOne(ctx context.Context, conn io.Reader) (answer, error) {
	in, err := s.load.take(conn)
	if err != nil {
		return answer{}, err
	}
	defer in.release()
	return s.answer(ctx, in)
}

func TestABusyServerRefusesAndRecovers(t *testing.T) {
	const message = `{"protocol":1,"op":"inspect"} {"session":"s"}`
	server := &Server{load: newLoad(), Handler: handlerFunc(func(guard.Request) (guard.Reply, error) { return guard.Reply{}, nil })}
	for name, c := range map[string]struct {
		add  func(int64) int64
		most int64
	}{
		"connections": {server.load.connections.Add, maxConnections - 1},
		"bytes":       {server.load.bytes.Add, maxBytesInHand - int64(len(message))},
	} {
		c.add(c.most + 1)
		if _, err := server.answerOne(t.Context(), strings.NewReader(message)); !errors.Is(err, errBusy) {
			t.Errorf("past the limit on %s: %v", name, err)
		}
		c.add(-1)
		if _, err := server.answerOne(t.Context(), strings.NewReader(message)); err != nil {
			t.Errorf("at the limit on %s: %v", name, err)
		}
		if left := c.add(-c.most); left != 0 {
			t.Errorf("%d %s are still counted", left, name)
		}
	}
}

func TestAFloodIsRefusedUnjudgedAndStarvesNoOtherSession(t *testing.T) {
	judged, now := 0, time.Now()
	server := &Server{load: newLoad(), Handler: handlerFunc(func(guard.Request) (guard.Reply, error) { judged++; return guard.Reply{}, nil })}
	clock := func() time.Time { return now }
	server.load.bySession.Now, server.load.ofAll.Now = clock, clock
	want := func(session string, refusal error) {
		t.Helper()
		before := judged
		a, err := server.answerOne(t.Context(), strings.NewReader(`{"protocol":1,"op":"inspect"}`+"\n"+`{"session":"`+session+`"}`+"\n"))
		if passed := refusal == nil; err != refusal || (a.Reply != nil) != passed || (judged > before) != passed {
			t.Fatalf("%s: got %+v, %v, want %v", session, a, err, refusal)
		}
	}
	for range 2 * serverRate.Burst {
		server.load.admit("noisy")
	}
	want("noisy", throttle.Exceeded{Rate: sessionRate})
	want("quiet", nil)
	for i := range serverRate.Burst {
		server.load.admit(strconv.Itoa(i % 100))
	}
	want("made up", throttle.Exceeded{Rate: serverRate})
	now = now.Add(time.Millisecond)
	want("noisy", nil)
}

func TestAStalledClientIsHungUpOn(t *testing.T) {
	const whole = `{"protocol":1,"op":"inspect"} {"session":"s"}`
	for name, c := range map[string]struct {
		sent   string
		reads  bool
		judged int
		told   string
	}{
		"silent":        {"", true, 0, "timeout"},
		"halfway":       {whole[:40], true, 0, "timeout"},
		"reads nothing": {whole, false, 1, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			judged, start, told := 0, time.Now(), ""
			server := &Server{load: newLoad(), Handler: handlerFunc(func(guard.Request) (guard.Reply, error) { judged++; return guard.Reply{}, nil })}
			near, far := net.Pipe()
			var client sync.WaitGroup
			client.Go(func() {
				if c.reads {
					told = hoptest.Ask(near, c.sent)
				} else {
					io.WriteString(near, c.sent)
				}
			})
			server.serve(t.Context(), far)
			far.Close()
			client.Wait()
			if held := time.Since(start); held != ioTimeout || judged != c.judged || !strings.Contains(told, c.told) || server.load.connections.Load() != 0 {
				t.Errorf("%s: held for %v, judged %d, told %q", name, held, judged, told)
			}
		})
	}
}
