package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/cordon/cordon/internal/base/event"
)

// fill makes a log of a million records: one session of 100,000 and 3,000 of 300,
// in which one call in fifty is denied. It appends a hundredth of them and copies
// those, so their hashes do not chain.
func (f *fixture) fill() {
	page := strings.Repeat("A line of a tool's ordinary output.\n", 10)
	write := func(session string, records int64) {
		for seq := int64(1); seq <= records; seq++ {
			r := event.Record{Session: session, Seq: seq, Time: time.Now(), Decision: event.Decision{Verdict: event.Allow}}
			r.Event = event.Event{Kind: event.ToolResult, Tool: "Bash", Content: page}
			if seq%2 == 0 {
				r.Event = event.Event{Kind: event.ToolCall, Tool: "Bash", Args: json.RawMessage(`{"command":"go test ./..."}`)}
			}
			if seq%100 == 0 {
				r.Decision = event.Decision{Verdict: event.Deny, Rule: "unknown-host", Reason: "It is not an allowed host."}
			}
			if err := f.Store.Append(f.Context(), r); err != nil {
				f.Error(err)
				return
			}
		}
	}
	var writers sync.WaitGroup
	for i := range 30 {
		writers.Go(func() { write(fmt.Sprintf("short-%02d", i), 300) })
	}
	write("long", 1000)
	writers.Wait()
	f.must(f.Store.Close())

	db, err := sqlite3.Open(f.Dirs.StoreFile())
	f.must(err)
	defer db.Close()
	f.must(db.Exec(`PRAGMA journal_mode = off; PRAGMA synchronous = off; PRAGMA cache_size = -200000; BEGIN;
		CREATE TEMP TABLE r AS SELECT * FROM records;
		CREATE TEMP TABLE s AS SELECT * FROM sessions WHERE id != 'long'`))
	for round := range 99 {
		f.must(db.Exec(fmt.Sprintf(`
			UPDATE r SET id = id + 10000, seq = seq + iif(session = 'long', 1000, 0),
				session = iif(session = 'long', session, substr(session, 1, 8) || '-%[1]d');
			UPDATE s SET last_id = last_id + 10000, id = substr(id, 1, 8) || '-%[1]d';
			INSERT INTO records SELECT * FROM r;
			INSERT INTO sessions SELECT * FROM s`, round)))
	}
	f.must(db.Exec(`UPDATE sessions SET last_id = last_id + 990000 WHERE id = 'long'; COMMIT; PRAGMA journal_mode = wal`))
}

// BenchmarkMillionRecords opens the store anew and fetches one page's data from it.
func BenchmarkMillionRecords(b *testing.B) {
	full := newFixture(b)
	full.fill()
	if n, err := openFixture(b, full.Dirs).Store.LastID(b.Context()); n != 1_000_000 {
		b.Fatal(n, err)
	}
	for _, c := range []struct{ name, path string }{
		{"sessions", "sessions?limit=50"},
		{"log", "log"},
		{"log of everything", "log?outcome=all"},
		{"log halfway back", "log?before=500000"},
		{"log with no match", "log?outcome=shadow"},
		{"log of a prefix that fits most", "log?outcome=all&session=s"},
		{"log of a tool in another case", "log?tool=bash"},
		{"timeline of 300", "timeline?session=short-00"},
		{"timeline of 100,000", "timeline?session=long"},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				f := openFixture(b, full.Dirs)
				for _, path := range []string{"status", c.path} {
					if w := f.send("GET", "api/"+path, ""); w.Code != http.StatusOK {
						b.Fatal(w.Code, w.Body)
					} else if path == c.path && strings.Contains(w.Body.String(), `"more":true`) == (c.name == "log with no match") {
						b.Fatalf("%s is not a full page: %.200s", path, w.Body)
					}
				}
				f.Store.Close()
			}
		})
	}
}
