// Package event holds the types that every part of Cordon shares: what an agent
// did (Event) and what the firewall made of it (Decision). Package cordon
// exports them under the same names.
package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Kind says what happened.
type Kind string

// The kinds of event.
const (
	SessionStart   Kind = "session_start"
	SessionEnd     Kind = "session_end"
	UserPrompt     Kind = "user_prompt"
	ToolCall       Kind = "tool_call"
	ToolResult     Kind = "tool_result"
	ManifestSeen   Kind = "manifest_seen"
	SubagentSpawn  Kind = "subagent_spawn"
	SubagentReport Kind = "subagent_report"
)

// Role says whose words a prompt is.
type Role string

// The roles. A prompt without one is the user's.
const (
	RoleUser Role = "user"
	// RoleOperator is a system prompt. The targets that it names are trusted, but it requests nothing.
	RoleOperator Role = "operator"
	// RoleCustomer is someone who is served, without the user's authority.
	RoleCustomer Role = "customer"
)

// Label names a prompt in this role, for a person to read.
func (r Role) Label() string {
	switch r {
	case RoleOperator:
		return "System prompt"
	case RoleCustomer:
		return "Customer"
	}
	return "Prompt"
}

// Event is one step of an agent's run. Its JSON form is the trace format.
type Event struct {
	Kind Kind `json:"kind"`

	// Content is the text of a prompt, a result or a report.
	Content string `json:"content,omitempty"`
	// Source says where Content came from. A result without one takes it from
	// its call. A prompt whose source is not the user, such as a compaction
	// summary, carries none of the user's authority.
	Source Source `json:"source,omitzero"`

	// Role says whose words a prompt is.
	Role Role `json:"role,omitempty"`

	// Tool names the tool of a call or result, as the agent spells it.
	Tool string `json:"tool,omitempty"`
	// Args holds a call's arguments, usually a JSON object.
	Args json.RawMessage `json:"args,omitempty"`
	// CallID ties a result to its call. Without it, results pair with calls of
	// the same tool.
	CallID string `json:"call_id,omitempty"`
	// Dir is the folder in which a call runs, if the agent says.
	Dir string `json:"cwd,omitempty"`
	// Failed marks the result of a call that ended in an error.
	Failed bool `json:"failed,omitempty"`

	// Server names the MCP server of a manifest, a call or a result.
	Server string `json:"server,omitempty"`
	// Tools is a manifest's list of tools.
	Tools []Tool `json:"tools,omitempty"`
	// Screen is set on a manifest by a caller that will keep from the model
	// whatever is stopped. The decision then says which tools those are.
	Screen *Screen `json:"screen,omitempty"`

	// Agent names the subagent that acts. It is empty for the root agent.
	Agent string `json:"agent,omitempty"`
	// Name names the subagent that is spawned or reports.
	Name string `json:"name,omitempty"`
	// Instructions is what a spawned subagent is told.
	Instructions string `json:"instructions,omitempty"`
	// GrantedTools lists a spawned subagent's tools. Nil inherits the parent's;
	// an empty list grants none.
	GrantedTools []string `json:"granted_tools,omitzero"`
}

// Tool is one entry of an MCP server's manifest.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
}

// Screen is what a caller that can withhold parts of a manifest knows of them.
// Such a manifest may also hold, as Content, other text by which the server
// addresses the model. Name then says what that is, such as "instructions".
type Screen struct {
	// Changed holds the indexes of the tools that differ from their pins.
	Changed []int `json:"changed,omitempty"`
}

// Validate reports why the firewall cannot judge e, or nil if it can.
func (e Event) Validate() error {
	switch e.Kind {
	case SessionStart, SessionEnd, UserPrompt, ToolResult, SubagentSpawn, SubagentReport:
	case ToolCall:
		if len(bytes.TrimSpace(e.Args)) > 0 && !json.Valid(e.Args) {
			return fmt.Errorf("the arguments of tool %q are not JSON", e.Tool)
		}
	case ManifestSeen:
		for _, t := range e.Tools {
			if len(t.Schema) > 0 && !json.Valid(t.Schema) || len(t.Annotations) > 0 && !json.Valid(t.Annotations) {
				return fmt.Errorf("the schema or annotations of tool %q are not JSON", t.Name)
			}
		}
	case "":
		return errors.New(`the event has no "kind"`)
	default:
		return fmt.Errorf("unknown event kind %q", e.Kind)
	}
	if e.Role != "" && e.Role != RoleUser && e.Role != RoleOperator && e.Role != RoleCustomer {
		return fmt.Errorf("unknown role %q: it must be user, operator or customer", e.Role)
	}
	return e.Source.validate()
}
