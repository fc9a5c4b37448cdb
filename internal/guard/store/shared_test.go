package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

func TestFirstAnswerWins(t *testing.T) {
	inEachDatabase(t, func(t *testing.T, location string) {
		s, other := openAt(t, location), openAt(t, location)
		add := func(life time.Duration) string {
			id, err := s.AddApproval(t.Context(), Approval{Session: "s", Event: event.Event{Tool: "Bash"}, Time: time.Now(), Expires: time.Now().Add(life)})
			must(t, err)
			return id
		}
		contested, expired, abandoned := add(time.Hour), add(-time.Second), add(time.Hour)
		if a, err := s.Settle(t.Context(), abandoned); err != nil || a.Answer != event.Unanswered {
			t.Errorf("got %+v, %v", a, err)
		}
		if pending, err := other.Approvals(t.Context()); err != nil || len(pending) != 1 || pending[0].ID != contested || pending[0].Event.Tool != "Bash" {
			t.Fatalf("got %+v, %v", pending, err)
		}
		for id, want := range map[string]error{expired: ErrSettled, abandoned: ErrSettled, "none": ErrNotFound} {
			if err := other.Answer(t.Context(), id, event.Once, "ann"); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		if s.Answer(t.Context(), contested, "yes", "ann") == nil {
			t.Error("an unknown answer was taken")
		}
		winners := make(chan event.Answer, 2)
		var both sync.WaitGroup
		for answer, through := range map[event.Answer]*Store{event.Always: s, event.Refused: other} {
			both.Go(func() {
				if err := through.Answer(t.Context(), contested, answer, "by "+string(answer)); err == nil {
					winners <- answer
				} else if !errors.Is(err, ErrSettled) {
					t.Error(err)
				}
			})
		}
		both.Wait()
		if a, err := s.Settle(t.Context(), contested); err != nil || len(winners) != 1 || a.Answer != <-winners || a.By != "by "+string(a.Answer) {
			t.Errorf("got %+v, %v", a, err)
		}
	})
}

func TestPins(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		old, changed := json.RawMessage(`{"a": 1}`), json.RawMessage("{\"a\":\"\xff\"}")
		pins := []Pin{
			{Server: "files", Tool: "read", Pinned: old, Offered: changed, Why: "changed", Time: time.Unix(1, 0).UTC()},
			{Server: "mail", Tool: "send", Offered: old},
		}
		must(t, s.SavePins(t.Context(), []Pin{{Server: "files", Tool: "read", Pinned: old}}))
		must(t, s.SavePins(t.Context(), pins))
		if got, err := s.Pins(t.Context(), ""); err != nil || !reflect.DeepEqual(got, pins) {
			t.Errorf("got %+v, %v", got, err)
		}
		for _, unseen := range []json.RawMessage{old, nil} {
			if err := s.SwapPin(t.Context(), Pin{Server: "files", Tool: "read", Pinned: old, Offered: unseen}, Pin{Pinned: unseen}); !errors.Is(err, ErrNotFound) {
				t.Errorf("approving what is not offered: %v", err)
			}
		}
		must(t, s.SwapPin(t.Context(), pins[0], Pin{Pinned: changed}))
		must(t, s.DeletePins(t.Context(), "mail"))
		if got, err := s.Pins(t.Context(), ""); err != nil || len(got) != 1 || !bytes.Equal(got[0].Pinned, changed) || got[0].Offered != nil {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestTypedFilters(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		for _, row := range [][3]string{{"a1", "/home/dev/Shop", "Bash"}, {"b2", `C:\dev\api`, "bash"}, {"c3", "/home/shop/billing", "Read"}} {
			_, err := s.Join(t.Context(), row[0], row[1], "")
			must(t, err)
			must(t, s.Append(t.Context(), event.Record{Session: row[0], Seq: 1, Event: event.Event{Tool: row[2]}, Decision: event.Decision{Rule: "new-host"}}))
		}
		for typed, want := range map[Typed]string{
			{Tool: "BASH"}: "a1b2", {Tool: "bas"}: "", {Rule: "New-Host", Tool: "read"}: "c3",
			{Place: "shop"}: "a1", {Place: "dev/api/"}: "b2", {Place: "c3"}: "c3", {Place: "a"}: "a1b2", {Place: "home"}: "",
		} {
			var logged, listed string
			for entry, err := range s.Log(t.Context(), Query{Typed: typed}) {
				must(t, err)
				logged += entry.Session
			}
			sessions, err := s.Sessions(t.Context(), SessionQuery{Place: typed.Place})
			must(t, err)
			for _, session := range sessions {
				listed = session.ID + listed
			}
			if logged != want || typed.Place != "" && listed != want {
				t.Errorf("%+v: the log has %q and the sessions are %q, want %q", typed, logged, listed, want)
			}
		}
	})
}

func TestApprovalEndsWithItsLease(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		a := Approval{Session: "s", Expires: time.Now().Add(time.Hour)}
		var err error
		a.ID, err = s.AddApproval(t.Context(), a)
		must(t, err)
		must(t, s.Renew(t.Context(), a))
		must(t, s.change(t.Context(), "UPDATE approvals SET expires = expires - $1", int64(ApprovalLease)))
		if got, err := s.AwaitResult(t.Context(), a.ID); err != nil || !got.Abandoned || !errors.Is(s.Answer(t.Context(), a.ID, event.Once, "ann"), ErrSettled) {
			t.Errorf("got %+v, %v", got, err)
		}
		must(t, s.SetResult(t.Context(), a.ID, event.Refused, "late"))
		if got, err := s.Approval(t.Context(), a.ID); err != nil || got.Abandoned || got.Cause != "late" {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestOnlyAnApprovalInARunTakesTheAnswersOfOne(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		for _, run := range []string{"", "run-a"} {
			a := Approval{Session: "s", Run: run, Expires: time.Now().Add(time.Hour)}
			var err error
			a.ID, err = s.AddApproval(t.Context(), a)
			must(t, err)
			if ids, err := s.WaitingIDs(t.Context()); err != nil || !slices.Contains(ids, a.ID) {
				t.Errorf("got %v, %v", ids, err)
			}
			if err := s.Answer(t.Context(), a.ID, event.ForRun, "ann"); (err == nil) != (run != "") {
				t.Errorf("in the run %q: %v", run, err)
			}
			must(t, s.Renew(t.Context(), a))
			if ids, err := s.WaitingIDs(t.Context()); err != nil || slices.Contains(ids, a.ID) != (run == "") {
				t.Errorf("in the run %q, these wait: %v, %v", run, ids, err)
			}
		}
	})
}

func TestRunsAreListedByTheirStart(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		seqs := map[string]int64{}
		for _, entry := range [][3]string{
			{"run-ab", "/one", RunTool}, {"run-ac", "/two", RunTool}, {"run-b", "/one", RunTool}, {"run-ab", "/one", RunTool},
			{"run-agent@home", "/one", RunTool}, {"run-other", "/one", "Bash"},
		} {
			_, err := s.Join(t.Context(), entry[0], entry[1], "")
			must(t, err)
			seqs[entry[0]]++
			r := record(entry[0], seqs[entry[0]], allow)
			r.Event.Kind, r.Event.Tool = RunKind, entry[2]
			must(t, s.Append(t.Context(), r))
		}
		for q, want := range map[RunQuery][]string{
			{}: {"run-b", "run-ac", "run-ab"}, {Limit: 1}: {"run-b"}, {ID: "a"}: {"run-ac", "run-ab"}, {ID: "run-ab"}: {"run-ab"},
			{Workspace: "/one"}: {"run-b", "run-ab"}, {ID: "a", Workspace: "/two"}: {"run-ac"}, {ID: "%"}: nil, {ID: "A"}: nil,
		} {
			if got, err := s.RunIDs(t.Context(), q); err != nil || !slices.Equal(got, want) {
				t.Errorf("%+v: got %v, %v, want %v", q, got, err, want)
			}
		}
	})
}

func TestTokensAreKeptHashed(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		secret, err := s.CreateToken(t.Context(), "ann", Admin)
		must(t, err)
		for _, name := range []string{"ann", "", "a@b", LocalClient, RootClient} {
			if _, err := s.CreateToken(t.Context(), name, Agent); err == nil {
				t.Errorf("made a token for %q", name)
			}
		}
		if token, err := s.FindToken(t.Context(), secret); err != nil || token.Name != "ann" || token.Role != Admin {
			t.Errorf("got %+v, %v", token, err)
		}
		var hash string
		must(t, s.row(t.Context(), "SELECT hash FROM tokens").Scan(&hash))
		if _, err := s.FindToken(t.Context(), hash); !errors.Is(err, ErrNotFound) || strings.Contains(hash, secret[len(TokenPrefix):]) {
			t.Errorf("what is stored serves as a token: %v", err)
		}
		must(t, s.RevokeToken(t.Context(), "ann"))
		if _, err := s.FindToken(t.Context(), secret); !errors.Is(err, ErrNotFound) {
			t.Errorf("a revoked token: %v", err)
		}
	})
}

func TestReplicasAgreeOnTheKey(t *testing.T) {
	own := []byte(strings.Repeat("own key ", 4))
	for name, c := range map[string]struct{ first, other []byte }{"made": {nil, own}, "given": {own, nil}, "different": {own, []byte("another")}} {
		t.Run(name, func(t *testing.T) {
			inEachStore(t, func(t *testing.T, s *Store) {
				key, err := s.Key(t.Context(), c.first)
				must(t, err)
				if again, err := s.Key(t.Context(), c.first); err != nil || len(key) < 32 || !bytes.Equal(key, again) {
					t.Errorf("got %q, then %q, %v", key, again, err)
				}
				if _, err := s.Key(t.Context(), c.other); err == nil {
					t.Error("a replica with another key was let in")
				}
				if kept, _ := s.setting(t.Context(), "key"); strings.Contains(kept, string(own)) {
					t.Error("the store holds the key that was to stay out of it")
				}
			})
		})
	}
}
