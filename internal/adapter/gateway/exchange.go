package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/safefile"
)

// exchange is the state of one client request.
type exchange struct {
	*Gateway
	route
	w        http.ResponseWriter
	r        *http.Request
	target   *url.URL
	upstream http.RoundTripper
	client   client
	app      application
	memory   hop.Share
	masker   *masker
	// model and project are as the request names them, if it does.
	model, project string

	// structured is true if the client parses the reply's text.
	structured, offersTools bool

	body    []byte // as last sent to the provider
	session *session
	out     *streamWriter // nil until a stream has begun

	// attempt counts the model's earlier replies in this turn, which had only denied calls.
	attempt int
	report  report
	usage   Usage
	// estimate is the tokens that the budget was charged for the latest request.
	estimate int
	// released and denials are the calls of the model's latest reply.
	released int
	denials  []denial
	// shown is the request as the client sent it, if images are to be removed.
	shown []byte
	// written holds the model's own messages in shown, in order.
	written [][]byte
}

func (x *exchange) run() error {
	if err := x.requests.Take(x.client.caller); err != nil {
		return busy(err)
	}
	x.memory.Of = x.memories.GetOrPut(x.client.caller, &hop.Memory{Limit: maxBuffered})
	defer x.memory.Release()
	if err := x.readApplication(); err != nil {
		return err
	}
	switch {
	case x.purpose == webSocket:
		return unlogged{refusal{http.StatusUpgradeRequired, "the gateway does not carry WebSockets: use plain HTTP requests"}}
	case x.purpose == interaction:
		return refusal{http.StatusForbidden, "the gateway does not support Gemini's Interactions API, whose tool calls it cannot judge: " +
			"use generateContent (models.generate_content in the SDKs)"}
	case x.purpose == otherOnBedrock:
		return errOtherOnBedrock
	case x.purpose == uninspectable:
		return refusal{http.StatusForbidden, x.r.Method + " " + x.r.URL.Path + " could bring tool calls that the gateway cannot judge"}
	case x.dialect == nil && x.Contained != nil && x.r.Method == http.MethodPost:
		request, err := x.parse()
		if err != nil {
			return err
		}
		return x.forward(x.post(request.Bytes(), false))
	case x.dialect == nil:
		if x.purpose == unknown {
			x.logUninspected(event.Allow, "", x.r.Method+" "+x.r.URL.Path+" is not a request that the gateway reads")
		}
		return x.forward(x.roundTrip(x.outgoing()))
	}
	err := x.prepare()
	defer x.session.close()
	if err != nil {
		return err
	} else if x.purpose == auxiliary {
		return x.forward(x.post(x.body, false))
	}
	return x.runTurn()
}

func (x *exchange) forward(response *http.Response, err error) error {
	if err == nil {
		defer response.Body.Close()
		x.pass(response)
	}
	return err
}

// parse reads the request, and refuses one that the sandbox may not make.
func (x *exchange) parse() (request *tree.Node, err error) {
	if x.body, err = x.readRequest(); err != nil {
		return nil, err
	}
	request = tree.Build("{}")
	if len(x.body) > 0 {
		if request, err = tree.Parse(x.body); err != nil {
			return nil, refusal{http.StatusBadRequest, "the request is not JSON that the gateway can read: " + err.Error()}
		} else if !request.IsObject() {
			return nil, refusal{http.StatusBadRequest, "the request is not a JSON object"}
		}
	}
	if d, ok := x.dialect.(formatChecker); ok {
		if err := d.checkFormat(request); err != nil {
			return nil, err
		}
	}
	if err := x.checkModel(request); err != nil {
		return nil, err
	}
	return request, x.checkAbilities(request)
}

// prepare reads the request, finds its session and makes the body for the provider.
func (x *exchange) prepare() error {
	request, err := x.parse()
	if err != nil {
		return err
	}
	x.model, x.project = request.Get("model").Text(), request.Get("project").Text()
	x.findEndUser(request)
	c := &conversation{agent: x.client.agent, described: x.client.described, userRole: x.app.userRole, seed: x.seed}
	x.dialect.read(request, c)
	x.masker, x.structured, x.offersTools = x.newMasker(), c.structured, len(c.tools) > 0 || len(request.Get("tools").Items()) > 0
	if x.RemoveImages {
		x.shown, x.written = x.body, c.replies
	}
	if x.purpose == generation {
		manifests := x.manifestsOf(c)
		x.open(c, manifests)
		if err := x.withholdTools(request, manifests); err != nil {
			return err
		}
		x.session.addPendingResults(request)
		// A request without tools is a chat, or a helper task such as summarising a page that it sends in the
		// user's role. It is read only if the reply has a call.
		if len(c.tools) > 0 || c.acted || c.stored {
			x.session.startReading()
		}
	}
	x.rewrite(request, c)
	if x.dropUnboundThinking(request); request.Changed() {
		x.body = request.Bytes()
	}
	return nil
}

// runTurn sends the request, and retries while every call in the reply is denied.
func (x *exchange) runTurn() error {
	defer func() {
		if x.out != nil {
			x.out.close()
		}
	}()
	reply := x.dialect.newReply(x)
	attempts := maxAttempts
	if x.session.hooked {
		attempts = maxAttemptsWithHooks
	}
	var last answer
	for asked := range attempts {
		response, err := x.post(x.body, asked > 0)
		if err == nil && asked == 0 && x.unbindThinking(response) {
			response.Body.Close()
			response, err = x.post(x.body, true)
		}
		if err == nil && response.StatusCode/100 != 2 {
			if asked == 0 {
				return x.passFailure(response)
			}
			response.Body.Close()
			break // report the denial, not the failed retry
		} else if err != nil && asked > 0 {
			break
		} else if err != nil {
			return err
		}
		x.attempt, x.released, x.denials = asked, 0, nil
		if x.out != nil && x.holdsStream() {
			x.out.discard()
			reply = x.dialect.newReply(x)
		}
		reply.restart()
		if last, err = x.receive(response, reply); err != nil {
			return err
		}
		if x.released > 0 || len(x.denials) == 0 || !last.complete || !x.prepareRetry(reply, asked+2 == attempts) {
			break
		}
	}
	x.session.close() // the client's next request must find it
	if x.out != nil {
		if last.complete {
			reply.finishStream(x.notice())
		}
		x.out.release()
		return nil
	}
	reply.finishBody(last.doc, x.notice())
	if last.doc.Changed() {
		last.body = last.doc.Bytes()
	}
	x.copyHeader(last.Response)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(last.body)))
	x.w.WriteHeader(last.StatusCode)
	x.w.Write(last.body)
	return nil
}

// holdsStream reports whether the client gets only the last attempt, once that is whole. The texts
// of two attempts would not add up to one JSON value.
func (x *exchange) holdsStream() bool { return x.structured && x.offersTools }

func (x *exchange) passFailure(response *http.Response) error {
	defer response.Body.Close()
	if response.StatusCode/100 == 3 {
		return errors.New("it is a redirect, which would lead the client around the gateway")
	}
	x.session.close()
	x.pass(response)
	return nil
}

// prepareRetry makes the next request. No notice can stand in for structured output, so the
// last attempt at that must answer without a call.
func (x *exchange) prepareRetry(reply reply, last bool) bool {
	request, err := tree.Parse(x.body) // not kept, since few replies need it and streams are long
	if err != nil || !reply.retry(request, x.denials) {
		return false
	}
	if last && x.structured {
		x.dialect.forbidCalls(request)
	}
	x.body = request.Bytes()
	return true
}

// answer is one reply of the model. A stream has neither body nor doc.
type answer struct {
	*http.Response
	body     []byte
	doc      *tree.Node
	complete bool
}

// receive also detects a stream by its first bytes, since clients ignore the Content-Type.
func (x *exchange) receive(response *http.Response, reply reply) (a answer, err error) {
	defer response.Body.Close()
	defer x.countUsage()
	plain, err := x.decompress(response.Body, response.Header)
	if err != nil {
		return a, err
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	a.Response = response
	in := bufio.NewReader(&limited{Reader: plain, limit: maxStream})
	if x.isStream(response.Header, in) {
		a.complete, err = x.stream(response, in, reply)
		return a, err
	} else if x.out != nil {
		return a, errors.New("it is not a stream, as the one before was")
	}
	if a.body, err = io.ReadAll(x.hold(in)); err != nil || !bytes.ContainsRune(a.body, '{') {
		return a, err // no call without an object
	}
	text, _ := safefile.UTF8(a.body) // UTF-16 fails to parse
	if a.doc, err = tree.Parse(text); err != nil {
		return a, fmt.Errorf("it is not JSON: %w", err)
	}
	if err := checkKeyCase(a.doc); err != nil {
		return a, err
	}
	x.usage.read(a.doc)
	reply.filterBody(a.doc)
	a.complete = true
	return a, nil
}

func (x *exchange) isStream(h http.Header, in *bufio.Reader) bool {
	if own, ok := x.dialect.(framing); ok {
		return own.isStream(h)
	}
	return strings.HasPrefix(h.Get("Content-Type"), "text/event-stream") || startsStream(in)
}

func startsStream(in *bufio.Reader) bool {
	start, _ := in.Peek(len("event:"))
	return bytes.HasPrefix(start, []byte("data:")) || string(start) == "event:" || bytes.HasPrefix(start, []byte(":"))
}

const drainTimeout = 250 * time.Millisecond

func (x *exchange) stream(response *http.Response, in *bufio.Reader, reply reply) (complete bool, err error) {
	read, encode := readFrame, (*frame).bytes
	if own, ok := x.dialect.(framing); ok {
		read, encode = own.readFrame, own.encode
	}
	if x.out == nil {
		x.copyHeader(response)
		x.w.WriteHeader(response.StatusCode)
		x.out = &streamWriter{w: x.w, encode: encode, ping: x.dialect.ping(), every: x.KeepAlive, holding: x.holdsStream()}
		x.out.write(nil) // so that the headers go out
		if x.holdsStream() {
			x.out.keepAlive()
		}
	}
	var drain *time.Timer
	for {
		if drain == nil && reply.sawFinalEvent() { // reading to EOF lets the connection be reused, but must not delay the client
			drain = time.AfterFunc(drainTimeout, func() { response.Body.Close() })
			defer drain.Stop()
		}
		f, err := read(in)
		if err == io.EOF || err != nil && drain != nil {
			return reply.endOfStream(), nil
		} else if err == nil {
			x.usage.read(f.doc)
			err = reply.frame(f)
		}
		if err != nil {
			return false, err
		}
	}
}

func (x *exchange) logUninspected(verdict event.Verdict, tool, cause string) {
	req := x.firewallRequest("gateway", x.Workspace, event.Event{Kind: event.ToolCall, Tool: tool})
	if x.session != nil {
		req.Session = x.session.id
	}
	if tool == "" {
		req.Events[0].Tool = "gateway"
	}
	x.Firewall.LogUninspected(context.WithoutCancel(x.r.Context()), req, verdict, cause)
}
