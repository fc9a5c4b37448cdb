package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

func ids(t testing.TB, s *Store, q Query) string {
	t.Helper()
	var found []string
	for entry, err := range s.Log(t.Context(), q) {
		must(t, err)
		found = append(found, fmt.Sprint(entry.ID))
	}
	return strings.Join(found, " ")
}

// fill appends eight entries, of which the last is older than the two before it.
func fill(t *testing.T, s *Store) {
	for id, session := range map[string][2]string{"one": {"/a", "ann"}, "only": {"/b", ""}, "two": {"/b", "bob"}} {
		_, err := s.Join(t.Context(), id, session[0], session[1])
		must(t, err)
	}
	for i, e := range []struct {
		session, tool string
		second        int64
		event.Decision
	}{
		{"one", "Bash", 10, allow},
		{"one", "Bash", 20, event.Decision{Verdict: event.Deny, Rule: "r"}},
		{"only", "", 30, event.Decision{Verdict: event.Allow, Warning: "w"}},
		{"one", "Edit", 40, event.Decision{Verdict: event.Allow, Shadowed: event.Deny, Rule: "r"}},
		{"two", "Bash", 50, event.Decision{Verdict: event.Ask, Rule: "q"}},
		{"two", "Bash", 70, event.Decision{Verdict: event.Allow, Rule: "q", Answer: event.Once}},
		{"one", "Edit", 80, allow},
	} {
		r := record(e.session, int64(i+1), e.Decision)
		r.Event.Tool, r.Time = e.tool, time.Unix(e.second, 0)
		must(t, s.Append(t.Context(), r))
	}
	must(t, s.AppendUndecided(t.Context(), event.Record{Session: "two", Time: time.Unix(60, 0)}))
}

func TestLogFilters(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		fill(t, s)
		at := func(second int64) time.Time { return time.Unix(second, 0) }
		for q, want := range map[Query]string{
			{}:                                       "2 3 4 5 6 8",
			{All: true}:                              "1 2 3 4 5 6 7 8",
			{Last: 2}:                                "6 8",
			{First: 2}:                               "2 3",
			{Last: 3, First: 1}:                      "5",
			{Session: "on", All: true, Last: 3}:      "3 4 7",
			{Session: "on", Exact: true}:             "",
			{Session: "one", Exact: true}:            "2 4",
			{Session: "%"}:                           "",
			{Outcome: Allowed}:                       "1 7",
			{Outcome: Warned}:                        "3",
			{Outcome: Shadowed}:                      "4",
			{Outcome: Approved}:                      "6",
			{Outcome: Undecided}:                     "8",
			{Rule: "r"}:                              "2 4",
			{Tool: "Edit", All: true}:                "4 7",
			{Client: "bob", Tool: "Bash"}:            "5 6",
			{Workspace: "/b"}:                        "3 5 6 8",
			{Since: at(70), All: true}:               "6 7",
			{Since: at(50), Until: at(70)}:           "5 8",
			{Since: at(99)}:                          "",
			{Until: at(1)}:                           "",
			{After: 3, Before: 6}:                    "4 5",
			{Before: 7, Last: 2, All: true}:          "5 6",
			{After: 8}:                               "",
			{Rule: "none", Last: 5}:                  "",
			{Until: at(1 << 40), Outcome: Undecided}: "8",
		} {
			if got := ids(t, s, q); got != want {
				t.Errorf("%+v: got %q, want %q", q, got, want)
			}
		}
	})
}

func TestLogOfManySessionsWithOnePrefix(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		for i := range 202 {
			must(t, s.Append(t.Context(), record(fmt.Sprint("run-", i), 1, allow)))
		}
		must(t, s.Append(t.Context(), record("other", 1, allow)))
		if got := ids(t, s, Query{Session: "run-", All: true, Last: 2}); got != "201 202" {
			t.Errorf("got %q", got)
		}
	})
}

func TestSessionsAreCounted(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		fill(t, s)
		for q, want := range map[SessionQuery]string{
			{}:                    "two one only",
			{Limit: 1, Before: 8}: "one",
			{Session: "on"}:       "one only",
			{Workspace: "/b"}:     "two only",
			{Client: "ann"}:       "one",
		} {
			sessions, err := s.Sessions(t.Context(), q)
			must(t, err)
			var got []string
			for _, session := range sessions {
				got = append(got, session.ID)
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%+v: got %q, want %q", q, got, want)
			}
		}
		sessions, _ := s.Sessions(t.Context(), SessionQuery{Limit: 1})
		if two := sessions[0]; fmt.Sprint(two.Counts, two.Total(), two.First.Unix(), two.Last.Unix()) != "map[approved:1 ask:1 undecided:1] 3 50 70" {
			t.Errorf("got %+v", two)
		}
	})
}

func TestVerifyFindsTampering(t *testing.T) {
	for name, c := range map[string]struct{ change, want string }{
		"edit":     {`UPDATE records SET record = replace(record, 'deny', 'allow') WHERE id = 2`, "record 2 does not match"},
		"hide":     {`UPDATE records SET outcome = 'allow' WHERE id = 2`, "record 2 does not match"},
		"delete":   {`DELETE FROM records WHERE id IN (3, 4)`, "records 3 to 4 are missing"},
		"first":    {`DELETE FROM records WHERE id = 1`, "record 1 is missing"},
		"last":     {`DELETE FROM records WHERE id = 8`, "record 8 is missing"},
		"renumber": {`DELETE FROM records WHERE id = 7; UPDATE records SET id = 7 WHERE id = 8; UPDATE chain SET head_id = 7`, "record 7 does not match"},
		"swap":     {`UPDATE records SET id = 99 WHERE id = 4; UPDATE records SET id = 4 WHERE id = 5; UPDATE records SET id = 5 WHERE id = 99`, "record 4 does not match"},
		"insert":   {`INSERT INTO records SELECT 0, 'x', seq, time, outcome, rule, tool, client, workspace, hash, record, end_user, salt FROM records WHERE id = 1`, "record 0 does not match"},
		// Only the hash that was noted shows this one.
		"cut short": {`DELETE FROM records WHERE id = 8; UPDATE chain SET head_id = 7, head_hash = (SELECT hash FROM records WHERE id = 7)`, "no record has the hash"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachStore(t, func(t *testing.T, s *Store) {
				fill(t, s)
				noted := wantWhole(t, s, 8).Head
				if v, err := s.Verify(t.Context(), noted); err != nil || len(v.Faults) > 0 {
					t.Fatalf("before the change: %+v, %v", v, err)
				}
				s.run(t, c.change)
				if v, err := s.Verify(t.Context(), noted); err != nil || len(v.Faults) == 0 || !strings.Contains(v.Faults[0].Problem, c.want) {
					t.Errorf("got %+v, %v", v, err)
				}
			})
		})
	}
}

func TestPruneKeepsLiveSessionsAndTheChain(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		fill(t, s)
		head := wantWhole(t, s, 8).Head
		// Session "one" began before the cut, and was used after it.
		if p, err := s.Prune(t.Context(), time.Unix(45, 0)); err != nil || p != (Pruned{Records: 1, Sessions: 1}) {
			t.Fatalf("got %+v, %v", p, err)
		}
		if got := ids(t, s, Query{All: true}); got != "1 2 4 5 6 7 8" {
			t.Errorf("the log holds %s", got)
		}
		if v := wantWhole(t, s, 4); v.First != 5 || v.Kept != 3 || v.Head != head {
			t.Errorf("got %+v", v)
		}
		for id, want := range map[string]bool{"only": true, "one": false, "new": false} {
			if session, err := s.Join(t.Context(), id, "/c", ""); err != nil || session.Forgotten != want {
				t.Errorf("got %+v, %v", session, err)
			}
		}
		if p, err := s.Prune(t.Context(), time.Now()); err != nil || p != (Pruned{Records: 7, Sessions: 2}) {
			t.Fatalf("got %+v, %v", p, err)
		}
		must(t, s.Append(t.Context(), record("one", 1, allow)))
		if v, err := s.Verify(t.Context(), head); err != nil || v.First != 9 || v.Checked != 1 || len(v.Faults) > 0 {
			t.Errorf("got %+v, %v", v, err)
		}
		s.run(t, "DELETE FROM records")
		if v, _ := s.Verify(t.Context(), ""); len(v.Faults) != 1 {
			t.Errorf("a deletion after a pruning: %+v", v)
		}
	})
}
