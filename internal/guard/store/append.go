package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
)

// Append adds r. It fails with event.ErrConflict if r's session has come as far
// as r's Seq already, and with ErrErased if the records before r were erased.
func (s *Store) Append(ctx context.Context, r event.Record) error {
	return s.append(ctx, sql.Null[int64]{V: r.Seq, Valid: true}, OutcomeOf(r), r)
}

// AppendUndecided logs an event that could not be judged, with the cause as its
// reason. Log returns it and Records does not. The caller must have redacted it.
func (s *Store) AppendUndecided(ctx context.Context, r event.Record) error {
	return s.append(ctx, sql.Null[int64]{}, Undecided, r)
}

func newLink(seq sql.Null[int64], outcome Outcome, r event.Record) (*link, error) {
	text, err := marshal(r)
	l := &link{session: r.Session, seq: seq, outcome: outcome, record: text, endUser: label(r.EndUser), salt: make([]byte, 16), done: make(chan struct{})}
	l.describe(r)
	rand.Read(l.salt)
	return l, errors.Join(err, CheckName("a session's ID", r.Session))
}

func (s *Store) append(ctx context.Context, seq sql.Null[int64], outcome Outcome, r event.Record) error {
	l, err := newLink(seq, outcome, r)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return s.wrap(err)
	}
	if s.queue.add(l) {
		// The first to come writes for itself, and leaves what has gathered meanwhile to a goroutine.
		if s.flush() {
			go func() {
				for s.flush() {
				}
			}()
		}
	}
	select {
	case <-l.done:
		return l.err
	case <-ctx.Done():
		return s.wrap(context.Cause(ctx))
	}
}

func marshal(v any) (string, error) {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false) // it would rewrite the raw JSON in Args and Memory
	err := enc.Encode(v)
	if utf8.ValidString(text.String()) { // which is much quicker to tell than to mend
		return text.String(), err
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD"), err
}

// flush commits one batch, and reports whether more records wait.
func (s *Store) flush() bool {
	if s.queue.hasSeveralSessions() {
		runtime.Gosched() // lets those who are nearly there join
	}
	batch := s.queue.take()
	err := s.write(context.Background(), func(t tx) error { return t.appendLinks(batch) })
	for _, l := range batch {
		if err != nil {
			l.err = err
		}
		close(l.done)
	}
	return s.queue.more()
}

// appendLinks sets err in the links that conflict, and leaves them out.
func (t tx) appendLinks(batch []*link) error {
	chain, err := t.lockChain()
	if err != nil {
		return err
	}
	sessions, err := t.tallies(batch)
	if err != nil {
		return err
	}
	var values []any
	for _, l := range batch {
		session := sessions[l.session]
		if l.seq.Valid && l.seq.V <= session.seq {
			l.err = event.ErrConflict
			continue
		}
		if l.seq.Valid && l.seq.V > session.seq+1 {
			if erased, err := t.wasErased(l.session); err != nil {
				return err
			} else if erased {
				l.err = ErrErased
				continue
			}
		}
		l.id, l.client, l.workspace = chain.head.id+1, session.Client, label(session.Workspace)
		chain.head = mark{l.id, chained(chain.head.hash, chain.sealed == chain.head.id, l.id, l.seal())}
		chain.sealed = l.id
		session.add(l)
		values = append(values, l.id, l.session, l.seq, l.time, string(l.outcome), l.rule, l.tool, l.client, l.workspace, chain.head.hash, l.record, l.endUser, l.salt)
	}
	if len(values) == 0 {
		return nil
	}
	const columns = 13
	if err := t.insert("INSERT INTO records ("+linkColumns+") VALUES %s", columns, values); err != nil {
		return err
	}
	if err := t.saveTallies(sessions); err != nil {
		return err
	}
	return t.exec("UPDATE chain SET head_id = $1, head_hash = $2, sealed_id = $1", chain.head.id, chain.head.hash)
}
