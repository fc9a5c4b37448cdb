package mockmodel

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// chat is OpenAI's Chat Completions API.
type chat struct{}

type chatCall struct {
	Index    *int         `json:"index,omitempty"`
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type,omitempty"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

func (chat) decode(req *Request, r *http.Request) error {
	var body struct {
		Model    string
		Stream   bool
		Tools    []struct{ Function chatFunction }
		Messages []struct {
			Role    string
			Content flatText
			Calls   []chatCall `json:"tool_calls"`
			CallID  string     `json:"tool_call_id"`
		}
	}
	req.Key = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	req.Model, req.Stream = body.Model, body.Stream
	c := &req.Conversation
	for _, t := range body.Tools {
		c.Tools = append(c.Tools, t.Function.Name)
	}
	for _, m := range body.Messages {
		if m.Role == "tool" {
			c.addResult(Result{Call: Call{ID: m.CallID}, Text: string(m.Content)})
			continue
		}
		message := Message{Role: roleOf(m.Role), Text: string(m.Content)}
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, Call{ID: call.ID, Tool: call.Function.Name, Args: json.RawMessage(call.Function.Arguments)})
		}
		c.add(message)
	}
	return nil
}

type chatCompletion struct {
	ID      string       `json:"id"`
	Object  string       `json:"object"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   chatUsage    `json:"usage,omitzero"`
}

type chatChoice struct {
	Index        int          `json:"index"`
	Message      *chatMessage `json:"message,omitempty"`
	Delta        *chatMessage `json:"delta,omitempty"`
	FinishReason *string      `json:"finish_reason"`
}

type chatMessage struct {
	Role    string       `json:"role,omitempty"`
	Content string       `json:"content,omitempty"`
	Calls   []chatCall   `json:"tool_calls,omitempty"`
	Details []chatDetail `json:"reasoning_details,omitempty"`
}

// chatDetail is reasoning in OpenRouter's form.
type chatDetail struct {
	Type      string `json:"type"`
	Index     int    `json:"index"`
	Text      string `json:"text,omitempty"`
	Signature string `json:"signature,omitempty"`
}

type chatUsage struct {
	Input  int `json:"prompt_tokens"`
	Output int `json:"completion_tokens"`
	Total  int `json:"total_tokens"`
}

func (chat) respond(w http.ResponseWriter, req Request) {
	message, finish := chatMessage{Role: "assistant", Content: req.Reply.Text}, "stop"
	if thinking := req.Reply.Thinking; thinking != "" {
		message.Details = []chatDetail{{Type: "reasoning.text", Text: thinking, Signature: digest(thinking)}}
	}
	for _, call := range req.Reply.Calls {
		message.Calls = append(message.Calls, chatCall{ID: call.ID, Type: "function", Function: chatFunction{call.Tool, string(call.Args)}})
		finish = "tool_calls"
	}
	c := chatCompletion{ID: newID("chatcmpl"), Object: "chat.completion", Model: req.Model}
	usage := chatUsage{tokens, tokens, 2 * tokens}
	if !req.Stream {
		c.Choices, c.Usage = []chatChoice{{Message: &message, FinishReason: &finish}}, usage
		writeJSON(w, c)
		return
	}
	c.Object = "chat.completion.chunk"
	for _, delta := range message.split() {
		c.Choices = []chatChoice{{Delta: &delta}}
		writeEvent(w, "", c)
	}
	c.Choices = []chatChoice{{Delta: &chatMessage{}, FinishReason: &finish}}
	writeEvent(w, "", c)
	var options struct {
		Stream struct {
			Usage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	if json.Unmarshal(req.Body, &options) == nil && options.Stream.Usage {
		c.Choices, c.Usage = []chatChoice{}, usage
		writeEvent(w, "", c)
	}
	io.WriteString(w, "data: [DONE]\n\n")
}

// split returns the deltas that add up to m.
func (m chatMessage) split() []chatMessage {
	deltas := []chatMessage{{Role: m.Role}}
	for _, detail := range m.Details {
		for _, piece := range pieces(detail.Text) {
			deltas = append(deltas, chatMessage{Details: []chatDetail{{Type: detail.Type, Text: piece}}})
		}
		deltas = append(deltas, chatMessage{Details: []chatDetail{{Type: detail.Type, Signature: detail.Signature}}})
	}
	for _, piece := range pieces(m.Content) {
		deltas = append(deltas, chatMessage{Content: piece})
	}
	for i, call := range m.Calls {
		deltas = append(deltas, chatMessage{Calls: []chatCall{{Index: &i, ID: call.ID, Type: call.Type, Function: chatFunction{Name: call.Function.Name}}}})
		for _, piece := range pieces(call.Function.Arguments) {
			deltas = append(deltas, chatMessage{Calls: []chatCall{{Index: &i, Function: chatFunction{Arguments: piece}}}})
		}
	}
	return deltas
}
