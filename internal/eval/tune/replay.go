package tune

import (
	"context"
	"fmt"
	"iter"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/engine"
	"github.com/cordon/cordon/internal/guard/store"
)

// Replayed is a recorded decision beside the one that is made now.
type Replayed struct {
	event.Record
	Workspace string
	Now       event.Decision
}

// Differs reports whether the verdict, the shadow verdict or the rule changed.
func (r Replayed) Differs() bool {
	was, now := r.Decision, r.Now
	return was.Verdict != now.Verdict || was.Shadowed != now.Shadowed || was.Rule != now.Rule
}

// Stricter reports whether the new verdict is stricter. Shadow verdicts break a tie.
func (r Replayed) Stricter() bool { return stricter(r.Now, r.Decision) }

// Milder is the opposite of Stricter.
func (r Replayed) Milder() bool { return stricter(r.Decision, r.Now) }

func stricter(a, b event.Decision) bool {
	return a.Verdict.Stricter(b.Verdict) || a.Verdict == b.Verdict && enforced(a).Stricter(enforced(b))
}

// Replay re-evaluates the decisions that q selects, one session at a time. Unselected records still
// build the session's state. Home is used for sessions whose records name no home folder.
func Replay(ctx context.Context, log Log, q store.Query, policies Policies, home string) iter.Seq2[Replayed, error] {
	return func(yield func(Replayed, error) bool) {
		sessions, err := selected(ctx, log, q)
		if err != nil {
			yield(Replayed{}, err)
			return
		}
		for _, s := range sessions {
			stopped := false
			err := s.replay(ctx, log, policies, home, func(r Replayed) bool {
				stopped = !yield(r, nil)
				return !stopped
			})
			if stopped || err != nil && !yield(Replayed{}, fmt.Errorf("session %s: %w", s.id, err)) {
				return
			}
		}
	}
}

// selection is the records of one session that a query selects.
type selection struct {
	id, workspace, client string
	seqs                  map[int64]bool
	last                  int64
}

func selected(ctx context.Context, log Log, q store.Query) (sessions []*selection, _ error) {
	byID := map[string]*selection{}
	q.All = true
	for entry, err := range log.Log(ctx, q) {
		if err != nil {
			return nil, err
		}
		if entry.Outcome == store.Undecided || entry.Outcome == store.Erased || bySandbox(entry.Record) {
			continue
		}
		s := byID[entry.Session]
		if s == nil {
			s = &selection{id: entry.Session, workspace: entry.Workspace, client: entry.Client, seqs: map[int64]bool{}}
			byID[s.id], sessions = s, append(sessions, s)
		}
		s.seqs[entry.Seq], s.last = true, entry.Seq
	}
	return sessions, nil
}

func (s *selection) replay(ctx context.Context, log Log, policies Policies, home string, yield func(Replayed) bool) error {
	rules, err := policies(s.workspace, s.client)
	if err != nil {
		return err
	}
	replay, err := engine.NewReplay(engine.Setup{Workspace: s.workspace, Home: home})
	if err != nil {
		return err
	}
	var seq int64
	for record, err := range log.Records(ctx, s.id, 0) {
		// A gap means that the session was pruned while in use, so its state cannot be rebuilt.
		if seq++; err != nil || record.Seq > s.last || record.Seq != seq {
			return err
		}
		now, judged, err := replay.Next(ctx, rules, record)
		if err != nil || judged && s.seqs[record.Seq] && !yield(Replayed{record, s.workspace, now}) {
			return err
		}
	}
	return nil
}
