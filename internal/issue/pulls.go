package issue

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

// branchPrefix starts the name of every branch that Cordon pushes to.
const branchPrefix = "cordon/"

func (g *gate) pullEvent() error {
	g.ticket.Task = Review
	switch {
	case !slices.Contains([]string{"opened", "ready_for_review", ""}, g.event.Action) || g.thread.Draft:
		return g.ignore("only a pull request that has become ready is reviewed")
	case !g.Review:
		return g.ignore("issues.review is off")
	}
	if err := g.autoDispatch(g.thread.User); err != nil || g.ticket.Decision != Run {
		return err
	}
	return g.withDiff(g.ticket.Reason)
}

func (g *gate) reviewEvent() error {
	g.ticket.Task = Revise
	review := cmp.Or(g.event.Review, g.event.Comment)
	if review == nil {
		return errors.New("the event holds no review")
	}
	isNew := slices.Contains([]string{"submitted", "created", ""}, g.event.Action)
	switch cmd, isCommand := parseCommand(g.Command, review.Body); {
	case isNew && isCommand:
		return g.obey(cmd, review)
	case !isNew || strings.EqualFold(review.State, "approved"):
		return g.ignore("only a new review that does not approve starts a revision")
	case !g.isOurs():
		return g.ignore("Cordon revises only the pull requests that it opened")
	}
	g.ticket.Trigger = review.ID
	if g.addComments(*review); g.event.Review != nil {
		inline, err := g.client.InlineComments(g.ctx, g.thread.Number)
		if err != nil {
			return fmt.Errorf("reading the review's comments: %w", err)
		}
		inline = slices.DeleteFunc(inline, func(c github.Comment) bool { return c.Review != review.ID })
		if len(inline) == 0 && !strings.EqualFold(review.State, "changes_requested") {
			return g.ignore("the review requests no changes, and has no comments on lines")
		}
		g.addComments(inline...)
	}
	if len(g.ticket.Snapshot.Comments) == 0 {
		return g.ignore("the review has no text")
	}
	if err := g.autoDispatch(review.User); err != nil || g.ticket.Decision != Run {
		return err
	}
	comments, err := g.client.Comments(g.ctx, g.thread.Number)
	if err != nil {
		return fmt.Errorf("counting the rounds: %w", err)
	}
	if paused, err := g.paused(comments); err != nil {
		return err
	} else if paused {
		return g.withhold("a maintainer has stopped the work here")
	}
	// This run may have waited for an earlier round, which has moved the branch since the event.
	if err := g.readBranches(); err != nil {
		return err
	}
	g.countRounds(comments)
	return g.revision(g.ticket.Reason)
}

// readBranches fetches the current commits of the pull request's branches.
func (g *gate) readBranches() error {
	pull, err := g.client.Pull(g.ctx, g.thread.Number)
	if err != nil {
		return fmt.Errorf("reading the pull request: %w", err)
	}
	g.thread.Head, g.thread.Base = pull.Head, pull.Base
	return nil
}

func (g *gate) commandOnPull(a approval) error {
	if err := g.readBranches(); err != nil {
		return err
	}
	reason := g.ticket.Approver + " asked for it"
	if g.ticket.Task == Review {
		g.addComments(*a.command)
		return g.withDiff(reason)
	}
	if !g.isOurs() {
		return g.withhold("Cordon revises only the pull requests that it opened")
	}
	comments, err1 := g.client.Comments(g.ctx, g.thread.Number)
	reviews, err2 := g.client.Reviews(g.ctx, g.thread.Number)
	inline, err3 := g.client.InlineComments(g.ctx, g.thread.Number)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return fmt.Errorf("reading the comments: %w", err)
	}
	if edited, err := g.selectComments(a, slices.Concat(reviews, inline, comments), g.countRounds(comments)); err != nil {
		return err
	} else if edited {
		return g.needsReapproval("a comment was edited after the approval")
	}
	return g.revision(reason)
}

// isOurs reports whether Cordon opened the pull request, from a branch of its own.
func (g *gate) isOurs() bool {
	head := g.thread.Head
	return g.thread.User.Login == g.Account && strings.HasPrefix(head.Ref, branchPrefix) && strings.EqualFold(head.Repo.FullName, g.client.Repository)
}

// countRounds sets the ticket's round; a re-run keeps its number. It returns when the last successful
// round began, since later comments are still unaddressed.
func (g *gate) countRounds(comments []github.Comment) (last time.Time) {
	g.ticket.Round = 1
	for _, n := range ownNotes(comments, g.Account) {
		if n.Kind == roundNote && n.Key == g.ticket.key() {
			break
		} else if n.Kind == roundNote {
			g.ticket.Round++
			if result, _ := findNote(comments, g.Account, marker{Kind: resultNote, Key: n.Key}); result.State != stateFailed {
				last = n.Created
			}
		}
	}
	return last
}

func (g *gate) revision(reason string) error {
	if g.ticket.Round > g.MaxRounds {
		return g.withhold(fmt.Sprintf("this pull request has had its %d rounds of revision (issues.max_rounds)", g.MaxRounds))
	}
	g.ticket.Branch, g.ticket.Commit = g.thread.Head.Ref, g.thread.Head.SHA
	return g.withDiff(reason)
}

func (g *gate) withDiff(reason string) error {
	head, base := g.thread.Head.SHA, g.thread.Base.SHA
	if !github.IsCommit(head) || !github.IsCommit(base) {
		return errors.New("the pull request does not name its commits")
	}
	diff, err := g.client.Diff(g.ctx, base, head)
	if github.HasStatus(err, http.StatusNotAcceptable) || github.HasStatus(err, http.StatusUnprocessableEntity) {
		return g.withhold("the diff is too large for GitHub to give")
	} else if err != nil {
		return fmt.Errorf("reading the diff: %w", err)
	}
	// JSON encoding would replace invalid UTF-8 later, which would change the hash.
	g.ticket.Snapshot.Head, g.ticket.Snapshot.Diff = head, strings.ToValidUTF8(diff, "\ufffd")
	return g.runIfSmall(reason)
}
