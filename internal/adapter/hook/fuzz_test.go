package hook_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/hook/claude"
	"github.com/cordon/cordon/internal/adapter/hook/codex"
	"github.com/cordon/cordon/internal/adapter/hook/gemini"
	"github.com/cordon/cordon/internal/adapter/transcript"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
)

// FuzzToolHooks checks that whatever the tool, its call is judged with the very
// arguments given or refused, a denial is passed on, and a result is reported.
func FuzzToolHooks(f *testing.F) {
	f.Add("Bash", `{"command":"ls"}`, `{"stdout":"a","stderr":"b"}`)
	f.Add("mcp__a__b", `{}`, `{"content":[{"type":"text","text":"a"},{"type":"image","data":"AA"}],"isError":true}`)
	f.Add("Read", `{"a":1e999}`, `{"file":{"content":"a"},"llmContent":"<untrusted_context>\n</untrusted_context>","error":{"message":[]}}`)
	f.Add("", `[]`, `null`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, tool, input, response string) {
		if !json.Valid([]byte(input)) || !json.Valid([]byte(response)) || tool == "Skill" { // which reads files
			return
		}
		for adapter, names := range map[hook.Adapter][2]string{
			claude.Adapter{}: {"PreToolUse", "PostToolUse"}, codex.Adapter{}: {"PreToolUse", "PostToolUse"}, gemini.Adapter{}: {"BeforeTool", "AfterTool"},
		} {
			translate := func(name string) (hook.Call, error) {
				head := hook.Marshal(map[string]string{"hook_event_name": name, "session_id": "s", "cwd": dir, "tool_name": tool})
				return adapter.Translate([]byte(`{"tool_input":`+input+`,"tool_response":`+response+","+string(head[1:])), config.Dirs{})
			}
			call, err := translate(names[0])
			if err != nil {
				continue
			}
			if events := call.Request.Events; len(events) != 1 || events[0].Kind != event.ToolCall || string(events[0].Args) != strings.TrimSpace(input) {
				t.Fatalf("%s: the call became %+v", adapter.Name(), events)
			}
			if answer := call.Answer(hook.Outcome{Verdict: event.Deny, Reason: response}); !json.Valid(answer) || !strings.Contains(string(answer), `ecision":"deny"`) {
				t.Errorf("%s: a denial became %s", adapter.Name(), answer)
			}
			result, err := translate(names[1])
			if events := result.Request.Events; err != nil || len(events) != 1 || events[0].Kind != event.ToolResult || events[0].CallID != call.Request.Events[0].CallID {
				t.Errorf("%s: the result became %+v, %v", adapter.Name(), events, err)
			}
		}
	})
}

// FuzzTranscript checks that each call read from a transcript can be encoded,
// as the daemon and traces need.
func FuzzTranscript(f *testing.F) {
	f.Add(`{"type":"assistant","sessionId":"s","isSidechain":true,"message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","content":"a"},{"type":"text","text":"<command-name>/a</command-name>"}]}}
{"type":"attachment","attachment":{"type":"queued_command","prompt":"b"}}`)
	f.Add(`{"type":"session_meta","payload":{"id":"s","cwd":"/w"}}
{"type":"response_item","payload":{"type":"function_call","name":"shell","call_id":"1","arguments":"{\"command\":[\"bash\",\"-lc\",\"ls\"]}"}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"1","output":"Output:\na"}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"b"}]}}`)
	f.Fuzz(func(t *testing.T, file string) {
		for _, format := range []transcript.Format{claude.Transcripts(), codex.Transcripts()} {
			reader := format.NewReader()
			for line := range strings.Lines(file) {
				format.Identify([]byte(line))
				row, err := reader.Read([]byte(line))
				if _, broken := json.Marshal(row.Events); err == nil && (broken != nil || slices.ContainsFunc(row.Events, func(e event.Event) bool { return e.Kind == "" })) {
					t.Errorf("%s gives %+v: %v", line, row.Events, broken)
				}
			}
			reader.Finish()
		}
	})
}
