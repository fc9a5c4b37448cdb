package store

import (
	"context"
	"time"
)

// Pruned says how much Prune or Erase removed.
type Pruned struct{ Records, Sessions int64 }

// Prune removes the sessions that were last used before a time, with all their
// records, and the approvals that expired before it.
//
// A session that was used since keeps every record, because they are its memory.
// One that was pruned and comes back is marked Forgotten. The chain then starts
// at the first record that is not older than before.
func (s *Store) Prune(ctx context.Context, before time.Time) (total Pruned, err error) {
	var start int64
	err = s.write(ctx, func(t tx) (err error) {
		if start, err = t.advanceStart(nanos(before)); err != nil {
			return err
		}
		if err := t.exec("DELETE FROM tombstones WHERE erasure <= $1", start); err != nil {
			return err
		}
		return t.exec("DELETE FROM approvals WHERE expires < $1", min(nanos(before), nanos(time.Now())))
	})
	// Small steps keep the calls that are being decided from waiting.
	for more := true; more && err == nil; {
		var step Pruned
		err = s.write(ctx, func(t tx) (err error) {
			step, err = t.pruneBatch(nanos(before), start)
			return err
		})
		if more = step.Records+step.Sessions > 0; err == nil {
			total.Records += step.Records
			total.Sessions += step.Sessions
		}
	}
	return total, err
}

// Prunable counts what Prune would remove.
func (s *Store) Prunable(ctx context.Context, before time.Time) (p Pruned, _ error) {
	for q := (SessionQuery{Limit: 1000}); ; {
		sessions, err := s.Sessions(ctx, q)
		if err != nil || len(sessions) == 0 {
			return p, err
		}
		for _, session := range sessions {
			if q.Before = session.LastID; session.Last.Before(before) {
				p.Sessions++
				p.Records += session.Total()
			}
		}
	}
}

// advanceStart moves the chain's start past the old records, before any of them
// goes, so that a Prune that is cut short leaves the chain whole.
func (t tx) advanceStart(before int64) (start int64, _ error) {
	chain, err := t.lockChain()
	if err != nil {
		return 0, err
	}
	rows, err := t.query(`SELECT id, hash FROM records WHERE id > $1
		AND id < coalesce((SELECT min(id + 0) FROM records WHERE time >= $2), $3) ORDER BY id DESC LIMIT 1`,
		chain.start.id, before, chain.head.id+1)
	last, err := collect(rows, err, scanMark)
	if err != nil || len(last) == 0 {
		return chain.start.id, err
	}
	return last[0].id, t.exec("UPDATE chain SET start_id = $1, start_hash = $2", last[0].id, last[0].hash)
}

// pruneBatch removes whole sessions until it has removed a few thousand records.
func (t tx) pruneBatch(before, start int64) (p Pruned, _ error) {
	if _, err := t.lockChain(); err != nil { // so that none of them is appended to meanwhile
		return p, err
	}
	rows, err := t.query("SELECT id FROM sessions WHERE last_id BETWEEN 1 AND $1 AND last_time < $2 ORDER BY last_id LIMIT 100", start, before)
	idle, err := collect(rows, err, scanOne[string])
	for _, id := range idle {
		if err != nil || p.Records >= 2000 {
			break
		}
		var removed int64
		if removed, err = t.count("DELETE FROM records WHERE session = $1", id); err == nil {
			err = t.exec("UPDATE sessions SET forgotten = 1, seq = 0, last_id = 0, first_time = 0, last_time = 0, counts = '{}', end_user = '' WHERE id = $1", id)
		}
		p.Records += removed
		p.Sessions++
	}
	return p, err
}
