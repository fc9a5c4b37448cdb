package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook/claude"
	geminicli "github.com/cordon/cordon/internal/adapter/hook/gemini"
	"github.com/cordon/cordon/internal/base/event"
)

// agent is a kind of client. Coding agents put files and their own notes in the
// user's role, and those must not carry the user's authority.
type agent int

const (
	otherClient agent = iota
	claudeCode
	codex
	geminiCLI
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

// ships reports whether a tool that names no MCP server is the agent's own.
func (a agent) ships(tool string) bool { return a != otherClient && !strings.HasPrefix(tool, "mcp_") }

// sort returns the events that a text of a message stands for. A coding agent's
// own instructions are none: they name every dangerous command, in order to warn of it.
func (a agent) sort(c *conversation, by role, text string) []event.Event {
	switch a {
	case claudeCode:
		return sortClaude(c, by, text)
	case codex:
		return sortCodex(c, by, text)
	case geminiCLI:
		return sortGemini(c, by, text)
	}
	if by != user {
		return []event.Event{{Kind: event.UserPrompt, Role: event.RoleOperator, Content: text}}
	}
	return said(event.Source{}, text)
}

func said(source event.Source, text string) []event.Event {
	if source.Kind == event.FromUser {
		source.Kind = "" // so that the firewall still knows a summary, or a prompt that the model wrote
	}
	return []event.Event{{Kind: event.UserPrompt, Source: source, Content: text}}
}

func sortClaude(c *conversation, by role, text string) []event.Event {
	note, isNote := strings.CutPrefix(strings.TrimSpace(text), "<system-reminder>")
	note = strings.TrimSpace(strings.TrimSuffix(note, "</system-reminder>"))
	if by != user {
		c.findWorkspace(text, "Primary working directory: ", "\n")
	}
	source := claude.PromptSource(note)
	has := func(marks ...string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(note, mark) })
	}
	switch {
	case by == system:
		return nil
	case strings.HasPrefix(note, "Base directory for this skill: "):
		return []event.Event{attachment(event.Source{Kind: event.FromFile, Path: "SKILL.md"}, note)}
	case by == user && !isNote, source.Remote():
		return said(source, note)
	case strings.HasPrefix(note, "Result of calling the "):
		return []event.Event{attachment(event.Source{Kind: event.FromFile}, withoutLineNumbers(note))}
	case has("Contents of "):
		return files(note, "Contents of ", ":\n")
	case has("# gitStatus", " was modified"):
		return []event.Event{attachment(event.Source{Kind: event.FromFile}, note)}
	}
	return nil
}

func sortCodex(c *conversation, by role, text string) []event.Event {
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
		return said(event.Source{Kind: event.FromSubagent}, text)
	case tag == "<user_shell_command":
		return said(event.Source{Kind: event.FromLocal, Name: "a command"}, text)
	}
	return said(event.Source{}, text)
}

func sortGemini(c *conversation, by role, text string) []event.Event {
	if by == user && !strings.HasPrefix(text, "<session_context>") {
		return said(event.Source{}, text)
	}
	c.findWorkspace(text, "**Workspace Directories:**\n  - ", "\n")
	if end := strings.LastIndex(text, "--- End of Context from: "); end >= 0 {
		return files(text[:end], "--- Context from: ", " ---\n")
	}
	return nil
}

// files cuts a text at each heading that names a file.
func files(text, opening, closing string) (events []event.Event) {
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

// findWorkspace takes the first that is named, which comes before anything untrusted.
func (c *conversation) findWorkspace(text, before, after string) {
	if _, rest, found := strings.Cut(text, before); found && c.workspace == "" {
		c.workspace, _, _ = strings.Cut(rest, after)
	}
}

// unwrap takes an agent's own framing off a result.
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
