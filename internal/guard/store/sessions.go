package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

// Session sums up the records of one session.
type Session struct {
	ID        string
	Workspace string
	// Client names the token with which the session reached a server, if it did.
	Client string
	// EndUser is the one that its records named last.
	EndUser string
	// First and Last are the times of its oldest and its newest record.
	First, Last time.Time
	// LastID is the ID of its newest entry.
	LastID int64
	// Counts holds the number of its entries with each outcome.
	Counts map[Outcome]int64
	// Forgotten is set from when Prune or Erase removes its records until ClearForgotten.
	Forgotten bool

	seq int64
}

// IsEmpty reports whether the store holds no decision from which the session could resume.
func (s Session) IsEmpty() bool { return s.seq == 0 || s.Forgotten }

// Total is the number of the session's entries.
func (s Session) Total() (total int64) {
	for _, n := range s.Counts {
		total += n
	}
	return total
}

const selectSessions = "SELECT id, workspace, client, forgotten, seq, last_id, first_time, last_time, counts, end_user FROM sessions "

func scanSession(rows *sql.Rows, s *Session) error {
	var first, last int64
	var counts []byte
	if err := rows.Scan(&s.ID, &s.Workspace, &s.Client, &s.Forgotten, &s.seq, &s.LastID, &first, &last, &counts, &s.EndUser); err != nil {
		return err
	}
	s.First, s.Last, s.Counts = fromNanos(first), fromNanos(last), map[Outcome]int64{}
	if err := json.Unmarshal(counts, &s.Counts); err != nil || s.Counts == nil {
		return fmt.Errorf("the counts of session %q are damaged", s.ID)
	}
	return nil
}

// SessionQuery selects sessions. The zero value selects the hundred latest.
type SessionQuery struct {
	Session           string // the start of an ID
	Client, Workspace string
	EndUser           string
	Place             string // as in Typed
	Before            int64  // only those whose LastID is below this, for the next page
	Limit             int
}

// Sessions lists the sessions that have records, the one used last first.
func (s *Store) Sessions(ctx context.Context, q SessionQuery) ([]Session, error) {
	place, session, err := s.lookUp(ctx, Typed{Place: q.Place}, "id")
	if err != nil {
		return nil, err
	}
	var where conditions
	where.addAll(place)
	where.add("last_id > ?", 0)
	where.prefix("id", cmp.Or(q.Session, session))
	where.equal("client", q.Client)
	where.endUser(q.EndUser)
	where.equal("workspace", StoredPath(q.Workspace))
	if q.Before > 0 {
		where.add("last_id < ?", q.Before)
	}
	if q.Limit <= 0 {
		q.Limit = 100
	}
	return list(ctx, s, scanSession, fmt.Sprintf("%s%s ORDER BY last_id DESC LIMIT %d", selectSessions, where, q.Limit), where.args...)
}

// SessionByID returns the session with exactly that ID, if it has records.
func (s *Store) SessionByID(ctx context.Context, id string) (session Session, found bool, _ error) {
	all, err := list(ctx, s, scanSession, selectSessions+"WHERE id = $1 AND last_id > 0", label(id))
	if len(all) == 0 {
		return Session{}, false, err
	}
	return all[0], true, err
}

// Join returns the session with an ID. If it is new, it gets the workspace and
// the client that are given, and keeps them.
func (s *Store) Join(ctx context.Context, id, workspace, client string) (session Session, _ error) {
	if err := errors.Join(CheckName("a session's ID", id), CheckName("a client's name", client)); err != nil {
		return session, err
	}
	err := s.write(ctx, func(t tx) error {
		forgotten, err := t.startsForgotten(&Session{ID: id})
		if err != nil {
			return err
		}
		// A row without a workspace was made by a record that came first.
		err = t.exec(`INSERT INTO sessions (id, workspace, client, forgotten) VALUES ($1, $2, $3, $4)
			ON CONFLICT (id) DO UPDATE SET workspace = excluded.workspace, client = excluded.client WHERE sessions.workspace = ''`, id, StoredPath(workspace), client, forgotten)
		if err != nil {
			return err
		}
		rows, err := t.query(selectSessions+"WHERE id = $1", id)
		found, err := collect(rows, err, scanSession)
		if len(found) > 0 {
			session = found[0]
		}
		return err
	})
	return session, err
}

// ClearForgotten notes that the user has been told of the session's pruning.
func (s *Store) ClearForgotten(ctx context.Context, session string) error {
	return s.change(ctx, "UPDATE sessions SET forgotten = 0 WHERE id = $1", session)
}

// Records yields a session's records whose Seq is above after, in order.
func (s *Store) Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error] {
	return func(yield func(event.Record, error) bool) {
		for after := after; ; {
			page, err := listPrepared(ctx, s, scanEntry, selectEntries+"WHERE session = $1 AND seq > $2 ORDER BY seq LIMIT $3", session, after, pageSize)
			for _, entry := range page {
				if after = entry.Seq; !yield(entry.Record, nil) {
					return
				}
			}
			if err != nil {
				yield(event.Record{}, err)
			}
			if err != nil || len(page) < pageSize {
				return
			}
		}
	}
}
