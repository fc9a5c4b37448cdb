package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

func recordOf(user string, seq int64) event.Record {
	r := record("chat-"+user, seq, allow)
	r.EndUser, r.Event.Content = user, strings.Repeat("words of "+user+" ", int(seq%7*seq%300)+1)
	return r
}

// chat gives ann the odd IDs and bob the even.
func chat(t *testing.T, s *Store, turns int64) {
	for seq := int64(1); seq <= turns; seq++ {
		must(t, s.Append(t.Context(), recordOf("ann-4711", seq)))
		must(t, s.Append(t.Context(), recordOf("bob-0815", seq)))
	}
}

func erase(t *testing.T, s *Store, user string, want Pruned) {
	t.Helper()
	e := Erasure{EndUser: user, By: "ops"}
	if got, err := s.Erasable(t.Context(), e); err != nil || got != want {
		t.Fatalf("erasable: got %+v, %v", got, err)
	}
	if got, err := s.Erase(t.Context(), e); err != nil || got != want {
		t.Fatalf("erased: got %+v, %v", got, err)
	}
}

// bytesOf returns what a store has on disk.
func bytesOf(t *testing.T, s *Store, location string) []byte {
	if !IsURL(location) {
		file, _ := os.ReadFile(location)
		log, _ := os.ReadFile(location + "-wal")
		return append(file, log...)
	}
	_, err := s.db.Exec("CHECKPOINT")
	must(t, err)
	files, err := list(t.Context(), s, scanOne[[]byte], `SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
		WHERE oid >= 16384 AND pg_relation_filepath(oid) IS NOT NULL`)
	must(t, err)
	return bytes.Join(files, nil)
}

func TestErasureLeavesNoBytesAndAWholeChain(t *testing.T) {
	inEachDatabase(t, func(t *testing.T, location string) {
		s, server := openAt(t, location), openAt(t, location)
		chat(t, server, 60)
		must(t, server.AppendUndecided(t.Context(), record("chat-ann-4711", 0, event.Decision{}))) // names no end user
		for _, user := range []string{"ann-4711", "bob-0815"} {
			_, err := server.AddApproval(t.Context(), Approval{Session: "chat-" + user, EndUser: user, Expires: time.Now().Add(time.Hour)})
			must(t, err)
		}
		noted := wantWhole(t, s, 121).Head
		if got := ids(t, s, Query{EndUser: "ann-4711", All: true, First: 2}); got != "1 3" || !bytes.Contains(bytesOf(t, s, location), []byte("ann-4711")) {
			t.Fatalf("before the erasure, the filter finds %q", got)
		}
		if got, err := s.Erase(t.Context(), Erasure{EndUser: "ann-4711", Client: "other"}); err != nil || got.Records > 0 {
			t.Fatalf("another client's: %+v, %v", got, err)
		}
		erase(t, s, "ann-4711", Pruned{Records: 61, Sessions: 1})
		must(t, s.Scrub(t.Context()))

		// A server that still has the session in memory cannot write it back.
		_, err := server.AddApproval(t.Context(), Approval{Session: "chat-ann-4711"})
		for _, err := range []error{err, server.Append(t.Context(), recordOf("ann-4711", 61))} {
			if !errors.Is(err, ErrErased) {
				t.Errorf("got %v", err)
			}
		}
		if disk := bytesOf(t, s, location); bytes.Contains(disk, []byte("ann-4711")) || !bytes.Contains(disk, []byte("words of bob-0815")) {
			t.Error("want bob's bytes, and none of ann's")
		}
		if v, err := s.Verify(t.Context(), noted); err != nil || len(v.Faults) > 0 || v.Erased != 61 || v.Checked != 61 {
			t.Errorf("got %+v, %v", v, err)
		}
		if waiting, _ := s.Approvals(t.Context()); len(waiting) != 1 || ids(t, s, Query{Outcome: Erased}) != "122" {
			t.Errorf("want bob's approval and one erasure, got %+v", waiting)
		}
		for id, want := range map[string]bool{"chat-ann-4711": true, "chat-bob-0815": false, "new": false} {
			if session, err := s.Join(t.Context(), id, "", ""); err != nil || session.Forgotten != want {
				t.Errorf("got %+v, %v", session, err)
			}
		}
	})
}

func TestErasureHidesNoTampering(t *testing.T) {
	sql := func(statements string) func(*testing.T, *Store) {
		return func(t *testing.T, s *Store) { s.run(t, statements) }
	}
	// rehash edits record 2 and gives it a hash that fits.
	rehash := func(t *testing.T, s *Store) {
		s.run(t, "UPDATE records SET tool = 'other' WHERE id = 2")
		var first, second link
		must(t, s.row(t.Context(), "SELECT "+linkColumns+" FROM records WHERE id = 1").Scan(first.columns()...))
		must(t, s.row(t.Context(), "SELECT "+linkColumns+" FROM records WHERE id = 2").Scan(second.columns()...))
		must(t, s.change(t.Context(), "UPDATE records SET hash = $1 WHERE id = 2", chained(first.hash, true, 2, second.seal())))
	}
	none := func(*testing.T, *Store) {}
	for name, c := range map[string]struct {
		before, after func(*testing.T, *Store)
		want          string
	}{
		"nothing":              {none, none, ""},
		"edit, then erase":     {sql("UPDATE records SET tool = 'other' WHERE id = 3"), none, "record 3 does not match"},
		"relabel, then erase":  {sql("UPDATE records SET end_user = 'eve' WHERE id = 3"), none, "record 3 does not match"},
		"rehash its neighbour": {rehash, none, "record 3 does not match"},
		"drop a tombstone":     {none, sql("DELETE FROM tombstones WHERE id = 3"), "record 3 is missing"},
		"add a tombstone": {none, func(t *testing.T, s *Store) {
			must(t, s.write(t.Context(), func(t tx) error { return t.bury("chat-bob-0815", 7, mark{}) }))
			s.run(t, "DELETE FROM records WHERE session = 'chat-bob-0815'")
		}, "that record 7 does not list"},
		"drop the erasure": {none, sql("DELETE FROM records WHERE id = 7; UPDATE chain SET head_id = 6, head_hash = (SELECT hash FROM records WHERE id = 6)"), "that record 7 does not list"},
		"pose as format 2": {none, sql("UPDATE tombstones SET seal = NULL, previous = (SELECT hash FROM records WHERE id = 2) WHERE id = 3"), "record 4 does not match"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachStore(t, func(t *testing.T, s *Store) {
				chat(t, s, 3)
				noted := wantWhole(t, s, 6).Head
				c.before(t, s)
				erase(t, s, "ann-4711", Pruned{Records: 3, Sessions: 1})
				c.after(t, s)
				v, err := s.Verify(t.Context(), noted)
				if err != nil || (len(v.Faults) == 0) != (c.want == "") || !strings.Contains(fmt.Sprint(v.Faults), c.want) {
					t.Errorf("got %+v, %v", v, err)
				}
			})
		})
	}
}

func TestPruningPastAnErasure(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		chat(t, s, 3)
		erase(t, s, "ann-4711", Pruned{Records: 3, Sessions: 1})
		_, err := s.Prune(t.Context(), time.Unix(2, 0))
		must(t, err)
		wantWhole(t, s, 3)
		_, err = s.Prune(t.Context(), time.Now())
		must(t, err)
		must(t, s.Append(t.Context(), recordOf("eve", 1)))
		if v := wantWhole(t, s, 1); v.Erased > 0 {
			t.Errorf("got %+v", v)
		}
	})
}

func TestASessionThatTheReleaseBeganCanBeErased(t *testing.T) {
	for change, whole := range map[string]bool{"SELECT 1": true, "UPDATE records SET tool = 'other' WHERE id = 2": false} {
		released, err := os.ReadFile("../../cli/testdata/release/cordon-home/state/cordon.db")
		must(t, err)
		location := locations["sqlite"](t)
		must(t, os.WriteFile(location, released, 0o600))
		s := openAt(t, location)
		wantWhole(t, s, 9)
		var id string
		must(t, s.row(t.Context(), "SELECT session FROM records WHERE id = 2").Scan(&id))
		session, _, err := s.SessionByID(t.Context(), id)
		must(t, err)
		next := recordOf("ann-4711", session.seq+1)
		next.Session = id
		must(t, s.Append(t.Context(), next))
		noted := wantWhole(t, s, 10).Head
		s.run(t, change)
		erase(t, s, "ann-4711", Pruned{Records: session.Total() + 1, Sessions: 1})
		if v, err := s.Verify(t.Context(), noted); err != nil || (len(v.Faults) == 0) != whole {
			t.Errorf("after %s: got %+v, %v", change, v, err)
		}
	}
}

func TestAnEndUserThatLooksLikeASecretIsHashedAndStillFound(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		for id, hashed := range map[string]bool{NewToken(): true, "a\x00b": true, strings.Repeat("x", 2000): true, "ann@a.example": false} {
			r := record("s", 1, allow)
			if r.EndUser = StoredEndUser(id); (r.EndUser != id) != hashed {
				t.Errorf("%.40q is stored as %.80q", id, r.EndUser)
			}
			must(t, s.Append(t.Context(), r))
			erase(t, s, id, Pruned{Records: 1, Sessions: 1})
		}
	})
}
