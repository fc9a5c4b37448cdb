package run

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

const (
	mostNames, mostHeld = 10_000, 8
	// longestPass ends a "once" whose end nobody reports. The command can see to that.
	longestPass = 10 * time.Minute
)

// heldHosts decides which connections wait for an answer, and keeps what "once" has opened.
//
// A connection waits only if the run's command line or one of the agent's calls names its host. Nobody
// names the host of a program's telemetry, so that is refused at once and holds up no build.
type heldHosts struct {
	mu      sync.Mutex
	named   map[string]bool
	waiting map[grant.Grant]*heldHost
	refused []grant.Grant
	passes  []*pass
}

// heldHost is one question, which all connections to its host wait for.
type heldHost struct {
	settled chan struct{}
	pass    *pass // after "once"
	users   int
	giveUp  func()
}

// pass opens hosts for one call, or for the connections that waited.
type pass struct {
	rules []egress.Rule
	call  event.Event
	until time.Time
}

func (h *heldHosts) noteNames(texts ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.named == nil || len(h.named) > mostNames {
		h.named = map[string]bool{}
	}
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(strings.ToLower(text), endsName) {
			if len(word) <= 254 && len(h.named) <= mostNames {
				h.named[strings.TrimSuffix(word, ".")] = true
			}
		}
	}
}

func endsName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789._-", r)
}

// callDecided notes the hosts of a call that may now run.
func (h *heldHosts) callDecided(d event.Decision) {
	for _, e := range d.Effects {
		if d.Verdict != event.Deny && (e.Kind == event.Fetch || e.Kind == event.Send) {
			h.noteNames(e.Target)
		}
	}
}

func (h *heldHosts) wasRefused(g grant.Grant) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.refused, g)
}

// open needs mu.
func (h *heldHosts) open(call event.Event, grants []grant.Grant) *pass {
	p := &pass{call: call, until: time.Now().Add(longestPass)}
	for _, g := range grants {
		if pattern, err := host.ParsePattern(g.Value); err == nil && g.Kind == grant.Host {
			p.rules = append(p.rules, egress.Rule{Host: pattern})
		}
	}
	h.passes = append(h.passes, p)
	return p
}

// passCall opens the hosts of a call that was allowed once, until its result comes.
func (q *questions) passCall(call event.Event, grants []grant.Grant) {
	q.hosts.mu.Lock()
	defer q.hosts.mu.Unlock()
	q.hosts.open(call, grants)
}

// endPasses closes what was open for the calls whose results are among events.
func (h *heldHosts) endPasses(events []event.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.passes = slices.DeleteFunc(h.passes, func(p *pass) bool {
		return slices.ContainsFunc(events, func(e event.Event) bool {
			return p.call.Kind == event.ToolCall && e.Kind == event.ToolResult && e.CallID == p.call.CallID && (e.CallID != "" || e.Tool == p.call.Tool)
		})
	})
}

// openRules returns the policy's rules, and those for what "once" has opened.
func (s *supervisor) openRules() ([]egress.Rule, error) {
	rules, err := s.rules()
	h := &s.questions.hosts
	h.mu.Lock()
	defer h.mu.Unlock()
	h.passes = slices.DeleteFunc(h.passes, func(p *pass) bool { return time.Now().After(p.until) })
	for _, p := range h.passes {
		rules = slices.Concat(rules, p.rules)
	}
	return rules, err
}

// hold is the proxy's Await.
func (q *questions) hold(ctx context.Context, d egress.Decision) (release func()) {
	held := q.join(d)
	if held == nil {
		return func() {}
	}
	select {
	case <-held.settled:
	case <-ctx.Done():
	}
	return func() {
		h := &q.hosts
		h.mu.Lock()
		defer h.mu.Unlock()
		if held.users--; held.users == 0 {
			held.giveUp()
			h.passes = slices.DeleteFunc(h.passes, func(p *pass) bool { return p == held.pass })
		}
	}
}

// join returns the question that a connection is to wait for, or nil. It asks if nobody has yet.
func (q *questions) join(d egress.Decision) *heldHost {
	h, key := &q.hosts, d.Grants[0]
	h.mu.Lock()
	defer h.mu.Unlock()
	held := h.waiting[key]
	if held == nil {
		if key.Kind != grant.Host || !h.named[d.Host.Name] || len(h.waiting) >= mostHeld || !q.prompt.Attended() {
			return nil
		}
		ctx, cancel := context.WithCancel(q.s.ctx)
		held = &heldHost{settled: make(chan struct{}), giveUp: cancel}
		h.waiting[key] = held
		q.s.servers.Go(func() { h.settle(d, held, q.askAboutHost(ctx, d)) })
	}
	held.users++
	return held
}

func (h *heldHosts) settle(d egress.Decision, held *heldHost, answer event.Answer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer close(held.settled)
	delete(h.waiting, d.Grants[0])
	switch answer {
	case event.Once:
		if held.users > 0 {
			held.pass = h.open(event.Event{}, d.Grants)
		}
	case event.Refused:
		h.refused = append(h.refused, d.Grants[0])
		fallthrough
	case event.Unanswered: // a client that retries must not ask again
		delete(h.named, d.Host.Name)
	}
}

// askAboutHost returns "" if nobody was asked. The proxy then blocks and reports as usual.
func (q *questions) askAboutHost(ctx context.Context, d egress.Decision) event.Answer {
	g, err := q.s.guard()
	if err != nil {
		return ""
	}
	files, filesErr := g.Dirs.Files(q.s.Workspace)
	settings, err := config.Settings(files)
	target := d.Grants[0].Value
	if filesErr != nil || err != nil || g.Patience(settings) == 0 || redact.New(g.Key).Text(target) != target {
		return ""
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { // "cordon allow" is an answer too
		for tick := time.Tick(time.Second / 2); !q.isGranted(d.Grants[0]); {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
		}
		cancel()
	}()
	args, _ := json.Marshal(map[string]string{"host": target}) // strings cannot fail
	now, call := time.Now().UTC(), event.Event{Kind: event.ToolCall, Tool: policy.SandboxTool + "network", Args: args}
	decided, err := g.AwaitGrant(ctx, settings, store.Approval{
		Session: q.s.Dirs.Run, Workspace: q.s.Workspace, Event: call, Time: now, Expires: now.Add(g.Patience(settings)),
		Decision: event.Decision{Verdict: event.Ask, Rule: d.Rule, Reason: d.Reason, Grants: d.Grants, Remedy: grant.Command(d.Grants...)},
	})
	if err != nil {
		return event.Unanswered // whoever answered is told why
	} else if decided.Verdict == event.Allow {
		q.logLifted("network", block{Decision: decided, target: target})
	}
	return decided.Answer
}
