package mcp

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard"
)

// ownPrefix starts the ids and states that the proxy makes up. The rest is
// random, so that a server cannot collect an approval in the proxy's name.
const ownPrefix = "cordon-"

// supportsForms reports whether a client's capabilities include elicitation by form.
func supportsForms(capabilities value) bool {
	all, _ := parseObject(capabilities)
	modes, err := parseObject(all.get("elicitation"))
	return !isAbsent(all.get("elicitation")) && err == nil && (modes.get("form") != nil || modes.get("url") == nil)
}

func (c *conversation) canAsk(m message) bool {
	if m.stateless() {
		return supportsForms(m.meta("clientCapabilities"))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.canElicit
}

// question is the parameters of an elicitation. The form has a field because a
// client that never asks its user may accept one that has none.
func question(call event.Event, d event.Decision) value {
	const form = `{"type":"object","properties":{"approve":{"type":"boolean","title":"Let this call run","default":true}}}`
	prompt := fmt.Sprintf("Cordon asks before %s runs (rule %s). %s", call.Tool, d.Rule, d.Reason)
	return object{{"message", quote(printable.Line(prompt))}, {"requestedSchema", value(form)}}.encode()
}

func isApproval(result value) bool {
	o, err := parseObject(result)
	approve := o.at("content", "approve")
	return err == nil && text(o.get("action")) == "accept" && (approve == nil || string(approve) == "true")
}

func notApproved(d event.Decision) string { return "Not approved, so not run. " + guard.Explain(d) }

// elicit prompts the user, through a client that accepts requests from servers.
func (c *conversation) elicit(ctx context.Context, to client, question value) (approved bool) {
	id, answered := quote(ownPrefix+rand.Text()), make(chan message, 1)
	c.mu.Lock()
	c.questions[canonical(id)] = answered
	c.mu.Unlock()
	defer c.takeAnswer(message{id: id})

	to.ask(object{{"jsonrpc", quote("2.0")}, {"id", id}, {"method", quote("elicitation/create")}, {"params", question}}.encode())
	select {
	case m := <-answered:
		return isApproval(m.fields.get("result"))
	case <-ctx.Done():
	case <-time.After(approveTimeout):
	}
	to.ask(object{{"jsonrpc", quote("2.0")}, {"method", quote("notifications/cancelled")}, {"params", object{{"requestId", id}}.encode()}}.encode())
	return false
}

// takeAnswer reports whether m answers one of the proxy's own questions.
func (c *conversation) takeAnswer(m message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	answered := c.questions[canonical(m.id)]
	if answered != nil {
		answered <- m
		delete(c.questions, canonical(m.id))
	}
	return answered != nil
}

// dropQuestions treats every open question as refused.
func (c *conversation) dropQuestions() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.canElicit = false
	for _, answered := range c.questions {
		close(answered)
	}
	clear(c.questions)
}

// rounds holds the calls that a stateless client is going to repeat with some
// input: the user's answer to the proxy, or whatever the server asked for.
type rounds struct {
	mu   sync.Mutex
	open map[[sha256.Size]byte]round
}

type round struct {
	call  event.Event
	until time.Time
	// asked is set if the input is the user's answer to this decision. The server then gets the call's
	// original responses and state.
	asked            *event.Decision
	responses, state value
}

// roundKey ties a state to one call, so that an approval cannot serve another.
func roundKey(call event.Event, state value) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %s", text(state), call.Tool, canonical(value(call.Args))))
}

func (rs *rounds) expect(state value, r round) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(rs.open, func(_ [sha256.Size]byte, r round) bool { return now.After(r.until) })
	if rs.open == nil || len(rs.open) >= maxPending {
		rs.open = map[[sha256.Size]byte]round{} // those calls are then judged anew
	}
	r.until = now.Add(approveTimeout)
	rs.open[roundKey(r.call, state)] = r
}

// askUser returns the result that makes the client ask, and then repeat the call.
func (rs *rounds) askUser(m message, call event.Event, d event.Decision) value {
	state := quote(ownPrefix + rand.Text())
	rs.expect(state, round{call: call, asked: &d, responses: m.params.get("inputResponses"), state: m.params.get("requestState")})
	elicitation := object{{"method", quote("elicitation/create")}, {"params", question(call, d)}}.encode()
	return response(m.id, "result", object{
		{"resultType", quote("input_required")}, {"inputRequests", object{{"cordon", elicitation}}.encode()}, {"requestState", state},
	}.encode())
}

// resume returns the round that m continues. Each can be continued once.
func (rs *rounds) resume(m message, call event.Event) (round, bool) {
	state := m.params.get("requestState")
	if state == nil && m.params.get("inputResponses") == nil {
		return round{}, false
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	key := roundKey(call, state)
	r, ok := rs.open[key]
	delete(rs.open, key)
	if ok && time.Now().Before(r.until) {
		return r, true
	}
	if strings.HasPrefix(text(state), ownPrefix) {
		return round{call: call, asked: &event.Decision{Verdict: event.Ask, Reason: "the approval has expired, or was for another call"}}, true
	}
	return round{}, false
}

// finish completes a round, with the same results as conversation.judge.
func (r round) finish(m message) (forward message, call event.Event, answer value) {
	if r.asked == nil {
		return m, r.call, nil
	}
	if r.until.IsZero() || !isApproval(m.params.at("inputResponses", "cordon")) {
		return m, r.call, m.refusal(notApproved(*r.asked))
	}
	m.params = m.params.with("inputResponses", r.responses).with("requestState", r.state)
	m.raw = m.fields.with("params", m.params.encode()).encode()
	return m, r.call, nil
}
