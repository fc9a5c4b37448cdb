package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

const (
	// So many calls wait at most. A further ask comes back at once, as if approvals
	// were off, so that no agent can bury the real question under others.
	maxWaitingInSession = 16
	maxWaitingOfClient  = 64 // of a server, so that one cannot take the places of all
	maxWaiting          = 256

	// An answer may be given in another process, so the store is asked for it.
	pollEvery = 100 * time.Millisecond
	// answerMargin is the time that a wait leaves for the answer's way back.
	answerMargin = 2 * time.Second
)

// awaitApprovals replaces each ask about a call with what a person makes of it.
// It holds no lock meanwhile, so the session's other events go on.
func (g *Guard) awaitApprovals(ctx context.Context, s *session, req Request, decisions []event.Decision) error {
	if !req.AwaitApproval || !slices.ContainsFunc(decisions, func(d event.Decision) bool { return d.Verdict == event.Ask }) {
		return nil
	}
	s.mu.Lock()
	files, workspace := s.files, s.workspace
	s.mu.Unlock()
	settings, err := config.Settings(files)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	expires := now.Add(settings.ApprovalWait())
	ctxDeadline, _ := ctx.Deadline()
	for _, deadline := range []time.Time{req.Deadline, ctxDeadline} {
		if latest := deadline.Add(-answerMargin); !deadline.IsZero() && latest.Before(expires) {
			expires = latest.UTC()
		}
	}
	if !expires.After(now) {
		return nil
	}
	var waits sync.WaitGroup
	errs := make([]error, len(decisions))
	for i, e := range req.Events {
		if e.Kind != event.ToolCall || decisions[i].Verdict != event.Ask || !g.startWaiting(s, req.Client) {
			continue
		}
		waits.Go(func() {
			defer g.stopWaiting(s, req.Client)
			defer RecoverAs(&errs[i])
			question := store.Approval{Session: req.Session, Workspace: workspace, Client: req.Client, Decision: decisions[i], Time: now, Expires: expires}
			if decisions[i], errs[i] = g.approve(ctx, s, e, question); errs[i] == nil && req.Relay == nil {
				g.hooked.note(req.place(), e, decisions[i]) // so that the MCP proxy does not ask again
			}
		})
	}
	waits.Wait()
	return errors.Join(errs...)
}

// approve puts one call to a person, and records what came of it.
func (g *Guard) approve(ctx context.Context, s *session, call event.Event, question store.Approval) (_ event.Decision, err error) {
	lasting := context.WithoutCancel(ctx) // a caller that leaves is still on record
	question.Event = s.handle.Redact(call)
	if question.ID, err = g.Store.AddApproval(lasting, question); err != nil {
		return event.Decision{}, fmt.Errorf("asking for approval: %w", err)
	}
	g.wait(ctx, question)
	settled, err := g.Store.Settle(lasting, question.ID)
	if err != nil {
		return event.Decision{}, fmt.Errorf("waiting for approval: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	d, err := s.handle.Answer(lasting, call, question.Decision, settled.Answer, settled.By)
	if err == nil && d.Verdict == event.Allow && d.Answer == event.Always {
		if _, err = g.AddGrants(lasting, question.Decision.Grants...); err != nil {
			err = fmt.Errorf("the call was approved, but no lasting rule could be written: %w", err)
		}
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
		if a, err := g.Store.Approval(ctx, question.ID); err == nil && a.Answer != "" {
			return
		}
	}
}

// Drain ends every wait for an approval as unanswered, now and from now on.
func (g *Guard) Drain() { g.draining.Store(true) }

func (g *Guard) startWaiting(s *session, client string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.waiting >= maxWaitingInSession || g.waiting >= maxWaiting || client != "" && g.waitingOf[client] >= maxWaitingOfClient {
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
