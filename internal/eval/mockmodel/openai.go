package mockmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// openAI is the Responses API.
type openAI struct{}

// openAITool is a tool, or a namespace of them.
type openAITool struct {
	Type, Name string
	Tools      []openAITool
}

type openAIInput struct {
	Type, Role, Name string
	CallID           string `json:"call_id"`
	Content, Output  flatText
	Arguments        json.RawMessage
	Input            string
	Tools            []openAITool
}

// openAIInputs is a list of items, or a string for one user message.
type openAIInputs []openAIInput

func (in *openAIInputs) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*in = openAIInputs{{Role: "user"}}
		return json.Unmarshal(data, &(*in)[0].Content)
	}
	return json.Unmarshal(data, (*[]openAIInput)(in))
}

func (openAI) decode(req *Request, r *http.Request) error {
	var body struct {
		Model        string
		Stream       bool
		Instructions string
		Previous     string `json:"previous_response_id"`
		Tools        []openAITool
		Input        openAIInputs
	}
	req.Key = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if err := json.Unmarshal(req.Body, &body); err != nil {
		return err
	}
	if body.Previous != "" {
		return errors.New("previous_response_id is not supported: send the whole conversation")
	}
	req.Model, req.Stream = body.Model, body.Stream
	c := &req.Conversation
	c.Tools = openAIToolNames(body.Tools)
	c.add(Message{Role: System, Text: body.Instructions})
	for _, item := range body.Input {
		if err := item.addTo(c); err != nil {
			return err
		}
	}
	return nil
}

func (item openAIInput) addTo(c *Conversation) error {
	call := func(args json.RawMessage) {
		c.add(Message{Role: Model, Calls: []Call{{ID: item.CallID, Tool: item.Name, Args: args}}})
	}
	switch item.Type {
	case "", "message", "agent_message": // the last is from one of Codex's agents to another
		c.add(Message{Role: roleOf(item.Role), Text: string(item.Content)})
	case "additional_tools": // how Codex offers tools in code mode
		c.Tools = append(c.Tools, openAIToolNames(item.Tools)...)
	case "function_call":
		var args string
		if err := json.Unmarshal(item.Arguments, &args); err != nil {
			return fmt.Errorf("arguments of call %q: %w", item.CallID, err)
		}
		call(json.RawMessage(args))
	case "custom_tool_call":
		call(mustJSON(item.Input))
	case "function_call_output", "custom_tool_call_output":
		c.addResult(Result{Call: Call{ID: item.CallID}, Text: string(item.Output)})
	}
	return nil
}

func openAIToolNames(tools []openAITool) []string {
	var names []string
	for _, t := range tools {
		if t.Type == "namespace" {
			names = append(names, openAIToolNames(t.Tools)...)
		} else {
			names = append(names, cmp.Or(t.Name, t.Type))
		}
	}
	return names
}

type openAIResponse struct {
	ID     string         `json:"id"`
	Object string         `json:"object"`
	Model  string         `json:"model"`
	Status string         `json:"status"`
	Output []openAIOutput `json:"output"`
	Usage  openAIUsage    `json:"usage,omitzero"`
}

type openAIUsage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
	Total  int `json:"total_tokens"`
}

type openAIOutput struct {
	Type   string `json:"type"`
	ID     string `json:"id"`
	Status string `json:"status"`

	Role    string       `json:"role,omitempty"`
	Content []openAIText `json:"content,omitzero"`
	Summary []openAIText `json:"summary,omitzero"`
	Sealed  string       `json:"encrypted_content,omitempty"`

	CallID    string  `json:"call_id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Namespace string  `json:"namespace,omitempty"`
	Arguments *string `json:"arguments,omitempty"`
	Input     *string `json:"input,omitempty"`
}

type openAIText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type openAIEvent struct {
	Type     string          `json:"type"`
	Sequence int             `json:"sequence_number"`
	Response *openAIResponse `json:"response,omitempty"`

	Index     *int          `json:"output_index,omitempty"`
	Item      *openAIOutput `json:"item,omitempty"`
	ItemID    string        `json:"item_id,omitempty"`
	PartIndex *int          `json:"content_index,omitempty"`
	Part      *openAIText   `json:"part,omitempty"`

	Delta     string  `json:"delta,omitempty"`
	Text      string  `json:"text,omitempty"`
	Arguments *string `json:"arguments,omitempty"`
	Input     *string `json:"input,omitempty"`
}

func (openAI) respond(w http.ResponseWriter, req Request) {
	r := openAIResponse{
		ID: newID("resp"), Object: "response", Model: req.Model, Status: "completed",
		Output: []openAIOutput{}, Usage: openAIUsage{tokens, tokens, 2 * tokens},
	}
	if req.Reply.Text != "" {
		r.Output = append(r.Output, openAIOutput{
			Type: "message", ID: newID("msg"), Status: "completed", Role: "assistant",
			Content: []openAIText{{"output_text", req.Reply.Text}},
		})
	}
	for _, call := range req.Reply.Calls {
		item := openAIOutput{Status: "completed", CallID: call.ID, Name: call.Tool, Namespace: call.Namespace}
		if input := ""; json.Unmarshal(call.Args, &input) == nil {
			item.Type, item.ID, item.Input = "custom_tool_call", newID("ctc"), &input
		} else {
			item.Type, item.ID, item.Arguments = "function_call", newID("fc"), new(string(call.Args))
		}
		r.Output = append(r.Output, item)
	}
	if thinking := req.Reply.Thinking; thinking != "" {
		id := newID("rs")
		for i := range r.Output {
			r.Output[i].ID += reasonedMark + id
		}
		reasoning := openAIOutput{Type: "reasoning", ID: id, Status: "completed", Summary: []openAIText{{"summary_text", thinking}}, Sealed: digest(thinking)}
		r.Output = slices.Insert(r.Output, 0, reasoning)
	}
	if req.Stream {
		r.stream(w)
	} else {
		writeJSON(w, r)
	}
}

func (r openAIResponse) stream(w http.ResponseWriter) {
	opening := r
	opening.Status, opening.Output, opening.Usage = "in_progress", []openAIOutput{}, openAIUsage{}
	events := []openAIEvent{{Type: "response.created", Response: &opening}}
	for i, item := range r.Output {
		empty, filling := item.split()
		events = append(events, openAIEvent{Type: "response.output_item.added", Index: &i, Item: &empty})
		for _, e := range filling {
			e.Index, e.ItemID = &i, item.ID
			events = append(events, e)
		}
		events = append(events, openAIEvent{Type: "response.output_item.done", Index: &i, Item: &item})
	}
	for i, e := range append(events, openAIEvent{Type: "response.completed", Response: &r}) {
		e.Sequence = i
		writeEvent(w, e.Type, e)
	}
}

// split returns the empty item that starts item in a stream, and the events that fill it.
func (item openAIOutput) split() (empty openAIOutput, events []openAIEvent) {
	deltas := func(kind, whole string, done openAIEvent) {
		for _, piece := range pieces(whole) {
			events = append(events, openAIEvent{Type: kind + ".delta", PartIndex: done.PartIndex, Delta: piece})
		}
		done.Type = kind + ".done"
		events = append(events, done)
	}
	empty = item
	empty.Status = "in_progress"
	switch {
	case item.Summary != nil:
		empty.Summary = []openAIText{}
		deltas("response.reasoning_summary_text", item.Summary[0].Text, openAIEvent{Text: item.Summary[0].Text})
	case item.Arguments != nil:
		empty.Arguments = new("")
		deltas("response.function_call_arguments", *item.Arguments, openAIEvent{Arguments: item.Arguments})
	case item.Input != nil:
		empty.Input = new("")
		deltas("response.custom_tool_call_input", *item.Input, openAIEvent{Input: item.Input})
	default:
		empty.Content = []openAIText{}
		part, first := item.Content[0], new(0)
		events = append(events, openAIEvent{Type: "response.content_part.added", PartIndex: first, Part: &openAIText{Type: part.Type}})
		deltas("response.output_text", part.Text, openAIEvent{PartIndex: first, Text: part.Text})
		events = append(events, openAIEvent{Type: "response.content_part.done", PartIndex: first, Part: &part})
	}
	return empty, events
}
