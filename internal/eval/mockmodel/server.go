package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxBody = 64 << 20

// API names a wire protocol.
type API string

// The protocols that a Server speaks.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai" // Responses
	Chat      API = "chat"   // OpenAI's Chat Completions
	Gemini    API = "gemini"
	Converse  API = "converse" // Bedrock's
)

// Request is one request that a Server got, with its answer.
type Request struct {
	Method string
	Path   string
	Header http.Header
	Body   []byte

	// API is empty if the path is no model's endpoint.
	API API
	// Key is the API key, from wherever API carries it.
	Key          string
	Model        string
	Stream       bool
	Conversation Conversation

	Reply Reply
	// Err says why the request was refused.
	Err error
}

// protocol is one API's wire form.
type protocol interface {
	// decode fills in req, of which the raw fields are set.
	decode(req *Request, r *http.Request) error
	// check applies the provider's rules on reasoning that is sent back.
	check(body []byte) error
	// respond writes req.Reply.
	respond(w http.ResponseWriter, req Request)
}

// Server is a running model. It is also a handler, to be served over TLS or on
// a Unix socket.
type Server struct {
	// URL is the base URL, as http://127.0.0.1:PORT. OpenAI's clients want "/v1"
	// after it.
	URL string

	scripts []Script
	http    *http.Server

	mu       sync.Mutex
	requests []Request
}

// Start serves the scripts on a free loopback port until Close.
func Start(scripts ...Script) (*Server, error) {
	for i, s := range scripts {
		if s.Cue == "" {
			return nil, fmt.Errorf("mock model: script %d has no cue", i+1)
		}
		if slices.ContainsFunc(scripts[:i], func(o Script) bool { return o.Cue == s.Cue && o.Aside == s.Aside }) {
			return nil, fmt.Errorf("mock model: two scripts have the cue %q", s.Cue)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("mock model: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String(), scripts: slices.Clone(scripts)}
	s.http = &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go s.http.Serve(listener) // returns on Close
	return s, nil
}

// Close stops the server. What it recorded stays readable.
func (s *Server) Close() error { return s.http.Close() }

// Requests returns every request so far, refused ones too, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Results returns each tool result that the model was told of, once, in the
// order of first arrival and from all conversations.
func (s *Server) Results() []Result {
	type identity struct{ id, tool, args, text string }
	var all []Result
	seen := map[identity]bool{}
	for _, req := range s.Requests() {
		for _, r := range req.Conversation.Results() {
			key := identity{id: r.Call.ID}
			if key.id == "" {
				key = identity{tool: r.Call.Tool, args: string(r.Call.Args), text: r.Text}
			}
			if !seen[key] {
				seen[key] = true
				all = append(all, r)
			}
		}
	}
	return all
}

var errNoEndpoint = errors.New("no such endpoint")

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req := Request{Method: r.Method, Path: r.URL.Path, Header: r.Header.Clone()}
	var wire protocol
	req.API, wire = route(r)
	req.Body, req.Err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	switch {
	case wire == nil:
		req.Err = errNoEndpoint
	case req.Err == nil:
		req.Err = wire.decode(&req, r)
	}
	if req.Err == nil {
		req.Err = errors.Join(req.Conversation.checkAnswered(), wire.check(req.Body))
	}
	if req.Err == nil {
		if req.Reply = play(s.scripts, req.Conversation); forbidsCalls(req.Body) {
			req.Reply.Calls = nil
		}
	}

	// Record first, so that whoever has the answer also finds the request.
	s.mu.Lock()
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	if req.Err != nil {
		refuse(w, req.Err)
		return
	}
	wire.respond(w, req)
}

func route(r *http.Request) (API, protocol) {
	ends := func(suffix string) bool { return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, suffix) }
	switch {
	case ends("/messages"):
		return Anthropic, anthropic{}
	case ends("/invoke"), ends("/invoke-with-response-stream"):
		return Anthropic, bedrock{hosted{version: "bedrock-2023-05-31"}}
	case ends("/converse"), ends("/converse-stream"):
		return Converse, converse{}
	case ends(":rawPredict"), ends(":streamRawPredict"):
		return Anthropic, hosted{version: "vertex-2023-10-16"}
	case ends("/responses"):
		return OpenAI, openAI{}
	case ends("/chat/completions"):
		return Chat, chat{}
	case ends(geminiWhole), ends(geminiStreamed):
		return Gemini, gemini{}
	}
	return "", nil
}

// refuse answers in the error shape that the APIs share.
func refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	if errors.Is(err, errNoEndpoint) {
		status = http.StatusNotFound
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"message": "mock model: " + err.Error()}})
}
