package guard

import (
	"context"
	"errors"

	"github.com/cordon/cordon/internal/base/event"
)

// Answer is what a caller's own human said about a call.
type Answer struct {
	Said event.Answer
	By   string
	// MayBeAgent says that the agent could have sent this. It then cannot allow anything
	// for a session that a hook, a proxy or the approval queue guards.
	MayBeAgent bool
}

// Answer records the answer to the one call in req, for a caller that put the ask to a
// person itself. The verdict is Allow or Deny. The question is taken from the session's
// records, so a call that has no open ask there is denied.
func (g *Guard) Answer(ctx context.Context, req Request, answer Answer) (Reply, error) {
	if len(req.Events) != 1 || req.Events[0].Kind != event.ToolCall {
		return Reply{}, errors.New("an answer is to one tool call")
	}
	req.answer, req.AwaitApproval = &answer, false
	return g.Inspect(ctx, req)
}

func (g *Guard) conclude(ctx context.Context, s *session, req Request, call event.Event) (event.Decision, error) {
	asked, allViaAPI, err := g.openAsk(ctx, s, call)
	if err != nil {
		return event.Decision{}, err
	}
	if asked.Verdict != event.Ask {
		const cause = "The answer does not count: this session has no unanswered ask about this call."
		return event.Decision{Verdict: event.Deny, Reason: g.logUndecided(ctx, req, event.Deny, cause)}, nil
	}
	if a := req.answer; a.MayBeAgent && !allViaAPI && a.Said != event.Once && a.Said.Approves() {
		const cause = `The answer does not count: a hook, a proxy or the approval queue guards this session, so "session" needs an application's token.`
		return event.Decision{Verdict: event.Deny, Reason: g.logUndecided(ctx, req, event.Deny, cause)}, nil
	}
	return s.handle.Answer(ctx, call, asked, req.answer.Said, req.answer.By)
}

// openAsk returns the latest ask about call, or the zero value if each has had its answer.
// It also reports whether all the session's records are marked ViaAPI.
func (g *Guard) openAsk(ctx context.Context, s *session, call event.Event) (asked event.Decision, allViaAPI bool, _ error) {
	if err := s.handle.Resume(ctx); err != nil { // to redact the call as it was then
		return asked, false, err
	}
	call = s.handle.Redact(call)
	open, allViaAPI := 0, true
	for r, err := range g.Store.Records(ctx, s.id, 0) {
		allViaAPI = allViaAPI && r.ViaAPI
		switch {
		case err != nil:
			return event.Decision{}, false, err
		case !isSameCall(r.Event, call):
		case r.Decision.Answer != "" && call.CallID != "": // however often it was inspected
			open = 0
		case r.Decision.Answer != "":
			open = max(0, open-1)
		case r.Decision.Verdict == event.Ask, r.Decision.Verdict == event.Allow && s.forgotten: // see askIfResultMissed
			asked = r.Decision
			asked.Verdict = event.Ask
			open++
		}
	}
	if open == 0 {
		return event.Decision{}, allViaAPI, nil
	}
	return asked, allViaAPI, nil
}

func isSameCall(a, b event.Event) bool {
	return a.Kind == b.Kind && a.Tool == b.Tool && a.Server == b.Server && a.Agent == b.Agent &&
		callKey(a.Dir, a, a.CallID) == callKey(b.Dir, b, b.CallID)
}
