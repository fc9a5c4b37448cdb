package daemon

import (
	"context"
	"iter"

	"github.com/cordon/cordon/internal/event"
)

// Records yields a session's records whose Seq is above after, in order.
func (g *Guard) Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error] {
	return g.Store.Records(ctx, g.storedID(session), after)
}

// LogUninspected logs that a request's first event passed, or was refused,
// without a decision.
func (g *Guard) LogUninspected(ctx context.Context, req Request, verdict event.Verdict, cause string) {
	req.Session = g.storedID(req.Session)
	g.logUndecided(ctx, req, verdict, "not inspected: "+cause)
}
