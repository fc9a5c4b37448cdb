package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/store"
	"github.com/cordon/cordon/internal/guard/webhook"
)

// webhookOf returns nil if the policy names none. Nothing is ever sent unsigned.
func webhookOf(settings *policy.Policy) (*webhook.Endpoint, error) {
	w := settings.ApprovalWebhook()
	if w.URL == "" {
		return nil, nil
	}
	endpoint, err := webhook.New(w.URL, os.Getenv(w.SecretVariable))
	if err != nil {
		return nil, fmt.Errorf("the approvals' webhook cannot be signed: $%s %w", w.SecretVariable, err)
	}
	return endpoint, nil
}

// announce tells a webhook of an approval, until stop is called. If that fails, the call
// waits all the same, since the console can still answer it.
func (g *Guard) announce(ctx context.Context, to *webhook.Endpoint, req Request, id string) (stop func()) {
	if to == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := g.post(ctx, to, id)
		if err == nil {
			return
		}
		if _, gone := g.Store.Approval(context.WithoutCancel(ctx), id); gone == nil { // nothing is logged of an erased session
			g.logNote(ctx, req, event.Decision{Verdict: event.Ask, Rule: webhookFailedRule, Reason: "The approvals' webhook was not delivered: " + err.Error()})
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// post sends the approval as it is stored, which is with its workspace redacted too.
func (g *Guard) post(ctx context.Context, to *webhook.Endpoint, id string) error {
	a, err := g.Store.Approval(context.WithoutCancel(ctx), id)
	if err != nil {
		return err
	}
	body, err := json.Marshal(struct {
		Type      string         `json:"type"`
		Timestamp time.Time      `json:"timestamp"`
		Data      store.Approval `json:"data"`
	}{"approval.requested", a.Time, a.Public()})
	if err != nil {
		return err
	}
	return to.Send(ctx, "msg_"+id, body)
}
