package judge

import (
	"context"

	"github.com/cordon/cordon/internal/base/event"
)

// AgentModel is the model that an agent talks to, as the gateway between them can reach it.
type AgentModel struct {
	// ID differs between models and between accounts, which must not share answers.
	ID string
	// Ask returns the model's text in a new conversation that has no tools.
	Ask func(ctx context.Context, instructions, question string) (string, error)
}

type agentModelKey struct{}

// WithAgentModel returns a context in which model is available as the judge.
// It is asked only if the policy says so.
func WithAgentModel(ctx context.Context, model AgentModel) context.Context {
	return context.WithValue(ctx, agentModelKey{}, model)
}

func (m AgentModel) judge(ctx context.Context, q event.Question) (event.Verdict, error) {
	text, err := m.Ask(ctx, instructions(), questionText(q))
	if err != nil {
		return "", err
	}
	return wordVerdict(text)
}
