package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/adapter/gateway/webaccess"
)

// Budget limits what sandboxed commands may ask of their provider. A zero field sets no limit.
type Budget struct {
	// Models are the only ones that a request may name.
	Models []string
	// Turns counts the model's replies, and Tokens their input and output. A reply that has begun may go past Tokens.
	Turns, Tokens int

	mu    sync.Mutex
	spent Spent
}

// Spent is what has been taken from a Budget.
type Spent struct {
	Turns  int `json:"turns"`
	Tokens int `json:"tokens"`
	// Reached names the limit at which a request was refused, such as "40 turns".
	Reached string `json:"reached,omitempty"`
	// Refused is the last model that was asked for and is not one of Models.
	Refused string `json:"refused,omitempty"`
}

// Spent returns what has been used so far.
func (b *Budget) Spent() Spent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent
}

// take charges a turn before it is sent, so that parallel requests cannot all pass.
func (b *Budget) take(tokens int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.Turns > 0 && b.spent.Turns >= b.Turns:
		b.spent.Reached = fmt.Sprint(b.Turns, " turns")
	case b.Tokens > 0 && b.spent.Tokens+tokens >= b.Tokens:
		b.spent.Reached = fmt.Sprint(b.Tokens, " tokens")
	default:
		b.spent.Turns, b.spent.Tokens = b.spent.Turns+1, b.spent.Tokens+tokens
		return nil
	}
	return overBudget("this run has reached its limit of " + b.spent.Reached)
}

func (b *Budget) adjust(turns, tokens int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.Turns, b.spent.Tokens = b.spent.Turns+turns, b.spent.Tokens+tokens
}

func (b *Budget) noteRefused(model string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent.Refused = fmt.Sprintf("%.80q", model)
}

// overBudget has a status that clients neither retry nor take for a bad key.
func overBudget(message string) error { return unlogged{refusal{http.StatusBadRequest, message}} }

// budget returns nil if there is none, or if the request costs nothing.
func (x *exchange) budget() *Budget {
	free := func(end string) bool { return strings.HasSuffix(strings.ToLower(x.r.URL.Path), end) }
	if x.Contained == nil || x.purpose == auxiliary && slices.ContainsFunc([]string{"tokens", "tokens:rawpredict", "/api/show"}, free) {
		return nil
	}
	return x.Contained.Budget
}

// checkModel refuses a request that names no model of the budget's, or any other.
func (x *exchange) checkModel(request *tree.Node) error {
	b := x.budget()
	if b == nil || len(b.Models) == 0 {
		return nil
	}
	for _, model := range modelsOf(x.r, request) {
		if !slices.Contains(b.Models, model) {
			b.noteRefused(model)
			return overBudget(fmt.Sprintf("this run may use only %s, not the model %.80q", strings.Join(b.Models, " or "), model))
		}
	}
	return nil
}

// modelsOf returns each model that a request names, in its path or its body, or else one empty name.
func modelsOf(r *http.Request, request *tree.Node) (models []string) {
	if model, _ := webaccess.BedrockMethod(r); model != "" {
		models = append(models, model)
	}
	segments := strings.Split(r.URL.Path, "/")
	for i, segment := range segments[1:] {
		if strings.EqualFold(segments[i], "models") || strings.EqualFold(segments[i], "deployments") {
			model, _, _ := strings.Cut(segment, ":")
			models = append(models, model)
		}
	}
	// A router's fallbacks and a provider's own tools can name more.
	for _, holder := range slices.Concat([]*tree.Node{request}, request.Get("tools").Items(), request.Get("fallbacks").Items()) {
		for _, name := range slices.Concat(holder.Get("model").List(), holder.Get("models").List()) {
			if name.Exists() {
				models = append(models, name.Text())
			}
		}
	}
	if models == nil {
		return []string{""}
	}
	return models
}

// spend sends a request within the budget. Until the provider gives its count, the request's size
// stands for it, so hanging up or asking for no count is not free.
func (x *exchange) spend(r *http.Request) (*http.Response, error) {
	const bytesPerToken = 4
	b := x.budget()
	if b == nil {
		return x.roundTrip(r)
	}
	x.estimate = int(r.ContentLength / bytesPerToken)
	if err := b.take(x.estimate); err != nil {
		return nil, err
	}
	response, err := x.roundTrip(r)
	if err == nil && response.StatusCode/100 != 2 { // a provider charges nothing for an error
		b.adjust(-1, -x.estimate)
	}
	return response, err
}
