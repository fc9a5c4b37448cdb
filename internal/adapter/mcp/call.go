package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/guard"
)

// isJudged reports whether a method takes what the model wrote to the server.
func isJudged(method string) bool {
	return method == "tools/call" || method == "resources/read" || method == "prompts/get"
}

// toolName names a tool as Claude Code and Codex do, so that one policy fits both hooks and the proxy.
func (p *Proxy) toolName(tool string) string { return "mcp__" + p.Name + "__" + tool }

// callOf returns a judged request as a tool call. Tool is empty unless it is one.
func (p *Proxy) callOf(m message) (call event.Event, tool string) {
	call = event.Event{Kind: event.ToolCall, Server: p.Name, CallID: rand.Text()}
	args := m.params.get("arguments")
	switch m.method {
	case "resources/read":
		call.Tool, args = p.toolName("read_resource"), object{}.with("resource", m.params.get("uri")).encode()
	case "prompts/get":
		call.Tool, args = p.toolName("get_prompt"), object{}.with("prompt", m.params.get("name")).with("values", args).encode()
	default:
		tool = text(m.params.get("name"))
		if call.Tool = p.toolName(tool); isAbsent(args) {
			args = value("{}")
		}
	}
	call.Args = json.RawMessage(args)
	return call, tool
}

// clientCallID returns the id that Claude Code or Codex has for a call.
func clientCallID(m message) string {
	meta, _ := parseObject(m.params.get("_meta"))
	return cmp.Or(text(meta.get("claudecode/toolUseId")), text(meta.get("callId")))
}

// judge returns either the request to forward, or the proxy's own answer to it.
func (c *conversation) judge(ctx context.Context, m message, from client) (forward message, call event.Event, answer value) {
	call, tool := c.callOf(m)
	if name := m.params.get("name"); !isUnambiguous(value(call.Args)) || name != nil && name.Kind() != '"' {
		return m, call, failure(m.id, codeInvalid, "Cordon cannot read this call: its name is not a string, or an argument is given twice")
	}
	if err := effect.CheckArgs(m.params.get("arguments")); err != nil {
		return m, call, failure(m.id, codeInvalid, "Cordon cannot read this call: "+err.Error())
	}
	if round, ok := c.rounds.resume(m, call); ok {
		return round.finish(m)
	}
	_, listed := c.listed.Load(tool)
	relay := guard.Relay{Unlisted: tool != "" && !listed, ClientCallID: clientCallID(m)}
	canAsk := c.canAsk(m)
	decisions, err := c.inspect(ctx, relay, !canAsk, call)
	if err != nil {
		return m, call, m.refusal(undecided(err))
	}
	switch d := decisions[0]; {
	case d.Verdict == event.Allow:
		if relay.Unlisted {
			c.listed.Store(tool, true)
		}
		return m, call, nil
	case d.Verdict != event.Ask || !canAsk:
		return m, call, m.refusal(guard.Explain(d))
	case m.stateless():
		return m, call, c.rounds.askUser(m, call, d)
	case c.elicit(ctx, from, question(call, d)):
		return m, call, nil
	default:
		return m, call, m.refusal(notApproved(d))
	}
}
