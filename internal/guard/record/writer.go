package record

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
)

// Writer appends to the session of one run. It is not safe for concurrent use.
type Writer struct {
	store  *store.Store
	life   *flock.Flock
	seq    int64
	stored Run // what the entries so far add up to
}

// Start stores the first entry of a run in workspace, which counts as running until [Writer.Close].
func (rs Runs) Start(ctx context.Context, r Run, workspace string) (*Writer, error) {
	w := &Writer{store: rs.Store, life: lifeLock(rs.Dirs, r.ID), stored: r}
	if err := os.MkdirAll(filepath.Dir(w.life.Path()), 0o700); err != nil {
		return nil, err
	} else if err := w.life.Lock(); err != nil {
		return nil, err
	}
	_, err := rs.Store.Join(ctx, r.ID, workspace, "")
	if err == nil {
		err = w.put(ctx, r, "started: "+r.Command)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Update stores what is new in r, so that it is there if the run is killed. The
// sessions, hosts and grants of r must only have grown.
func (w *Writer) Update(ctx context.Context, r Run) error {
	old := w.stored
	news := Run{
		ID: r.ID, State: Running, Until: r.Until, Approved: r.Approved, Injected: r.Injected, Tokens: r.Tokens, More: r.More,
		Sessions: r.Sessions[len(old.Sessions):], Hosts: r.Hosts[len(old.Hosts):], Granted: r.Granted[len(old.Granted):],
	}
	if !slices.Equal(r.Claimed, old.Claimed) {
		news.Claimed = r.Claimed
	}
	if !slices.Equal(r.Pushes, old.Pushes) {
		news.Pushes = r.Pushes // whole, since a server confirms a push later
	}
	for _, refusal := range r.Refusals {
		if i := slices.IndexFunc(old.Refusals, refusal.isSame); i < 0 || old.Refusals[i].Count != refusal.Count {
			news.Refusals = append(news.Refusals, refusal)
		}
	}
	for _, refusal := range old.Refusals {
		if refusal.Count = 0; !slices.ContainsFunc(r.Refusals, refusal.isSame) { // it was approved after all
			news.Refusals = append(news.Refusals, refusal)
		}
	}
	if len(news.Sessions)+len(news.Hosts)+len(news.Pushes)+len(news.Refusals)+len(news.Claimed)+len(news.Granted) == 0 &&
		r.Approved == old.Approved && r.Injected == old.Injected && slices.Equal(r.Tokens, old.Tokens) && maps.Equal(r.More, old.More) {
		return nil
	}
	err := w.put(ctx, news, "still running")
	if err == nil {
		w.stored = r
	}
	return err
}

// End stores the whole of a run that has ended.
func (w *Writer) End(ctx context.Context, r Run) error { return w.put(ctx, r, r.Status()) }

func (w *Writer) put(ctx context.Context, r Run, reason string) error {
	memory, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return w.Append(ctx, event.Record{
		Event: event.Event{Kind: store.RunKind, Tool: store.RunTool}, Decision: event.Decision{Verdict: event.Allow, Reason: reason}, Memory: memory,
	})
}

// Append adds a record, which must be redacted, to the run's session.
func (w *Writer) Append(ctx context.Context, r event.Record) error {
	w.seq++
	r.Session, r.Seq, r.Time = w.stored.ID, w.seq, time.Now().UTC()
	return w.store.Append(ctx, r)
}

// Close ends the run's life. Without [Writer.End] before it, the run counts as killed.
func (w *Writer) Close() error {
	defer os.Remove(w.life.Path())
	return w.life.Close()
}
