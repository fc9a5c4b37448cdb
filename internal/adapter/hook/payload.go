package hook

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
)

// Payload is a hook's input. The agents name most fields alike, and each event sets some of them.
type Payload struct {
	Event     string `json:"hook_event_name"`
	Session   string `json:"session_id"`
	Dir       string `json:"cwd"`
	Agent     string `json:"agent_id"`
	AgentType string `json:"agent_type"`
	Mode      string `json:"permission_mode"`

	Tool     string          `json:"tool_name"`
	CallID   string          `json:"tool_use_id"`
	Input    json.RawMessage `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
	Error    string          `json:"error"`
	Server   struct {
		Name string `json:"name"`
	} `json:"mcp_server"`
	MCP struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`

	Prompt  string `json:"prompt"`
	Report  string `json:"last_assistant_message"`
	Summary string `json:"compact_summary"`
	File    string `json:"file_path"`
	Source  string `json:"source"`

	Workspace string      `json:"-"`
	Dirs      config.Dirs `json:"-"`
}

// ToolEvent is a call or a result of p's tool, as yet without arguments or content.
func (p *Payload) ToolEvent(kind event.Kind) event.Event {
	e := event.Event{Kind: kind, Tool: p.Tool, CallID: p.CallID, Dir: p.Dir, Agent: p.Agent}
	if name, ok := strings.CutPrefix(p.Tool, "mcp__"); ok {
		server, _, _ := strings.Cut(name, "__")
		e.Server = cmp.Or(p.Server.Name, server)
	}
	return e
}

// Only translates any payload to an event of that kind.
func Only(kind event.Kind) func(*Payload) []event.Event {
	return func(*Payload) []event.Event { return []event.Event{{Kind: kind}} }
}

// ToolCall translates a call that is about to be made.
func ToolCall(p *Payload) []event.Event {
	e := p.ToolEvent(event.ToolCall)
	e.Args = p.Input
	return []event.Event{e}
}

// SubagentSpawn translates the start of a subagent.
func SubagentSpawn(p *Payload) []event.Event {
	return []event.Event{{Kind: event.SubagentSpawn, Name: p.Agent}}
}

// SubagentReport translates the end of a subagent.
func SubagentReport(p *Payload) []event.Event {
	if p.AgentType == "" {
		return nil // an internal task, such as writing the compaction summary
	}
	source := event.Source{Kind: event.FromSubagent, Name: p.Agent}
	return []event.Event{{Kind: event.SubagentReport, Name: p.Agent, Content: p.Report, Source: source}}
}
