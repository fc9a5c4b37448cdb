package store

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
)

// tombstone is what stays of an erased record.
type tombstone struct {
	mark
	// erasure is the ID of the record that lists this tombstone.
	erasure int64
	// seal is the record's, from which its hash can still be computed.
	seal []byte
	// previous is for a record from before format 3, which has no seal: the hash that it
	// followed, if it matched its own when it was erased.
	previous []byte
}

const tombstoneColumns = "id, hash, erasure, seal, previous"

// erasureMemory is the Memory of an erasure's record.
type erasureMemory struct {
	// Tombstones is the hash of those that it left.
	Tombstones string `json:"tombstones"`
}

// bury leaves a tombstone for each record of a session. It is computed from the record as
// it is now, so one that was tampered with stays a fault.
func (t tx) bury(session string, erasure int64, start mark) error {
	rows, err := t.query("SELECT "+linkColumns+`, coalesce((SELECT p.hash FROM records p WHERE p.id = records.id - 1),
		(SELECT p.hash FROM tombstones p WHERE p.id = records.id - 1)) FROM records WHERE session = $1`, session)
	stones, err := collect(rows, err, func(rows *sql.Rows, s *tombstone) error {
		var l link
		var previous []byte
		if err := rows.Scan(append(l.columns(), &previous)...); err != nil {
			return err
		}
		if l.id == start.id+1 {
			previous = start.hash
		}
		if s.mark = (mark{l.id, l.hash}); len(l.salt) > 0 {
			s.seal = l.seal()
		} else if bytes.Equal(l.hash, l.digest(previous)) {
			s.previous = previous
		} else {
			s.previous = []byte("did not match")
		}
		return nil
	})
	if err != nil {
		return err
	}
	var values []any
	for _, s := range stones {
		values = append(values, s.id, s.hash, erasure, s.seal, s.previous)
	}
	return t.insert("INSERT INTO tombstones ("+tombstoneColumns+") VALUES %s", 5, values)
}

// listTombstones hashes the tombstones of each erasure. The rows must be in the order of their IDs.
func listTombstones(rows *sql.Rows, err error) (map[int64]string, error) {
	hashes := map[int64]hash.Hash{}
	_, err = collect(rows, err, func(rows *sql.Rows, _ *struct{}) error {
		var s tombstone
		if err := rows.Scan(&s.id, &s.hash, &s.erasure, &s.seal, &s.previous); err != nil {
			return err
		}
		if hashes[s.erasure] == nil {
			hashes[s.erasure] = sha256.New()
		}
		fmt.Fprintf(hashes[s.erasure], "%d %x %x %x\n", s.id, s.hash, s.seal, s.previous)
		return nil
	})
	lists := map[int64]string{}
	for erasure, h := range hashes {
		lists[erasure] = hex.EncodeToString(h.Sum(nil))
	}
	return lists, err
}

// listedBy returns the hash of tombstones that an erasure's record holds.
func listedBy(l *link) string {
	var record struct{ Memory erasureMemory }
	json.Unmarshal([]byte(l.record), &record) // a damaged one lists nothing
	return record.Memory.Tombstones
}
