package trace

import (
	"context"
	"iter"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
)

// latestEvents is a store that keeps only each session's latest event. It is how a replay gets events
// as the firewall redacted them.
type latestEvents struct {
	mu     sync.Mutex
	latest map[string]event.Event
}

func (t *latestEvents) Append(_ context.Context, r event.Record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest == nil {
		t.latest = map[string]event.Event{}
	}
	t.latest[r.Session] = r.Event
	return nil
}

// Records yields nothing: a replayed session is never resumed.
func (*latestEvents) Records(context.Context, string, int64) iter.Seq2[event.Record, error] {
	return func(func(event.Record, error) bool) {}
}

func (t *latestEvents) take(session string) event.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.latest[session]
	delete(t.latest, session)
	return e
}
