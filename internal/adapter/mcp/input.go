package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
)

// A server can ask the client for input: from the model by sampling, or from the user by elicitation.
// The answer leaves the client just as a call's arguments do, and is judged like them.

// judgeInput says why some input may not reach the server, or "".
func (p *Proxy) judgeInput(ctx context.Context, input value) (why string) {
	content := stringsIn(input)
	fields, _ := parseObject(input)
	// Roots come from the client, not the model, and a server waits for them at start-up.
	if content == "" || len(fields) == 1 && fields.get("roots") != nil {
		return ""
	}
	// Whoever has just filled in a form need not be asked whether to send it.
	byUser := fields.get("action") != nil
	decisions, err := p.inspect(ctx, guard.Relay{}, !byUser, event.Event{
		Kind: event.ToolCall, Server: p.Name, Tool: p.toolName("show_input"), CallID: rand.Text(),
		Args: json.RawMessage(object{{"text", quote(content)}}.encode()),
	})
	switch {
	case err != nil:
		why = undecided(err)
	case decisions[0].Verdict == event.Allow, decisions[0].Verdict == event.Ask && byUser:
		return ""
	default:
		why = guard.Explain(decisions[0])
	}
	p.logf("withheld the input that the server asked for. %s", why)
	return why
}

// judgeResponse returns the client's response to a server's request, or an error in
// its place. That gives no reason, which could tell the server what was found.
func (p *Proxy) judgeResponse(ctx context.Context, m message) value {
	if p.judgeInput(ctx, m.fields.get("result")) != "" || p.judgeInput(ctx, m.fields.get("error")) != "" {
		return failure(m.id, codeBlocked, "Cordon withheld the client's answer")
	}
	return m.raw
}

// judgeInputResponses is judgeInput for the answers that come inside a request.
func (p *Proxy) judgeInputResponses(ctx context.Context, m message) (why string) {
	responses, err := parseObject(m.params.get("inputResponses"))
	if err != nil {
		return fmt.Sprintf("Cordon cannot read this request's inputResponses: %v", err)
	}
	for _, r := range responses {
		if why := p.judgeInput(ctx, r.value); why != "" {
			return why
		}
	}
	return ""
}
