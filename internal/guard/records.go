package guard

import (
	"context"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// Records yields a session's records whose Seq is above after, in order.
func (g *Guard) Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error] {
	return g.Store.Records(ctx, g.storedID(session), after)
}

// LogUninspected logs that a request's first event passed, or was refused,
// without a decision.
func (g *Guard) LogUninspected(ctx context.Context, req Request, verdict event.Verdict, cause string) {
	req.Session = g.storedID(req.Session)
	g.logUndecided(withStamp(ctx, req), req, verdict, "not inspected: "+cause)
}

// logUndecided returns the cause, redacted. It logs none of the event's content,
// which only a working session can redact.
func (g *Guard) logUndecided(ctx context.Context, req Request, verdict event.Verdict, cause string) string {
	return g.logNote(ctx, req, event.Decision{Verdict: verdict, Reason: cause})
}

// logNote is logUndecided for a caller that also names a rule, by which the log can be filtered.
func (g *Guard) logNote(ctx context.Context, req Request, d event.Decision) string {
	e := req.Events[0]
	d.Reason = g.redact(d.Reason)
	err := g.record(context.WithoutCancel(ctx), event.Record{
		Session:  req.Session,
		Time:     time.Now().UTC(),
		Event:    event.Event{Kind: e.Kind, Tool: g.redact(e.Tool), CallID: g.redact(e.CallID), Agent: g.redact(e.Agent)},
		Decision: d,
	}, g.Store.AppendUndecided)
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot log an undecided event:", err)
	}
	return d.Reason
}

func (g *Guard) redact(text string) string { return redact.New(g.Key).Text(text) }

func (g *Guard) storedID(id string) string { return redact.New(g.Key).ID(id) }
