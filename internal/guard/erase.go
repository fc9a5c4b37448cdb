package guard

import (
	"context"
	"errors"
	"fmt"

	"github.com/cordon/cordon/internal/guard/store"
)

// DropErased frees what g has in memory of the sessions that were erased, by any process,
// since it last looked. Until then the store refuses their records.
func (g *Guard) DropErased(ctx context.Context) error {
	erased, last, err := g.Store.ErasedSessions(ctx, g.erasure.Load())
	if err != nil || len(erased) == 0 {
		return err
	}
	var inUse []*session
	g.mu.Lock()
	for name, s := range g.sessions {
		switch {
		case !erased[store.HashSession(s.id)]:
		case s.users == 0:
			delete(g.sessions, name)
		default:
			inUse = append(inUse, s)
		}
	}
	g.mu.Unlock()
	for _, s := range inUse {
		s.reset()
	}
	if len(inUse) == 0 { // or else look again, to free their names too
		g.erasure.Store(last)
	}
	return nil
}

// reset makes the session's next request open it from the store.
func (s *session) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handle = nil
}

// decideAfresh is decide, but starts over if it finds that the session was erased.
func (g *Guard) decideAfresh(ctx context.Context, s *session, req Request) (Reply, error) {
	reply, err := g.decide(ctx, s, req)
	if errors.Is(err, store.ErrErased) {
		s.reset()
		return g.decide(ctx, s, req)
	}
	return reply, err
}

// erasedIfMissing explains why an approval is no longer in the store.
func erasedIfMissing(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		err = store.ErrErased
	}
	return fmt.Errorf("waiting for approval: %w", err)
}
