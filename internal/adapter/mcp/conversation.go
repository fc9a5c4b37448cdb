package mcp

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/internal/base/event"
)

// maxPending is how many of a client's requests can wait for an answer at once.
const maxPending = 4096

// conversation is the proxy's side of one client's connection.
type conversation struct {
	*Proxy

	mu sync.Mutex
	// pending holds the client's requests that have no answer yet, by canonical id.
	pending map[string]*request
	// questions holds the proxy's own requests to the client, by canonical id.
	questions map[string]chan message
	// canElicit is what the client said in its handshake.
	canElicit bool

	flooded sync.Once
	// refusing counts the refusals that are on their way to the server.
	refusing atomic.Int32
}

type request struct {
	message
	key string
	// ctx ends when the request is over, for whatever reason.
	ctx    context.Context
	cancel context.CancelFunc

	// These are set under conversation.mu, as the request goes to the server.
	forwarded bool
	call      event.Event // what the firewall was told, if anything
}

// client is the way back to the sender of a message.
type client interface {
	// answer replies to a request on the server's behalf.
	answer(value)
	// ask sends a request of the proxy's own. The transport must then go on reading.
	ask(value)
}

func (p *Proxy) newConversation() *conversation {
	return &conversation{Proxy: p, pending: map[string]*request{}, questions: map[string]chan message{}}
}

// fromClient returns the part of doc that may go to the server, and the requests
// in it. It answers the others itself, and may wait for the user.
func (c *conversation) fromClient(ctx context.Context, doc value, from client) (forward value, requests []*request) {
	forward = eachMessage(doc, func(raw value) value {
		m, err := parseMessage(raw)
		switch overRate := c.messages().Take(clientSender); {
		case overRate != nil && m.isRequest():
			from.answer(tooMany(m, overRate))
		case overRate != nil && m.id != nil:
			return tooMany(m, overRate) // for the server, which waits for it
		case overRate != nil:
			c.logFlood(overRate)
		case err != nil && m.fields == nil:
			from.answer(failure(nil, codeParse, "Cordon cannot read this message: "+err.Error()))
		case err != nil:
			from.answer(failure(m.id, codeInvalid, "Cordon cannot read this message: "+err.Error()))
		case m.isRequest():
			if r := c.admit(ctx, m, from); r != nil {
				requests = append(requests, r)
				return r.raw
			}
		case isJudged(m.method):
			c.logf("dropped a %s that has no id", m.method)
		case m.method == "notifications/cancelled" && c.cancel(m.params.get("requestId")):
		case m.method == "" && c.takeAnswer(m):
		case m.method == "":
			return c.judgeResponse(ctx, m)
		default:
			return raw
		}
		return nil
	})
	return forward, requests
}

func tooMany(m message, cause error) value {
	return failure(m.id, codeBusy, "Cordon refuses "+cause.Error())
}

// logFlood logs only once, or the log would be flooded too.
func (c *conversation) logFlood(cause error) {
	c.flooded.Do(func() { c.logf("dropping what comes too fast: %v", cause) })
}

// admit returns a request that may go to the server.
func (c *conversation) admit(ctx context.Context, m message, from client) *request {
	r, err := c.open(ctx, m)
	if err != nil {
		from.answer(failure(m.id, codeInvalid, err.Error()))
		return nil
	}
	var (
		call   event.Event
		answer value
	)
	if isJudged(m.method) {
		m, call, answer = c.judge(r.ctx, m, from)
	}
	if answer == nil {
		if why := c.judgeInputResponses(r.ctx, m); why != "" {
			answer = m.refusal(why)
		}
	}
	if answer != nil {
		if c.close(r) {
			from.answer(answer)
		}
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending[r.key] != r {
		return nil // it was given up meanwhile
	}
	r.raw, r.call, r.forwarded = m.raw, call, true
	return r
}

func (c *conversation) open(ctx context.Context, m message) (*request, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := canonical(m.id)
	if c.pending[key] != nil {
		return nil, fmt.Errorf("the id %.40s belongs to a request that is still open", m.id)
	}
	if len(c.pending) >= maxPending {
		return nil, fmt.Errorf("more than %d requests are open", maxPending)
	}
	if m.method == "initialize" {
		c.canElicit = supportsForms(m.params.get("capabilities"))
	}
	r := &request{message: m, key: key}
	r.ctx, r.cancel = context.WithCancel(ctx)
	c.pending[key] = r
	return r, nil
}

// close ends r, and reports whether it was still open. Only then may it be answered.
func (c *conversation) close(r *request) bool {
	r.cancel()
	return c.remove(r)
}

func (c *conversation) remove(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending[r.key] != r {
		return false
	}
	delete(c.pending, r.key)
	return true
}

func (c *conversation) find(id value) (r *request, forwarded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r = c.pending[canonical(id)]
	return r, r != nil && r.forwarded
}

// cancel ends a request, and reports whether the server never knew of it.
func (c *conversation) cancel(id value) bool {
	r, forwarded := c.find(id)
	return r != nil && c.close(r) && !forwarded
}

// openRequests returns the requests that wait for an answer.
func (c *conversation) openRequests() (requests []*request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.pending {
		requests = append(requests, r)
	}
	return requests
}

// fail answers those of requests that are still open with an error.
func (c *conversation) fail(requests []*request, why error, send func(value)) {
	for _, r := range requests {
		if c.close(r) {
			send(failure(r.id, codeInternal, fmt.Sprintf("MCP server %s: %v", c.Name, why)))
		}
	}
}

// async makes send non-blocking, since a server may not read until it has finished writing. Past
// maxPending blocked sends, messages are dropped.
func (c *conversation) async(send func(value)) func(value) {
	return func(m value) {
		if c.refusing.Add(1) > maxPending {
			c.refusing.Add(-1)
			return
		}
		go func() {
			defer c.refusing.Add(-1)
			send(m)
		}()
	}
}

// fromServer returns the part of doc that may go to the client. It answers a
// request that may not by calling refuse.
func (c *conversation) fromServer(ctx context.Context, doc value, refuse func(value)) value {
	return eachMessage(withoutNonFinite(doc), func(raw value) value {
		m, err := parseMessage(raw)
		r, forwarded := c.find(m.id)
		if m.method != "" || !forwarded {
			if overRate := c.messages().Take(serverSender); overRate != nil {
				if c.logFlood(overRate); m.isRequest() {
					refuse(tooMany(m, overRate))
				}
				return nil
			}
		}
		switch {
		case m.fields == nil:
			c.logf("dropped %d bytes of output that are not a JSON-RPC message", len(raw))
			return nil
		case m.method != "" && err != nil:
			c.logf("dropped a message: %v", err)
			if m.id != nil {
				refuse(failure(m.id, codeInvalid, "Cordon cannot read this message: "+err.Error()))
			}
			return nil
		case m.method == "notifications/tasks":
			return c.readTaskUpdate(ctx, m)
		case m.method != "":
			why := c.checkServerRequest(ctx, m.method, m.fields.get("params"))
			if why == "" {
				return raw
			}
			if m.id != nil {
				refuse(failure(m.id, codeBlocked, why))
			}
			return nil
		case m.id == nil && err == nil && m.fields.get("result") == nil:
			return c.readWithoutID(ctx, m)
		}
		// The client could pair an unsolicited answer with a request that is still being judged.
		if !forwarded || !c.remove(r) {
			c.logf("dropped an answer to a request that is not open")
			return nil
		}
		defer r.cancel()
		if err == nil {
			raw, err = c.readAnswer(ctx, r, m)
		}
		if err != nil {
			c.logf("withheld the answer to %s: %v", r.method, err)
			return r.refusal("The server has answered, but its answer is withheld. " + undecided(err))
		}
		return raw
	})
}
