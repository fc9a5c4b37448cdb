package claude

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/cordon/cordon/internal/event"
)

func only(kind event.Kind) func(*payload) []event.Event {
	return func(*payload) []event.Event { return []event.Event{{Kind: kind}} }
}

func (p *payload) toolEvent(kind event.Kind) event.Event {
	e := event.Event{Kind: kind, Tool: p.Tool, CallID: p.CallID, Dir: p.Dir, Agent: p.Agent}
	if name, ok := strings.CutPrefix(p.Tool, "mcp__"); ok {
		server, _, _ := strings.Cut(name, "__")
		e.Server = cmp.Or(p.Server.Name, server)
	}
	return e
}

func (p *payload) call() []event.Event {
	e := p.toolEvent(event.ToolCall)
	e.Args = p.Input
	return []event.Event{e}
}

func (p *payload) result() []event.Event {
	e := p.toolEvent(event.ToolResult)
	e.Content = resultText(p.Tool, p.Response)
	if p.Tool != "Skill" {
		return []event.Event{e}
	}
	var input struct{ Skill string }
	json.Unmarshal(p.Input, &input)
	return append([]event.Event{e}, p.skill(input.Skill)...)
}

func (p *payload) failure() []event.Event {
	e := p.toolEvent(event.ToolResult)
	e.Content, e.Failed = p.Error, true
	return []event.Event{e}
}

func (p *payload) spawn() []event.Event {
	return []event.Event{{Kind: event.SubagentSpawn, Name: p.Agent}}
}

func (p *payload) report() []event.Event {
	if p.AgentType == "" {
		return nil // a chore of Claude Code's own, such as writing the compaction summary
	}
	source := event.Source{Kind: event.FromSubagent, Name: p.Agent}
	return []event.Event{{Kind: event.SubagentReport, Name: p.Agent, Content: p.Report, Source: source}}
}

func (p *payload) compaction() []event.Event {
	source := event.Source{Kind: event.FromLocal, Name: "compaction"}
	return []event.Event{{Kind: event.UserPrompt, Content: p.Summary, Source: source, Agent: p.Agent}}
}

func (p *payload) prompt() []event.Event {
	e := event.Event{Kind: event.UserPrompt, Content: p.Prompt, Source: promptSource(p.Prompt), Agent: p.Agent}
	if e.Source.Kind != event.FromUser {
		return []event.Event{e}
	}
	return append([]event.Event{e}, p.attachments()...)
}

// promptSource tells the user's words from those that Claude Code delivers in
// the user's role. Only a wrapping tag marks them, and the text inside can close
// that tag, so one such tag takes the authority from the whole prompt.
func promptSource(prompt string) event.Source {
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
			return event.Source{Kind: event.FromLocal, Name: "Claude Code"}
		}
	}
	return event.Source{Kind: event.FromUser}
}
