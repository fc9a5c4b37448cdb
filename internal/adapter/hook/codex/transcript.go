package codex

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/transcript"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
)

// Transcripts is the format of the rollout files under ~/.codex/sessions.
func Transcripts() transcript.Format {
	return transcript.Format{
		Identify:  identify,
		NewReader: func() transcript.Reader { return &rolloutReader{tools: map[string]string{}} },
	}
}

type rolloutLine struct {
	Type      string
	Timestamp time.Time
	Ordinal   int
	Payload   json.RawMessage
}

// sessionMeta opens a rollout. A subagent's starts with a copy of its parent's history.
type sessionMeta struct {
	ID, Cwd    string
	Session    string `json:"session_id"`
	Parent     string `json:"parent_thread_id"`
	HistoryEnd int    `json:"subagent_history_start_ordinal"`
}

func identify(line []byte) (session string, ok bool) {
	var l struct {
		Type    string
		Payload sessionMeta
	}
	err := json.Unmarshal(line, &l)
	return cmp.Or(l.Payload.Session, l.Payload.ID), err == nil && l.Type == "session_meta"
}

type rolloutReader struct {
	meta  *sessionMeta
	base  hook.Payload      // the folder and the agent of each event
	tools map[string]string // by call id
	// In code mode the model sends a script, whose calls are recorded as items.
	sawScript, sawItem bool
}

func (r *rolloutReader) Finish() error {
	if r.sawScript && !r.sawItem {
		return errors.New("this session calls tools from scripts, and Codex did not record those calls, so they were not judged")
	}
	return nil
}

func (r *rolloutReader) Read(line []byte) (row transcript.Row, err error) {
	l, err := transcript.Decode[rolloutLine](line)
	if err != nil || r.meta != nil && l.Ordinal < r.meta.HistoryEnd {
		return row, err
	}
	switch l.Type {
	case "session_meta":
		row.Events, err = r.open(l.Payload)
	case "turn_context":
		var turn struct{ Cwd string }
		err = json.Unmarshal(l.Payload, &turn)
		r.base.Dir = cmp.Or(turn.Cwd, r.base.Dir)
	case "compacted":
		var summary struct{ Message string }
		err = json.Unmarshal(l.Payload, &summary)
		row.Events = r.notFromUser(event.Source{Kind: event.FromLocal, Name: "compaction"}, summary.Message)
	case "response_item":
		row.Events, err = r.responseItem(l.Payload)
	case "event_msg":
		row.Events, err = r.scriptedCall(l.Payload)
	}
	row.Time, row.Dir = l.Timestamp, r.base.Dir
	return row, err
}

func (r *rolloutReader) open(payload []byte) ([]event.Event, error) {
	meta, err := transcript.Decode[sessionMeta](payload)
	if err != nil || r.meta != nil { // a fork repeats its parent's
		return nil, err
	}
	if r.meta, r.base.Dir = &meta, meta.Cwd; meta.Parent == "" {
		return nil, nil
	}
	r.base.Agent = meta.ID
	return hook.SubagentSpawn(&r.base), nil
}

type responseItem struct {
	Type, Role, Author, Name, Namespace, Input string
	CallID                                     string `json:"call_id"`
	Content                                    []struct{ Text string }
	Arguments, Output, Action                  json.RawMessage
}

func (r *rolloutReader) responseItem(payload []byte) (events []event.Event, _ error) {
	item, err := transcript.Decode[responseItem](payload)
	if err != nil {
		return nil, err
	}
	switch item.Type {
	case "message":
		for _, part := range item.Content {
			if item.Role == "user" && part.Text != "" {
				events = append(events, r.userText(part.Text)...)
			}
		}
	case "agent_message":
		for _, part := range item.Content {
			if r.base.Agent == "" { // a subagent's task is in the call that started it
				events = append(events, r.notFromUser(event.Source{Kind: event.FromSubagent, Name: item.Author}, part.Text)...)
			}
		}
	case "function_call", "custom_tool_call", "local_shell_call":
		return r.call(item), nil
	case "function_call_output", "custom_tool_call_output":
		if p := r.base; r.tools[item.CallID] != "" {
			p.Tool, p.CallID, p.Response = r.tools[item.CallID], item.CallID, item.Output
			events = result(&p)
			events[0].Content = unwrapOutput(item.Output, events[0].Content)
		}
	}
	return events, nil
}

// userText classifies a text in the user's role.
func (r *rolloutReader) userText(text string) []event.Event {
	if rest, ok := strings.CutPrefix(text, "# AGENTS.md instructions"); ok {
		_, body, _ := strings.Cut(rest, "<INSTRUCTIONS>")
		return []event.Event{r.base.Attachment(path.Join(r.base.Dir, "AGENTS.md"), strings.TrimSuffix(body, "</INSTRUCTIONS>"))}
	}
	p := r.base
	p.Prompt = text
	switch tag, _, _ := strings.Cut(text, ">"); tag {
	case "<environment_context", "<turn_aborted":
		return nil
	case "<user_instructions":
		return []event.Event{p.Attachment(path.Join(p.Dir, "AGENTS.md"), text)}
	case "<skill":
		return []event.Event{p.Attachment(path.Join(p.Dir, "SKILL.md"), text)}
	case "<user_shell_command":
		return r.notFromUser(event.Source{Kind: event.FromLocal, Name: "Codex"}, text)
	}
	return prompt(&p)
}

func (r *rolloutReader) notFromUser(source event.Source, text string) []event.Event {
	if text == "" {
		return nil
	}
	return []event.Event{{Kind: event.UserPrompt, Content: text, Source: source, Agent: r.base.Agent}}
}

// call gives a call the name and arguments that a hook would see, so that the same rules match.
func (r *rolloutReader) call(item responseItem) []event.Event {
	p := r.base
	p.Tool, p.CallID, p.Input = item.Namespace+item.Name, item.CallID, item.Action
	if strings.HasPrefix(item.Namespace, "mcp__") {
		p.Tool = strings.TrimSuffix(item.Namespace, "__") + "__" + item.Name
	}
	var arguments string
	if json.Unmarshal(item.Arguments, &arguments) == nil {
		if p.Input = json.RawMessage(arguments); !json.Valid(p.Input) {
			p.Input = item.Arguments // invalid arguments, which Codex refused
		}
	}
	switch {
	case item.Type == "custom_tool_call" && p.Tool == "exec":
		for _, tool := range []string{"tools.exec_command", "tools.apply_patch", "tools.mcp__"} {
			r.sawScript = r.sawScript || strings.Contains(item.Input, tool)
		}
		return nil
	case item.Type == "custom_tool_call":
		p.Input = commandArgs(item.Input)
	case item.Type == "local_shell_call" || slices.Contains([]string{"exec_command", "shell", "shell_command"}, p.Tool):
		var in struct {
			Cmd, Workdir string
			Command      json.RawMessage
		}
		json.Unmarshal(p.Input, &in) // without a command it does nothing
		p.Tool, p.Input = "Bash", commandArgs(cmp.Or(in.Cmd, commandLine(in.Command)))
		if path.IsAbs(in.Workdir) {
			p.Dir = in.Workdir
		} else if in.Workdir != "" {
			p.Dir = path.Join(p.Dir, in.Workdir)
		}
	}
	r.tools[p.CallID] = p.Tool
	return hook.ToolCall(&p)
}

func commandArgs(command string) json.RawMessage {
	return hook.Marshal(map[string]string{"command": command})
}

// commandLine reads a command that is given as a line or as a list of words.
func commandLine(command json.RawMessage) (line string) {
	var words []string
	if json.Unmarshal(command, &line) == nil || json.Unmarshal(command, &words) != nil {
		return line
	}
	if len(words) == 3 && slices.Contains([]string{"sh", "bash", "zsh"}, path.Base(words[0])) && (words[1] == "-lc" || words[1] == "-c") {
		return words[2]
	}
	for i, word := range words {
		words[i] = printable.ShellWord(word)
	}
	return strings.Join(words, " ")
}

// unwrapOutput extracts a tool's output from Codex's report. That is output if it is a list of parts,
// and otherwise report.
func unwrapOutput(output json.RawMessage, report string) string {
	var parts []struct{ Text string }
	if json.Unmarshal(output, &parts) == nil {
		var text strings.Builder
		for _, part := range parts {
			text.WriteString(strings.TrimSuffix(part.Text, "\n") + "\n")
		}
		report = strings.TrimSuffix(text.String(), "\n")
	}
	var wrapped struct {
		Output   *string
		Metadata json.RawMessage
	}
	if json.Unmarshal([]byte(report), &wrapped) == nil && wrapped.Output != nil && wrapped.Metadata != nil {
		return *wrapped.Output
	}
	const longestHead = 200 // further in, these words are the tool's own
	if head, rest, ok := strings.Cut(report, "\nOutput:\n"); ok && len(head) <= longestHead && strings.Contains(head, "Wall time: ") {
		return rest
	}
	return report
}

type fileChange struct {
	Type, Content string
	Diff          string `json:"unified_diff"`
	MovePath      string `json:"move_path"`
}

type completedItem struct {
	ID, Cwd, Server, Tool, Stdout, Source string
	Command, Arguments, Result            json.RawMessage
	Output                                json.RawMessage `json:"aggregated_output"`
	Changes                               map[string]fileChange
}

// scriptedCall returns the call and the result of an item that a script caused.
func (r *rolloutReader) scriptedCall(payload []byte) ([]event.Event, error) {
	var head struct {
		Type string
		Item struct{ Type string }
	}
	json.Unmarshal(payload, &head) // other messages have other shapes
	if head.Type != "item_completed" || !slices.Contains([]string{"CommandExecution", "FileChange", "McpToolCall"}, head.Item.Type) {
		return nil, nil
	}
	r.sawItem = true
	message, err := transcript.Decode[struct{ Item completedItem }](payload)
	item, p := message.Item, r.base
	if err != nil || r.tools[item.ID] != "" || item.Source == "user_shell" {
		return nil, err
	}
	switch p.CallID = item.ID; head.Item.Type {
	case "CommandExecution":
		p.Tool, p.Input, p.Response = "Bash", commandArgs(commandLine(item.Command)), item.Output
		if dir, err := url.Parse(item.Cwd); err == nil && dir.Path != "" {
			p.Dir = dir.Path
		}
	case "FileChange":
		patch, err := patchOf(item.Changes)
		if err != nil {
			return nil, err
		}
		p.Tool, p.Input, p.Response = "apply_patch", commandArgs(patch), hook.Marshal(item.Stdout)
	case "McpToolCall":
		p.Tool, p.Input, p.Response = "mcp__"+item.Server+"__"+item.Tool, item.Arguments, item.Result
	}
	return append(hook.ToolCall(&p), result(&p)...), nil
}

// patchOf writes the patch that makes the changes.
func patchOf(changes map[string]fileChange) (string, error) {
	var patch strings.Builder
	patch.WriteString("*** Begin Patch\n")
	for _, file := range slices.Sorted(maps.Keys(changes)) {
		switch c := changes[file]; c.Type {
		case "add":
			patch.WriteString("*** Add File: " + file + "\n")
			for line := range strings.Lines(c.Content) {
				patch.WriteString("+" + strings.TrimSuffix(line, "\n") + "\n")
			}
		case "delete":
			patch.WriteString("*** Delete File: " + file + "\n")
		case "update":
			patch.WriteString("*** Update File: " + file + "\n")
			if c.MovePath != "" {
				patch.WriteString("*** Move to: " + c.MovePath + "\n")
			}
			patch.WriteString(strings.TrimSuffix(c.Diff, "\n") + "\n")
		default:
			return "", fmt.Errorf("unknown kind of change to a file: %.20q", c.Type)
		}
	}
	return patch.String() + "*** End Patch", nil
}
