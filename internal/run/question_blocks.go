package run

import (
	"errors"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/guard"
)

// mostOffers bounds the blocks that the terminal offers to lift. The oldest make room.
const mostOffers = 20

// offer lets the user lift a block that has happened. Nothing waits for that.
func (q *questions) offer(layer string, b block) {
	if q.prompt == nil || len(b.Grants) == 0 || q.hosts.wasRefused(b.Grants[0]) {
		return
	}
	question := q.word(event.Event{}, b.Decision, false, func(answer event.Answer) error { return q.lift(layer, b, answer) })
	question.Title = "The sandbox blocked " + b.target
	question.Facts = append(question.Facts, "", "Nothing waits for this. Once it is allowed, the command has to try again.")
	question.Moot = func() bool { return q.isGranted(b.Grants[0]) }
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.offers = append(q.offers, question); len(q.offers) > mostOffers {
		q.prompt.Withdraw(q.offers[0], `Later blocks have taken its place. "cordon log" still has it.`)
		q.offers = slices.Delete(q.offers, 0, 1)
	}
	q.prompt.Post(question)
}

func (q *questions) extent(scope grant.Scope) grant.Extent {
	return grant.Extent{Scope: scope, Workspace: q.s.Workspace, Run: q.s.Dirs.Run}
}

func (q *questions) lift(layer string, b block, answer event.Answer) error {
	scope, ok := map[event.Answer]grant.Scope{event.ForRun: grant.Run, event.ForWorkspace: grant.Workspace, event.Always: grant.Always}[answer]
	if !ok {
		return nil
	}
	outcome, err := guard.Grants{Dirs: q.s.Dirs}.Allow(q.s.ctx, q.extent(scope), b.Grants...)
	if err != nil {
		return err
	}
	b.Answer, b.AnsweredBy = answer, atTerminal
	q.logLifted(layer, b)
	for _, short := range outcome.Shortfalls {
		if short.Run.ID == q.s.Dirs.Run {
			return errors.New("it is allowed from the next run on, but not in this one: " + short.Why)
		}
	}
	return nil
}

// logLifted puts in the audit log who allowed what.
func (q *questions) logLifted(layer string, b block) {
	j := q.s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	b.Verdict = event.Allow
	j.record(layer, &b)
}

// isGranted reports whether the user has made that very grant, in whichever way.
func (q *questions) isGranted(g grant.Grant) bool {
	g.Workspace = ""
	return slices.ContainsFunc([]grant.Scope{grant.Run, grant.Workspace, grant.Always}, func(scope grant.Scope) bool {
		entries, _ := guard.Grants{Dirs: q.s.Dirs}.List(q.s.ctx, q.extent(scope)) // what cannot be read allows nothing
		return slices.Contains(entries, g)
	})
}
