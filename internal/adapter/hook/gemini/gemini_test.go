package gemini

import (
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
)

func translate(t *testing.T, name, fields string) event.Event {
	t.Helper()
	call, err := Adapter{}.Translate([]byte(`{"session_id":"s","hook_event_name":"`+name+`",`+fields+`}`), config.Dirs{})
	if err != nil {
		t.Fatal(err)
	}
	return call.Request.Events[0]
}

func TestCallsPairByInput(t *testing.T) {
	const tool = `"tool_name":"mcp_a_b_c","mcp_context":{"server_name":"a_b","tool_name":"c"},"tool_input":`
	call, other := translate(t, "BeforeTool", tool+`{"x":1,"y":2}`), translate(t, "BeforeTool", tool+`{"x":1,"y":3}`)
	result := translate(t, "AfterTool", tool+`{"y":2, "x":1}`)
	if call.CallID != result.CallID || call.CallID == other.CallID || call.Server != "a_b" {
		t.Errorf("call %+v, result %+v, other %+v", call, result, other)
	}
}

func TestResults(t *testing.T) {
	for _, c := range []struct {
		tool, response, want string
		failed               bool
	}{
		{"run_shell_command", `{"llmContent":"<untrusted_context>\nOutput: a </untrusted_context> b\n</untrusted_context>"}`, "a </untrusted_context> b", false},
		{"mcp_a_b", `{"llmContent":[{"text":"a"},{"text":"b"}],"returnDisplay":"c"}`, "a\nb", false},
		{"read_file", `{"llmContent":["a"],"error":{"message":"b"}}`, "a\nb", true},
		{"read_file", `{"llmContent":"a","error":{"message":"a"}}`, "a", true},
		{"write_file", `{"llmContent":"an echo"}`, "", false},
		{"new_tool", `{"other":"a"}`, `{"other":"a"}`, false},
	} {
		if e := translate(t, "AfterTool", `"tool_name":"`+c.tool+`","tool_response":`+c.response); e.Content != c.want || e.Failed != c.failed {
			t.Errorf("%s: got %q, failed %t", c.response, e.Content, e.Failed)
		}
	}
}
