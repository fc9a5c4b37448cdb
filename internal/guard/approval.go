package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
	"github.com/cordon/cordon/internal/guard/webhook"
)

const (
	// So many calls wait at most. A further ask comes back at once and says
	// why, so that no agent can bury the real question under others.
	maxWaitingInSession = 16
	maxWaitingOfClient  = 64 // of a server, so that one cannot take the places of all
	maxWaiting          = 256

	// An answer may be given in another process, so the store is asked for it.
	pollEvery = 100 * time.Millisecond
	// answerMargin is the time that a wait leaves for the answer's way back.
	answerMargin = 2 * time.Second
)

// The log files what keeps a question from a person under these names, as if they were rules.
const (
	queueFullRule     = "approval-queue-full"
	webhookFailedRule = "approval-webhook-failed"
)

// waiter is one call that waits for a person.
type waiter struct {
	req Request // with that call alone
	// handle is the one that asked. If an erasure resets the session, the store refuses its answer.
	handle  *cordon.Session
	webhook *webhook.Endpoint
}

// awaitApprovals replaces each ask about a call with what a person makes of it.
// It holds no lock meanwhile, so the session's other events go on.
func (g *Guard) awaitApprovals(ctx context.Context, s *session, req Request, decisions []event.Decision) error {
	if !req.AwaitApproval || !slices.ContainsFunc(decisions, func(d event.Decision) bool { return d.Verdict == event.Ask }) {
		return nil
	}
	s.mu.Lock()
	files, workspace, handle := s.files, s.workspace, s.handle
	s.mu.Unlock()
	if handle == nil {
		return store.ErrErased
	}
	settings, err := config.Settings(files)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	expires := g.endOfWait(ctx, settings, req, now)
	if !expires.After(now) {
		return nil
	}
	hook, err := webhookOf(settings)
	if err != nil {
		return err
	}
	var waits sync.WaitGroup
	errs := make([]error, len(decisions))
	for i, e := range req.Events {
		if e.Kind != event.ToolCall || decisions[i].Verdict != event.Ask {
			continue
		}
		w := waiter{req, handle, hook}
		w.req.Events = req.Events[i : i+1]
		if !g.startWaiting(s, req.Client) {
			decisions[i].Reason = "The approval queue is full, so nobody was asked. " + decisions[i].Reason
			g.logNote(ctx, w.req, event.Decision{Verdict: event.Ask, Rule: queueFullRule, Reason: decisions[i].Reason})
			continue
		}
		waits.Go(func() {
			defer g.stopWaiting(s, req.Client)
			defer RecoverAs(&errs[i])
			question := store.Approval{Session: req.Session, Workspace: workspace, Client: req.Client, Decision: decisions[i], Time: now, Expires: expires}
			if decisions[i], errs[i] = g.approve(ctx, s, w, question); errs[i] == nil && req.Relay == nil {
				g.hooked.note(req.place(), e, decisions[i]) // so that the MCP proxy does not ask again
			}
		})
	}
	waits.Wait()
	return errors.Join(errs...)
}

// endOfWait returns when an ask of req that starts to wait now must stop. If that is not
// after now, nobody can be asked.
func (g *Guard) endOfWait(ctx context.Context, settings *policy.Policy, req Request, now time.Time) time.Time {
	expires := now.Add(g.Patience(settings))
	ctxDeadline, _ := ctx.Deadline()
	for _, deadline := range []time.Time{req.Deadline, ctxDeadline} {
		if latest := deadline.Add(-answerMargin); !deadline.IsZero() && latest.Before(expires) {
			expires = latest.UTC()
		}
	}
	return expires
}

// nobodyToAsk reports whether an ask about e will reach no person, and so is a denial.
// The caller holds s.mu.
func (g *Guard) nobodyToAsk(ctx context.Context, s *session, req Request, e event.Event) bool {
	if e.Kind != event.ToolCall || !req.AwaitApproval {
		return e.Screen != nil // the MCP proxy withholds without asking
	}
	settings, err := config.Settings(s.files)
	now := time.Now()
	g.mu.Lock()
	full := g.queueIsFull(s, req.Client)
	g.mu.Unlock()
	return err != nil || full || !g.endOfWait(ctx, settings, req, now).After(now)
}

// approve puts one call to a person, and judges it again with the answer.
func (g *Guard) approve(ctx context.Context, s *session, w waiter, question store.Approval) (event.Decision, error) {
	call, stamp := w.req.Events[0], stampOf(ctx)
	question.Event, question.EndUser, question.Traceparent = w.handle.Redact(call), stamp.endUser, stamp.traceparent
	return g.put(ctx, w.webhook, w.req, question, func(settled store.Approval) (event.Decision, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := w.handle.SetVars(w.req.Vars); err != nil { // other requests have set theirs meanwhile
			return event.Decision{}, err
		}
		return w.handle.Answer(context.WithoutCancel(ctx), call, question.Decision, settled.Answer, settled.By)
	})
}

// put stores a question, waits for its answer, has decide make a decision of that, and records what came of it.
func (g *Guard) put(ctx context.Context, hook *webhook.Endpoint, req Request, question store.Approval,
	decide func(settled store.Approval) (event.Decision, error),
) (d event.Decision, err error) {
	lasting := context.WithoutCancel(ctx) // a caller that leaves is still on record
	question.Run = g.Dirs.Run
	if question.ID, err = g.Store.AddApproval(lasting, question); err != nil {
		return event.Decision{}, fmt.Errorf("asking for approval: %w", err)
	}
	finish := g.hold(lasting, question)
	defer func() { finish(d, err) }()
	if g.Attendant != nil {
		done := g.Attendant.Ask(question)
		defer func() {
			result, _ := resultOf(question.Decision, d, err)
			done(result, d.AnsweredBy)
		}()
	}
	defer RecoverAs(&err)
	stop := g.announce(ctx, hook, req, question.ID)
	g.wait(ctx, question)
	stop()
	settled, err := g.Store.Settle(lasting, question.ID)
	if err != nil {
		return event.Decision{}, erasedIfMissing(err)
	}
	if d, err = decide(settled); err == nil && d.Verdict == event.Allow {
		err = g.keep(lasting, question, d.Answer)
	}
	return d, err
}

// wait returns once there is an answer, or no use in waiting for one.
func (g *Guard) wait(ctx context.Context, question store.Approval) {
	ctx, cancel := context.WithDeadline(ctx, question.Expires)
	defer cancel()
	for polls := 0; !g.draining.Load() && pause(ctx, pollEvery) == nil; polls++ {
		if polls%int(heartbeatEvery/pollEvery) == 0 {
			Heartbeat(ctx)
		}
		if a, err := g.Store.Approval(ctx, question.ID); errors.Is(err, store.ErrNotFound) || err == nil && a.Answer != "" {
			return
		}
	}
}

// Drain ends every wait for an approval as unanswered, now and from now on.
func (g *Guard) Drain() { g.draining.Store(true) }

// queueIsFull needs g.mu.
func (g *Guard) queueIsFull(s *session, client string) bool {
	return s.waiting >= maxWaitingInSession || g.waiting >= maxWaiting || client != "" && g.waitingOf[client] >= maxWaitingOfClient
}

func (g *Guard) startWaiting(s *session, client string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.queueIsFull(s, client) {
		return false
	}
	if g.waitingOf == nil {
		g.waitingOf = map[string]int{}
	}
	g.waitingOf[client]++
	s.waiting++
	g.waiting++
	return true
}

func (g *Guard) stopWaiting(s *session, client string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waitingOf[client]--
	s.waiting--
	g.waiting--
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
