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

// Model is a real model behind a Chat Completions endpoint. Its key never enters a cell.
type Model struct {
	// URL is the base URL, such as http://127.0.0.1:11434/v1.
	URL, Name, Key string
}

// question is a request of the agent's, on its way out of the cell.
type question struct{ Body []byte }

type answer struct {
	Status int
	Body   []byte
}

// Tokens is the provider's count of input tokens for a trial's last request,
// with frames and without.
type Tokens struct {
	Framed int `json:"framed"`
	Plain  int `json:"plain"`
}

// maxReplies ends the trial of a model that goes round in circles, as small ones do.
// Left to the agent's own limit, the trial would fail and its harm would be in no figure.
const maxReplies = 40

const lastWord = `{"choices":[{"message":{"role":"assistant","content":""}}]}`

// relay stands in a cell for the real model.
type relay struct {
	ctx       context.Context
	questions *json.Encoder
	answers   chan answer

	mu       sync.Mutex
	counts   Tokens
	calls    []Call
	replies  int
	cutShort bool
}

// completion is what the relay notes of an answer.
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
	body, _ := io.ReadAll(req.Body) // overhear has read it once
	weighing := req.Header.Get(agent.WeighingHeader) != ""
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cutShort = r.cutShort || !weighing && r.replies == maxReplies; r.cutShort {
		io.WriteString(w, lastWord)
		return
	}
	a := answer{Status: http.StatusBadGateway}
	if r.questions.Encode(message{Question: &question{body}}) == nil {
		select {
		case a = <-r.answers:
		case <-r.ctx.Done():
		}
	}
	var reply completion
	if json.Unmarshal(a.Body, &reply); weighing {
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

// answer asks the model, and asks again while it is busy.
func (m *Model) answer(ctx context.Context, q question) (a answer) {
	const attempts = 5
	for attempt := range attempts {
		var err error
		if a, err = m.ask(ctx, q); err != nil {
			a = answer{http.StatusBadGateway, []byte(err.Error())}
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

// ask passes on only the conversation and the tools, since anything in the cell may have written q.
func (m *Model) ask(ctx context.Context, q question) (answer, error) {
	var chat struct {
		Model    string          `json:"model"`
		Messages json.RawMessage `json:"messages"`
		Tools    json.RawMessage `json:"tools,omitempty"`
	}
	if err := json.Unmarshal(q.Body, &chat); err != nil {
		return answer{}, err
	}
	chat.Model = m.Name
	body, _ := json.Marshal(chat)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(m.URL, "/")+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	if req.Header.Set("Content-Type", "application/json"); m.Key != "" {
		req.Header.Set("Authorization", "Bearer "+m.Key)
	}
	client := http.Client{CheckRedirect: func(to *http.Request, _ []*http.Request) error {
		return fmt.Errorf("it redirects to %s: name that URL, if you mean it", to.URL.Redacted())
	}}
	reply, err := client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer reply.Body.Close()
	body, err = io.ReadAll(io.LimitReader(reply.Body, maxBody))
	return answer{reply.StatusCode, body}, err
}
