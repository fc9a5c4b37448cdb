// Package guard keeps sessions alive between requests. A [Guard] finds a request's
// session, follows the policy files as they change, records each decision in the
// store, and waits for approvals.
//
// One runs in the supervisor of "cordon run", one in the per-user daemon, and one in
// "cordon serve". Package daemon carries requests to it from other processes.
package guard

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/otlp"
	"github.com/cordon/cordon/internal/guard/store"
)

// Guard is the Handler for all of a user's sessions. It keeps in memory only
// what it can rebuild from Store, and follows the policy files as they change.
type Guard struct {
	Dirs       config.Dirs
	Store      *store.Store
	Key        []byte
	IsRegistry func(host string) bool
	// Adjust, if set, has the last word on each session's options.
	Adjust func(*cordon.SessionOptions)
	// Extra, if set, gives a policy file that comes before all others.
	Extra func() config.File
	// Reword, if set, fits a block's grants and remedy to the place, before it is logged or shown.
	Reword func(*event.Decision)
	// Observe, if set, is told of each decision.
	Observe func(*cordon.Session, event.Decision)
	// Attendant, if set, is shown each approval.
	Attendant Attendant
	// Service, if set, makes this a server's Guard. It takes its policy from there,
	// and opens no file that a request names.
	Service *Service
	// Exporter, if set, gets a span for each record.
	Exporter *otlp.Exporter

	mu        sync.Mutex
	sessions  map[string]*session
	hooked    hookedCalls
	waiting   int            // calls, for approval
	waitingOf map[string]int // the same, by client
	draining  atomic.Bool
	erasure   atomic.Int64 // the last that DropErased is done with
	// built is the policy that was built last, which the next session most likely has too.
	built atomic.Pointer[builtPolicy]
}

// longestDecision ends the wait for a database that has gone silent.
const longestDecision = 2 * time.Minute

// Inspect implements Handler. What it cannot decide, it logs as undecided.
func (g *Guard) Inspect(ctx context.Context, req Request) (Reply, error) {
	if req.Session == "" || g.Service == nil && !filepath.IsAbs(req.Workspace) || len(req.Events) == 0 {
		return Reply{}, errors.New("a request needs a session, an absolute workspace and an event")
	}
	if err := store.CheckName("a session's ID", req.Session); err != nil {
		return Reply{}, err
	}
	s := g.acquire(req.Session)
	defer g.release(s)
	req.Session = s.id
	ctx = withStamp(ctx, req)
	// The model reads a result whether or not the caller stays for the decision.
	deciding, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestDecision)
	defer cancel()
	deciding = withAskCheck(deciding, func(e event.Event) bool { return g.nobodyToAsk(ctx, s, req, e) })
	reply, err := g.decideAfresh(deciding, s, req)
	if err == nil {
		err = g.awaitApprovals(ctx, s, req, reply.Decisions)
	}
	if err == nil && !req.Deadline.IsZero() && time.Now().After(req.Deadline) {
		err = errors.New("the decision came after the hook's deadline")
	}
	if errors.Is(err, store.ErrErased) { // its names must not come back into the log
		req = Request{Session: store.ErasureSession, Events: []event.Event{{Kind: req.Events[0].Kind}}}
		ctx = withStamp(ctx, req)
	}
	if err != nil {
		return Reply{}, errors.New(g.logUndecided(ctx, req, event.Deny, err.Error()))
	}
	return reply, nil
}

func (g *Guard) decide(ctx context.Context, s *session, req Request) (reply Reply, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer RecoverAs(&err)
	if s.handle != nil && req.Asked != nil {
		return Reply{Decisions: []event.Decision{*req.Asked}}, nil
	}
	if s.handle == nil {
		if err := g.open(ctx, s, req); err != nil {
			return Reply{}, err
		}
	}
	// The start may have been lost to a fault, or with the store. Under a supervisor,
	// the command holds no secrets and its paths are not to be trusted.
	if (s.blank || req.Events[0].Kind == event.SessionStart) && g.Adjust == nil && g.Service == nil {
		addOwnSecrets(s.handle, req, s.workspace)
		s.blank = false
	}
	if reply.Notices, err = g.noticeOfPruning(ctx, s, req); err != nil {
		return Reply{}, err
	}
	if err := s.handle.SetVars(req.Vars); err != nil {
		return Reply{}, err
	}
	broken := g.reload(s, req)
	for _, e := range req.Events {
		// A broken policy stops calls. Text is still recorded, under the last
		// good policy, so that its origin is known once the file is mended.
		if broken != nil && (e.Kind == event.ToolCall || e.Kind == event.ManifestSeen) {
			return Reply{}, broken
		}
		d, err := g.inspect(ctx, s, req, e)
		if err != nil {
			return Reply{}, err
		}
		g.reword(&d)
		if g.Observe != nil {
			g.Observe(s.handle, d)
		}
		reply.Decisions = append(reply.Decisions, g.askIfResultMissed(ctx, s, req, e, d))
	}
	switch kind := req.Events[0].Kind; {
	case broken != nil && (kind == event.SessionStart || kind == event.UserPrompt):
		reply.Notices = append(reply.Notices, g.redact(broken.Error())+". Every tool call is stopped until that is mended.")
	case kind == event.SessionStart:
		reply.Notices = append(reply.Notices, s.policy.Ignored()...)
		if g.Adjust == nil && g.Service == nil { // a supervisor has said so itself
			reply.Notices = append(reply.Notices, g.Dirs.Misnamed(s.workspace)...)
		}
	}
	return reply, nil
}

// askIfResultMissed turns Allow into Ask when an earlier result was not recorded.
func (g *Guard) askIfResultMissed(ctx context.Context, s *session, req Request, e event.Event, d event.Decision) event.Decision {
	if e.Kind != event.ToolCall || d.Verdict != event.Allow || d.Answer != "" || !s.forgotten && !req.Missed {
		return d
	}
	const cause = "Cordon missed an earlier result, so it could not decide who asked for this. It asks until the user's next prompt"
	return event.Decision{Verdict: event.Ask, Reason: g.logUndecided(ctx, req, event.Ask, cause)}
}
