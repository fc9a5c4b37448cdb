// Package mcp is a proxy for the Model Context Protocol. It stands between a
// client and one server, shows the firewall what passes, and carries out the
// verdicts. It holds no rule of its own.
//
// Messages are relayed byte for byte, unless a verdict changes them. A conversation decides what to
// relay; the transports only move bytes.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/guard"
)

const (
	// decideTimeout bounds the wait for a verdict, and approveTimeout that for the user.
	decideTimeout  = 30 * time.Second
	approveTimeout = 10 * time.Minute
)

// messageRate applies to each sender below. Answers to open requests do not count.
var messageRate = throttle.Rate{Of: "messages", PerSecond: 5000, Burst: 20_000}

const clientSender, serverSender, httpSender = "client", "server", "HTTP"

// Proxy guards one server.
type Proxy struct {
	// Name is the server's name in pins, policies and the log.
	Name     string
	Firewall guard.Handler
	// Session is the request that events are put into: its session, workspace,
	// home and secrets.
	Session guard.Request
	// Log takes messages for the user, and the server's own. Several goroutines write to it.
	Log io.Writer

	starting sync.Mutex
	started  bool

	// listed holds the names of the tools that the firewall has let pass.
	listed sync.Map
	pages  toolPages
	rounds rounds

	limiter  throttle.Limiter
	limiting sync.Once
	// bodies counts the requests that Serve holds.
	bodies hop.Memory
	// writeTimeout replaces hop.WriteTimeout for a server's command, in tests.
	writeTimeout time.Duration
}

func (p *Proxy) messages() *throttle.Limiter {
	p.limiting.Do(func() { p.limiter.Rate = messageRate })
	return &p.limiter
}

// inspect returns a decision on each event.
func (p *Proxy) inspect(ctx context.Context, relay guard.Relay, awaitApproval bool, events ...event.Event) ([]event.Decision, error) {
	ctx, cancel := guard.WithIdleTimeout(ctx, decideTimeout)
	defer cancel()
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	req := p.Session
	req.Events, req.Relay, req.AwaitApproval = events, &relay, awaitApproval
	reply, err := p.Firewall.Inspect(ctx, req)
	if err == nil && len(reply.Decisions) != len(events) {
		err = errors.New("the firewall's reply is incomplete")
	}
	return reply.Decisions, err
}

// start opens the session, which teaches it the user's secrets.
func (p *Proxy) start(ctx context.Context) error {
	p.starting.Lock()
	defer p.starting.Unlock()
	if p.started {
		return nil
	}
	req := p.Session
	req.Events, req.Relay = []event.Event{{Kind: event.SessionStart, Server: p.Name}}, new(guard.Relay)
	reply, err := p.Firewall.Inspect(ctx, req)
	for _, notice := range reply.Notices {
		p.logf("%s", notice)
	}
	p.started = err == nil
	return err
}

// logf writes a line for the user. Its arguments may be hostile.
func (p *Proxy) logf(format string, args ...any) {
	fmt.Fprintf(p.Log, "cordon: %s: %s\n", printable.Line(p.Name), printable.Line(fmt.Sprintf(format, args...)))
}

func undecided(cause error) string {
	return fmt.Sprintf("Cordon could not decide: %s. This is a fault, not a denial. The user can fix it from another terminal: "+
		"`cordon policy` checks the policy files, `cordon daemon stop` resets the daemon.", printable.Line(cause.Error()))
}
