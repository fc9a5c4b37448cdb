package codex

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
)

func TestTrustHashIsCodexs(t *testing.T) {
	// As "hooks/list" of Codex 0.177.3 gave it.
	const want = "sha256:e29b79e25c49c6c74d8e740c2921c3fdcab4c0b52a85419fb0c504fccacd2f55"
	if got := TrustHash(hook.Handler{Event: "PreToolUse", Type: "command", Command: "a > b", Timeout: 30, OnFailure: "block"}); got != want {
		t.Errorf("got %s", got)
	}
}

func TestTrustComesOutCleanly(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("CODEX_HOME", dir)
	file, hooks := filepath.Join(dir, "config.toml"), filepath.Join(dir, "hooks.json")
	content := []byte(`{"hooks":{"PreToolUse":[` + string(Adapter{}.Hooks("cordon hook codex")[0].Entry) + `]}}`)
	for _, c := range []struct{ before, added, want string }{
		{"", "", ""},
		{"a = 1", "", "a = 1"},
		{"a = 1\r\n", "", "a = 1\r\n"},
		{"a = 1", "[b]\nenabled = true\n", "a = 1\n[b]\nenabled = true\n"},
		{"a = 1\n", "enabled = false\n\n[b]\n", "a = 1\n\n[b]\n"},
	} {
		os.WriteFile(file, []byte(c.before), 0o600)
		err1 := Adapter{}.Trust(hooks, content)
		trusted, _ := os.ReadFile(file)
		os.WriteFile(file, append(trusted, c.added...), 0o600)
		err2 := Adapter{}.Trust(hooks, nil)
		if got, err3 := os.ReadFile(file); string(got) != c.want || string(trusted) == c.before || errors.Join(err1, err2, err3) != nil {
			t.Errorf("%q: got %q, %v", c.before, got, errors.Join(err1, err2, err3))
		}
	}
	os.Remove(file)
	for _, step := range [][]byte{content, content, nil} {
		err := Adapter{}.Trust(hooks, step)
		if _, gone := os.Stat(file); err != nil || (gone != nil) != (step == nil) {
			t.Errorf("a file that Trust made must last as long as the hooks: %v, %v", err, gone)
		}
	}
}

func TestTranslate(t *testing.T) {
	translate := func(fields string) event.Event {
		call, err := Adapter{}.Translate([]byte(`{"session_id":"s","hook_event_name":`+fields+`}`), config.Dirs{})
		if err != nil {
			t.Fatal(err)
		}
		return call.Request.Events[0]
	}
	e := translate(`"PostToolUse","tool_name":"mcp__demo__echo","tool_response":{"content":[{"type":"text","text":"hi"}],"structuredContent":{"a":1}}`)
	if e.Server != "demo" || e.Content != "hi\n{\"a\":1}" {
		t.Errorf("got %+v", e)
	}
	if e := translate(`"UserPromptSubmit","agent_id":"a","prompt":"Go."`); e.Source.Kind != event.FromSubagent {
		t.Errorf("a subagent's prompt comes from %q", e.Source.Kind)
	}
}
