package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

// ErasureSession is the session under which erasures are logged, and ErasureKind their kind of event.
const (
	ErasureSession            = "erasure"
	ErasureKind    event.Kind = "erasure"
)

// ErrErased is the error for a write that builds on records that were erased.
var ErrErased = errors.New("the session was erased")

// Erasure says whose records to erase.
type Erasure struct {
	EndUser string
	// Run, in place of an end user, holds the session of a run and those of its agent.
	Run []string
	// Client, if set, spares other clients' end users with that ID.
	Client string
	// By names who asked for it, for the log.
	By string
}

// sessions selects the IDs of the run's sessions, or of those in which the end user has a record.
func (e Erasure) sessions() (query string, args []any, _ error) {
	for _, session := range e.Run {
		args = append(args, label(session))
	}
	if len(args) > 0 {
		return "SELECT DISTINCT session FROM records WHERE session IN " + placeholders(1, len(args)), args, nil
	} else if e.EndUser == "" {
		return "", nil, errors.New("an erasure needs an end user or a run")
	}
	var where conditions
	where.endUser(e.EndUser)
	where.equal("client", e.Client)
	return "SELECT DISTINCT session FROM records " + where.String(), where.args, nil
}

// Erasable counts what Erase would remove.
func (s *Store) Erasable(ctx context.Context, e Erasure) (p Pruned, _ error) {
	sessions, args, err := e.sessions()
	if err != nil {
		return p, err
	}
	err = s.row(ctx, "SELECT count(*), count(DISTINCT session) FROM records WHERE session IN ("+sessions+")", args...).Scan(&p.Records, &p.Sessions)
	return p, s.wrap(err)
}

// Erase removes each session in which an end user has a record, with its approvals. Whole
// sessions go, because any later record may quote an earlier one. One that comes back is
// marked Forgotten.
//
// Each record leaves a tombstone that keeps the chain whole, and a new record, which does
// not name the end user, lists those. The bytes stay in the database's files until Scrub.
func (s *Store) Erase(ctx context.Context, e Erasure) (total Pruned, _ error) {
	for { // in small steps, as Prune
		var step Pruned
		err := s.write(ctx, func(t tx) (err error) {
			step, err = t.eraseBatch(e)
			return err
		})
		if err != nil || step.Sessions == 0 {
			return total, err
		}
		total.Records += step.Records
		total.Sessions += step.Sessions
	}
}

func (t tx) eraseBatch(e Erasure) (p Pruned, _ error) {
	query, args, err := e.sessions()
	if err != nil {
		return p, err
	}
	chain, err := t.lockChain()
	if err != nil {
		return p, err
	}
	rows, err := t.query(query+" LIMIT 100", args...)
	sessions, err := collect(rows, err, scanOne[string])
	if err != nil || len(sessions) == 0 {
		return p, err
	}
	erasure := chain.head.id + 1
	for _, session := range sessions {
		if p.Records >= 2000 {
			break
		}
		removed, err := t.eraseSession(session, erasure, chain.start)
		if err != nil {
			return p, err
		}
		p.Records += removed
		p.Sessions++
	}
	return p, t.logErasure(erasure, p, e)
}

func (t tx) eraseSession(session string, erasure int64, start mark) (removed int64, _ error) {
	if err := t.bury(session, erasure, start); err != nil {
		return 0, err
	}
	for _, statement := range []string{"DELETE FROM approvals WHERE session = $1", "DELETE FROM sessions WHERE id = $1"} {
		if err := t.exec(statement, session); err != nil {
			return 0, err
		}
	}
	hash := HashSession(session)
	if err := t.exec("INSERT INTO erased_sessions VALUES ($1, $2) ON CONFLICT (hash) DO UPDATE SET erasure = excluded.erasure", hash[:], erasure); err != nil {
		return 0, err
	}
	return t.count("DELETE FROM records WHERE session = $1", session)
}

func (t tx) logErasure(id int64, p Pruned, e Erasure) error {
	lists, err := listTombstones(t.query("SELECT "+tombstoneColumns+" FROM tombstones WHERE erasure = $1 ORDER BY id", id))
	if err != nil {
		return err
	}
	memory, err := json.Marshal(erasureMemory{lists[id]})
	if err != nil {
		return err
	}
	whose := "end user"
	if len(e.Run) > 0 {
		whose = "run"
	}
	reason := fmt.Sprintf("One %s's data was erased by %s. Sessions: %d. Records: %d.", whose, e.By, p.Sessions, p.Records)
	l, err := newLink(sql.Null[int64]{}, Erased, event.Record{
		Session: ErasureSession, Time: time.Now().UTC(), Event: event.Event{Kind: ErasureKind},
		Decision: event.Decision{Verdict: event.Allow, Reason: reason}, Memory: memory,
	})
	if err != nil {
		return err
	}
	return t.appendLinks([]*link{l})
}

// SessionHash is all that stays of an erased session's ID.
type SessionHash [sha256.Size]byte

// HashSession returns the hash of a stored ID.
func HashSession(id string) SessionHash { return sha256.Sum256([]byte(id)) }

// ErasedSessions returns the sessions that the log's entries above after erased, and the
// last such entry, or else after.
func (s *Store) ErasedSessions(ctx context.Context, after int64) (erased map[SessionHash]bool, last int64, _ error) {
	marks, err := listPrepared(ctx, s, scanMark, "SELECT erasure, hash FROM erased_sessions WHERE erasure > $1", after)
	if err != nil {
		return nil, after, err
	}
	erased = map[SessionHash]bool{}
	for _, m := range marks {
		var hash SessionHash
		copy(hash[:], m.hash)
		erased[hash], after = true, max(after, m.id)
	}
	return erased, after, nil
}

// wasErased reports whether a session with this ID was ever erased.
func (t tx) wasErased(session string) (bool, error) {
	hash := HashSession(session)
	rows, err := t.query("SELECT erasure FROM erased_sessions WHERE hash = $1", hash[:])
	found, err := collect(rows, err, scanOne[int64])
	return len(found) > 0, err
}
