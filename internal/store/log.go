package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/cordon/cordon/internal/event"
)

// Outcome sums up an entry of the log in one word.
type Outcome string

// The outcomes.
const (
	Allowed   Outcome = "allow"
	Warned    Outcome = "warn"   // the model was warned about a text
	Shadowed  Outcome = "shadow" // shadow mode held back an ask or a denial
	Asked     Outcome = "ask"
	Denied    Outcome = "deny"
	Undecided Outcome = "undecided"
)

func outcomeOf(d event.Decision) Outcome {
	switch {
	case d.Verdict == event.Ask:
		return Asked
	case d.Verdict != event.Allow:
		return Denied
	case d.Shadowed != "" && d.Shadowed != event.Allow:
		return Shadowed
	case d.Warning != "":
		return Warned
	}
	return Allowed
}

// Entry is one line of the audit log.
type Entry struct {
	event.Record
	Outcome   Outcome
	Workspace string
}

// Query selects entries of the log.
type Query struct {
	Session string // the start of a session's ID; empty for all sessions
	All     bool   // also entries whose outcome is Allowed
	Last    int    // only so many of the newest; 0 for no limit
}

// Log yields the entries that q selects, oldest first.
func (s *Store) Log(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	where := "substr(session, 1, length(?1)) = ?1"
	if !q.All {
		where += " AND outcome != 'allow'"
	}
	return func(yield func(Entry, error) bool) {
		v, err := version(s.db.QueryRow)
		if err == nil && v == 0 {
			return // the first daemon has not made the tables yet
		}
		var first, last int64
		if err == nil {
			err = s.db.QueryRowContext(ctx, "SELECT coalesce(min(id), 0), coalesce(max(id), 0) FROM "+
				"(SELECT id FROM records WHERE "+where+" ORDER BY id DESC LIMIT ?2)",
				q.Session, cmp.Or(q.Last, -1)).Scan(&first, &last)
		}
		if err != nil {
			yield(Entry{}, s.wrap(err))
			return
		}
		s.pages(ctx, "records.id", first-1, where+" AND records.id <= ?2", q.Session, last)(yield)
	}
}

// pages yields the rows that match where, in the order of the column key. It
// reads a few at a time, so that the loop's body does not hold the connection.
func (s *Store) pages(ctx context.Context, key string, after int64, where string, args ...any) iter.Seq2[Entry, error] {
	query := fmt.Sprintf(`SELECT %[1]s, outcome, record, coalesce(workspace, '')
		FROM records LEFT JOIN sessions ON sessions.id = session
		WHERE %[2]s AND %[1]s > ? ORDER BY %[1]s LIMIT 64`, key, where)
	return func(yield func(Entry, error) bool) {
		for after := after; ; {
			page, last, err := s.page(ctx, query, append(args[:len(args):len(args)], after))
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			if err != nil {
				yield(Entry{}, s.wrap(err))
			}
			if err != nil || len(page) == 0 {
				return
			}
			after = last
		}
	}
}

func (s *Store) page(ctx context.Context, query string, args []any) (page []Entry, last int64, err error) {
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	for rows.Next() {
		var entry Entry
		var record []byte
		if err := rows.Scan(&last, &entry.Outcome, &record, &entry.Workspace); err != nil {
			return page, 0, err
		}
		if err := json.Unmarshal(record, &entry.Record); err != nil {
			return page, 0, fmt.Errorf("record %d is damaged: %w", last, err)
		}
		page = append(page, entry)
	}
	return page, last, rows.Err()
}
