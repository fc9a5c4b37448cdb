// Package gemini adapts Gemini CLI's hooks. Its protocol is as observed in
// version 0.72.0.
package gemini

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
)

// Adapter implements hook.Adapter and hook.Commented.
type Adapter struct{}

// Name implements hook.Adapter.
func (Adapter) Name() string { return "gemini" }

func protocol() hook.Protocol {
	pr := hook.Protocol{
		Listeners: []hook.Listener{
			{Name: "SessionStart", Events: start},
			{Name: "SessionEnd", Events: hook.Only(event.SessionEnd)},
			{Name: "BeforeAgent", Events: prompt, Stop: hook.ByBlock, Warns: true},
			{Name: "BeforeTool", Events: call, Stop: hook.ByDenial},
			{Name: "AfterTool", Events: result, Warns: true},
		},
		// Told to ask, it hangs when headless, and a hook cannot tell whether it is.
		DenyIfCannotAsk: hook.NeverAsks("Gemini CLI"),
	}
	if file, err := (Adapter{}).SettingsFile(""); err == nil {
		pr.Protected = []string{file}
	}
	return pr
}

// Translate implements hook.Adapter.
func (Adapter) Translate(data []byte, dirs config.Dirs) (hook.Call, error) {
	return protocol().Translate(data, dirs)
}

// start also reads the instruction files, which Gemini CLI reports to no hook.
func start(p *hook.Payload) []event.Event {
	return append([]event.Event{{Kind: event.SessionStart}}, p.Instructions("GEMINI.md")...)
}

// AttachmentsMark stands between the user's words and the files that @path appends.
const AttachmentsMark = "--- Content from referenced files ---"

// prompt separates the user's words from the files that @path appends.
func prompt(p *hook.Payload) []event.Event {
	words, files, attached := strings.Cut(p.Prompt, AttachmentsMark)
	events := []event.Event{{Kind: event.UserPrompt, Content: words, Source: event.Source{Kind: event.FromUser}}}
	if attached {
		events = append(events, event.Event{
			Kind: event.ToolResult, Tool: "read_many_files", CallID: "attachment", Content: files, Source: event.Source{Kind: event.FromFile},
		})
	}
	return events
}

func toolEvent(p *hook.Payload, kind event.Kind) event.Event {
	e := p.ToolEvent(kind)
	if p.MCP.Server != "" && p.MCP.Tool != "" { // mcp_a_b_c does not say where the server's name ends
		e.Server, e.Tool = p.MCP.Server, "mcp_"+p.MCP.Server+"_"+p.MCP.Tool
	}
	e.CallID = CallID(e.Tool, p.Input)
	return e
}

// CallID names a call. Calls have no id and run in parallel, but a result
// repeats its call's input.
func CallID(tool string, args json.RawMessage) string {
	var input any
	dec := json.NewDecoder(bytes.NewReader(args))
	dec.UseNumber()
	dec.Decode(&input)
	return fmt.Sprintf("%.8x", sha256.Sum256(hook.Marshal([]any{tool, input})))
}

func call(p *hook.Payload) []event.Event {
	e := toolEvent(p, event.ToolCall)
	e.Args = p.Input
	return []event.Event{e}
}

func result(p *hook.Payload) []event.Event {
	e := toolEvent(p, event.ToolResult)
	e.Content = hook.ResultText(p.Response, func(fields map[string]any) any {
		content, known := fields["llmContent"]
		failure, failed := fields["error"].(map[string]any)
		switch e.Failed = failed; {
		case failed && !reflect.DeepEqual(failure["message"], content):
			return []any{content, failure["message"]}
		case !failed && (e.Tool == "write_file" || e.Tool == "replace"):
			return "" // the response echoes the model's own text
		case known:
			return content
		}
		return fields
	})
	e.Content = Unwrap(e.Content)
	if e.Tool == "run_shell_command" {
		e.Content = strings.TrimPrefix(e.Content, "Output: ")
	}
	return []event.Event{e}
}

// Unwrap takes off Gemini CLI's own tag, which would read as forged markup. Such
// tags within the text stay.
func Unwrap(text string) string {
	inner, opened := strings.CutPrefix(text, "<untrusted_context>\n")
	if inner, closed := strings.CutSuffix(inner, "\n</untrusted_context>"); opened && closed {
		return inner
	}
	return text
}
