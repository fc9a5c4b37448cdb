// Package codex adapts Codex's hooks. Its protocol is as observed in version
// 0.177.3.
package codex

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
)

// Adapter implements hook.Adapter and hook.Trusting.
type Adapter struct{}

// Name implements hook.Adapter.
func (Adapter) Name() string { return "codex" }

func protocol() hook.Protocol {
	pr := hook.Protocol{
		Listeners: []hook.Listener{
			{Name: "SessionStart", Events: start},
			{Name: "SessionEnd", Events: hook.Only(event.SessionEnd)},
			{Name: "UserPromptSubmit", Events: prompt, Stop: hook.ByBlock, Warns: true},
			{Name: "PreToolUse", Events: hook.ToolCall, Stop: hook.ByPermission, Warns: true},
			{Name: "PostToolUse", Events: result, Warns: true},
			{Name: "SubagentStart", Events: hook.SubagentSpawn},
			{Name: "SubagentStop", Events: hook.SubagentReport},
		},
		DenyIfCannotAsk: hook.NeverAsks("Codex"), // told to ask, it runs the tool
	}
	if dir := configDir(); dir != "" {
		pr.Protected = []string{filepath.Join(dir, "hooks.json"), filepath.Join(dir, "config.toml")}
	}
	return pr
}

// Translate implements hook.Adapter.
func (Adapter) Translate(data []byte, dirs config.Dirs) (hook.Call, error) {
	return protocol().Translate(data, dirs)
}

// start also reads the instruction files, which Codex reports to no hook.
func start(p *hook.Payload) []event.Event {
	events := []event.Event{{Kind: event.SessionStart}}
	if p.Source == "compact" {
		return events
	}
	return append(events, p.Instructions("AGENTS.override.md", "AGENTS.md")...)
}

func prompt(p *hook.Payload) []event.Event {
	source := event.Source{Kind: event.FromUser}
	if p.Agent != "" || strings.Contains(p.Prompt, "<subagent_notification>") {
		source.Kind = event.FromSubagent
	}
	return []event.Event{{Kind: event.UserPrompt, Content: p.Prompt, Source: source, Agent: p.Agent}}
}

// result reads a string, as from the shell and apply_patch, or an MCP result.
func result(p *hook.Payload) []event.Event {
	e := p.ToolEvent(event.ToolResult)
	e.Content = hook.ResultText(p.Response, func(fields map[string]any) any {
		if fields["content"] == nil {
			return fields
		}
		e.Failed = fields["isError"] == true
		return []any{fields["content"], fields["structuredContent"]}
	})
	return []event.Event{e}
}

func configDir() string { return hook.ConfigDir("CODEX_HOME", ".codex") }

// WorkspaceEnv implements hook.Adapter. A project cannot set variables for hooks.
func (Adapter) WorkspaceEnv(string) []string { return nil }

// SettingsFile implements hook.Adapter.
func (Adapter) SettingsFile(project string) (string, error) {
	switch dir := configDir(); {
	case dir == "":
		return "", errors.New("cannot find Codex's settings: set HOME or CODEX_HOME")
	case project != "":
		return filepath.Join(project, ".codex", "hooks.json"), nil
	default:
		return filepath.Join(dir, "hooks.json"), nil
	}
}

// Hooks implements hook.Adapter.
func (Adapter) Hooks(command string) []hook.Hook { return hook.Entries(Handlers(command)) }

// Handlers gives the handler for each event.
func Handlers(command string) []hook.Handler {
	handlers := protocol().Handlers(command)
	for i, h := range handlers {
		if h.Event == "SessionEnd" {
			handlers[i].Timeout = 3 // Codex cuts a longer one down, and then its hash differs
		}
	}
	return handlers
}
