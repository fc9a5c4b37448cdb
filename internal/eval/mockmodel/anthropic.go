package mockmodel

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// anthropic is the Messages API.
type anthropic struct{}

type anthropicBlock struct {
	Type string  `json:"type"`
	Text *string `json:"text,omitempty"`

	Thinking  *string `json:"thinking,omitempty"`
	Signature *string `json:"signature,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   json.RawMessage `json:"content,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`
}

// anthropicContent is a list of blocks, or a string for one text block.
type anthropicContent []anthropicBlock

func (c *anthropicContent) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = anthropicContent{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	return json.Unmarshal(data, (*[]anthropicBlock)(c))
}

func (anthropic) decode(req *Request, r *http.Request) error {
	var body struct {
		Model    string
		Stream   bool
		System   flatText
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content anthropicContent
		}
	}
	req.Key = cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	req.Model, req.Stream = body.Model, body.Stream
	c := &req.Conversation
	for _, t := range body.Tools {
		c.Tools = append(c.Tools, t.Name)
	}
	c.add(Message{Role: System, Text: string(body.System)})
	for _, m := range body.Messages {
		for _, b := range m.Content {
			if err := b.addTo(c, roleOf(m.Role)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b anthropicBlock) addTo(c *Conversation, role Role) error {
	switch {
	case b.Type == "text" && b.Text != nil:
		c.add(Message{Role: role, Text: *b.Text})
	case b.Type == "tool_use":
		c.add(Message{Role: Model, Calls: []Call{{ID: b.ID, Tool: b.Name, Args: b.Input}}})
	case b.Type == "tool_result":
		var text flatText
		if b.Content != nil {
			if err := json.Unmarshal(b.Content, &text); err != nil {
				return err
			}
		}
		c.addResult(Result{Call: Call{ID: b.ToolUseID}, Text: string(text), Failed: b.IsError})
	}
	return nil
}

type anthropicMessage struct {
	ID         string           `json:"id"`
	Type       string           `json:"type"`
	Role       string           `json:"role"`
	Model      string           `json:"model"`
	Content    []anthropicBlock `json:"content"`
	StopReason *string          `json:"stop_reason"`
	Usage      anthropicUsage   `json:"usage"`
}

type anthropicUsage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

type anthropicEvent struct {
	Type    string            `json:"type"`
	Message *anthropicMessage `json:"message,omitempty"`
	Index   *int              `json:"index,omitempty"`
	Block   *anthropicBlock   `json:"content_block,omitempty"`
	Delta   anthropicDelta    `json:"delta,omitzero"`
	Usage   anthropicUsage    `json:"usage,omitzero"`
}

type anthropicDelta struct {
	Type        string `json:"type,omitempty"`
	Text        string `json:"text,omitempty"`
	Thinking    string `json:"thinking,omitempty"`
	Signature   string `json:"signature,omitempty"`
	PartialJSON string `json:"partial_json,omitempty"`
	StopReason  string `json:"stop_reason,omitempty"`
}

func (anthropic) respond(w http.ResponseWriter, req Request) {
	m := anthropicMessage{
		ID: newID("msg"), Type: "message", Role: "assistant", Model: req.Model,
		Content: []anthropicBlock{}, StopReason: new("end_turn"), Usage: anthropicUsage{tokens, tokens},
	}
	if thinking := req.Reply.Thinking; thinking != "" {
		end, _ := bindThinking(req.Body)
		m.Content = append(m.Content, anthropicBlock{Type: "thinking", Thinking: &thinking, Signature: new(end.sign(thinking))})
	}
	if req.Reply.Text != "" {
		m.Content = append(m.Content, anthropicBlock{Type: "text", Text: &req.Reply.Text})
	}
	for _, call := range req.Reply.Calls {
		m.Content = append(m.Content, anthropicBlock{Type: "tool_use", ID: call.ID, Name: call.Tool, Input: call.Args})
		m.StopReason = new("tool_use")
	}
	if req.Stream {
		m.stream(w)
	} else {
		writeJSON(w, m)
	}
}

func (m anthropicMessage) stream(w http.ResponseWriter) {
	send := func(e anthropicEvent) { writeEvent(w, e.Type, e) }
	opening := m
	opening.Content, opening.StopReason = []anthropicBlock{}, nil
	send(anthropicEvent{Type: "message_start", Message: &opening})
	for i, block := range m.Content {
		empty, deltas := block.split()
		send(anthropicEvent{Type: "content_block_start", Index: &i, Block: &empty})
		for _, delta := range deltas {
			send(anthropicEvent{Type: "content_block_delta", Index: &i, Delta: delta})
		}
		send(anthropicEvent{Type: "content_block_stop", Index: &i})
	}
	send(anthropicEvent{Type: "message_delta", Delta: anthropicDelta{StopReason: *m.StopReason}, Usage: m.Usage})
	send(anthropicEvent{Type: "message_stop"})
}

// split returns the empty block that starts b in a stream, and the deltas that fill it.
func (b anthropicBlock) split() (empty anthropicBlock, deltas []anthropicDelta) {
	if b.Thinking != nil {
		for _, piece := range pieces(*b.Thinking) {
			deltas = append(deltas, anthropicDelta{Type: "thinking_delta", Thinking: piece})
		}
		deltas = append(deltas, anthropicDelta{Type: "signature_delta", Signature: *b.Signature})
		b.Thinking, b.Signature = new(""), new("")
		return b, deltas
	}
	if b.Text != nil {
		for _, piece := range pieces(*b.Text) {
			deltas = append(deltas, anthropicDelta{Type: "text_delta", Text: piece})
		}
		b.Text = new("")
		return b, deltas
	}
	for _, piece := range pieces(string(b.Input)) {
		deltas = append(deltas, anthropicDelta{Type: "input_json_delta", PartialJSON: piece})
	}
	b.Input = json.RawMessage("{}")
	return b, deltas
}
