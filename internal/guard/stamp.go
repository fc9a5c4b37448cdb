package guard

import (
	"context"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/otlp"
	"github.com/cordon/cordon/internal/guard/store"
)

// stamp is what a request adds to each of its records. It travels in the context, because
// a cordon.Session makes the records and serves many requests.
type stamp struct {
	endUser, traceparent, client string
	viaAPI                       bool
	started                      time.Time
	nobodyToAsk                  func(event.Event) bool
}

type stampKey struct{}

func withStamp(ctx context.Context, req Request) context.Context {
	s := stamp{endUser: store.StoredEndUser(req.EndUser), client: req.Client, viaAPI: req.ViaAPI, started: time.Now()}
	if parent, ok := otlp.ParseTraceparent(req.Traceparent); ok { // the standard says to ignore a bad one
		s.traceparent = parent.String()
	}
	return context.WithValue(ctx, stampKey{}, s)
}

// withAskCheck lets the record of an ask say whether it became a denial.
func withAskCheck(ctx context.Context, nobodyToAsk func(event.Event) bool) context.Context {
	s := stampOf(ctx)
	s.nobodyToAsk = nobodyToAsk
	return context.WithValue(ctx, stampKey{}, s)
}

func stampOf(ctx context.Context) stamp {
	s, _ := ctx.Value(stampKey{}).(stamp)
	return s
}

// stampingStore is the cordon.Store of a Guard's sessions.
type stampingStore struct {
	*store.Store
	guard *Guard
}

func (s stampingStore) Append(ctx context.Context, r event.Record) error {
	if nobodyToAsk := stampOf(ctx).nobodyToAsk; r.Decision.Verdict == event.Ask && nobodyToAsk != nil {
		r.Unasked = nobodyToAsk(r.Event)
	}
	return s.guard.record(ctx, r, s.Store.Append)
}

// record stamps r, stores it with add, and exports it.
func (g *Guard) record(ctx context.Context, r event.Record, add func(context.Context, event.Record) error) error {
	s := stampOf(ctx)
	r.EndUser, r.Traceparent, r.ViaAPI = s.endUser, s.traceparent, s.viaAPI
	g.reword(&r.Decision)
	err := add(ctx, r)
	if err == nil && g.Exporter != nil {
		g.Exporter.Export(spanOf(r, s))
	}
	return err
}

// spanOf leaves out prompts, arguments and results: the log is the place for those.
func spanOf(r event.Record, s stamp) otlp.Span {
	d, outcome := r.Decision, store.OutcomeOf(r)
	if r.Seq == 0 {
		outcome = store.Undecided
	}
	return otlp.Span{
		Name: "cordon " + string(r.Event.Kind), Traceparent: r.Traceparent, Start: s.started, End: time.Now(), Failed: outcome == store.Undecided,
		Attributes: map[string]string{
			"cordon.verdict": string(d.Verdict), "cordon.outcome": string(outcome), "cordon.shadowed": string(d.Shadowed),
			"cordon.rule": d.Rule, "cordon.reason": d.Reason, "cordon.answer": string(d.Answer), "cordon.client": s.client,
			"session.id": r.Session, "enduser.id": r.EndUser, "gen_ai.tool.name": r.Event.Tool, "gen_ai.tool.call.id": r.Event.CallID,
		},
	}
}
