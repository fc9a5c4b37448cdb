package store

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// locations makes a place for a new store in each kind of database.
var locations = map[string]func(testing.TB) string{
	"sqlite": func(t testing.TB) string { return filepath.Join(t.TempDir(), "odd #name %41.db") },
}

func inEachDatabase(t *testing.T, test func(t *testing.T, location string)) {
	t.Parallel()
	for name, location := range locations {
		t.Run(name, func(t *testing.T) { test(t, location(t)) })
	}
}

func inEachStore(t *testing.T, test func(*testing.T, *Store)) {
	inEachDatabase(t, func(t *testing.T, location string) { test(t, openAt(t, location)) })
}

func openAt(t testing.TB, location string) *Store {
	t.Helper()
	s, err := Open(location)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *Store) run(t testing.TB, statements string) {
	t.Helper()
	must(t, s.write(context.Background(), func(t tx) error { return t.script(statements) }))
}

func record(session string, seq int64, d event.Decision) event.Record {
	return event.Record{
		Session: session, Seq: seq, Time: time.Unix(seq, 0).UTC(), Decision: d,
		Event:  event.Event{Kind: event.ToolCall, Content: "a\x00b", Args: json.RawMessage(`{"command":"a && b > c"}`)},
		Memory: json.RawMessage(`{"k":"<v>"}`),
	}
}

var allow = event.Decision{Verdict: event.Allow}

func wantWhole(t testing.TB, s *Store, records int64) Verification {
	t.Helper()
	v, err := s.Verify(t.Context(), "")
	if err != nil || len(v.Faults) > 0 || v.Checked != records {
		t.Fatalf("want a whole chain of %d records, got %+v, %v", records, v, err)
	}
	return v
}

func TestRecordsComeBackWholeAndInOrder(t *testing.T) {
	inEachDatabase(t, func(t *testing.T, location string) {
		s := openAt(t, location)
		for seq := int64(1); seq <= 150; seq++ {
			must(t, s.Append(t.Context(), record("a", seq, allow)))
			must(t, s.Append(t.Context(), record("ab", seq, allow)))
			must(t, s.AppendUndecided(t.Context(), record("a", 0, event.Decision{})))
		}
		if err := s.Append(t.Context(), record("a", 150, allow)); !errors.Is(err, event.ErrConflict) {
			t.Errorf("a second record 150: %v", err)
		}
		must(t, s.Close())
		s = openAt(t, location)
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
	})
}

func TestProcessesRaceForEachNumber(t *testing.T) {
	inEachDatabase(t, func(t *testing.T, location string) {
		const processes, sessions, records = 3, 8, 15
		var won atomic.Int64
		var all sync.WaitGroup
		for range processes {
			all.Go(func() {
				s, err := Open(location) // they race to make the tables too
				if err != nil {
					t.Error(err)
					return
				}
				defer s.Close()
				var writers sync.WaitGroup
				for session := range sessions {
					writers.Go(func() {
						for seq := int64(1); seq <= records; seq++ {
							if err := s.Append(t.Context(), record(fmt.Sprint(session), seq, allow)); err == nil {
								won.Add(1)
							} else if !errors.Is(err, event.ErrConflict) {
								t.Error(err)
							}
						}
					})
				}
				writers.Wait()
			})
		}
		all.Wait()
		if won.Load() != sessions*records {
			t.Errorf("%d appends succeeded, want %d", won.Load(), sessions*records)
		}
		wantWhole(t, openAt(t, location), sessions*records)
	})
}

// One client's odd text must not fail the commit that it shares with others.
func TestAnyTextCanBeLogged(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		for i, text := range []string{"nul\x00", "broken\xff", "'; DROP TABLE records; -- $1 ?", strings.Repeat("é", 50_000)} {
			id := fmt.Sprint(i)
			_, err := s.Join(t.Context(), id, text, "")
			must(t, err)
			r := record(id, 1, event.Decision{Verdict: event.Deny, Rule: text})
			r.Event.Tool, r.Event.Args = text, json.RawMessage("\"\xff\"")
			must(t, s.Append(t.Context(), r))
			if got := ids(t, s, Query{Tool: text, Rule: text, Workspace: text}); got != fmt.Sprint(i+1) {
				t.Errorf("%.20q: found %q", text, got)
			}
		}
		for _, id := range []string{"nul\x00", "broken\xff", strings.Repeat("a", maxName+1)} {
			if err := s.Append(t.Context(), record(id, 1, allow)); !errors.Is(err, errBadName) {
				t.Errorf("a session named %.20q: %v", id, err)
			}
		}
		wantWhole(t, s, 4)
	})
}

func TestFirstWorkspaceAndClientStay(t *testing.T) {
	inEachStore(t, func(t *testing.T, s *Store) {
		for _, proposed := range [][2]string{{"/project", "ann"}, {"/project/sub", "bob"}} {
			if got, err := s.Join(t.Context(), "s", proposed[0], proposed[1]); got.Workspace != "/project" || got.Client != "ann" || err != nil {
				t.Errorf("proposing %s: got %+v, %v", proposed, got, err)
			}
		}
	})
}

func TestFormat1JoinsTheChain(t *testing.T) {
	inEachDatabase(t, func(t *testing.T, location string) {
		s := openAt(t, location)
		for table := range strings.FieldsSeq("sessions records chain approvals pins tokens settings tombstones erased_sessions") {
			s.run(t, "DROP TABLE "+table)
		}
		s.run(t, "DROP TABLE IF EXISTS cordon_format;"+format1+fmt.Sprintf(s.dialect.setFormat, 1))
		s.run(t, "INSERT INTO sessions VALUES ('old', '/project')")
		const insert = "INSERT INTO records VALUES ($1, 'old', $2, $3, $4)"
		denied := event.Decision{Verdict: event.Deny, Rule: "r"}
		for seq := int64(1); seq <= 100; seq++ {
			text, _ := marshal(record("old", seq, denied))
			must(t, s.change(t.Context(), insert, seq, seq, "deny", text))
		}
		must(t, s.change(t.Context(), insert, 101, nil, "undecided", `{"session":"old"}`))
		must(t, s.Close())

		s = openAt(t, location)
		must(t, s.Append(t.Context(), record("old", 101, allow)))
		wantWhole(t, s, 102)
		if got := ids(t, s, Query{Rule: "r", Workspace: "/project", Since: time.Unix(99, 0)}); got != "99 100" {
			t.Errorf("the filters find %q", got)
		}
		sessions, err := s.Sessions(t.Context(), SessionQuery{})
		if want := (map[Outcome]int64{Denied: 100, Undecided: 1, Allowed: 1}); err != nil || !reflect.DeepEqual(sessions[0].Counts, want) {
			t.Errorf("got %+v, %v", sessions, err)
		}
		for got, err := range s.Records(t.Context(), "old", 0) {
			if got.Seq <= 100 && (err != nil || !reflect.DeepEqual(got, record("old", got.Seq, denied))) {
				t.Fatalf("got %+v, %v", got, err)
			}
		}
	})
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	inEachDatabase(t, func(t *testing.T, location string) {
		s := openAt(t, location)
		must(t, s.Append(t.Context(), record("s", 1, allow)))
		must(t, s.Ping(t.Context()))
		s.run(t, fmt.Sprintf(s.dialect.setFormat, 99))
		if err := s.Ping(t.Context()); err == nil {
			t.Error("a running server would stay ready")
		}
		wantWhole(t, s, 1)
		must(t, s.Close())
		before, _ := os.ReadFile(location)
		for _, open := range []func(string) (*Store, error){Open, OpenReadOnly, Open} {
			if _, err := open(location); err == nil || !strings.Contains(err.Error(), "newer Cordon (format 99") {
				t.Errorf("got %v", err)
			}
		}
		if after, _ := os.ReadFile(location); !bytes.Equal(before, after) {
			t.Error("the file changed")
		}
	})
}

func TestReadOnlyStoreAcknowledgesNothing(t *testing.T) {
	inEachDatabase(t, func(t *testing.T, location string) {
		must(t, openAt(t, location).Append(t.Context(), record("s", 1, allow)))
		reader, err := OpenReadOnly(location)
		must(t, err)
		defer reader.Close()
		if reader.Append(t.Context(), record("s", 2, allow)) == nil {
			t.Error("an append succeeded")
		}
		wantWhole(t, reader, 1)
	})
}

func TestDamagedFileIsLeftAlone(t *testing.T) {
	path, junk := filepath.Join(t.TempDir(), "db"), bytes.Repeat([]byte("junk"), 2000)
	must(t, os.WriteFile(path, junk, 0o600))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "move it away") || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want the path and a remedy", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(junk, after) {
		t.Error("the file changed")
	}
}

func TestFullDiskLosesNothingAndPasses(t *testing.T) {
	s := openAt(t, locations["sqlite"](t))
	s.run(t, "PRAGMA max_page_count = 60") // SQLite then fails as on a full disk
	big := func(seq int64) event.Record {
		r := record("s", seq, allow)
		r.Event.Content = strings.Repeat("x", 20_000)
		return r
	}
	var acknowledged int64
	var err error
	for err == nil && acknowledged < 100 {
		if err = s.Append(t.Context(), big(acknowledged+1)); err == nil {
			acknowledged++
		}
	}
	if acknowledged == 0 || err == nil || !strings.Contains(err.Error(), "full") {
		t.Fatalf("after %d records: %v", acknowledged, err)
	}
	wantWhole(t, s, acknowledged)
	s.run(t, "PRAGMA max_page_count = 100000")
	must(t, s.Append(t.Context(), big(acknowledged+1)))
	wantWhole(t, s, acknowledged+1)
}

func TestLocationThatIsNoStore(t *testing.T) {
	for _, location := range []string{"mysql://ann:hunter2@db.example/x", "host=db.example password=hunter2", "postgres://ann:hunter2@[/x"} {
		if _, err := Open(location); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "postgres://") {
			t.Errorf("%s: %v", location, err)
		}
	}
}

// With writes that never pause, the write-ahead log must still reach the file and start over.
func TestLogIsCheckpointedBesideTheCommits(t *testing.T) {
	t.Parallel()
	path := locations["sqlite"](t)
	s, seq := openAt(t, path), int64(0)
	s.checkpoints.scheduled = true // so the timer never starts one, which would hold up those under test
	const page, pagesEach = 4096, 100
	write := func(pages int) (file, log int64) {
		for range pages / pagesEach {
			seq++
			r := record("s", seq, allow)
			r.Event.Content = strings.Repeat("x", pagesEach*page)
			must(t, s.Append(t.Context(), r))
		}
		s.checkpoints.wait()
		main, err := os.Stat(path)
		wal, walErr := os.Stat(path + "-wal")
		must(t, errors.Join(err, walErr))
		return main.Size() / page, wal.Size() / page
	}
	if file, _ := write(checkpointEvery); file < checkpointEvery/2 {
		t.Errorf("the file has %d pages", file)
	}
	s.checkpoints.db = sql.OpenDB(unreachable{}) // as if each one in the background were overtaken
	if _, log := write(longestLog * 5 / 4); log > longestLog*9/8 {
		t.Errorf("the log has grown to %d pages", log)
	}

	reading, err := s.db.Query("SELECT id FROM records")
	must(t, err)
	reading.Next()
	_, held := write(longestLog * 5 / 4)
	reading.Close()
	if _, log := write(3 * pagesEach); held <= keptLogBytes/page || log > keptLogBytes/page {
		t.Errorf("the log had %d pages during a long read, and has %d after it", held, log)
	}
	var patience int64
	must(t, s.writer.conn.QueryRowContext(t.Context(), "PRAGMA busy_timeout").Scan(&patience))
	if patience != busyTimeout.Milliseconds() {
		t.Errorf("since that read, a write waits %d ms for a lock", patience)
	}
	wantWhole(t, s, seq)
}

type unreachable struct{ driver.Connector }

func (unreachable) Connect(context.Context) (driver.Conn, error) { return nil, errors.ErrUnsupported }

func TestAStoreThatLostItsFileAcknowledgesNothing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file keeps its name")
	}
	for _, suffixes := range [][]string{{""}, {"-wal"}, {"", "-wal", "-shm"}} {
		path := locations["sqlite"](t)
		s := openAt(t, path)
		must(t, errors.Join(s.Append(t.Context(), record("s", 1, allow)), s.Ping(t.Context())))
		for _, suffix := range suffixes {
			must(t, os.Remove(path+suffix))
		}
		for _, err := range []error{s.Append(t.Context(), record("s", 2, allow)), s.Ping(t.Context())} {
			if !s.Moved() || err == nil || !strings.Contains(err.Error(), "moved or deleted") {
				t.Errorf("without %q: %v", suffixes, err)
			}
		}
		if _, err := s.LastID(t.Context()); err == nil || !strings.Contains(err.Error(), "moved or deleted") {
			t.Errorf("a read without %q: %v", suffixes, err)
		}
	}
}

func TestAMovedStoreKeepsWhatItAcknowledged(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file keeps its name")
	}
	for name, c := range map[string]struct {
		moved  []string
		backup bool // is put in the file's place
	}{
		"the file alone": {moved: []string{""}},
		"all files":      {moved: []string{"", "-wal", "-shm"}},
		"for a backup":   {moved: []string{""}, backup: true},
	} {
		t.Run(name, func(t *testing.T) {
			path, away := locations["sqlite"](t), locations["sqlite"](t)
			must(t, openAt(t, path).Close())
			backup, err := os.ReadFile(path)
			must(t, err)
			s := openAt(t, path)
			must(t, s.Append(t.Context(), record("s", 1, allow)))
			for _, suffix := range c.moved {
				must(t, os.Rename(path+suffix, away+suffix))
			}
			if c.backup {
				must(t, os.WriteFile(path, backup, 0o600))
			}
			if s.Append(t.Context(), record("s", 2, allow)) == nil {
				t.Error("a record was acknowledged after the move")
			}
			successor := openAt(t, path)
			must(t, successor.Append(t.Context(), record("successor", 1, allow)))
			must(t, s.Close())
			wantWhole(t, successor, 1)
			wantWhole(t, openAt(t, away), 1)
		})
	}
}

func TestClosingSparesTheLogOfASuccessor(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file keeps its name")
	}
	path := locations["sqlite"](t)
	must(t, openAt(t, path).Close())
	s := openAt(t, path)
	must(t, s.Append(t.Context(), record("s", 1, allow)))
	must(t, errors.Join(os.Remove(path+"-wal"), os.Remove(path+"-shm")))
	successor := openAt(t, path)
	for seq := range int64(2) {
		must(t, successor.Append(t.Context(), record("successor", seq+1, allow)))
	}
	must(t, errors.Join(successor.Close(), s.Close()))
	wantWhole(t, openAt(t, path), 2)
}

func TestRecordsSoonOutliveTheirWriteAheadLog(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file keeps its name")
	}
	for pause, kept := range map[time.Duration]int64{0: 0, 2 * checkpointAfter: 1} {
		synctest.Test(t, func(t *testing.T) {
			path := locations["sqlite"](t)
			must(t, openAt(t, path).Close())
			s := openAt(t, path)
			t.Cleanup(func() { s.db.Close() }) // which a store that was replaced leaves open
			must(t, s.Append(t.Context(), record("s", 1, allow)))
			time.Sleep(pause)
			must(t, errors.Join(os.Remove(path+"-wal"), os.Remove(path+"-shm")))
			if last, err := openAt(t, path).LastID(t.Context()); err != nil || last != kept {
				t.Errorf("after %s, %d records are left: %v", pause, last, err)
			}
		})
	}
}

func TestWithoutPassword(t *testing.T) {
	const want = "postgres://ops@db.example/cordon?search_path=fleet"
	for _, location := range []string{want, "postgres://ops:made-up@db.example/cordon?search_path=fleet", want + "&password=made-up&sslpassword=made-up"} {
		if got := WithoutPassword(location); got != want {
			t.Errorf("%s became %s", location, got)
		}
	}
}
