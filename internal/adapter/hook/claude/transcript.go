package claude

import (
	"cmp"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/transcript"
	"github.com/cordon/cordon/internal/base/event"
)

// Transcripts is the format of the files under ~/.claude/projects.
func Transcripts() transcript.Format {
	return transcript.Format{
		Identify: identify,
		NewReader: func() transcript.Reader {
			return &transcriptReader{tools: map[string]string{}, agents: map[string]bool{}}
		},
		Companions: subagentFiles,
	}
}

func identify(line []byte) (session string, ok bool) {
	var row struct{ Type, SessionID, LeafUUID, MessageID string }
	err := json.Unmarshal(line, &row)
	return row.SessionID, err == nil && row.Type != "" && row.SessionID+row.LeafUUID+row.MessageID != ""
}

func subagentFiles(file string) (files []string) {
	dir := filepath.Join(strings.TrimSuffix(file, ".jsonl"), "subagents")
	entries, _ := os.ReadDir(dir) // most sessions have none
	for _, entry := range entries {
		if entry.Type().IsRegular() && filepath.Ext(entry.Name()) == ".jsonl" {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// transcriptRow is a line of the type "user", "assistant" or "attachment".
type transcriptRow struct {
	UUID, Cwd, AgentID                    string
	Timestamp                             time.Time
	IsSidechain, IsMeta, IsCompactSummary bool
	Message                               struct{ Content blocks }
	ToolUseResult, Attachment             json.RawMessage
}

type block struct {
	Type, Text, ID, Name string
	Input, Content       json.RawMessage
	CallID               string `json:"tool_use_id"`
	Failed               bool   `json:"is_error"`
}

// blocks is a message's content. A plain string is read as one text block.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	return json.Unmarshal(data, (*[]block)(b))
}

type transcriptReader struct {
	tools  map[string]string // by call id
	agents map[string]bool
	// command is the slash command whose text may come next.
	command string
}

func (*transcriptReader) Finish() error { return nil }

func (r *transcriptReader) Read(line []byte) (transcript.Row, error) {
	head, err := transcript.Decode[struct{ Type string }](line)
	if err != nil || head.Type != "user" && head.Type != "assistant" && head.Type != "attachment" {
		return transcript.Row{}, err
	}
	row, err := transcript.Decode[transcriptRow](line)
	if err != nil {
		return transcript.Row{}, err
	}
	var events []event.Event
	p := hook.Payload{Dir: row.Cwd}
	if row.IsSidechain {
		if p.Agent = cmp.Or(row.AgentID, "sidechain"); !r.agents[p.Agent] {
			r.agents[p.Agent], events = true, hook.SubagentSpawn(&p)
		}
	}
	if head.Type == "attachment" {
		events = append(events, attached(p, row.Attachment)...)
	}
	for _, b := range row.Message.Content {
		switch {
		case b.Type == "tool_use":
			p.Tool, p.CallID, p.Input = b.Name, b.ID, b.Input
			r.tools[b.ID], r.command = b.Name, ""
			events = append(events, hook.ToolCall(&p)...)
		case b.Type == "tool_result":
			events = append(events, r.result(p, row, b))
		case b.Type == "text" && head.Type == "user":
			events = append(events, r.userText(p, row, b.Text)...)
		}
	}
	return transcript.Row{ID: row.UUID, Time: row.Timestamp, Dir: row.Cwd, Events: events}, nil
}

func (r *transcriptReader) result(p hook.Payload, row transcriptRow, b block) event.Event {
	p.Tool, p.CallID = r.tools[b.CallID], b.CallID
	e := p.ToolEvent(event.ToolResult)
	switch e.Failed = b.Failed; {
	case b.Failed:
		e.Content = resultText("", b.Content)
	case len(row.ToolUseResult) > 0 && len(row.Message.Content) == 1: // what a hook gets: no line numbers, no notes to the model
		e.Content = resultText(p.Tool, row.ToolUseResult)
	default:
		e.Content = resultText(p.Tool, b.Content)
	}
	return e
}

// userText classifies a text in the user's role.
func (r *transcriptReader) userText(p hook.Payload, row transcriptRow, text string) []event.Event {
	command := r.command
	r.command = ""
	skill, isSkill := strings.CutPrefix(text, "Base directory for this skill: ")
	switch name := tagged(text, "command-name"); {
	case row.IsCompactSummary:
		p.Summary = text
		return compaction(&p)
	case row.IsMeta && isSkill:
		dir, body, _ := strings.Cut(skill, "\n")
		return []event.Event{p.Attachment(path.Join(dir, "SKILL.md"), body)}
	case row.IsMeta && command != "":
		return []event.Event{p.Attachment(path.Join(row.Cwd, ".claude/commands", command+".md"), text)}
	case row.IsMeta, strings.HasPrefix(text, "<ide_"):
		return []event.Event{{Kind: event.UserPrompt, Content: text, Source: fromClaudeCode(), Agent: p.Agent}}
	case row.IsSidechain:
		return nil // the call that started the subagent holds its prompt
	case strings.HasPrefix(text, "<command-") && name != "":
		r.command, text = name, strings.TrimSpace(name+" "+tagged(text, "command-args"))
	}
	return []event.Event{{Kind: event.UserPrompt, Content: text, Source: PromptSource(text)}}
}

func tagged(text, tag string) string {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	inner, _, _ := strings.Cut(rest, "</"+tag+">")
	return inner
}

// attached reads the files and prompts that reach the model without a call.
func attached(p hook.Payload, attachment json.RawMessage) (events []event.Event) {
	var a struct {
		Type, Filename string
		Content        json.RawMessage
		Files          []struct{ Path, Content string }
		Prompt         blocks
	}
	json.Unmarshal(attachment, &a) // the many other types use these names for other things
	switch a.Type {
	case "file":
		events = append(events, p.Attachment(a.Filename, resultText("Read", a.Content)))
	case "instructions":
		for _, f := range a.Files {
			events = append(events, p.Attachment(f.Path, f.Content))
		}
	case "queued_command": // sent while the agent was at work
		for _, b := range a.Prompt {
			if b.Type == "text" && p.Agent == "" {
				events = append(events, event.Event{Kind: event.UserPrompt, Content: b.Text, Source: PromptSource(b.Text)})
			}
		}
	}
	return events
}
