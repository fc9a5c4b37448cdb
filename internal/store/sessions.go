package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/event"
)

// Session sums up the records of one session.
type Session struct {
	ID        string
	Workspace string
	// Client names the token with which the session reached a server, if it did.
	Client string
	// First and Last are the times of its oldest and its newest record.
	First, Last time.Time
	// LastID is the ID of its newest entry.
	LastID int64
	// Counts holds the number of its entries with each outcome.
	Counts map[Outcome]int64
	// Forgotten is set from when Prune removes its records until ClearForgotten.
	Forgotten bool

	seq int64
}

// Total is the number of the session's entries.
func (s Session) Total() (total int64) {
	for _, n := range s.Counts {
		total += n
	}
	return total
}

const selectSessions = "SELECT id, workspace, client, forgotten, seq, last_id, first_time, last_time, counts FROM sessions "

func scanSession(rows *sql.Rows, s *Session) error {
	var first, last int64
	var counts []byte
	if err := rows.Scan(&s.ID, &s.Workspace, &s.Client, &s.Forgotten, &s.seq, &s.LastID, &first, &last, &counts); err != nil {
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
	Before            int64 // only those whose LastID is below this, for the next page
	Limit             int
}

// Sessions lists the sessions that have records, the one used last first.
func (s *Store) Sessions(ctx context.Context, q SessionQuery) ([]Session, error) {
	var where conditions
	where.add("last_id > ?", 0)
	where.prefix("id", q.Session)
	where.equal("client", q.Client)
	where.equal("workspace", q.Workspace)
	if q.Before > 0 {
		where.add("last_id < ?", q.Before)
	}
	if q.Limit <= 0 {
		q.Limit = 100
	}
	return list(ctx, s, scanSession, fmt.Sprintf("%s%s ORDER BY last_id DESC LIMIT %d", selectSessions, where, q.Limit), where.args...)
}

// Join returns the session with an ID. If it is new, it gets the workspace and
// the client that are given, and keeps them.
func (s *Store) Join(ctx context.Context, id, workspace, client string) (session Session, _ error) {
	if err := errors.Join(CheckName("a session's ID", id), CheckName("a client's name", client)); err != nil {
		return session, err
	}
	err := s.write(ctx, func(t tx) error {
		// A row without a workspace was made by a record that came first.
		err := t.exec(`INSERT INTO sessions (id, workspace, client) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET workspace = excluded.workspace, client = excluded.client WHERE sessions.workspace = ''`, id, clean(workspace), client)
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

// Workspace returns the workspace that session was first seen in. For a new
// session that is proposed.
func (s *Store) Workspace(ctx context.Context, session, proposed string) (string, error) {
	found, err := s.Join(ctx, session, proposed, "")
	return found.Workspace, err
}

// ClearForgotten notes that the user knows of a session's loss of memory.
func (s *Store) ClearForgotten(ctx context.Context, session string) error {
	return s.change(ctx, "UPDATE sessions SET forgotten = 0 WHERE id = $1", session)
}

// Records yields a session's records whose Seq is above after, in order.
func (s *Store) Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error] {
	return func(yield func(event.Record, error) bool) {
		for after := after; ; {
			page, err := listOften(ctx, s, scanEntry, selectEntries+"WHERE session = $1 AND seq > $2 ORDER BY seq LIMIT $3", session, after, pageSize)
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

// tallies returns the session of each link, by its ID.
func (t tx) tallies(batch []*link) (map[string]*Session, error) {
	sessions := map[string]*Session{}
	var ids []any
	for _, l := range batch {
		if sessions[l.session] == nil {
			sessions[l.session] = &Session{ID: l.session, Counts: map[Outcome]int64{}}
			ids = append(ids, l.session)
		}
	}
	for some := range slices.Chunk(ids, t.dialect.rowsAtOnce) {
		rows, err := t.query(selectSessions+"WHERE id IN "+placeholders(1, len(some)), some...)
		known, err := collect(rows, err, scanSession)
		if err != nil {
			return nil, err
		}
		for i, session := range known {
			sessions[session.ID] = &known[i]
		}
	}
	return sessions, nil
}

func (s *Session) add(l *link) {
	when := fromNanos(l.time)
	if s.LastID == 0 {
		s.First = when
	}
	if when.After(s.Last) {
		s.Last = when
	}
	if l.seq.Valid {
		s.seq = l.seq.V
	}
	s.LastID = l.id
	s.Counts[l.outcome]++
}

func (t tx) saveTallies(sessions map[string]*Session) error {
	var values []any
	for _, s := range sessions {
		counts, err := json.Marshal(s.Counts)
		if err != nil {
			return err
		}
		values = append(values, s.ID, "", s.seq, s.LastID, nanos(s.First), nanos(s.Last), string(counts))
	}
	return t.insert(`INSERT INTO sessions (id, workspace, seq, last_id, first_time, last_time, counts) VALUES %s
		ON CONFLICT (id) DO UPDATE SET seq = excluded.seq, last_id = excluded.last_id,
		first_time = excluded.first_time, last_time = excluded.last_time, counts = excluded.counts`, 7, values)
}

// nanos is 0 for the zero time, and keeps any other within what a column holds.
func nanos(t time.Time) int64 {
	switch {
	case t.Before(time.Unix(0, 0)):
		return 0
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64
	}
	return t.UnixNano()
}

func fromNanos(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, n).UTC()
}
