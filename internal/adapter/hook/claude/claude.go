// Package claude adapts Claude Code's hooks. Its protocol is as observed in
// version 2.1.358.
package claude

import (
	"os"
	"slices"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
)

// Adapter implements hook.Adapter.
type Adapter struct{}

// Name implements hook.Adapter.
func (Adapter) Name() string { return "claude" }

func protocol() hook.Protocol {
	return hook.Protocol{
		Listeners: []hook.Listener{
			{Name: "SessionStart", Events: hook.Only(event.SessionStart)},
			{Name: "SessionEnd", Events: hook.Only(event.SessionEnd)},
			{Name: "UserPromptSubmit", Events: prompt, Stop: hook.ByBlock, Warns: true},
			{Name: "InstructionsLoaded", Events: instructions},
			{Name: "PreToolUse", Events: hook.ToolCall, Stop: hook.ByPermission, Warns: true},
			{Name: "PreSkillShellCommand", Events: hook.ToolCall, Stop: hook.ByPermission}, // a skill's !`command` gets no PreToolUse
			{Name: "PostToolUse", Events: result, Warns: true},
			{Name: "PostToolUseFailure", Events: failure, Warns: true},
			{Name: "SubagentStart", Events: hook.SubagentSpawn},
			{Name: "SubagentStop", Events: hook.SubagentReport},
			{Name: "PostCompact", Events: compaction},
			{Name: "ConfigChange", Events: configChange, Stop: hook.ByBlock},
		},
		Workspace:       os.Getenv("CLAUDE_PROJECT_DIR"), // cwd follows the agent's cd; the project's folder stays
		Protected:       userSettings(),
		DenyIfCannotAsk: denyIfCannotAsk,
	}
}

// Translate implements hook.Adapter.
func (Adapter) Translate(data []byte, dirs config.Dirs) (hook.Call, error) {
	return protocol().Translate(data, dirs)
}

// denyIfCannotAsk turns an ask into a denial where it might not reach the user. If a
// call also writes a file that Claude Code deems sensitive, such as ~/.bashrc, its
// own question replaces the hook's, and some modes answer that one themselves.
// Any command can have such a write appended.
func denyIfCannotAsk(p *hook.Payload, o hook.Outcome) hook.Outcome {
	userIsAsked := slices.Contains([]string{"", "default", "acceptEdits", "dontAsk"}, p.Mode)
	if o.Verdict == event.Ask && !userIsAsked && p.Tool != "WebFetch" {
		o.Verdict = event.Deny
		o.Reason = "Not run, because Claude Code can skip questions in this permission mode. " + o.Reason
	}
	return o
}
