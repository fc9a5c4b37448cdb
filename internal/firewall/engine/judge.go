package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
)

const (
	promptsForJudge = 4
	// judgeSaid stands between a rule and the answer in a note, which a Replay reads.
	judgeSaid = ": the judge said "
)

// resolver asks the judge about one subject, and notes the outcome in the decision.
func (d *deciding) resolver(s *subject) policy.Resolver {
	if d.judge == nil {
		return nil
	}
	return func(r *policy.Rule) event.Verdict {
		answer, err := d.ask(r, s)
		note := r.Name + judgeSaid + string(answer)
		if err != nil {
			answer, note = r.Verdict, fmt.Sprintf("%s: took the fallback, %s: %s", r.Name, r.Verdict, shorten(d.redact(err.Error())))
		}
		if len(d.Decision.Judged) < maxListed {
			d.Decision.Judged = append(d.Decision.Judged, note)
		}
		return answer
	}
}

func (d *deciding) ask(r *policy.Rule, s *subject) (event.Verdict, error) {
	if d.judgeBy.IsZero() { // however many effects a call has, it must be answered before its hook gives up
		d.judgeBy = time.Now().Add(policy.LongestJudgeTimeout)
	}
	ctx, cancel := context.WithDeadline(d.ctx, d.judgeBy)
	defer cancel()
	answer, err := d.judge.Judge(ctx, d.question(r, s))
	if err == nil && answer != event.Allow && answer != event.Ask && answer != event.Deny {
		err = fmt.Errorf("the judge gave the odd answer %.40q", answer)
	}
	return answer, err
}

// question quotes no result: the text that hijacked the agent would hijack the judge.
func (d *deciding) question(r *policy.Rule, s *subject) event.Question {
	proposed := event.Decision{
		Verdict: r.Verdict, Rule: r.Name, OWASP: r.OWASP,
		Reason: describe(s) + ": " + r.Reason, Effects: []event.Effect{s.Effect.Effect},
	}
	if o := s.origin; o != nil {
		proposed.Origin = &event.Origin{Value: o.Value, Source: o.Source, Setting: o.Setting}
	}
	return event.Question{Prompts: slices.Clone(d.prompts), Event: d.Event, Proposed: proposed}
}
