package store

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

var logSize = flag.Int("records", 20_000, "the size of BenchmarkQuery's log")

func BenchmarkAppend(b *testing.B) {
	for name, location := range locations {
		b.Run(name, func(b *testing.B) {
			s := openAt(b, location(b))
			for seq := int64(1); b.Loop(); seq++ {
				must(b, s.Append(b.Context(), record("s", seq, allow)))
			}
		})
	}
}

// BenchmarkQuery asks for a page of a log that has a record a second, sessions of
// 200 records, and one denial in a hundred.
func BenchmarkQuery(b *testing.B) {
	for name, location := range locations {
		b.Run(name, func(b *testing.B) {
			s := openAt(b, location(b))
			fillLarge(b, s, *logSize)
			middle := time.Unix(int64(*logSize/2), 0)
			for name, q := range map[string]Query{
				"latest": {All: true}, "notable": {}, "session": {Session: "s7-", All: true}, "session and tool": {Session: "s7-", Tool: "Bash", All: true}, "every session": {Session: "s", All: true},
				"outcome": {Outcome: Asked}, "rule": {Rule: "r"}, "tool": {Tool: "Bash", All: true}, "rare tool": {Tool: "Edit", All: true},
				"client": {Client: "c1", All: true}, "workspace": {Workspace: "/w1"}, "since": {Since: middle}, "until": {Until: middle, All: true},
				"no match of two filters": {Tool: "Bash", Client: "c1", Workspace: "/w2", All: true},
			} {
				b.Run(name, func(b *testing.B) {
					for q.Last = 100; b.Loop(); {
						ids(b, s, q)
					}
				})
			}
			b.Run("sessions", func(b *testing.B) {
				for b.Loop() {
					_, err := s.Sessions(b.Context(), SessionQuery{})
					must(b, err)
				}
			})
			b.Run("verify", func(b *testing.B) {
				for b.Loop() {
					wantWhole(b, s, int64(*logSize))
				}
			})
		})
	}
}

func fillLarge(b *testing.B, s *Store, size int) {
	var batch []*link
	for i := range size {
		r := record(fmt.Sprintf("s%d-", i/200), int64(i%200+1), allow)
		if r.Event.Tool, r.Time = "Bash", time.Unix(int64(i), 0); i%100 == 0 {
			r.Decision = event.Decision{Verdict: event.Deny, Rule: "r"}
		}
		if r.Seq == 1 {
			_, err := s.Join(b.Context(), r.Session, fmt.Sprint("/w", i/200%10), fmt.Sprint("c", i/200%10))
			must(b, err)
		}
		l := &link{session: r.Session, seq: sql.Null[int64]{V: r.Seq, Valid: true}, outcome: OutcomeOf(r)}
		l.record, _ = marshal(r)
		l.describe(r)
		if batch = append(batch, l); len(batch) == maxBatch || i == size-1 {
			must(b, s.write(context.Background(), func(t tx) error { return t.appendLinks(batch) }))
			batch = nil
		}
	}
	if s.dialect.remote {
		_, err := s.db.Exec("VACUUM ANALYZE") // as PostgreSQL would by itself, in time
		must(b, err)
	}
}

// BenchmarkErase erases one of 200 end users, who have 100 records each, and scrubs the files.
func BenchmarkErase(b *testing.B) {
	for name, location := range locations {
		b.Run(name, func(b *testing.B) {
			s := openAt(b, location(b))
			var users sync.WaitGroup
			for user := range 200 {
				users.Go(func() {
					for seq := range int64(100) {
						if err := s.Append(b.Context(), recordOf(fmt.Sprint("user-", user), seq+1)); err != nil {
							b.Error(err)
						}
					}
				})
			}
			users.Wait()
			for user := 0; b.Loop(); user++ {
				_, err := s.Erase(b.Context(), Erasure{EndUser: fmt.Sprint("user-", user)})
				must(b, errors.Join(err, s.Scrub(b.Context())))
			}
		})
	}
}
