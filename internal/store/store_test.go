package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/event"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t testing.TB) *Store {
	s, err := Open(filepath.Join(t.TempDir(), "odd #name %41.db"))
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func record(session string, seq int64, d event.Decision) event.Record {
	return event.Record{
		Session: session, Seq: seq, Time: time.Unix(seq, 0).UTC(), Decision: d,
		Event:  event.Event{Kind: event.ToolCall, Content: "a\x00b", Args: json.RawMessage(`{"command":"a && b > c"}`)},
		Memory: json.RawMessage(`{"k":"<v>"}`),
	}
}

var allow = event.Decision{Verdict: event.Allow}

func TestRecordsComeBackWholeAndInOrder(t *testing.T) {
	s := newStore(t)
	for seq := int64(1); seq <= 150; seq++ {
		must(t, s.Append(t.Context(), record("a", seq, allow)))
		must(t, s.Append(t.Context(), record("ab", seq, allow)))
		must(t, s.AppendUndecided(t.Context(), record("a", 0, event.Decision{})))
	}
	if s.Append(t.Context(), record("a", 150, allow)) == nil {
		t.Error("a second record 150 was accepted")
	}
	must(t, s.Close())
	s, err := Open(s.name)
	must(t, err)
	defer s.Close()
	seq := int64(10)
	for got, err := range s.Records(t.Context(), "a", seq) {
		must(t, err)
		seq++
		if want := record("a", seq, allow); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		must(t, s.Append(t.Context(), record("written while reading", seq, allow)))
	}
	if seq != 150 {
		t.Errorf("the last record was %d, want 150", seq)
	}
}

func TestLog(t *testing.T) {
	s := newStore(t)
	for i, d := range []event.Decision{
		allow, {Verdict: event.Deny}, {Verdict: event.Allow, Warning: "w"}, {Verdict: event.Allow, Shadowed: event.Deny}, allow,
	} {
		must(t, s.Append(t.Context(), record("one", int64(i+1), d)))
	}
	must(t, s.Append(t.Context(), record("two", 1, event.Decision{Verdict: event.Ask})))
	must(t, s.AppendUndecided(t.Context(), record("two", 0, event.Decision{})))
	reader, err := OpenReadOnly(s.name)
	must(t, err)
	defer reader.Close()
	for q, want := range map[Query]string{
		{}:                                  "[deny warn shadow ask undecided]",
		{Last: 2}:                           "[ask undecided]",
		{Session: "on", All: true, Last: 2}: "[shadow allow]",
		{Session: "%"}:                      "[]",
	} {
		var got []Outcome
		for entry, err := range reader.Log(t.Context(), q) {
			must(t, err)
			got = append(got, entry.Outcome)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%+v: got %v, want %s", q, got, want)
		}
	}
}

func TestFirstWorkspaceStays(t *testing.T) {
	s := newStore(t)
	for _, proposed := range []string{"/project", "/project/sub"} {
		if got, err := s.Workspace(t.Context(), "s", proposed); got != "/project" || err != nil {
			t.Errorf("proposing %s: got %q, %v", proposed, got, err)
		}
	}
}

func TestUnusableStoreIsLeftAlone(t *testing.T) {
	newer := newStore(t)
	_, err := newer.db.Exec("PRAGMA user_version = 99")
	must(t, err)
	must(t, newer.Close())
	damaged := filepath.Join(t.TempDir(), "db")
	must(t, os.WriteFile(damaged, bytes.Repeat([]byte("junk"), 2000), 0o600))

	for path, want := range map[string]string{newer.name: "newer Cordon", damaged: "move it away"} {
		before, err := os.ReadFile(path)
		must(t, err)
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s changed", path)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	s := newStore(b)
	for seq := int64(1); b.Loop(); seq++ {
		must(b, s.Append(b.Context(), record("s", seq, allow)))
	}
}
