package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard"
)

// readAnswer inspects the server's answer to r, and returns what the client may have.
func (c *conversation) readAnswer(ctx context.Context, r *request, m message) (value, error) {
	if !isAbsent(m.fields.get("error")) {
		if isAbsent(m.fields.get("result")) {
			return c.readError(ctx, r.call, m.fields)
		}
		return nil, errors.New("it has both a result and an error")
	}
	raw := m.fields.get("result")
	if raw.Kind() != '{' && !isInspected(r.method) {
		return m.raw, nil
	}
	result, err := parseObject(raw)
	if err != nil {
		return nil, fmt.Errorf("its result: %w", err)
	}
	if why, err := c.checkInputRequests(ctx, result.get("inputRequests")); err != nil || why != "" {
		return r.refusal(why), err
	}
	name, revised, err := c.readResult(ctx, r, result)
	if err != nil || name == "" || bytes.Equal(revised, result.get(name)) {
		return m.raw, err
	}
	return m.fields.with("result", result.with(name, revised).encode()).encode(), nil
}

// visibleMember names the member of a method's result that a model may be shown.
func visibleMember(method string) string {
	switch method {
	case "initialize", "server/discover":
		return "instructions"
	case "tools/list":
		return "tools"
	case "resources/list":
		return "resources"
	case "resources/templates/list":
		return "resourceTemplates"
	case "prompts/list":
		return "prompts"
	case "tools/call", "tasks/result":
		return "content"
	case "tasks/get":
		return "result"
	case "resources/read":
		return "contents"
	case "prompts/get":
		return "messages"
	}
	return ""
}

func isInspected(method string) bool { return visibleMember(method) != "" }

// readResult returns the name of the member that the firewall inspects, and its new value.
func (c *conversation) readResult(ctx context.Context, r *request, result object) (name string, revised value, err error) {
	name = visibleMember(r.method)
	switch part := result.get(name); name {
	case "":
	case "instructions":
		if revised = part; !isAbsent(part) {
			revised, err = c.screenInstructions(ctx, part)
		}
	case "tools":
		revised, err = c.screenTools(ctx, part, text(r.params.get("cursor")), text(result.get("nextCursor")))
	case "resources", "resourceTemplates", "prompts":
		revised, err = c.screenListing(ctx, part)
	case "result":
		revised, err = c.recordTaskResult(ctx, part)
	default:
		revised, err = c.recordResult(ctx, r.call, result, name)
	}
	return name, revised, err
}

// recordResult returns the list of that name in result, with any warning added.
func (c *conversation) recordResult(ctx context.Context, call event.Event, result object, list string) (value, error) {
	content := readable(result, list)
	if text(result.get("resultType")) == "input_required" {
		c.rounds.expect(result.get("requestState"), round{call: call})
		if content == "" {
			return result.get(list), nil
		}
	}
	warning, err := c.record(ctx, call, content, string(result.get("isError")) == "true")
	if err != nil || warning == "" {
		return result.get(list), err
	}
	items, err := parseArray(result.get(list))
	note := textBlock(warning)
	switch list {
	case "contents":
		note = object{{"uri", quote("cordon:warning")}, {"mimeType", quote("text/plain")}, {"text", quote(warning)}}.encode()
	case "messages":
		note = object{{"role", quote("user")}, {"content", note}}.encode()
	}
	return array(append(items, note)...), err
}

// recordTaskResult returns the result that a task holds once it is done, with any warning added.
func (c *conversation) recordTaskResult(ctx context.Context, raw value) (value, error) {
	result, err := parseObject(raw)
	if err != nil || result == nil {
		return raw, err
	}
	content, err := c.recordResult(ctx, event.Event{}, result, "content")
	if bytes.Equal(content, result.get("content")) {
		return raw, err
	}
	return result.with("content", content).encode(), err
}

// readTaskUpdate is readAnswer for a task's notification. It returns nil if that is withheld.
func (c *conversation) readTaskUpdate(ctx context.Context, m message) value {
	why, err := c.checkInputRequests(ctx, m.params.get("inputRequests"))
	var result value
	if err == nil && why == "" {
		result, err = c.recordTaskResult(ctx, m.params.get("result"))
	}
	switch {
	case err != nil:
		c.logf("withheld the state of a task: %v", err)
		return nil
	case why != "":
		return nil
	case bytes.Equal(result, m.params.get("result")):
		return m.raw
	}
	return m.fields.with("params", m.params.with("result", result).encode()).encode()
}

// readError records an error, which clients show their model like a result.
func (c *conversation) readError(ctx context.Context, call event.Event, m object) (value, error) {
	fields, _ := parseObject(m.get("error"))
	content := stringsIn(m.get("error"))
	warning, err := c.record(ctx, call, content, true)
	if warning != "" {
		m = m.with("error", fields.with("message", quote(text(fields.get("message"))+"\n"+warning)).encode())
	}
	return m.encode(), err
}

// readWithoutID reads a message that answers no request, such as the error
// for one that the server could not parse.
func (c *conversation) readWithoutID(ctx context.Context, m message) value {
	if m.fields.get("error") == nil && m.fields.get("jsonrpc") == nil {
		c.logf("dropped %d bytes of output that are not a JSON-RPC message", len(m.raw))
		return nil
	}
	raw, err := c.readError(ctx, event.Event{}, m.fields)
	if err != nil {
		return failure(nil, codeInternal, undecided(err))
	}
	return raw
}

// record stores what came back from call, and returns the warning for the model.
func (p *Proxy) record(ctx context.Context, call event.Event, content string, failed bool) (warning string, err error) {
	decisions, err := p.inspect(ctx, guard.Relay{}, false, event.Event{
		Kind: event.ToolResult, Server: p.Name, Tool: call.Tool, Content: content, Failed: failed,
		CallID: cmp.Or(call.CallID, "unpaired"), // so that it is not taken for the result of another call
		Source: event.Source{Kind: event.FromMCPServer, Name: p.Name},
	})
	if err != nil {
		return "", err
	}
	return printable.Text(decisions[0].Warning), nil
}
