package record

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRuns(t *testing.T) Runs {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	db, err := store.Open(filepath.Join(dir, "store.db"))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return Runs{db, config.Dirs{Config: dir, State: dir}}
}

func TestUpdatesAddUpToTheRun(t *testing.T) {
	rs, ctx := newRuns(t), t.Context()
	r := Run{ID: "run-abc", State: Running, Command: "agent", Started: time.Unix(1, 0).UTC()}
	w, err := rs.Start(ctx, r, "/work")
	must(t, err)
	expect := func(want Run) {
		t.Helper()
		if got, err := rs.Get(ctx, "ab"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
		}
	}
	expect(r)
	r.Hosts, r.Pushes, r.Refusals = []string{"a"}, []Push{{Repository: "r"}}, []Refusal{{Rule: "x", Count: 1}, {Rule: "y", Count: 1}}
	must(t, w.Update(ctx, r))
	r.Hosts, r.Pushes, r.Refusals, r.Approved = []string{"a", "b"}, []Push{{Repository: "r", Confirmed: true}}, []Refusal{{Rule: "y", Count: 2}}, 1
	r.Claimed, r.Granted = []Claim{{Rule: "x", Count: 1}}, []grant.Grant{{Kind: grant.Host, Value: "b"}}
	must(t, w.Update(ctx, r))
	must(t, w.Update(ctx, r))
	if n, _ := rs.Store.LastID(ctx); n != 3 {
		t.Errorf("%d entries, though the last update had no news", n)
	}
	expect(r)
	must(t, w.Close())
	r.State = Killed
	expect(r)
}

func TestAnAgentCannotLogARun(t *testing.T) {
	rs, ctx := newRuns(t), t.Context()
	for session, kind := range map[string]event.Kind{"run-a@home": store.RunKind, "run-b": event.ToolCall, "run-c": store.RunKind} {
		must(t, rs.Store.Append(ctx, event.Record{
			Session: session, Seq: 1, Event: event.Event{Kind: kind, Tool: store.RunTool}, Decision: event.Decision{Verdict: event.Allow},
			Memory: []byte(`{"id":"` + session + `","state":"ended","started":"2026-01-01T00:00:00Z"}`),
		}))
	}
	if runs, err := rs.List(ctx, store.RunQuery{}); err != nil || len(runs) != 1 || runs[0].ID != "run-c" {
		t.Errorf("%+v, %v", runs, err)
	}
	if _, err := rs.Get(ctx, "run-b"); !errors.Is(err, ErrNotFound) {
		t.Error(err)
	}
}

func TestCleanCommand(t *testing.T) {
	for _, command := range []string{
		"psql --password X", "tool --api-key X", "tool --token=X", "env PGPASSWORD=X psql", "mysql -u root -pX", "curl -u me:X https://a.example",
		"git clone https://me:X@a.example/r", "curl -H Authorization:_Bearer_X", "sh -c tool_--password_X", "sh -c export_API_KEY=X;_tool",
	} {
		args := strings.Fields(strings.ReplaceAll(command, "X", "hunter2222"))
		if last := len(args) - 1; strings.HasPrefix(command, "sh") || strings.Contains(command, "-H") {
			args[last] = strings.ReplaceAll(strings.ReplaceAll(args[last], "_", " "), "API KEY", "API_KEY")
		}
		if got := CleanCommand(redact.New(nil), args); strings.Contains(got, "hunter") || !strings.HasPrefix(got, args[0]+" ") {
			t.Errorf("%s: %s", command, got)
		}
	}
	if got := CleanCommand(redact.New(nil), []string{"claude", "--max-tokens", "5", "-p", "Fix the password form"}); got != "claude --max-tokens 5 -p 'Fix the password form'" {
		t.Error(got)
	}
}

func TestTextsStayText(t *testing.T) {
	const hostile = "`` ![x](http://a.example) <img src=x> | @me\n# Title\x1b[2J\u202e`"
	items, ref := []Item{{Path: hostile, Why: hostile}}, Ref{hostile, hostile, hostile}
	r := Run{
		ID: "run-a", State: Ended, Exit: &Exit{}, Command: hostile, Workspace: hostile, Sessions: []string{hostile}, Enforced: []string{hostile},
		Refusals: []Refusal{{Rule: hostile, Target: hostile, Reason: hostile, Remedy: hostile}}, Files: []File{{hostile, Renamed, hostile}},
		Commits: []Commit{{hostile, hostile, hostile}}, Refs: []Ref{ref}, Pushes: []Push{{Repository: hostile, Ref: ref}}, Tokens: []Tokens{{Model: hostile}},
		RunsOutside: items, Proposals: items, Hidden: items, Unseen: items, Hosts: []string{hostile}, Variables: []string{hostile}, Notes: []string{hostile},
	}
	if report := r.Text(); strings.ContainsAny(report, "\x1b\u202e") || strings.Contains(report, "\n# Title") {
		t.Errorf("%q", report)
	}
	source, inCode := []byte(r.Markdown()), 0
	must(t, ast.Walk(goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if words, ok := n.(*ast.Text); ok && entering && n.Parent().Kind() == ast.KindCodeSpan {
			inCode += bytes.Count(words.Value(source), []byte("`` ![x](http://a.example) <img src=x> | @me"))
		}
		return ast.WalkContinue, nil
	}))
	if all := bytes.Count(source, []byte("@me")); inCode != all || all < 20 {
		t.Errorf("%d of %d texts are code:\n%s", inCode, all, source)
	}
}

func TestDiffShowsNoSecret(t *testing.T) {
	rs, token, plain := newRuns(t), "ghp_"+(rand.Text() + rand.Text())[:36], "plain"+strings.ToLower(rand.Text())
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	r := Run{ID: "run-a", Workspace: workspace, Hide: []string{"private"}, Hidden: []Item{{Path: "linked"}}}
	_, _, err = rs.Copies(r).Begin("run").Finish()
	must(t, err)
	files := map[string][2]string{
		".env":         {"DB_PASSWORD=" + plain, "a secret file"},
		".npmrc":       {"//npm.example/:_authToken=" + token, "a secret file"},
		"a/.npmrc":     {"ignore-scripts=false", "+ignore-scripts=false"},
		"private/a/b":  {"diary", "a secret file"},
		"linked":       {"diary", "a secret file"},
		"main.go":      {"\tuse(\"" + token + "\", \"" + plain + "\")", "+\tuse(\"REDACTED_"},
		"logo.png":     {"\x00\x1b", "binary; 2 bytes"},
		"escape":       {"a\x1b[2J\rb", `+a\x1b[2J\rb`},
		token + ".txt": {"named", "+named"},
	}
	for name, file := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(workspace, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(workspace, name), []byte(file[0]), 0o644))
	}
	for name, file := range files {
		diffs, err := rs.Diff(r, name)
		if err != nil || len(diffs) != 1 {
			t.Fatalf("%s: %+v, %v", name, diffs, err)
		}
		shown := diffs[0].Path + strings.Join(append(diffs[0].Notes, diffs[0].Lines...), "\n")
		if !strings.Contains(shown, file[1]) || strings.Contains(shown, token) || strings.Contains(shown, plain) || strings.Contains(shown, "diary") {
			t.Errorf("%s: %s", name, shown)
		}
		if _, err := rs.Undo(r, true, diffs[0].Path); err != nil { // by the name that is shown
			t.Errorf("%s: %v", name, err)
		}
	}
}
