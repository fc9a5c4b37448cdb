package claude

import (
	"encoding/json"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/event"
)

func result(p *hook.Payload) []event.Event {
	e := p.ToolEvent(event.ToolResult)
	e.Content = resultText(p.Tool, p.Response)
	if p.Tool != "Skill" {
		return []event.Event{e}
	}
	var input struct{ Skill string }
	json.Unmarshal(p.Input, &input)
	return append([]event.Event{e}, skill(p, input.Skill)...)
}

func failure(p *hook.Payload) []event.Event {
	e := p.ToolEvent(event.ToolResult)
	e.Content, e.Failed = p.Error, true
	return []event.Event{e}
}

func compaction(p *hook.Payload) []event.Event {
	source := event.Source{Kind: event.FromLocal, Name: "compaction"}
	return []event.Event{{Kind: event.UserPrompt, Content: p.Summary, Source: source, Agent: p.Agent}}
}

func prompt(p *hook.Payload) []event.Event {
	e := event.Event{Kind: event.UserPrompt, Content: p.Prompt, Source: PromptSource(p.Prompt), Agent: p.Agent}
	if e.Source.Kind != event.FromUser {
		return []event.Event{e}
	}
	return append([]event.Event{e}, attachments(p)...)
}

// PromptSource tells the user's words from other text that Claude Code sends in the user's role. Only
// a wrapping tag marks such text, and the text can close that tag, so one tag anywhere makes the whole
// prompt untrusted.
func PromptSource(prompt string) event.Source {
	for _, tag := range []string{"task-notification", "teammate-message", "agent-message", "cross-session-message"} {
		if strings.Contains(prompt, "<"+tag+">") || strings.Contains(prompt, "<"+tag+" ") {
			return event.Source{Kind: event.FromSubagent}
		}
	}
	if strings.Contains(prompt, "<channel source=") {
		return event.Source{Kind: event.FromMCPServer}
	}
	// Claude Code's other tags are hyphenated too; a user's <task> or <div> is not.
	if rest, ok := strings.CutPrefix(strings.TrimSpace(prompt), "<"); ok {
		tag := rest[:len(rest)-len(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz-"))]
		if strings.Contains(tag, "-") && strings.Contains(rest, "</"+tag+">") {
			return fromClaudeCode()
		}
	}
	return event.Source{Kind: event.FromUser}
}

func fromClaudeCode() event.Source { return event.Source{Kind: event.FromLocal, Name: "Claude Code"} }
