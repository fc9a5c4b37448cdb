package issue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

// maxRetriages is how many later triages an issue may have before only a maintainer can start one.
const maxRetriages = 3

// triageOnCommand triages an issue. The command approves no work, whatever triage says.
func (g *gate) triageOnCommand(a approval) error {
	comments, err := g.client.Comments(g.ctx, g.thread.Number)
	if err != nil {
		return fmt.Errorf("reading the comments: %w", err)
	}
	g.withhold(g.ticket.Approver + " asked only for triage")
	g.ticket.Approver = ""
	return g.triageAgain(a.command, comments)
}

// reportersComment triages again if the comment answers a question of triage's.
func (g *gate) reportersComment(c *github.Comment) error {
	comments, err := g.client.Comments(g.ctx, g.thread.Number)
	if err != nil {
		return fmt.Errorf("reading the comments: %w", err)
	}
	var last note
	later, taken := 0, false
	for _, n := range ownNotes(comments, g.Account) {
		switch {
		case n.Kind == replyNote:
			taken = n.State != stateWaiting
		case n.Kind != triageNote, n.Key == fmt.Sprint(c.ID): // a re-run
			continue
		default:
			later++
		}
		last = n
	}
	switch {
	case last.Verdict != verdictNeedsInfo || taken:
		return g.ignore("it is no command, and triage is waiting for no answer")
	case later >= maxRetriages:
		return g.ignore(fmt.Sprintf("the issue has been triaged again %d times", later))
	}
	order, err := g.lastOrder(comments)
	if err != nil {
		return err
	} else if order == Stop {
		return g.ignore("a maintainer has stopped the work here")
	}
	if err := g.autoDispatch(g.thread.User); err != nil || !g.ticket.Answer {
		return err
	}
	if !g.Triage || order == Triage { // a maintainer's command led to the question, and that approves nothing
		g.ticket.Approver = ""
		g.withhold("only triage was asked for")
	}
	return g.triageAgain(c, comments)
}

// triageAgain adds triage, with the comments so far, to the decision that has been recorded.
func (g *gate) triageAgain(trigger *github.Comment, comments []github.Comment) error {
	if _, err := g.selectComments(approval{command: trigger}, comments, time.Time{}); err != nil {
		return err
	}
	if g.ticket.Snapshot.size() > maxSnapshot {
		return g.tooLarge()
	}
	g.ticket.Task, g.ticket.Triage, g.ticket.Trigger = Implement, true, trigger.ID
	return nil
}

// triageAnswer is triage's verdict and reply, for the thread.
func (pub Publisher) triageAnswer(a answer) string {
	return join(fmt.Sprintf("Triage said `%s`.", a.verdict), pub.blocked(a.blocked), pub.signed(Triage, a.text))
}

// replyAfterLaterTriage posts a note of its own. Rewriting the first one would notify nobody, and would
// let a reporter replace the hash by which an edit is noticed.
func (pub Publisher) replyAfterLaterTriage(ctx context.Context, a answer, failure error) error {
	m := marker{Kind: triageNote, Key: fmt.Sprint(pub.Ticket.Trigger), Verdict: a.verdict}
	return errors.Join(failure, pub.post(ctx, m, pub.waiting(a, failure)))
}
