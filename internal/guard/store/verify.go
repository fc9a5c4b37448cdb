package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// Verification is what Verify found.
type Verification struct {
	// Checked is the number of records in the chain, which run from First to Last.
	Checked, First, Last int64
	// Head is the hash of record Last. It covers all records up to that one.
	Head string
	// Kept is the number of records from before First that Prune left because
	// their sessions were still in use. They are not checked.
	Kept int64
	// Erased is the number of places from First to Last whose records were erased.
	Erased int64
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

// selectChain reads records and tombstones as one sequence. The last three columns are a tombstone's.
const selectChain = "SELECT " + linkColumns + `, FALSE, NULL, NULL FROM records
	UNION ALL SELECT id, '', NULL, 0, '', '', '', '', '', hash, '', '', NULL, TRUE, seal, previous FROM tombstones ORDER BY 1`

// place is a record or a tombstone.
type place struct {
	link
	erased         bool
	sealed, former []byte // a tombstone's seal and previous
}

func (p *place) hasSeal() bool { return len(p.salt)+len(p.sealed) > 0 }

// follows reports whether p's hash is the one that it must have after previous.
func (p *place) follows(previous []byte, previousHasSeal bool) bool {
	switch {
	case p.erased && p.hasSeal():
		return bytes.Equal(p.hash, chained(previous, previousHasSeal, p.id, p.sealed))
	case p.erased:
		return bytes.Equal(p.former, previous)
	case p.hasSeal():
		return bytes.Equal(p.hash, chained(previous, previousHasSeal, p.id, p.seal()))
	}
	return p.endUser == "" && bytes.Equal(p.hash, p.digest(previous))
}

func verify(ctx context.Context, q querier, noted []byte) (v Verification, _ error) {
	chain, err := readEnds(q.QueryContext(ctx, selectEnds))
	if err != nil {
		return v, err
	}
	// Each erasure's record takes its tombstones out of unlisted.
	unlisted, err := listTombstones(q.QueryContext(ctx, fmt.Sprintf("SELECT %s FROM tombstones WHERE id > %d OR erasure > %[2]d ORDER BY id", tombstoneColumns, chain.start.id)))
	if err != nil {
		return v, err
	}
	rows, err := q.QueryContext(ctx, selectChain)
	if err != nil {
		return v, err
	}
	defer rows.Close()
	last, lastHasSeal := chain.start, false
	found := len(noted) == 0 || bytes.Equal(noted, last.hash)
	for rows.Next() {
		var p place
		if err := rows.Scan(append(p.columns(), &p.erased, &p.sealed, &p.former)...); err != nil {
			return v, err
		}
		switch {
		case 0 < p.id && p.id <= chain.start.id:
			if !p.erased {
				v.Kept++
			}
			continue
		case p.id > last.id+1:
			v.missing(last.id+1, p.id-1)
		case !p.follows(last.hash, lastHasSeal) && !(last.id == chain.start.id && p.follows(last.hash, true)): // a pruned record's form is not known
			v.fault(p.id, fmt.Sprintf("record %d does not match its hash: it was changed or moved, or the one before it was", p.id))
		case p.id > chain.head.id:
			v.fault(p.id, fmt.Sprintf("record %d stands beyond the end of the chain", p.id))
		}
		if p.erased {
			v.Erased++
		} else if v.Checked++; p.outcome == Erased && unlisted[p.id] == listedBy(&p.link) {
			delete(unlisted, p.id)
		}
		last, lastHasSeal = mark{p.id, p.hash}, p.hasSeal()
		// The hash in a tombstone without a seal is only a claim.
		found = found || bytes.Equal(noted, p.hash) && (!p.erased || p.hasSeal())
	}
	if err := rows.Err(); err != nil {
		return v, err
	}
	for _, erasure := range slices.Sorted(maps.Keys(unlisted)) {
		v.fault(erasure, fmt.Sprintf("records are marked as erased that record %d does not list", erasure))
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
