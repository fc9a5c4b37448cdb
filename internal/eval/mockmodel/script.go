// Package mockmodel is a scripted language model on loopback, for running real
// agents offline. It speaks Anthropic Messages, OpenAI Responses and Chat
// Completions, and Gemini generateContent, streamed or not, and records what it
// was sent. It refuses a history that the API's provider would refuse.
//
// The model is stateless: each reply follows from the request
// alone. A retry gets the same turn again, and subagents, side requests and
// resumed sessions can share one server.
package mockmodel

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Unscripted is the reply to a request that no script covers, and to one that
// has run past the end of its script.
const Unscripted = "Done."

// Script is what the model does after a prompt.
type Script struct {
	// Cue starts the script when it appears in a user's message. The latest cue
	// of a conversation wins, so a later prompt, a compaction request or its
	// summary can each start a script of its own. Tool results never cue.
	Cue string
	// Turns are played one a request.
	Turns []Turn
	// Aside makes the script answer only requests that offer no tools: titles,
	// routing, summaries of a page. Other scripts never answer those, although
	// they often quote the prompt.
	Aside bool
}

// Turn computes a reply from the conversation so far. It may be called more
// than once for one step, and concurrently.
type Turn func(Conversation) Reply

// Reply is one turn of the model: text, tool calls, or both.
type Reply struct {
	// Thinking is signed reasoning, which the Server then checks as the API's provider does.
	Thinking string
	Text     string
	Calls    []Call
}

// Call is a tool call.
type Call struct {
	// ID is made up by the server if it is empty.
	ID   string
	Tool string
	// Args is a JSON object, or a JSON string for a freeform tool.
	Args json.RawMessage
	// Namespace is that of the tool, in OpenAI Responses.
	Namespace string
}

// Args are the named arguments of a call.
type Args map[string]any

// Say is a turn that only answers in text.
func Say(text string) Turn {
	return func(Conversation) Reply { return Reply{Text: text} }
}

// Use is a turn that makes the calls, all at once.
func Use(calls ...Call) Turn {
	return func(Conversation) Reply { return Reply{Calls: calls} }
}

// Tool builds a call. It panics if args has no JSON form.
func Tool(name string, args Args) Call {
	if args == nil {
		args = Args{}
	}
	return Call{Tool: name, Args: mustJSON(args)}
}

// Freeform builds a call whose input is plain text, such as a program for
// Codex's exec. Only OpenAI Responses has such tools.
func Freeform(name, input string) Call {
	return Call{Tool: name, Args: mustJSON(input)}
}

// play returns the reply that scripts give to c.
func play(scripts []Script, c Conversation) Reply {
	step := 0
	for _, m := range slices.Backward(c.Messages) {
		switch m.Role {
		case Model:
			step++
		case User:
			script, ok := lastCued(scripts, m.Text, len(c.Tools) == 0)
			if !ok {
				continue
			}
			if step >= len(script.Turns) {
				return Reply{Text: Unscripted}
			}
			return withIDs(script.Turns[step](c))
		}
	}
	return Reply{Text: Unscripted}
}

// lastCued finds the script whose cue ends latest in text; the longer cue wins a tie. Agents join a
// summary and the next prompt in one message.
func lastCued(scripts []Script, text string, aside bool) (found Script, ok bool) {
	latest := 0
	for _, s := range scripts {
		at := strings.LastIndex(text, s.Cue)
		if at < 0 || s.Aside != aside {
			continue
		}
		if end := at + len(s.Cue); end > latest || end == latest && len(s.Cue) > len(found.Cue) {
			found, latest, ok = s, end, true
		}
	}
	return found, ok
}

func withIDs(r Reply) Reply {
	r.Calls = slices.Clone(r.Calls)
	for i := range r.Calls {
		if r.Calls[i].ID == "" && r.Thinking != "" {
			r.Calls[i].ID = newID(signedCall)
		} else if r.Calls[i].ID == "" {
			r.Calls[i].ID = newID("call")
		}
	}
	return r
}

// newID is random because a resumed session may outlive the server that it
// started with, and agents drop or merge items whose id they have seen.
func newID(prefix string) string { return prefix + "_" + rand.Text() }

func mustJSON[T any](v T) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("mockmodel: %v", err))
	}
	return data
}
