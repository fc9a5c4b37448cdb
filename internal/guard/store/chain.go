package store

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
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

	rule, tool, client, workspace, endUser string

	hash []byte
	// salt is random, and goes with the record, so that its seal confirms no guess once it is erased.
	salt []byte

	// done is closed once an append has ended, with err.
	done chan struct{}
	err  error
}

const linkColumns = "id, session, seq, time, outcome, rule, tool, client, workspace, hash, record, end_user, salt"

// columns returns where to scan linkColumns.
func (l *link) columns() []any {
	return []any{&l.id, &l.session, &l.seq, &l.time, &l.outcome, &l.rule, &l.tool, &l.client, &l.workspace, &l.hash, &l.record, &l.endUser, &l.salt}
}

func (l *link) describe(r event.Record) {
	l.time, l.rule, l.tool = nanos(r.Time), label(r.Decision.Rule), label(r.Event.Tool)
}

// chained returns a record's hash. It needs only the record's seal, so it can be checked
// after an erasure. It covers whether the record before has a seal too, or that one could
// be passed off as an erased record of format 2, whose hash cannot be checked.
func chained(previous []byte, previousHasSeal bool, id int64, seal []byte) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "sealed %x %t %d %x", previous, previousHasSeal, id, seal))
	return sum[:]
}

// seal covers every column, so that no record can be hidden from a filter either.
func (l *link) seal() []byte { return l.digest(fmt.Appendf(nil, "%x %s", l.salt, l.endUser)) }

// digest covers the columns of format 2, in which it is a record's hash.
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

func scanMark(rows *sql.Rows, m *mark) error { return rows.Scan(&m.id, &m.hash) }

// ends are the last record that was pruned and the last that was appended.
type ends struct {
	start, head mark
	// sealed is the ID of the last record with a seal. An older Cordon may have appended since.
	sealed int64
}

const selectEnds = "SELECT start_id, start_hash, head_id, head_hash, sealed_id FROM chain"

func readEnds(rows *sql.Rows, err error) (ends, error) {
	all, err := collect(rows, err, func(rows *sql.Rows, e *ends) error {
		return rows.Scan(&e.start.id, &e.start.hash, &e.head.id, &e.head.hash, &e.sealed)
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
