package gateway

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
)

// Described is a coding agent in the sandbox that has no hooks, and that the gateway knows only from this.
type Described struct {
	// Session names the one session of all its requests, so that a subagent or a summary loses no origins.
	Session string
	// HasTool reports whether a tool is the agent's own.
	HasTool func(name string) bool
	Layout  Layout
}

// Layout says which parts of an agent's messages are files, and which its own notes.
type Layout struct {
	// Instructions is the part of the system prompt that holds the project's instruction files.
	Instructions Span
	// Attachments are the parts of a user's message that the user did not write.
	Attachments []Span
	// Notes are how the agent's own messages in the user's role begin.
	Notes []string
}

// Span runs from the first From to the last To, so that a file cannot end it early. With no To, it runs to the end of the text.
type Span struct{ From, To string }

// cut splits text around s. If To is missing, the span takes the rest and is not closed.
func (s Span) cut(text string) (before, inside, after string, closed bool) {
	before, inside, _ = strings.Cut(text, s.From)
	if end := strings.LastIndex(inside, s.To); end >= 0 {
		return before, inside[:end], inside[end+len(s.To):], true
	}
	return before, inside, "", false
}

func classifyDescribed(c *conversation, by role, text string) []event.Event {
	layout := c.described.Layout
	file := func(path, text string) event.Event {
		return attachment(event.Source{Kind: event.FromFile, Path: path}, text)
	}
	switch trimmed := strings.TrimSpace(text); {
	case by != user && layout.Instructions.From == "":
		return nil
	case by != user:
		_, instructions, _, _ := layout.Instructions.cut(text)
		return []event.Event{file("AGENTS.md", instructions)}
	case c.attachedUntil != "":
		if trimmed == c.attachedUntil {
			c.attachedUntil = ""
			return nil
		}
		return []event.Event{file("", text)}
	case slices.ContainsFunc(layout.Notes, func(start string) bool { return strings.HasPrefix(trimmed, start) }):
		return nil
	}
	first, at := Span{}, len(text)
	for _, s := range layout.Attachments {
		if i := strings.Index(text, s.From); i >= 0 && i < at {
			first, at = s, i
		}
	}
	if first.From == "" {
		return userPrompt(event.Source{}, text)
	}
	before, inside, after, closed := first.cut(text)
	if !closed {
		c.attachedUntil = first.To
	}
	// The user's words come first, so that the file counts as read in their turn.
	return slices.Concat(userPrompt(event.Source{}, before), classifyDescribed(c, by, after), []event.Event{file("", inside)})
}
