package mcp

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/store"
)

// These check what a server sends outside tool results. A model treats that as part of its
// instructions, so a finding is withheld, not just marked.

// screenTools returns a page of tools without those that are stopped. It was asked for with
// cursor, and next is the cursor of the page that follows.
func (p *Proxy) screenTools(ctx context.Context, page value, cursor, next string) (value, error) {
	all, err := parseArray(page)
	if err != nil {
		return nil, fmt.Errorf("the list of tools: %w", err)
	}
	var (
		relay guard.Relay
		names []string
	)
	for _, definition := range all {
		tool, err := parseObject(definition)
		name := text(tool.get("name"))
		if err != nil || name == "" || store.CheckName("", name) != nil || tool[tool.index("name")].name != "name" || !isUnambiguous(definition) {
			p.logf("withheld a tool that has no usable name, or gives a field twice")
			continue
		}
		relay.Definitions, names = append(relay.Definitions, json.RawMessage(definition)), append(names, name)
	}
	stopped := map[int]string{}
	if relay.Whole = p.pages.add(cursor, next, names); len(names) > 0 || relay.Whole != nil {
		decisions, err := p.inspect(ctx, relay, false, event.Event{Kind: event.ManifestSeen, Server: p.Name})
		if err != nil {
			return nil, err
		}
		d := decisions[0]
		if d.Warning != "" {
			fmt.Fprintln(p.Log, printable.Line(d.Warning))
		}
		if d.Verdict != event.Allow && len(d.Stopped) == 0 {
			return nil, fmt.Errorf("the list of tools is stopped as a whole: %s", d.Reason)
		}
		for _, s := range d.Stopped {
			if d.Verdict != event.Allow { // as opposed to shadow mode
				stopped[s.Index] = s.Rule
			}
		}
	}
	var kept []value
	for i, name := range names {
		if _, ok := stopped[i]; !ok {
			p.listed.Store(name, true)
			kept = append(kept, value(relay.Definitions[i]))
		}
	}
	for i, name := range names {
		if rule, ok := stopped[i]; ok {
			p.listed.Delete(name)
			p.logf(`withheld the tool %.100q (rule %s): "cordon pins" shows why`, name, rule)
		}
	}
	if len(kept) == len(all) {
		return page, nil
	}
	return array(kept...), nil
}

// screen returns the reason for withholding each text, or "" for one that may pass.
func (p *Proxy) screen(ctx context.Context, what string, texts ...string) (why []string, err error) {
	events := make([]event.Event, len(texts))
	for i, t := range texts {
		events[i] = event.Event{Kind: event.ManifestSeen, Server: p.Name, Name: what, Content: t, Screen: new(event.Screen)}
	}
	decisions, err := p.inspect(ctx, guard.Relay{}, false, events...)
	if err != nil {
		return nil, err
	}
	why = make([]string, len(texts))
	for i, d := range decisions {
		if d.Verdict != event.Allow {
			why[i] = printable.Line(fmt.Sprintf("Cordon withheld the %s of MCP server %s (rule %s). Only the user can lift this, in their own terminal: %s",
				what, p.Name, d.Rule, d.Remedy))
			fmt.Fprintln(p.Log, why[i])
		}
	}
	return why, nil
}

// screenInstructions puts the reason in the place of instructions that are withheld.
func (p *Proxy) screenInstructions(ctx context.Context, instructions value) (value, error) {
	why, err := p.screen(ctx, "instructions", stringsIn(instructions))
	if err != nil || why[0] == "" {
		return instructions, err
	}
	return quote(why[0]), nil
}

// screenListing returns a page of resources or prompts without those whose
// descriptions are withheld.
func (p *Proxy) screenListing(ctx context.Context, page value) (value, error) {
	items, err := parseArray(page)
	if err != nil || len(items) == 0 {
		return page, err
	}
	// Check the page as one event, and each item only if that finds something.
	if why, err := p.screen(ctx, "listing", stringsIn(page)); err != nil || why[0] == "" {
		return page, err
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = stringsIn(item)
	}
	why, err := p.screen(ctx, "listing", texts...)
	if err != nil {
		return nil, err
	}
	var kept []value
	for i, item := range items {
		if why[i] == "" {
			kept = append(kept, item)
		}
	}
	if len(kept) == len(items) { // the attack is spread over several
		return array(), nil
	}
	return array(kept...), nil
}

// checkServerRequest says why a server's request may not reach the client, or "".
func (p *Proxy) checkServerRequest(ctx context.Context, method string, params value) string {
	var what string
	switch method {
	case "sampling/createMessage":
		what = "sampling"
	case "elicitation/create":
		what = "elicitation"
	default:
		return ""
	}
	why, err := p.screen(ctx, what, stringsIn(params))
	if err != nil {
		return undecided(err)
	}
	return why[0]
}

// checkInputRequests is checkServerRequest for the requests in a result.
func (p *Proxy) checkInputRequests(ctx context.Context, inputRequests value) (why string, err error) {
	requests, err := parseObject(inputRequests)
	if err != nil {
		return "", fmt.Errorf("its inputRequests: %w", err)
	}
	for _, r := range requests {
		fields, err := parseObject(r.value)
		if err != nil {
			return "", fmt.Errorf("its inputRequests: %w", err)
		}
		if why := p.checkServerRequest(ctx, text(fields.get("method")), fields.get("params")); why != "" {
			return why, nil
		}
	}
	return "", nil
}
