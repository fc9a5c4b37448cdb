package guard

import (
	"context"
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/store"
)

// Attendant is a run's own way to its user, beside the console and "cordon approve". Like
// them, it answers through the store, so the first answer wins.
type Attendant interface {
	// Patience is how long a question may wait if the policy does not say. It is zero if nobody is there.
	Patience() time.Duration
	// Ask shows an approval until done is called with what came of it, just before the call goes on.
	Ask(store.Approval) (done func(result event.Answer, by string))
}

// Patience is how long a question that starts now may wait.
func (g *Guard) Patience(settings *policy.Policy) time.Duration {
	if g.Attendant == nil || settings.SetsApprovals() {
		return settings.ApprovalWait()
	}
	return g.Attendant.Patience()
}

// AwaitGrant asks whether to lift a block of the sandbox, and stores its grants as the answer says.
// What Once allows is for the Attendant to bring about.
func (g *Guard) AwaitGrant(ctx context.Context, settings *policy.Policy, question store.Approval) (event.Decision, error) {
	hook, err := webhookOf(settings)
	if err != nil {
		return event.Decision{}, err
	}
	req := Request{Session: question.Session, Workspace: question.Workspace, Events: []event.Event{question.Event}}
	return g.put(ctx, hook, req, question, func(settled store.Approval) (event.Decision, error) {
		d := question.Decision
		if d.Verdict, d.Answer, d.AnsweredBy = event.Deny, settled.Answer, settled.By; d.Answer.Approves() {
			d.Verdict = event.Allow
		}
		return d, nil
	})
}

// keep stores the grants of a question for as long as its answer says.
func (g *Guard) keep(ctx context.Context, question store.Approval, answer event.Answer) (err error) {
	grants := question.Decision.Grants
	to := grant.Extent{Scope: grant.Run, Workspace: question.Workspace, Run: question.Run}
	switch {
	case len(grants) == 0, answer == event.Once:
	case answer == event.Always:
		_, err = g.AddGrants(ctx, grants...)
	case answer == event.ForWorkspace:
		to.Scope = grant.Workspace
		_, err = Grants{Dirs: g.Dirs}.Allow(ctx, to, grants...)
	// A session remembers its own answers, but the sandbox knows no sessions.
	case answer == event.ForRun, question.Run != "" && grants[0].Kind != grant.Exception && grants[0].Kind != grant.Call:
		_, err = Grants{Dirs: g.Dirs}.Allow(ctx, to, grants...)
	}
	if err != nil {
		return fmt.Errorf("the call was approved, but no lasting rule could be written: %w", err)
	}
	return nil
}
