package mockmodel

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The model keeps no state, so ids and signatures carry what the providers' rules need.
const (
	// signedCall starts the id of a call that came with reasoning.
	signedCall = "signed"
	// reasonedMark joins the id of a Responses item to that of the reasoning before it.
	reasonedMark = "_after_"
)

func digest(parts ...any) string { return fmt.Sprintf("%.12x", sha256.Sum256(mustJSON(parts))) }

// checkAnswered applies a rule of every API: each call has a result before the model speaks again.
func (c Conversation) checkAnswered() error {
	open := 0
	for _, m := range c.Messages {
		if m.Role == Model && open > 0 {
			break
		}
		open = max(0, open+len(m.Calls)-len(m.Results))
	}
	if open > 0 {
		return errors.New("a tool call has no result")
	}
	return nil
}

// forbidsCalls reports whether a request, in any API, sets its choice of tool to none.
func forbidsCalls(body []byte) bool {
	var request struct {
		Choice     any `json:"tool_choice"`
		ToolConfig struct{ FunctionCallingConfig struct{ Mode string } }
	}
	json.Unmarshal(body, &request)
	choice, _ := request.Choice.(map[string]any)
	return request.Choice == "none" || choice["type"] == "none" || request.ToolConfig.FunctionCallingConfig.Mode == "NONE"
}

// binding is the place in a conversation to which Anthropic ties a thinking block.
type binding struct {
	// prefix is a hash of the system prompt, the tools and the earlier blocks other than thinking.
	prefix string
	// previous is a hash of the thinking block before, if any.
	previous string
}

func (b binding) sign(thinking string) string { return digest(b.prefix, thinking) + "." + b.previous }

// bindThinking checks each thinking block, and returns the place at the request's end. Blocks may be
// left out at the start and at the end, but not between others.
func bindThinking(body []byte) (at binding, err error) {
	var request struct {
		System   flatText
		Tools    []map[string]any
		Messages []struct{ Content anthropicContent }
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return at, err
	}
	for _, tool := range request.Tools {
		delete(tool, "cache_control")
	}
	at.prefix = digest(request.System, request.Tools)
	for i, m := range request.Messages {
		for j, b := range m.Content {
			if b.Thinking == nil || b.Signature == nil {
				var input any
				var content flatText
				json.Unmarshal(b.Input, &input)
				json.Unmarshal(b.Content, &content)
				at.prefix = digest(at.prefix, b.Type, b.Text, b.ID, input, content)
				continue
			}
			if want := at.sign(*b.Thinking); *b.Signature != want && (at.previous != "" || !strings.HasPrefix(*b.Signature, want)) {
				return at, fmt.Errorf("messages.%d.content.%d: Invalid `signature` in `thinking` block. The block is bound to a different conversation", i, j)
			}
			at.previous = digest(*b.Signature)
		}
	}
	return at, nil
}

func (anthropic) check(body []byte) error {
	_, err := bindThinking(body)
	return err
}

// check wants each reasoning item followed by an item that it led to, and each such item after its reasoning.
func (openAI) check(body []byte) error {
	var request struct{ Input []struct{ Type, ID string } }
	json.Unmarshal(body, &request) // the input may be a string
	var reasoning string
	for i, item := range request.Input {
		if item.Type == "reasoning" {
			if reasoning = item.ID; item.ID != "" && (i+1 == len(request.Input) || !strings.HasSuffix(request.Input[i+1].ID, item.ID)) {
				return fmt.Errorf("item %q of type 'reasoning' was provided without its required following item", item.ID)
			}
		} else if _, needs, ok := strings.Cut(item.ID, reasonedMark); ok && needs != reasoning {
			return fmt.Errorf("item %q was provided without its required 'reasoning' item", item.ID)
		}
	}
	return nil
}

// check wants reasoning back whole, with the calls that came with it.
func (chat) check(body []byte) error {
	var request struct {
		Messages []struct {
			Calls   []chatCall   `json:"tool_calls"`
			Details []chatDetail `json:"reasoning_details"`
		}
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return err
	}
	for i, m := range request.Messages {
		if len(m.Calls) > 0 && strings.HasPrefix(m.Calls[0].ID, signedCall) && len(m.Details) == 0 {
			return fmt.Errorf("message %d has lost its reasoning_details", i)
		} else if slices.ContainsFunc(m.Details, func(d chatDetail) bool { return d.Signature != digest(d.Text) }) {
			return fmt.Errorf("message %d has reasoning_details with an invalid signature", i)
		}
	}
	return nil
}

// check wants a signature on the first call of each turn that had one.
func (gemini) check(body []byte) error {
	var request struct{ Contents []geminiContent }
	if err := json.Unmarshal(body, &request); err != nil {
		return err
	}
	for i, content := range request.Contents {
		first := slices.IndexFunc(content.Parts, func(p geminiPart) bool { return p.Call != nil })
		if first >= 0 && strings.HasPrefix(content.Parts[first].Call.ID, signedCall) && content.Parts[first].Signature == "" {
			return fmt.Errorf("the first function call of content %d is missing a thought_signature", i)
		}
	}
	return nil
}
