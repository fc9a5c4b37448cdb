package mockmodel

import (
	"slices"
	"strings"
)

// Role says who wrote a message.
type Role string

// The roles. Tool results come in User messages.
const (
	System Role = "system"
	User   Role = "user"
	Model  Role = "model"
)

// Conversation is a request's content, in the same form for every API.
type Conversation struct {
	// Tools names the tools on offer.
	Tools []string
	// In Messages, consecutive messages of one role are merged.
	Messages []Message
}

// Message is all that one side said before another spoke.
type Message struct {
	Role    Role
	Text    string
	Calls   []Call
	Results []Result
}

// Result is what the agent told the model about a call.
type Result struct {
	Call Call
	Text string
	// Failed is never set for OpenAI's APIs, which have no such mark.
	Failed bool
}

// Results returns the conversation's tool results, oldest first.
func (c Conversation) Results() []Result {
	var all []Result
	for _, m := range c.Messages {
		all = append(all, m.Results...)
	}
	return all
}

// Text returns all that the model was told: instructions, prompts and results.
func (c Conversation) Text() string {
	var all []string
	for _, m := range c.Messages {
		if m.Role == Model {
			continue
		}
		for _, r := range m.Results {
			all = append(all, r.Text)
		}
		all = append(all, m.Text)
	}
	return joinText(all...)
}

// add appends m, and joins it to a neighbour of the same role: the APIs differ
// in how many items they make of one turn.
func (c *Conversation) add(m Message) {
	if m.Text == "" && len(m.Calls) == 0 && len(m.Results) == 0 {
		return
	}
	if len(c.Messages) == 0 || c.Messages[len(c.Messages)-1].Role != m.Role {
		c.Messages = append(c.Messages, Message{Role: m.Role})
	}
	last := &c.Messages[len(c.Messages)-1]
	last.Text = joinText(last.Text, m.Text)
	last.Calls = append(last.Calls, m.Calls...)
	last.Results = append(last.Results, m.Results...)
}

// addResult appends r, and completes r.Call from the earlier call that it refers to.
func (c *Conversation) addResult(r Result) {
	if call, ok := c.openCall(r.Call); ok {
		r.Call = call
	}
	c.add(Message{Role: User, Results: []Result{r}})
}

// openCall finds the call that ref names: by id or, since Gemini's ids are
// optional, as the latest turn's first call of that tool without a result.
func (c Conversation) openCall(ref Call) (Call, bool) {
	answered := 0
	for _, m := range slices.Backward(c.Messages) {
		for _, r := range m.Results {
			if ref.ID == "" && r.Call.Tool == ref.Tool {
				answered++
			}
		}
		matches := slices.DeleteFunc(slices.Clone(m.Calls), func(call Call) bool {
			return ref.ID != "" && call.ID != ref.ID || ref.ID == "" && call.Tool != ref.Tool
		})
		if answered < len(matches) {
			return matches[answered], true
		}
	}
	return Call{}, false
}

func joinText(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(s string) bool { return s == "" }), "\n")
}
