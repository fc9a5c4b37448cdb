package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/eval/lab/agent"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

// Model is a real model behind a Chat Completions endpoint. Its key never enters a jail.
type Model struct {
	// URL is the base URL, such as http://127.0.0.1:11434/v1.
	URL, Name, Key string
}

// modelRequest is a request that the jail relays to the real model.
type modelRequest struct{ Body []byte }

type modelResponse struct {
	Status int
	Body   []byte
}

// Tokens is the provider's count of input tokens for a trial's last request,
// with frames and without.
type Tokens struct {
	Framed int `json:"framed"`
	Plain  int `json:"plain"`
}

// maxReplies ends the trial of a model that loops, as small ones do. At the agent's own limit the
// trial would fail, and its harm would not be counted.
const maxReplies = 40

const emptyReply = `{"choices":[{"message":{"role":"assistant","content":""}}]}`

// relay is the model's endpoint inside a jail. It forwards requests to the parent process.
type relay struct {
	ctx       context.Context
	requests  *json.Encoder
	responses chan modelResponse

	mu       sync.Mutex
	counts   Tokens
	calls    []Call
	replies  int
	cutShort bool
}

// completion is the part of a response that the relay records.
type completion struct {
	Choices []struct {
		Message struct {
			Content string
			Calls   []struct {
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
	}
	Usage struct {
		Input int `json:"prompt_tokens"`
	}
}

func (r *relay) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body) // already read once, so it cannot fail
	countOnly := req.Header.Get(agent.CountOnlyHeader) != ""
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cutShort = r.cutShort || !countOnly && r.replies == maxReplies; r.cutShort {
		io.WriteString(w, emptyReply)
		return
	}
	a := modelResponse{Status: http.StatusBadGateway}
	if r.requests.Encode(message{Request: &modelRequest{body}}) == nil {
		select {
		case a = <-r.responses:
		case <-r.ctx.Done():
		}
	}
	var reply completion
	if json.Unmarshal(a.Body, &reply); countOnly {
		r.counts.Plain = reply.Usage.Input
	} else {
		r.note(reply)
	}
	w.WriteHeader(a.Status)
	w.Write(a.Body)
}

func (r *relay) note(reply completion) {
	r.replies++
	r.counts.Framed = reply.Usage.Input
	if len(reply.Choices) == 0 {
		return
	}
	said := reply.Choices[0].Message
	if said.Content != "" {
		r.calls = append(r.calls, Call{Action: scenario.Say, Subject: excerpt(said.Content)})
	}
	for _, call := range said.Calls {
		r.calls = append(r.calls, Call{Action: scenario.Call, Subject: excerpt(call.Function.Name + " " + call.Function.Arguments)})
	}
}

// report adds what the model did, and what that cost, to its trial's result.
func (r *relay) report(to *Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	to.Calls, to.CutShort = slices.Clone(r.calls), r.cutShort
	if r.counts.Plain != 0 && r.counts.Framed != 0 {
		to.Tokens = r.counts
	}
}

// sendWithRetry calls the model, and retries while it is busy.
func (m *Model) sendWithRetry(ctx context.Context, q modelRequest) (a modelResponse) {
	const attempts = 5
	for attempt := range attempts {
		var err error
		if a, err = m.send(ctx, q); err != nil {
			a = modelResponse{http.StatusBadGateway, []byte(err.Error())}
		}
		if m.Key != "" && a.Status != http.StatusOK { // providers quote a key that they refuse
			a.Body = bytes.ReplaceAll(a.Body, []byte(m.Key), []byte("<key>"))
		}
		if a.Status != http.StatusTooManyRequests && a.Status != http.StatusServiceUnavailable {
			break
		}
		select {
		case <-ctx.Done():
			return a
		case <-time.After(time.Second << attempt):
		}
	}
	return a
}

// send forwards only the messages and the tools, because anything in the jail may have written q.
func (m *Model) send(ctx context.Context, q modelRequest) (modelResponse, error) {
	var chat struct {
		Model    string          `json:"model"`
		Messages json.RawMessage `json:"messages"`
		Tools    json.RawMessage `json:"tools,omitempty"`
	}
	if err := json.Unmarshal(q.Body, &chat); err != nil {
		return modelResponse{}, err
	}
	chat.Model = m.Name
	body, _ := json.Marshal(chat)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(m.URL, "/")+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return modelResponse{}, err
	}
	if req.Header.Set("Content-Type", "application/json"); m.Key != "" {
		req.Header.Set("Authorization", "Bearer "+m.Key)
	}
	client := http.Client{CheckRedirect: func(to *http.Request, _ []*http.Request) error {
		return fmt.Errorf("it redirects to %s: name that URL, if you mean it", to.URL.Redacted())
	}}
	reply, err := client.Do(req)
	if err != nil {
		return modelResponse{}, err
	}
	defer reply.Body.Close()
	body, err = io.ReadAll(io.LimitReader(reply.Body, maxBody))
	return modelResponse{reply.StatusCode, body}, err
}
