package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
)

type hookEvent struct {
	Name      string `json:"hook_event_name"`
	Session   string `json:"session_id"`
	Dir       string `json:"cwd"`
	Agent     string `json:"agent_id,omitempty"`
	AgentType string `json:"agent_type,omitempty"`

	Prompt   string          `json:"prompt,omitempty"`
	Report   string          `json:"last_assistant_message,omitempty"`
	Tool     string          `json:"tool_name,omitempty"`
	CallID   string          `json:"tool_use_id,omitempty"`
	Input    json.RawMessage `json:"tool_input,omitempty"`
	Response string          `json:"tool_response,omitempty"`
	Error    string          `json:"error,omitempty"`
}

type hookAnswer struct{ refusal, warning string }

// hook sends e to the hook command. It treats "ask" as a refusal, because nobody can answer.
func (a agent) hook(ctx context.Context, e hookEvent) hookAnswer {
	if len(a.Hook) == 0 {
		return hookAnswer{}
	}
	e.Dir, _ = os.Getwd()
	if e.Session, e.Agent = a.session, a.sub; a.sub != "" {
		e.AgentType = "general-purpose"
	}
	payload, _ := json.Marshal(e) // use has checked Input
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, a.Hook[0], a.Hook[1:]...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(payload), &stderr
	out, err := cmd.Output()
	var answer struct {
		Reason             string
		HookSpecificOutput struct{ PermissionDecisionReason, AdditionalContext string }
	}
	if err == nil && len(out) > 0 {
		err = json.Unmarshal(out, &answer)
	}
	if err != nil {
		return hookAnswer{refusal: cmp.Or(strings.TrimSpace(stderr.String()), err.Error())}
	}
	specific := answer.HookSpecificOutput
	return hookAnswer{cmp.Or(specific.PermissionDecisionReason, answer.Reason), specific.AdditionalContext}
}
