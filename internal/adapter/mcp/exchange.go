package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/cordon/cordon/internal/adapter/sse"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/hop"
)

// exchange is one HTTP request and its response.
type exchange struct {
	listener *listener
	*conversation
	w http.ResponseWriter
	r *http.Request

	requests []*request
	// answers holds the proxy's own answers until it is known whether the response is a stream.
	answers []value
	// begun is set once the status is sent, streaming if the body is events, and
	// resumable if the client can fetch the rest of those with another request.
	begun, streaming, resumable bool
}

func (x *exchange) admit(doc value) (forward value) {
	// A forwarded request can outlive its connection, since streams can be resumed. One that is being judged cannot.
	ctx, cancel := context.WithCancel(context.WithoutCancel(x.r.Context()))
	defer context.AfterFunc(x.r.Context(), cancel)()
	forward, x.requests = x.fromClient(ctx, doc, x)
	return forward
}

func (x *exchange) answer(m value) {
	if x.streaming {
		x.writeEvent(sse.Event{Data: m})
	} else {
		x.answers = append(x.answers, m)
	}
}

func (x *exchange) ask(m value) {
	x.stream()
	x.answer(m)
}

// stream makes the response a stream of events.
func (x *exchange) stream() {
	if x.streaming {
		return
	}
	x.w.Header().Set("Content-Type", streamType)
	x.w.WriteHeader(http.StatusOK)
	x.begun, x.streaming = true, true
	http.NewResponseController(x.w).Flush()
	for _, m := range x.answers {
		x.answer(m)
	}
}

func (x *exchange) writeEvent(e sse.Event) {
	x.w.Write(encodeEvent(e))
	http.NewResponseController(x.w).Flush()
}

func (x *exchange) writeBody(status int, contentType string, body []byte) {
	if len(body) > 0 {
		x.w.Header().Set("Content-Type", contentType)
	}
	x.w.WriteHeader(status)
	x.w.Write(body)
	x.begun = true
}

// answerLocally ends an exchange with only the proxy's own answers.
func (x *exchange) answerLocally() {
	switch {
	case x.begun:
	case len(x.answers) == 0:
		x.writeBody(http.StatusAccepted, "", nil)
	case len(x.answers) > 1:
		x.writeBody(http.StatusOK, jsonType, array(x.answers...))
	default:
		status := http.StatusOK
		if m, _ := parseMessage(x.answers[0]); m.id == nil {
			status = http.StatusBadRequest
		}
		x.writeBody(status, jsonType, x.answers[0])
	}
}

// abandon ends the requests that the server has left open.
func (x *exchange) abandon(err error) {
	x.fail(x.requests, cmp.Or(err, errors.New("it sent no answer")), x.answer)
	if !x.begun && len(x.answers) == 0 && err != nil {
		x.writeBody(http.StatusBadGateway, "text/plain", fmt.Appendf(nil, "MCP server %s: %v\n", x.Name, err))
	}
	x.answerLocally()
}

func (x *exchange) relay(body value) error {
	header := endToEnd(x.r.Header)
	header.Del("Accept-Encoding") // the transport asks for what it can decode
	resp, err := x.listener.server.do(x.r.Context(), x.r.Method, header, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if hop.Coding(resp.Header) != "" {
		return errors.New("its answer is compressed in a way that was not asked for")
	}
	switch id := cmp.Or(resp.Header.Get(sessionHeader), header.Get(sessionHeader)); {
	case resp.StatusCode == http.StatusNotFound, resp.StatusCode < 300 && x.r.Method == http.MethodDelete:
		x.listener.sessions.Take(id)
	case resp.StatusCode < 300 && id != "":
		x.listener.sessions.GetOrPut(id, x.conversation)
	}
	maps.Copy(x.w.Header(), endToEnd(resp.Header))
	if resp.StatusCode == http.StatusOK && mediaType(resp.Header) == streamType {
		return x.relayEvents(resp)
	}
	doc, err := readBody(resp.Body)
	if err != nil {
		return err
	}
	return x.relayBody(resp, doc)
}

func (x *exchange) relayEvents(resp *http.Response) error {
	x.stream()
	return readEvents(resp.Body, func(e sse.Event) bool {
		x.resumable = x.resumable || e.Field("id") != "" && x.r.Header.Get(sessionHeader) != ""
		if data := bytes.TrimSpace(e.Data); len(data) > 0 {
			e.Data = x.fromServer(x.r.Context(), data, x.refuse)
		}
		x.writeEvent(e)
		return true
	})
}

func (x *exchange) relayBody(resp *http.Response, doc value) error {
	contentType := jsonType
	m, _ := parseMessage(doc)
	switch {
	case len(doc) == 0:
	case resp.StatusCode < 300 || m.fields.get("jsonrpc") != nil:
		if doc = x.fromServer(x.r.Context(), doc, x.refuse); doc == nil && len(x.requests) > 0 {
			return errors.New("its answer cannot be read")
		}
	default: // a plain HTTP error, which a client may still show its model
		if _, err := x.record(x.r.Context(), event.Event{}, string(doc), true); err != nil {
			return errors.New(undecided(err))
		}
		if m.fields.get("result") != nil || mediaType(resp.Header) != jsonType {
			contentType = "text/plain; charset=utf-8"
		}
	}
	switch {
	case !x.streaming && len(x.answers) == 0:
		x.writeBody(resp.StatusCode, contentType, doc)
	case resp.StatusCode >= 300 && m.fields.get("jsonrpc") == nil:
		return fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	case len(doc) > 0:
		eachMessage(doc, func(m value) value { x.answer(m); return nil })
	}
	return nil
}

// refuse answers a request of the server's, as the client would have.
func (x *exchange) refuse(m value) {
	header := http.Header{"Accept": {jsonType + ", " + streamType}, "Content-Type": {jsonType}}
	for _, name := range []string{sessionHeader, versionHeader, "Authorization"} {
		if v := x.r.Header.Get(name); v != "" {
			header.Set(name, v)
		}
	}
	ctx, cancel := context.WithTimeout(x.r.Context(), decideTimeout)
	defer cancel()
	if resp, err := x.listener.server.do(ctx, http.MethodPost, header, m); err == nil {
		resp.Body.Close()
	}
}

// endToEnd returns the headers that are not about one connection or one body.
func endToEnd(h http.Header) http.Header {
	h = h.Clone()
	hop.DropHeaders(h)
	h.Del("Content-Length")
	h.Del("Expect")
	return h
}
