package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/adapter/sse"
)

// ServeURL relays between the client on in and out and a server on HTTP. It
// returns when the client has finished, or the server has ended the session.
func (p *Proxy) ServeURL(ctx context.Context, in io.Reader, out io.Writer, server *Endpoint) error {
	b := &bridge{conversation: p.newConversation(), server: server, client: &lineWriter{w: out}, mirrors: map[string][]mirror{}}
	b.ctx, b.stop = context.WithCancelCause(ctx)
	defer b.stop(nil)
	return b.serveStdio(b.ctx, in, b.client, b)
}

var errSessionEnded = errors.New("the server has ended the session")

// bridge does for a client on standard input what an HTTP client would.
type bridge struct {
	*conversation
	server *Endpoint
	client *lineWriter
	ctx    context.Context
	stop   context.CancelCauseFunc
	// exchanges counts the requests whose answers are still being relayed.
	exchanges sync.WaitGroup

	state            sync.Mutex
	session, version string
	stateless        bool
	mirrors          map[string][]mirror // by tool
}

func (b *bridge) send(doc value, requests []*request) {
	m, _ := parseMessage(doc) // of a batch, nothing
	b.state.Lock()
	if m.isRequest() {
		b.stateless = m.stateless()
	}
	stateless := b.stateless
	b.state.Unlock()
	switch {
	case stateless && m.method == "notifications/cancelled":
		// Its request has hung up, which is how HTTP says it.
	case len(requests) == 0 || m.method == "initialize": // what follows depends on these
		b.post(doc, m, requests)
		if m.method == "notifications/initialized" {
			go b.listen()
		}
	default:
		b.exchanges.Go(func() { b.post(doc, m, requests) })
	}
}

func (b *bridge) header(m message) http.Header {
	b.state.Lock()
	defer b.state.Unlock()
	h := http.Header{"Accept": {jsonType + ", " + streamType}}
	if m.isRequest() && b.stateless {
		b.version = text(m.meta("protocolVersion"))
	}
	if b.version != "" && m.method != "initialize" {
		h.Set(versionHeader, b.version)
	}
	if b.stateless {
		mirrorInto(h, m, b.mirrors[text(m.params.get("name"))])
	} else if b.session != "" && m.method != "initialize" {
		h.Set(sessionHeader, b.session)
	}
	return h
}

// post sends doc, and relays what comes back. Every request in it gets an answer.
func (b *bridge) post(doc value, m message, requests []*request) {
	ctx := b.ctx
	if len(requests) == 1 {
		ctx = requests[0].ctx
	}
	if len(requests) == 0 || m.method == "initialize" { // which the client cannot cancel
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	header := b.header(m)
	header.Set("Content-Type", jsonType)
	resp, err := b.server.do(ctx, http.MethodPost, header, doc)
	if err == nil && resp.StatusCode == http.StatusNotFound && header.Get(sessionHeader) != "" {
		resp.Body.Close()
		b.stop(errSessionEnded)
		return
	}
	if err == nil {
		if m.method == "initialize" {
			b.state.Lock()
			b.session = resp.Header.Get(sessionHeader)
			b.state.Unlock()
		}
		err = b.relayResponse(ctx, resp, m, requests)
	}
	if err != nil && len(requests) == 0 && b.ctx.Err() == nil {
		b.say("%v", err)
	}
	b.fail(requests, cmp.Or(err, errors.New("it sent no answer")), b.client.write)
}

func (b *bridge) relayResponse(ctx context.Context, resp *http.Response, m message, requests []*request) error {
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK && mediaType(resp.Header) == streamType {
		return b.follow(ctx, resp.Body, m, requests)
	}
	body, err := readBody(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode < 300 {
		if len(body) > 0 && len(requests) > 0 {
			b.relay(body, m)
		}
		return nil
	}
	// An error of HTTP often has no id, but here it is plain what it answers.
	answer, _ := parseMessage(body)
	switch cause := answer.fields.get("error"); {
	case resp.StatusCode == http.StatusUnauthorized:
		return errors.New("it answered 401 Unauthorized: give a token with --header")
	case m.isRequest() && cause.Kind() == '{':
		b.relay(response(m.id, "error", cause), m)
	case m.method == "server/discover" && resp.StatusCode < 500:
		b.relay(failure(m.id, codeNoMethod, "the server does not know server/discover"), m)
	}
	return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
}

// position is how far a stream has been read, and when to take it up again.
type position struct {
	lastID string
	retry  time.Duration
}

// maxResumes is how often in a row a stream is taken up again without progress.
const maxResumes = 5

// follow relays the stream that answers requests, resuming it if it breaks off.
func (b *bridge) follow(ctx context.Context, stream io.Reader, m message, requests []*request) error {
	at := position{retry: 500 * time.Millisecond}
	done := func() bool { return !anyOpen(requests) }
	err := b.relayEvents(stream, m, &at, done)
	for tries := 0; !done() && at.lastID != "" && err != errTooLarge && tries < maxResumes && sleep(ctx, at.retry); tries++ {
		before := at.lastID
		if err = b.get(ctx, m, &at, done); at.lastID != before {
			tries = -1
		}
	}
	return err
}

func anyOpen(requests []*request) bool {
	for _, r := range requests {
		if r.ctx.Err() == nil {
			return true
		}
	}
	return false
}

// listen relays what the server says of its own accord.
func (b *bridge) listen() {
	at := position{retry: time.Second}
	for tries := 0; tries < maxResumes; tries++ {
		err := b.get(b.ctx, message{}, &at, func() bool { return false })
		if err == errNoStream || !sleep(b.ctx, max(at.retry, time.Second)) {
			return
		}
		if err == nil {
			tries = -1
		}
	}
}

var errNoStream = errors.New("it broke off its answer, and does not resume it")

func (b *bridge) get(ctx context.Context, m message, at *position, done func() bool) error {
	header := b.header(message{})
	if header.Set("Accept", streamType); at.lastID != "" {
		header.Set("Last-Event-ID", at.lastID)
	}
	resp, err := b.server.do(ctx, http.MethodGet, header, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || mediaType(resp.Header) != streamType {
		return errNoStream
	}
	return b.relayEvents(resp.Body, m, at, done)
}

func (b *bridge) relayEvents(stream io.Reader, m message, at *position, done func() bool) error {
	return readEvents(stream, func(e sse.Event) bool {
		at.lastID = cmp.Or(e.Field("id"), at.lastID)
		if ms, err := strconv.ParseUint(e.Field("retry"), 10, 16); err == nil {
			at.retry = time.Duration(ms) * time.Millisecond
		}
		if data := bytes.TrimSpace(e.Data); len(data) > 0 && cmp.Or(e.Field("event"), "message") == "message" {
			b.relay(data, m)
		}
		return !done()
	})
}

// relay passes on a document that came in answer to m, and notes what later
// requests must repeat in their headers.
func (b *bridge) relay(doc value, m message) {
	doc = b.fromServer(b.ctx, doc, b.later(func(refusal value) { b.post(refusal, message{}, nil) }))
	if doc == nil {
		return
	}
	if m.method == "initialize" || m.method == "tools/list" {
		answer, _ := parseObject(doc)
		tools, _ := parseArray(answer.at("result", "tools"))
		b.state.Lock()
		b.version = cmp.Or(text(answer.at("result", "protocolVersion")), b.version)
		for _, definition := range tools {
			tool, _ := parseObject(definition)
			b.mirrors[text(tool.get("name"))] = mirrorsOf(tool.get("inputSchema"), nil)
		}
		b.state.Unlock()
	}
	b.client.write(doc)
}

func (b *bridge) finish() {
	b.awaitAnswers(b.ctx)
	b.fail(b.openRequests(), errors.New("the client has finished"), b.client.write)
	b.exchanges.Wait()
	b.stop(nil)
}

func (b *bridge) wait() error {
	<-b.ctx.Done()
	if err := context.Cause(b.ctx); err == errSessionEnded {
		return err
	}
	if header := b.header(message{}); header.Get(sessionHeader) != "" {
		ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		if resp, err := b.server.do(ctx, http.MethodDelete, header, nil); err == nil {
			resp.Body.Close()
		}
	}
	return nil
}
