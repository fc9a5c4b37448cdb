package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

// Outcome sums up an entry of the log in one word.
type Outcome string

// The outcomes.
const (
	Allowed   Outcome = "allow"
	Warned    Outcome = "warn"   // the model was warned about a text
	Shadowed  Outcome = "shadow" // shadow mode held back an ask or a denial
	Asked     Outcome = "ask"
	Approved  Outcome = "approved" // a person let a call through that had waited
	Denied    Outcome = "deny"
	Undecided Outcome = "undecided"
	Erased    Outcome = "erased" // an end user's records were erased
)

// Outcomes lists the outcomes.
func Outcomes() []Outcome {
	return []Outcome{Allowed, Warned, Shadowed, Asked, Approved, Denied, Undecided, Erased}
}

// OutcomeOf sums up a record.
func OutcomeOf(r event.Record) Outcome {
	switch d := r.Decision; {
	case d.Verdict == event.Ask && !r.Unasked:
		return Asked
	case d.Verdict != event.Allow:
		return Denied
	case d.Answer.Approves():
		return Approved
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
	// ID counts the log's entries from 1, in the order in which they were committed.
	ID int64
	// Hash, in hexadecimal, covers the entry and the Hash of the one before it.
	Hash      string
	Outcome   Outcome
	Workspace string
	// Client names the token with which the session reached a server, if it did.
	Client string
}

// Query selects entries of the log. A field that is not set does not filter.
type Query struct {
	Session string // the start of a session's ID
	Exact   bool   // Session is the whole ID
	All     bool   // also entries whose outcome is Allowed; implied by Outcome
	Outcome Outcome
	Blocks  bool // without warnings

	Rule, Tool, Client, Workspace, EndUser string
	Typed                                  Typed

	Since, Until  time.Time // from Since, and before Until
	After, Before int64     // IDs, neither of them included

	Last  int // only so many of the newest
	First int // only so many of the oldest (of those)
}

// pageSize is how many records are read at a time, so that a loop's body does
// not hold a connection.
const pageSize = 64

// Log yields the entries that q selects, oldest first, and none that is appended
// after it has begun. To follow the log, ask again with After set to the last ID.
func (s *Store) Log(ctx context.Context, q Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for ids, err := range s.matches(ctx, q) {
			var page []Entry
			if err == nil {
				page, err = list(ctx, s, scanEntry, selectEntries+"WHERE id IN "+placeholders(1, len(ids))+" ORDER BY id", ids...)
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			if err != nil {
				yield(Entry{}, err)
				return
			}
		}
	}
}

// LastID returns the ID of the newest entry, or 0.
func (s *Store) LastID(ctx context.Context) (id int64, err error) {
	err = s.row(ctx, "SELECT coalesce(max(id), 0) FROM records").Scan(&id)
	return id, s.wrap(err)
}

// matches yields the IDs that q selects, a page at a time. It finds many pages at
// once, since a filter by session has to sort.
func (s *Store) matches(ctx context.Context, query Query) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		var after, last int64
		q, err := s.plan(ctx, query)
		if err == nil {
			after, last, err = s.bounds(ctx, q)
		}
		left := math.MaxInt
		if q.First > 0 {
			left = q.First
		}
		for err == nil && left > 0 && after < last {
			where, limit := q.conditions(after, last), min(left, 128*pageSize)
			var ids []any
			ids, err = list(ctx, s, scanOne[any], fmt.Sprintf("SELECT id FROM records %s ORDER BY id LIMIT %d", where, limit), where.args...)
			for page := range slices.Chunk(ids, pageSize) {
				if !yield(page, nil) {
					return
				}
			}
			if len(ids) < limit {
				break
			}
			after, left = ids[limit-1].(int64), left-limit
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// search is a Query with the way to run it. SQLite has no statistics here, so the
// statements keep it from the slower indexes, as by adding 0 to a column.
type search struct {
	Query
	// bySession is set if it is quickest to sort the records of the sessions that match.
	bySession bool
	typed     []term
}

func (s *Store) plan(ctx context.Context, q Query) (search, error) {
	typed, session, err := s.lookUp(ctx, q.Typed, "session || ''")
	if q.Session = cmp.Or(q.Session, session); err != nil || q.Session == "" || q.Exact {
		return search{q, q.Exact, typed}, err
	}
	const many = 200
	var where conditions
	where.prefix("id", q.Session)
	var sessions int
	err = s.row(ctx, fmt.Sprintf("SELECT count(*) FROM (SELECT 1 FROM sessions %s LIMIT %d) AS found", where, many), where.args...).Scan(&sessions)
	return search{q, sessions < many, typed}, s.wrap(err)
}

// bounds narrows q to the IDs above after, up to last.
func (s *Store) bounds(ctx context.Context, q search) (after, last int64, err error) {
	if last, err = s.LastID(ctx); err != nil {
		return 0, 0, err
	}
	if after = q.After; q.Before > 0 {
		last = min(last, q.Before-1)
	}
	var edge int64
	if !q.Since.IsZero() {
		err = s.row(ctx, "SELECT coalesce(min(id + 0) - 1, $2) FROM records WHERE time >= $1", nanos(q.Since), last).Scan(&edge)
		after = max(after, edge)
	}
	if err == nil && !q.Until.IsZero() {
		err = s.row(ctx, "SELECT coalesce(max(id + 0), 0) FROM records WHERE time < $1", nanos(q.Until)).Scan(&edge)
		last = min(last, edge)
	}
	if err == nil && q.Last > 0 {
		where := q.conditions(after, last)
		err = s.row(ctx, fmt.Sprintf("SELECT coalesce(min(id) - 1, %d) FROM (SELECT id FROM records %s ORDER BY id DESC LIMIT %d) AS newest",
			last, where, q.Last), where.args...).Scan(&after)
	}
	return after, last, s.wrap(err)
}

func (q search) conditions(after, last int64) (where conditions) {
	id, session := "id", "session || ''"
	if q.bySession {
		id, session = "id + 0", "session"
	}
	where.add(id+" > ?", after)
	where.add(id+" <= ?", last)
	if q.Exact {
		where.add("session = ?", label(q.Session))
	} else {
		where.prefix(session, q.Session)
	}
	// A partial index serves only a query that repeats its condition.
	if q.Outcome != Allowed && (q.Outcome != "" || !q.All) {
		where.add("outcome != 'allow'")
	}
	if q.Blocks {
		where.add("outcome != 'warn'")
	}
	where.equal("outcome", string(q.Outcome))
	where.addAll(q.typed)
	for _, filter := range [][2]string{{"rule", q.Rule}, {"tool", q.Tool}, {"client", q.Client}, {"workspace", StoredPath(q.Workspace)}} {
		column, value := filter[0], filter[1]
		if value != "" && !q.bySession {
			where.add(column + " != ''")
		}
		where.equal(column, value)
	}
	where.endUser(q.EndUser)
	if !q.Since.IsZero() {
		where.add("time + 0 >= ?", nanos(q.Since))
	}
	if !q.Until.IsZero() {
		where.add("time + 0 < ?", nanos(q.Until))
	}
	return where
}

const selectEntries = "SELECT id, hash, outcome, workspace, client, record FROM records "

func scanEntry(rows *sql.Rows, e *Entry) error {
	var hash, record []byte
	if err := rows.Scan(&e.ID, &hash, &e.Outcome, &e.Workspace, &e.Client, &record); err != nil {
		return err
	}
	if err := json.Unmarshal(record, &e.Record); err != nil {
		return fmt.Errorf("record %d is damaged: %w", e.ID, err)
	}
	e.Hash = hex.EncodeToString(hash)
	return nil
}
