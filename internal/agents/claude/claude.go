// Package claude adapts Claude Code's hooks. Its protocol is as observed in
// version 2.1.358.
package claude

import (
	"os"
	"slices"

	"github.com/cordon/cordon/internal/agents"
	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/event"
)

// Adapter implements agents.Adapter.
type Adapter struct{}

// Name implements agents.Adapter.
func (Adapter) Name() string { return "claude" }

func protocol() agents.Protocol {
	return agents.Protocol{
		Listeners: []agents.Listener{
			{Name: "SessionStart", Events: agents.Only(event.SessionStart)},
			{Name: "SessionEnd", Events: agents.Only(event.SessionEnd)},
			{Name: "UserPromptSubmit", Events: prompt, Stop: agents.ByBlock, Warns: true},
			{Name: "InstructionsLoaded", Events: instructions},
			{Name: "PreToolUse", Events: agents.ToolCall, Stop: agents.ByPermission, Warns: true},
			{Name: "PreSkillShellCommand", Events: agents.ToolCall, Stop: agents.ByPermission}, // a skill's !`command` gets no PreToolUse
			{Name: "PostToolUse", Events: result, Warns: true},
			{Name: "PostToolUseFailure", Events: failure, Warns: true},
			{Name: "SubagentStart", Events: agents.SubagentSpawn},
			{Name: "SubagentStop", Events: agents.SubagentReport},
			{Name: "PostCompact", Events: compaction},
			{Name: "ConfigChange", Events: configChange, Stop: agents.ByBlock},
		},
		Workspace:   os.Getenv("CLAUDE_PROJECT_DIR"), // cwd follows the agent's cd; the project's folder stays
		Protected:   userSettings(),
		Enforceable: enforceable,
	}
}

// Translate implements agents.Adapter.
func (Adapter) Translate(data []byte, dirs config.Dirs) (agents.Call, error) {
	return protocol().Translate(data, dirs)
}

// enforceable turns an ask into a denial where it might not reach the user. If a
// call also writes a file that Claude Code deems sensitive, such as ~/.bashrc, its
// own question replaces the hook's, and some modes answer that one themselves.
// Any command can have such a write appended.
func enforceable(p *agents.Payload, o agents.Outcome) agents.Outcome {
	userIsAsked := slices.Contains([]string{"", "default", "acceptEdits", "dontAsk"}, p.Mode)
	if o.Verdict == event.Ask && !userIsAsked && p.Tool != "WebFetch" {
		o.Verdict = event.Deny
		o.Reason = "Not run, because Claude Code can skip questions in this permission mode. " + o.Reason
	}
	return o
}
