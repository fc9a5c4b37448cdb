package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon"
)

const workspace = "/home/dev/project"

func sessionOptions() cordon.SessionOptions {
	return cordon.SessionOptions{ID: "s", Workspace: workspace, AllowHosts: []string{"github.com", "api.github.com", "docs.example.org"}}
}

func newSession(t testing.TB, options cordon.Options) *cordon.Session {
	t.Helper()
	return newFirewall(t, options).Session(sessionOptions())
}

func newFirewall(t testing.TB, options cordon.Options) *cordon.Firewall {
	t.Helper()
	options.Key = []byte(strings.Repeat("k", 16))
	f, err := cordon.New(options)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// play inspects events in turn, and returns the decision on the last.
func play(t testing.TB, s *cordon.Session, events ...cordon.Event) cordon.Decision {
	t.Helper()
	var d cordon.Decision
	for _, e := range events {
		var err error
		if d, err = s.Inspect(context.Background(), e); err != nil {
			t.Fatalf("%s: %v", e.Kind, err)
		}
	}
	return d
}

func extend(t testing.TB, yaml string) *cordon.Policy {
	t.Helper()
	p, err := cordon.DefaultPolicy().Extend("cordon.yaml", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func prompt(text string) cordon.Event { return cordon.Event{Kind: cordon.UserPrompt, Content: text} }

// call makes a tool call from pairs of key and value.
func call(tool string, pairs ...string) cordon.Event {
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	raw, _ := json.Marshal(args)
	return cordon.Event{Kind: cordon.ToolCall, Tool: tool, Args: raw}
}

func rawCall(tool, args string) cordon.Event {
	return cordon.Event{Kind: cordon.ToolCall, Tool: tool, Args: []byte(args)}
}

func bash(command string) cordon.Event { return call("Bash", "command", command) }

func write(path, content string) cordon.Event {
	return call("Write", "file_path", path, "content", content)
}

func result(tool, content string) cordon.Event {
	return cordon.Event{Kind: cordon.ToolResult, Tool: tool, Content: content}
}

func page(content string) cordon.Event {
	e := result("WebFetch", content)
	e.Source = cordon.Source{Kind: cordon.FromNetwork, Host: "docs.example.org"}
	return e
}

func file(path, content string) cordon.Event {
	e := result("Read", content)
	e.Source = cordon.Source{Kind: cordon.FromFile, Path: path}
	return e
}

func record(content string) cordon.Event { return result("mcp__crm__get_record", content) }

// fakeToken returns something in the form of a GitHub token.
func fakeToken() string { return "gh" + "p_" + "x7Kq2mVt9RbZ4nLw" + "8HcY3dFs6JpG5aUe1oNi" }

// fakePassword returns a secret that only its place in a file gives away.
func fakePassword() string { return "maple" + "-Tundra-" + "4417" }

// memoryStore keeps records as JSON, as a real store would.
type memoryStore struct {
	mu      sync.Mutex
	records [][]byte
	// failing makes Append fail; with lands, after it has kept the record.
	failing, lands bool
}

func (m *memoryStore) Append(_ context.Context, r cordon.Record) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.Seq != int64(len(m.records))+1 {
		return errors.New("a record with that number exists")
	}
	raw, err := json.Marshal(r)
	if err == nil && (!m.failing || m.lands) {
		m.records = append(m.records, raw)
	}
	if m.failing {
		return errors.New("disk full")
	}
	return err
}

func (m *memoryStore) Records(_ context.Context, _ string, after int64) iter.Seq2[cordon.Record, error] {
	return func(yield func(cordon.Record, error) bool) {
		for _, raw := range m.records[after:] {
			var r cordon.Record
			if err := json.Unmarshal(raw, &r); !yield(r, err) {
				return
			}
		}
	}
}
