package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/cordon/cordon/internal/base/event"
)

// link is a row of the table of records.
type link struct {
	id      int64
	session string
	seq     sql.Null[int64]
	time    int64
	outcome Outcome
	record  string

	rule, tool, client, workspace string

	// done is closed once an append has ended, with err.
	done chan struct{}
	err  error
}

const linkColumns = "id, session, seq, time, outcome, rule, tool, client, workspace, hash, record"

func (l *link) describe(r event.Record) {
	l.time, l.rule, l.tool = nanos(r.Time), label(r.Decision.Rule), label(r.Event.Tool)
}

// digest covers every column, so that no record can be hidden from a filter either.
func (l *link) digest(previous []byte) []byte {
	h := sha256.New()
	seq := int64(-1)
	if l.seq.Valid {
		seq = l.seq.V
	}
	texts := []string{string(previous), l.session, string(l.outcome), l.rule, l.tool, l.client, l.workspace, l.record}
	numbers := make([]byte, 0, 128)
	for _, n := range []int64{l.id, seq, l.time} {
		numbers = binary.BigEndian.AppendUint64(numbers, uint64(n))
	}
	for _, text := range texts {
		numbers = binary.BigEndian.AppendUint64(numbers, uint64(len(text)))
	}
	h.Write(numbers)
	for _, text := range texts {
		io.WriteString(h, text)
	}
	return h.Sum(nil)
}

// mark is a place in the chain.
type mark struct {
	id   int64
	hash []byte
}

// ends are the last record that was pruned and the last that was appended.
type ends struct{ start, head mark }

const selectEnds = "SELECT start_id, start_hash, head_id, head_hash FROM chain"

func readEnds(rows *sql.Rows, err error) (ends, error) {
	all, err := collect(rows, err, func(rows *sql.Rows, e *ends) error {
		return rows.Scan(&e.start.id, &e.start.hash, &e.head.id, &e.head.hash)
	})
	if err != nil {
		return ends{}, err
	} else if len(all) != 1 {
		return ends{}, errors.New(`the table "chain" is damaged: it must have one row`)
	}
	return all[0], nil
}

// lockChain makes every other writer of records wait until the commit. So IDs
// follow the order of commits, and a reader who has seen one has seen all before it.
func (t tx) lockChain() (ends, error) { return readEnds(t.query(selectEnds + t.dialect.forUpdate)) }

// Verification is what Verify found.
type Verification struct {
	// Checked is the number of records in the chain, which run from First to Last.
	Checked, First, Last int64
	// Head is the hash of record Last. It covers all records up to that one.
	Head string
	// Kept is the number of records from before First that Prune left because
	// their sessions were still in use. They are not checked.
	Kept int64
	// Faults holds the first hundred. The chain is whole if there is none.
	Faults []Fault
}

// Fault is a break in the chain.
type Fault struct {
	ID      int64 // 0 if it is at no one record
	Problem string
}

// Verify finds the records that were changed, removed, added or moved.
//
// The chain has no key, so whoever can write to the store can also compute it
// anew, or cut records off either end and say so in the table "chain". Only a
// hash kept elsewhere shows that: if noted is not empty, it is the Head of an
// earlier Verification, and must still be in the chain. Nor can a chain show an
// event that never reached Cordon.
func (s *Store) Verify(ctx context.Context, noted string) (Verification, error) {
	want, err := hex.DecodeString(noted)
	if err != nil || len(want) != 0 && len(want) != sha256.Size {
		return Verification{}, fmt.Errorf("%.80q is not a record's hash, which has 64 hexadecimal digits", noted)
	}
	snapshot, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: s.dialect.snapshot, ReadOnly: true})
	if err != nil {
		return Verification{}, s.wrap(err)
	}
	defer snapshot.Rollback()
	v, err := verify(ctx, snapshot, want)
	return v, s.wrap(err)
}

func verify(ctx context.Context, q querier, noted []byte) (v Verification, _ error) {
	chain, err := readEnds(q.QueryContext(ctx, selectEnds))
	if err != nil {
		return v, err
	}
	rows, err := q.QueryContext(ctx, "SELECT "+linkColumns+" FROM records ORDER BY id")
	if err != nil {
		return v, err
	}
	defer rows.Close()
	last := chain.start
	found := len(noted) == 0 || bytes.Equal(noted, last.hash)
	for rows.Next() {
		var l link
		var hash []byte
		if err := rows.Scan(&l.id, &l.session, &l.seq, &l.time, &l.outcome, &l.rule, &l.tool, &l.client, &l.workspace, &hash, &l.record); err != nil {
			return v, err
		}
		switch {
		case 0 < l.id && l.id <= chain.start.id:
			v.Kept++
			continue
		case l.id > last.id+1:
			v.missing(last.id+1, l.id-1)
		case !bytes.Equal(hash, l.digest(last.hash)):
			v.fault(l.id, fmt.Sprintf("record %d does not match its hash: it was changed or moved, or the one before it was", l.id))
		case l.id > chain.head.id:
			v.fault(l.id, fmt.Sprintf("record %d stands beyond the end of the chain", l.id))
		}
		v.Checked++
		last, found = mark{l.id, hash}, found || bytes.Equal(noted, hash)
	}
	if err := rows.Err(); err != nil {
		return v, err
	}
	if last.id < chain.head.id {
		v.missing(last.id+1, chain.head.id)
	} else if last.id == chain.head.id && !bytes.Equal(last.hash, chain.head.hash) {
		v.fault(last.id, fmt.Sprintf("record %d is not the one that was appended last", last.id))
	}
	if !found {
		v.fault(0, fmt.Sprintf("no record has the hash %x: the chain was rewritten or cut short, or that record was pruned", noted))
	}
	v.First, v.Last, v.Head = chain.start.id+1, last.id, hex.EncodeToString(last.hash)
	return v, nil
}

func (v *Verification) missing(from, to int64) {
	if from == to {
		v.fault(from, fmt.Sprintf("record %d is missing", from))
	} else {
		v.fault(from, fmt.Sprintf("records %d to %d are missing", from, to))
	}
}

func (v *Verification) fault(id int64, problem string) {
	if len(v.Faults) < 100 {
		v.Faults = append(v.Faults, Fault{id, problem})
	}
}
