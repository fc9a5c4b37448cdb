package store

import (
	"context"
	"time"
)

// SessionByID returns the session with exactly that ID, if it has records.
func (s *Store) SessionByID(ctx context.Context, id string) (session Session, found bool, _ error) {
	all, err := list(ctx, s, scanSession, selectSessions+"WHERE id = $1 AND last_id > 0", label(id))
	if len(all) == 0 {
		return Session{}, false, err
	}
	return all[0], true, err
}

// WaitingIDs lists the IDs of what Approvals would, without reading the calls.
func (s *Store) WaitingIDs(ctx context.Context) ([]string, error) {
	return list(ctx, s, scanOne[string], "SELECT id FROM approvals WHERE answer = '' AND expires > $1 ORDER BY time, id", nanos(time.Now()))
}
