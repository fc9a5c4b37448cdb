package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/event"
)

// fill appends a million records by the store's own way in: one session of
// 100,000 and 3,000 of 300. One call in fifty is denied.
func (f *fixture) fill() {
	page := strings.Repeat("A line of a tool's ordinary output.\n", 10)
	write := func(session string, first, last int64) {
		for seq := first; seq <= last; seq++ {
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
	for round := range int64(50) {
		var writers sync.WaitGroup
		for i := range 60 {
			writers.Go(func() { write(fmt.Sprintf("short-%d-%d", round, i), 1, 300) })
		}
		write("long", round*2000+1, (round+1)*2000)
		writers.Wait()
	}
}

// BenchmarkMillionRecords opens the store anew and fetches one page's data from it.
func BenchmarkMillionRecords(b *testing.B) {
	full := newFixture(b)
	full.fill()
	if n, err := full.Store.LastID(b.Context()); n != 1_000_000 {
		b.Fatal(n, err)
	}
	for _, c := range []struct{ name, path string }{
		{"sessions", "sessions?limit=50"},
		{"log", "log"},
		{"log of everything", "log?outcome=all"},
		{"log halfway back", "log?before=500000"},
		{"log with no match", "log?outcome=shadow"},
		{"log of a prefix that fits most", "log?outcome=all&session=s"},
		{"timeline of 300", "timeline?session=short-0-0"},
		{"timeline of 100,000", "timeline?session=long"},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				f := openFixture(b, full.Dirs)
				for _, path := range []string{"status", c.path} {
					if w := f.send("GET", "api/"+path, ""); w.Code != http.StatusOK {
						b.Fatal(w.Code, w.Body)
					}
				}
				f.Store.Close()
			}
		})
	}
}
