package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/policy"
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
	q := event.Question{Prompts: slices.Clone(d.prompts), Event: d.Event, Proposed: event.Decision{Effects: []event.Effect{s.Effect.Effect}}}
	d.explain(&q.Proposed, policy.Block{Rule: r, Verdict: r.Verdict}, s)
	answer, err := d.judge.Judge(ctx, q)
	if err == nil && answer != event.Allow && answer != event.Ask && answer != event.Deny {
		err = fmt.Errorf("the judge gave the odd answer %.40q", answer)
	}
	return answer, err
}
