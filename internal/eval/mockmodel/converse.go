package mockmodel

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/cordon/cordon/internal/adapter/eventstream"
)

// converse is Bedrock's Converse API, without reasoning.
type converse struct{}

type converseUse struct {
	ID    string          `json:"toolUseId"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input,omitempty"`
}

type converseBlock struct {
	Text   *string      `json:"text,omitempty"`
	Use    *converseUse `json:"toolUse,omitempty"`
	Result *struct {
		ToolUseID string
		Content   json.RawMessage
		Status    string
	} `json:"toolResult,omitempty"`
}

// inMessages returns b as the Messages API has it.
func (b converseBlock) inMessages() anthropicBlock {
	switch {
	case b.Use != nil:
		return anthropicBlock{Type: "tool_use", ID: b.Use.ID, Name: b.Use.Name, Input: b.Use.Input}
	case b.Result != nil:
		return anthropicBlock{Type: "tool_result", ToolUseID: b.Result.ToolUseID, Content: b.Result.Content, IsError: b.Result.Status == "error"}
	}
	return anthropicBlock{Type: "text", Text: b.Text}
}

func (converse) decode(req *Request, _ *http.Request) error {
	var body struct {
		System     flatText
		ToolConfig struct {
			Tools []struct{ ToolSpec struct{ Name string } }
		}
		Messages []struct {
			Role    string
			Content []converseBlock
		}
	}
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	req.Stream = strings.HasSuffix(req.Path, "-stream")
	c := &req.Conversation
	for _, t := range body.ToolConfig.Tools {
		c.Tools = append(c.Tools, t.ToolSpec.Name)
	}
	c.add(Message{Role: System, Text: string(body.System)})
	for _, m := range body.Messages {
		for _, b := range m.Content {
			if err := b.inMessages().addTo(c, roleOf(m.Role)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (converse) check([]byte) error { return nil }

func (converse) respond(w http.ResponseWriter, req Request) {
	type object = map[string]any
	var content []converseBlock
	if req.Reply.Text != "" {
		content = append(content, converseBlock{Text: &req.Reply.Text})
	}
	stop := "end_turn"
	for _, call := range req.Reply.Calls {
		content, stop = append(content, converseBlock{Use: &converseUse{call.ID, call.Tool, json.RawMessage(call.Args)}}), "tool_use"
	}
	usage := object{"inputTokens": tokens, "outputTokens": tokens, "totalTokens": 2 * tokens}
	if !req.Stream {
		writeJSON(w, object{"output": object{"message": object{"role": "assistant", "content": content}}, "stopReason": stop, "usage": usage})
		return
	}
	w.Header().Set("Content-Type", eventstream.ContentType)
	send := func(name string, event object) { w.Write(eventstream.Event(name, mustJSON(event)).Bytes()) }
	send("messageStart", object{"role": "assistant"})
	for i, b := range content {
		if b.Use == nil {
			send("contentBlockDelta", object{"contentBlockIndex": i, "delta": b})
		} else {
			send("contentBlockStart", object{"contentBlockIndex": i, "start": object{"toolUse": converseUse{ID: b.Use.ID, Name: b.Use.Name}}})
			for _, piece := range pieces(string(b.Use.Input)) {
				send("contentBlockDelta", object{"contentBlockIndex": i, "delta": object{"toolUse": object{"input": piece}}})
			}
		}
		send("contentBlockStop", object{"contentBlockIndex": i})
	}
	send("messageStop", object{"stopReason": stop})
	send("metadata", object{"usage": usage})
}
