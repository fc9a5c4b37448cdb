package cli

import (
	"bufio"
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
)

func TestFollowPrintsEachNewEntryOnce(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "cordon.db")
	db, err := store.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var seq int64
	add := func(verdict event.Verdict, tools ...string) {
		for _, tool := range tools {
			seq++
			r := event.Record{Session: "one", Seq: seq, Time: time.Now(), Event: event.Event{Kind: event.ToolCall, Tool: tool}, Decision: event.Decision{Verdict: verdict}}
			if err := db.Append(t.Context(), r); err != nil {
				t.Fatal(err)
			}
		}
	}
	if _, err := db.Join(t.Context(), "one", "/w", ""); err != nil {
		t.Fatal(err)
	}
	add(event.Deny, "old", "last")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	out, in := io.Pipe()
	cmd := newLogCommand()
	cmd.SetArgs([]string{"--store", file, "--json", "--follow", "-n", "1"})
	cmd.SetOut(in)
	go func() { in.CloseWithError(cmd.ExecuteContext(ctx)) }()
	lines := bufio.NewScanner(out)
	want := func(tools ...string) {
		t.Helper()
		for _, tool := range tools {
			if !lines.Scan() || !strings.Contains(lines.Text(), `"tool":"`+tool+`"`) {
				t.Fatalf("got %q (%v), want the call of %s", lines.Text(), lines.Err(), tool)
			}
		}
	}
	want("last")
	add(event.Allow, "passed")
	add(event.Deny, "first", "second")
	want("first", "second")
	if stop(); lines.Scan() || lines.Err() != nil {
		t.Errorf("at the end: %q, %v", lines.Text(), lines.Err())
	}
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 31, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2026-03-31T10:30:00+01:00", "7d": "2026-03-24T12:00:00+01:00", "2w": "2026-03-17T12:00:00+01:00",
		"2026-01-02": "2026-01-02T00:00:00+01:00", "2026-01-02 03:04": "2026-01-02T03:04:00+01:00", "2026-01-02T03:04:05.5Z": "2026-01-02T03:04:05Z",
		"": "", "0": "", "7": "", "-1h": "", "-7d": "", "65535w": "", "01/02/2026": "", "9999-01-01": "",
	} {
		got, err := parseTime(text, now)
		if (err != nil) != (want == "") || err == nil && got.Format(time.RFC3339) != want {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}
