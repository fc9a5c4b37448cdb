package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/issue/github"
)

// Gate decides what an event may start. It changes nothing on GitHub, and any
// error makes it undecided.
func Gate(ctx context.Context, client *github.Client, settings policy.Issues, e github.Event) Ticket {
	g := newGate(ctx, client, settings)
	g.event = e
	g.ticket.Time, g.ticket.Branch = time.Now().UTC().Truncate(time.Second), e.Repository.DefaultBranch
	if err := g.decide(); err != nil {
		g.ticket = Ticket{Decision: Undecided, Reason: err.Error()}
	}
	g.ticket.Hash = g.ticket.Snapshot.Hash()
	return g.ticket
}

// gate is the state of one decision. Every path ends in run, withhold, ignore or an error.
type gate struct {
	policy.Issues
	ctx     context.Context
	client  *github.Client
	event   github.Event
	thread  github.Issue
	writers map[string]bool
	ticket  Ticket
}

func newGate(ctx context.Context, client *github.Client, settings policy.Issues) *gate {
	return &gate{ctx: ctx, client: client, Issues: settings, writers: map[string]bool{}}
}

func (g *gate) record(d Decision, answer bool, reason string) error {
	g.ticket.Decision, g.ticket.Answer, g.ticket.Reason = d, answer, reason
	return nil
}

func (g *gate) run(reason string) error      { return g.record(Run, true, reason) }
func (g *gate) withhold(reason string) error { return g.record(Withheld, true, reason) }

// ignore withholds without a reply, so that strangers cannot make Cordon post spam.
func (g *gate) ignore(reason string) error { return g.record(Withheld, false, reason) }

func (g *gate) decide() error {
	e := g.event
	thread, step := e.Issue, g.issueEvent
	switch e.Name {
	case "issues":
	case "issue_comment":
		step = g.commentEvent
	case "pull_request", "pull_request_target":
		thread, step = e.Pull, g.pullEvent
	case "pull_request_review", "pull_request_review_comment":
		thread, step = e.Pull, g.reviewEvent
	default:
		return g.ignore(fmt.Sprintf("the event %.40q starts nothing", e.Name))
	}
	if thread == nil {
		return fmt.Errorf("the %s event holds no issue or pull request", e.Name)
	}
	if g.startSnapshot(*thread); thread.State == "closed" {
		return g.ignore("the thread is closed")
	}
	g.ticket.Asked = thread.Updated
	if c := cmp.Or(e.Review, e.Comment); c != nil {
		g.ticket.Asked = cmp.Or(c.Submitted, c.Created)
	}
	return step()
}

// startSnapshot copies the thread as the event has it. That is what the sender saw; the live text may
// differ.
func (g *gate) startSnapshot(thread github.Issue) {
	g.thread = thread
	g.ticket.Snapshot = Snapshot{Repository: g.client.Repository, Number: thread.Number, Title: thread.Title, Author: thread.User.Login, Body: thread.Body}
}

func (g *gate) issueEvent() error {
	g.ticket.Task = Implement
	switch e := g.event; e.Action {
	case "opened", "reopened", "":
		return g.newIssue()
	case "labeled":
		if !strings.EqualFold(e.Label.Name, g.Label) {
			return g.ignore(fmt.Sprintf("the label is not %q", g.Label))
		}
		// A label proves nothing by itself: triage access can apply one, and so can an issue form, as
		// the issue's author.
		if ok, err := g.approvedBy(e.Sender); !ok {
			return err
		}
		return g.approvedIssue(approval{at: g.thread.Updated})
	case "edited":
		return g.ignore("an edit starts nothing: the new text needs a new approval")
	}
	return g.ignore(fmt.Sprintf("the action %.40q starts nothing", g.event.Action))
}

func (g *gate) newIssue() error {
	if forDiscussion(g.Command, g.thread.Body) {
		// A stranger could use this to avoid the note that shows hidden text.
		if trusted, err := g.trusts(g.thread.User); err != nil {
			return err
		} else if trusted {
			return g.ignore("the issue is for discussion")
		}
	}
	if err := g.autoDispatch(g.thread.User); err != nil || !g.Triage || !g.ticket.Answer {
		return err
	}
	// Only earlier issues count, so that concurrent runs in a flood agree on the number.
	opened := cmp.Or(g.thread.Created, g.ticket.Time)
	trusted, err := g.trusts(g.thread.User)
	earlier := 0
	if err == nil && !trusted {
		earlier, err = g.client.OpenedBefore(g.ctx, g.thread.Number, opened.Add(-24*time.Hour), g.TriagePerDay)
	}
	if err != nil {
		return fmt.Errorf("counting the day's issues: %w", err)
	}
	if g.ticket.Triage = trusted || earlier < g.TriagePerDay; !g.ticket.Triage {
		return g.withhold(fmt.Sprintf("triage has reached its cap of %d a day", g.TriagePerDay))
	}
	return nil
}

// autoDispatch applies issues.auto_dispatch to text that no maintainer has approved.
func (g *gate) autoDispatch(author github.User) error {
	switch g.Dispatch {
	case policy.DispatchAll:
		return g.run("auto_dispatch is all")
	case policy.DispatchNever:
		return g.record(Withheld, !author.IsBot(), "auto_dispatch is never")
	}
	switch trusted, err := g.trusts(author); {
	case err != nil:
		return err
	case author.IsBot() && trusted:
		return g.run(fmt.Sprintf("the bot %s is listed by its id", author.Login))
	case author.IsBot():
		return g.ignore(fmt.Sprintf("the bot %s, id %d, is not listed in issues.bots", author.Login, author.ID))
	case trusted:
		g.ticket.Approver = author.Login
		return g.run(author.Login + " has write access")
	}
	return g.withhold(author.Login + " has no write access")
}

// trusts reports whether an account's own text counts as a maintainer's.
func (g *gate) trusts(u github.User) (bool, error) {
	switch {
	case !github.IsName(u.Login):
		return false, errors.New("the event does not name a valid account for its author or sender")
	case u.IsBot():
		return slices.Contains(g.Bots, u.ID), nil
	case !github.IsRepository(g.client.Repository):
		return false, errors.New("the event does not name its repository as OWNER/NAME")
	}
	if can, known := g.writers[u.Login]; known {
		return can, nil
	}
	can, err := g.client.CanWrite(g.ctx, u.Login)
	if err != nil {
		return false, fmt.Errorf("looking up the permission of %s: %w", u.Login, err)
	}
	g.writers[u.Login] = can
	return can, nil
}

// approvedBy reports whether u may approve other people's text. Bots may not. If it returns false and
// no error, it has recorded the decision.
func (g *gate) approvedBy(u github.User) (bool, error) {
	trusted, err := g.trusts(u)
	switch {
	case err != nil:
		return false, err
	case u.IsBot():
		return false, g.ignore(u.Login + " is a bot, and only people can approve")
	case !trusted:
		return false, g.ignore(u.Login + " has no write access, so cannot approve")
	}
	g.ticket.Approver = u.Login
	return true, nil
}
