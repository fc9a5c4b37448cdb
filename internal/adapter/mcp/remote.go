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
// returns when the client has finished.
func (p *Proxy) ServeURL(ctx context.Context, in io.Reader, out io.Writer, server *Endpoint) error {
	s := &remoteServer{conversation: p.newConversation(), server: server, client: &lineWriter{w: out}, headerParams: map[string][]headerParam{}}
	s.ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()
	return s.serveStdio(s.ctx, in, s.client, s)
}

// remoteServer is the upstream for a server on Streamable HTTP. It acts as that server's HTTP client.
type remoteServer struct {
	*conversation
	server *Endpoint
	client *lineWriter
	ctx    context.Context
	stop   context.CancelFunc
	// exchanges counts the requests whose answers are still being relayed.
	exchanges sync.WaitGroup

	// renewing is held while a session is replaced.
	renewing sync.Mutex

	state            sync.Mutex
	handshake        message // the client's initialize
	stopListening    context.CancelFunc
	session, version string
	stateless        bool
	headerParams     map[string][]headerParam // by tool
}

func (s *remoteServer) send(doc value, requests []*request) {
	m, _ := parseMessage(doc) // of a batch, nothing
	s.state.Lock()
	if m.isRequest() {
		s.stateless = m.stateless()
	}
	stateless := s.stateless
	s.state.Unlock()
	switch {
	case stateless && m.method == "notifications/cancelled":
		// Over HTTP, closing the request is the cancellation.
	case len(requests) == 0 || m.method == "initialize": // what follows depends on these
		s.post(doc, m, requests)
		if m.method == "notifications/initialized" {
			s.startListening()
		}
	default:
		s.exchanges.Go(func() { s.post(doc, m, requests) })
	}
}

func (s *remoteServer) header(m message) http.Header {
	s.state.Lock()
	defer s.state.Unlock()
	h := http.Header{"Accept": {jsonType + ", " + streamType}}
	if m.isRequest() && s.stateless {
		s.version = text(m.meta("protocolVersion"))
	}
	if s.version != "" && m.method != "initialize" {
		h.Set(versionHeader, s.version)
	}
	if s.stateless {
		setRoutingHeaders(h, m, s.headerParams[text(m.params.get("name"))])
	} else if s.session != "" && m.method != "initialize" {
		h.Set(sessionHeader, s.session)
	}
	return h
}

// post sends doc, and relays what comes back. Every request in it gets an answer.
func (s *remoteServer) post(doc value, m message, requests []*request) {
	ctx := s.ctx
	if len(requests) == 1 {
		ctx = requests[0].ctx
	}
	if len(requests) == 0 || m.method == "initialize" { // which the client cannot cancel
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	header := s.header(m)
	resp, err := s.postWith(ctx, header, doc)
	if err == nil && resp.StatusCode == http.StatusNotFound && header.Get(sessionHeader) != "" {
		resp.Body.Close()
		if len(requests) == 0 {
			return // an answer or a notification means nothing to a new session
		}
		if err = s.renew(header.Get(sessionHeader)); err != nil {
			err = fmt.Errorf("it ended the session, and a new one could not be started: %w", err)
		} else {
			resp, err = s.postWith(ctx, s.header(m), doc)
		}
	}
	if err == nil {
		if m.method == "initialize" {
			s.state.Lock()
			s.session, s.handshake = resp.Header.Get(sessionHeader), m
			s.state.Unlock()
		}
		err = s.relayResponse(ctx, resp, m, requests)
	}
	if err != nil && len(requests) == 0 && s.ctx.Err() == nil {
		s.logf("%v", err)
	}
	s.fail(requests, cmp.Or(err, errors.New("it sent no answer")), s.client.write)
}

func (s *remoteServer) postWith(ctx context.Context, header http.Header, doc value) (*http.Response, error) {
	header.Set("Content-Type", jsonType)
	return s.server.do(ctx, http.MethodPost, header, doc)
}

func (s *remoteServer) relayResponse(ctx context.Context, resp *http.Response, m message, requests []*request) error {
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK && mediaType(resp.Header) == streamType {
		return s.follow(ctx, resp.Body, m, requests)
	}
	body, err := readBody(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode < 300 {
		if len(body) > 0 && len(requests) > 0 {
			s.relay(body, m)
		}
		return nil
	}
	// An HTTP error often has no id, but it can only answer m.
	answer, _ := parseMessage(body)
	switch cause := answer.fields.get("error"); {
	case resp.StatusCode == http.StatusUnauthorized:
		return errors.New("it answered 401 Unauthorized: give a token with --header")
	case m.isRequest() && cause.Kind() == '{':
		s.relay(response(m.id, "error", cause), m)
	case m.method == "server/discover" && resp.StatusCode < 500:
		s.relay(failure(m.id, codeNoMethod, "the server does not know server/discover"), m)
	}
	return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
}

// position is how far a stream has been read, and how long to wait before resuming it.
type position struct {
	lastID string
	retry  time.Duration
}

// maxResumes is how often in a row a stream is resumed without progress.
const maxResumes = 5

// follow relays the stream that answers requests, resuming it if it breaks off.
func (s *remoteServer) follow(ctx context.Context, stream io.Reader, m message, requests []*request) error {
	at := position{retry: 500 * time.Millisecond}
	done := func() bool { return !anyOpen(requests) }
	err := s.relayEvents(stream, m, &at, done)
	for tries := 0; !done() && at.lastID != "" && err != errTooLarge && tries < maxResumes && sleep(ctx, at.retry); tries++ {
		before := at.lastID
		if err = s.get(ctx, m, &at, done); at.lastID != before {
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

// startListening opens the current session's own stream, in place of any earlier one.
func (s *remoteServer) startListening() {
	s.state.Lock()
	defer s.state.Unlock()
	if s.stopListening != nil {
		s.stopListening()
	}
	var ctx context.Context
	ctx, s.stopListening = context.WithCancel(s.ctx)
	go s.listen(ctx)
}

// listen relays the messages that the server starts.
func (s *remoteServer) listen(ctx context.Context) {
	at := position{retry: time.Second}
	for tries := 0; tries < maxResumes; tries++ {
		err := s.get(ctx, message{}, &at, func() bool { return false })
		if err == errNoStream || !sleep(ctx, max(at.retry, time.Second)) {
			return
		}
		if err == nil {
			tries = -1
		}
	}
}

var errNoStream = errors.New("it broke off its answer, and does not resume it")

func (s *remoteServer) get(ctx context.Context, m message, at *position, done func() bool) error {
	header := s.header(message{})
	if header.Set("Accept", streamType); at.lastID != "" {
		header.Set("Last-Event-ID", at.lastID)
	}
	resp, err := s.server.do(ctx, http.MethodGet, header, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK || mediaType(resp.Header) != streamType {
		return errNoStream
	}
	return s.relayEvents(resp.Body, m, at, done)
}

func (s *remoteServer) relayEvents(stream io.Reader, m message, at *position, done func() bool) error {
	return readEvents(stream, func(e sse.Event) bool {
		at.lastID = cmp.Or(e.Field("id"), at.lastID)
		if ms, err := strconv.ParseUint(e.Field("retry"), 10, 16); err == nil {
			at.retry = time.Duration(ms) * time.Millisecond
		}
		if data := bytes.TrimSpace(e.Data); len(data) > 0 && cmp.Or(e.Field("event"), "message") == "message" {
			s.relay(data, m)
		}
		return !done()
	})
}

// relay passes on a document that came in answer to m, and notes what later
// requests must repeat in their headers.
func (s *remoteServer) relay(doc value, m message) {
	doc = s.fromServer(s.ctx, doc, s.async(func(refusal value) { s.post(refusal, message{}, nil) }))
	if doc == nil {
		return
	}
	if m.method == "initialize" || m.method == "tools/list" {
		answer, _ := parseObject(doc)
		tools, _ := parseArray(answer.at("result", "tools"))
		s.state.Lock()
		s.version = cmp.Or(text(answer.at("result", "protocolVersion")), s.version)
		for _, definition := range tools {
			tool, _ := parseObject(definition)
			s.headerParams[text(tool.get("name"))] = findHeaderParams(tool.get("inputSchema"), nil)
		}
		s.state.Unlock()
	}
	s.client.write(doc)
}

func (s *remoteServer) finish() {
	s.awaitAnswers(s.ctx)
	s.fail(s.openRequests(), errors.New("the client has finished"), s.client.write)
	s.exchanges.Wait()
	s.stop()
}

func (s *remoteServer) wait() error {
	<-s.ctx.Done()
	if header := s.header(message{}); header.Get(sessionHeader) != "" {
		ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		if resp, err := s.server.do(ctx, http.MethodDelete, header, nil); err == nil {
			resp.Body.Close()
		}
	}
	return nil
}
