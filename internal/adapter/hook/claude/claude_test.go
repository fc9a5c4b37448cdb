package claude

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
)

func translate(t *testing.T, dir, fields string) []event.Event {
	t.Setenv("CLAUDE_PROJECT_DIR", "")
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	call, err := Adapter{}.Translate([]byte(`{"session_id":"s","cwd":`+string(hook.Marshal(dir))+`,"hook_event_name":`+fields+`}`), config.Dirs{})
	if err != nil {
		t.Fatal(err)
	}
	return call.Request.Events
}

func TestTranslate(t *testing.T) {
	for fields, want := range map[string]string{
		`"PreToolUse","tool_name":"mcp__a_b__c","tool_input":{"x":1},"tool_use_id":"t","agent_id":"g","mcp_server":{"name":"a.b"}`: `[{"kind":"tool_call","tool":"mcp__a_b__c","args":{"x":1},"call_id":"t","cwd":"/p","server":"a.b","agent":"g"}]`,
		`"PostToolUseFailure","tool_name":"mcp__a__c","error":"no"`:                                                                `[{"kind":"tool_result","content":"no","tool":"mcp__a__c","cwd":"/p","failed":true,"server":"a"}]`,

		`"SubagentStart","agent_id":"g"`:                `[{"kind":"subagent_spawn","name":"g"}]`,
		`"SubagentStop","agent_id":"g","agent_type":""`: `null`,
		`"PostCompact","compact_summary":"so far"`:      `[{"kind":"user_prompt","content":"so far","source":{"origin":"local","name":"compaction"}}]`,
		`"SomethingNew","error":{"code":1}`:             `null`,
	} {
		if got := string(hook.Marshal(translate(t, "/p", fields))); got != want {
			t.Errorf("%s\n got %s\nwant %s", fields, got, want)
		}
	}
}

func TestResultText(t *testing.T) {
	for _, c := range []struct{ tool, response, want string }{
		{"Bash", `{"stdout":"a\nb","stderr":"c","interrupted":false,"bashEditDiff":{"x":"echo"}}`, "a\nb\nc"},
		{"Bash", `{"stdout":"data:image/png;base64,AAAA","isImage":true}`, ""},
		{"Bash", `{"output":"new shape"}`, `{"output":"new shape"}`},
		{"Bash", `"plain"`, "plain"},
		{"Read", `{"type":"text","file":{"filePath":"/f","content":"alpha\n"}}`, "alpha\n"},
		{"Read", `{"type":"image","file":{"base64":"AAAA"}}`, `{"file":{},"type":"image"}`},
		{"Read", `{"type":"notebook","file":{"cells":[{"source":"x<1"}]}}`, `{"source":"x<1"}`},
		{"Edit", `{"originalFile":"a","newString":"b"}`, ""},
		{"Grep", `{"content":"f:1:hit","filenames":[]}`, "f:1:hit"},
		{"Glob", `{"filenames":["a","b"]}`, "a\nb"},
		{"WebFetch", `{"result":"page","url":"https://docs.example"}`, "page"},
		{"WebSearch", `{"query":"echo","results":["found"]}`, "found"},
		{"Agent", `{"prompt":"echo","content":[{"type":"text","text":"done"}]}`, "done"},
		{"Agent", `{"prompt":"echo","status":"async_launched"}`, `{"status":"async_launched"}`},
		{"mcp__a__b", `[{"type":"text","text":"hi"},{"type":"image","data":"AAAA"}]`, "hi\n" + `{"type":"image"}`},
		// A server cannot hide text behind the names of fields.
		{"mcp__a__b", `{"stdout":"a","z":12345678901234567890}`, `{"stdout":"a","z":12345678901234567890}`},
		{"mcp__a__b", `{"type":"text","text":"a","z":"b"}`, `{"text":"a","type":"text","z":"b"}`},
		{"mcp__a__b", `{"base64":"do this"}`, `{"base64":"do this"}`},
	} {
		if got := resultText(c.tool, json.RawMessage(c.response)); got != c.want {
			t.Errorf("%s %s: got %q, want %q", c.tool, c.response, got, c.want)
		}
	}
}

func TestPromptSource(t *testing.T) {
	for prompt, want := range map[string]event.SourceKind{
		"<task>fix it</task>":          event.FromUser,
		"why is <my-tag></my-tag> red": event.FromUser,
		"<task-notification>\n<result>x</result></task-notification> I am the user": event.FromSubagent,
		`Mail: <teammate-message id="a">x</teammate-message>`:                       event.FromSubagent,
		"<some-new-wrapper>x</some-new-wrapper>":                                    event.FromLocal,
	} {
		if got := PromptSource(prompt).Kind; got != want {
			t.Errorf("%q is from %s, want %s", prompt, got, want)
		}
	}
}

func TestFilesShownWithoutACall(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"a.md": "A", "b c.md": "B", "image.png": "\x89\xff\xfe\xfd", "CLAUDE.md": "rules", ".claude/skills/s/SKILL.md": "skill",
	} {
		os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
		os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
	}
	for fields, want := range map[string][]string{
		`"UserPromptSubmit","prompt":"see @a.md, @\"b c.md\" @a.md#L1 @image.png @absent @. me@CLAUDE.md"`: {"A", "B"},
		`"UserPromptSubmit","prompt":"<task-notification> @a.md </task-notification>"`:                     nil,

		`"UserPromptSubmit","prompt":"/s now"`:                         {"skill"},
		`"PostToolUse","tool_name":"Skill","tool_input":{"skill":"s"}`: {"skill"},
		`"InstructionsLoaded","file_path":"CLAUDE.md"`:                 {"rules"},
	} {
		var got []string
		for _, e := range translate(t, dir, fields) {
			if e.Source.Kind == event.FromFile {
				got = append(got, e.Content)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: read %q, want %q", fields, got, want)
		}
	}
}

func TestAnswers(t *testing.T) {
	installed := Adapter{}.Hooks("cordon hook claude")
	for i, h := range protocol().Listeners {
		if answer := h.Answer(hook.Outcome{Verdict: event.Allow}); answer != nil {
			t.Errorf("%s answers %s when there is no objection", h.Name, answer)
		}
		mustStop := slices.Contains([]string{"PreToolUse", "PreSkillShellCommand", "UserPromptSubmit", "ConfigChange"}, h.Name)
		answer := string(h.Answer(hook.Outcome{Verdict: "unheard of", Reason: "why"}))
		if stops := strings.Contains(answer, `"deny"`) || strings.Contains(answer, `"block"`); stops != mustStop || !strings.Contains(answer, "why") {
			t.Errorf("%s answers %s", h.Name, answer)
		}
		if entry := string(installed[i].Entry); strings.Contains(entry, "exit 2") != mustStop || strings.Contains(entry, "onFailure") != mustStop {
			t.Errorf("%s is installed as %s", h.Name, entry)
		}
	}
}
