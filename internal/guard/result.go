package guard

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
)

// hold keeps an approval's lease, until finish stores the decision that the call got.
// Whoever answered is told that, and not what they chose.
func (g *Guard) hold(ctx context.Context, question store.Approval) (finish func(event.Decision, error)) {
	held, release := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ; held.Err() == nil; pause(held, store.ApprovalLease/4) {
			g.Store.Renew(held, question) // a store that stays down ends the lease, as it should
		}
	})
	return func(d event.Decision, err error) {
		release()
		renewing.Wait()
		result, cause := resultOf(question.Decision, d, err)
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if failed := g.Store.SetResult(ctx, question.ID, result, g.redact(cause)); failed != nil && err == nil {
			fmt.Fprintln(os.Stderr, "cannot store an approval's result:", failed)
		}
	}
}

func resultOf(asked, d event.Decision, err error) (result event.Answer, cause string) {
	switch {
	case err != nil:
		return event.Refused, err.Error()
	case d.Verdict != event.Allow && d.Answer.Approves():
		return event.Refused, d.Reason
	case d.Answer.Approves() && d.Answer != event.Once && d.Answer != event.ForSession && len(asked.Grants) == 0:
		return event.Once, "No rule can allow this call, so none was written."
	}
	return d.Answer, ""
}
