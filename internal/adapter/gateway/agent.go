package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook/claude"
	geminicli "github.com/cordon/cordon/internal/adapter/hook/gemini"
	"github.com/cordon/cordon/internal/base/event"
)

// agent is a kind of client. Coding agents send files and their own notes in the user's role, and
// those must not get the user's authority.
type agent int

const (
	otherClient agent = iota
	claudeCode
	codex
	geminiCLI
	described // by Contained.Agent
)

func agentOf(h http.Header) agent {
	switch name := h.Get("User-Agent"); {
	case strings.HasPrefix(name, "claude-cli/"):
		return claudeCode
	case strings.HasPrefix(name, "codex") || strings.HasPrefix(h.Get("Originator"), "codex"):
		return codex
	case strings.HasPrefix(name, "GeminiCLI"):
		return geminiCLI
	}
	return otherClient
}

// isBuiltin reports whether a tool without an MCP server is one of the agent's own.
func (c *conversation) isBuiltin(tool string) bool {
	if c.agent == described {
		return c.described.HasTool(tool)
	}
	return c.agent != otherClient && !strings.HasPrefix(tool, "mcp_")
}

// classify turns one text of a message into events. A coding agent's own instructions give none: they
// name every dangerous command in order to warn against it.
func (a agent) classify(c *conversation, by role, text string) []event.Event {
	switch a {
	case claudeCode:
		return classifyClaude(c, by, text)
	case codex:
		return classifyCodex(c, by, text)
	case geminiCLI:
		return classifyGemini(c, by, text)
	case described:
		return classifyDescribed(c, by, text)
	}
	if by != user {
		return []event.Event{{Kind: event.UserPrompt, Role: event.RoleOperator, Content: text}}
	}
	return userPrompt(event.Source{}, text)
}

func userPrompt(source event.Source, text string) []event.Event {
	if source.Kind == event.FromUser {
		source.Kind = "" // the firewall then still detects a summary, or a prompt that the model wrote
	}
	return []event.Event{{Kind: event.UserPrompt, Source: source, Content: text}}
}

func classifyClaude(c *conversation, by role, text string) []event.Event {
	addReply, isNote := strings.CutPrefix(strings.TrimSpace(text), "<system-reminder>")
	addReply = strings.TrimSpace(strings.TrimSuffix(addReply, "</system-reminder>"))
	if by != user {
		c.findWorkspace(text, "Primary working directory: ", "\n")
	}
	source := claude.PromptSource(addReply)
	has := func(marks ...string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(addReply, mark) })
	}
	switch {
	case by == system:
		return nil
	case strings.HasPrefix(addReply, "Base directory for this skill: "):
		return []event.Event{attachment(event.Source{Kind: event.FromFile, Path: "SKILL.md"}, addReply)}
	case by == user && !isNote, source.Remote():
		return userPrompt(source, addReply)
	case strings.HasPrefix(addReply, "Result of calling the "):
		return []event.Event{attachment(event.Source{Kind: event.FromFile}, withoutLineNumbers(addReply))}
	case has("Contents of "):
		return splitFiles(addReply, "Contents of ", ":\n")
	case has("# gitStatus", " was modified"):
		return []event.Event{attachment(event.Source{Kind: event.FromFile}, addReply)}
	}
	return nil
}

func classifyCodex(c *conversation, by role, text string) []event.Event {
	switch tag, _, _ := strings.Cut(text, ">"); {
	case by != user:
		return nil
	case tag == "<environment_context":
		c.findWorkspace(text, "<cwd>", "</cwd>")
		return nil
	case strings.HasPrefix(text, "# AGENTS.md instructions"), tag == "<skill":
		_, text, _ = strings.Cut(text, ">")
		return []event.Event{attachment(event.Source{Kind: event.FromFile, Path: "AGENTS.md"}, strings.TrimSuffix(text, "</INSTRUCTIONS>"))}
	case strings.Contains(text, "<subagent_notification>"):
		return userPrompt(event.Source{Kind: event.FromSubagent}, text)
	case tag == "<user_shell_command":
		return userPrompt(event.Source{Kind: event.FromLocal, Name: "a command"}, text)
	}
	return userPrompt(event.Source{}, text)
}

func classifyGemini(c *conversation, by role, text string) []event.Event {
	if by == user && !strings.HasPrefix(text, "<session_context>") {
		return userPrompt(event.Source{}, text)
	}
	c.findWorkspace(text, "**Workspace Directories:**\n  - ", "\n")
	if end := strings.LastIndex(text, "--- End of Context from: "); end >= 0 {
		return splitFiles(text[:end], "--- Context from: ", " ---\n")
	}
	return nil
}

// splitFiles cuts a text at each heading that names a file.
func splitFiles(text, opening, closing string) (events []event.Event) {
	for _, section := range strings.Split("\n"+text, "\n"+opening)[1:] {
		heading, content, found := strings.Cut(section, closing)
		if !found || strings.Contains(heading, "\n") {
			heading, content = "", section
		}
		name, _, _ := strings.Cut(heading, " (")
		events = append(events, attachment(event.Source{Kind: event.FromFile, Path: name}, content))
	}
	return events
}

// findWorkspace keeps the first workspace named, since that comes before any untrusted text.
func (c *conversation) findWorkspace(text, before, after string) {
	if _, rest, found := strings.Cut(text, before); found && c.workspace == "" {
		c.workspace, _, _ = strings.Cut(rest, after)
	}
}

// unwrap removes the agent's own framing from a tool result.
func (a agent) unwrap(tool, text string) string {
	switch {
	case a == claudeCode && tool == "Read":
		return withoutLineNumbers(text)
	case a == codex && strings.HasPrefix(text, "Chunk ID: "):
		if _, output, found := strings.Cut(text, "\nOutput:\n"); found {
			return output
		}
	case a == geminiCLI:
		return strings.TrimPrefix(geminicli.Unwrap(text), "Output: ")
	}
	return text
}

func withoutLineNumbers(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if rest, numbered := strings.CutPrefix(strings.TrimLeft(line, " 0123456789"), "\t"); numbered {
			line = rest
		}
		out.WriteString(line)
	}
	return out.String()
}
