package issue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

// lastCommand returns the verb of the latest of these commands that a maintainer has given since a time, or "".
func (g *gate) lastCommand(comments []github.Comment, since time.Time, verbs ...Task) (Task, error) {
	notes := ownNotes(comments, g.Account)
	// Otherwise a crowd could use up the lookups, and so lift a stop.
	confirmed := func(c github.Comment) bool {
		key := Ticket{Task: Stop, Trigger: c.ID}.key()
		return slices.ContainsFunc(notes, func(n note) bool { return n.Kind == stopNote && n.Key == key })
	}
	for _, c := range slices.Backward(comments) {
		cmd, _ := parseCommand(g.Command, c.Body)
		if !slices.Contains(verbs, cmd.verb) || c.Created.Before(since) || c.User.IsBot() || !g.mayLookUp(c) && !confirmed(c) {
			continue
		}
		if trusted, err := g.trusts(c.User); trusted || err != nil {
			return cmd.verb, err
		}
	}
	return "", nil
}

// lastOrder returns the latest command of a maintainer's that starts or stops something, or "".
func (g *gate) lastOrder(comments []github.Comment) (Task, error) {
	return g.lastCommand(comments, time.Time{}, Stop, Triage, Implement, Revise)
}

// paused reports whether a maintainer's last command was stop. Nothing then starts by itself.
func (g *gate) paused(comments []github.Comment) (bool, error) {
	verb, err := g.lastOrder(comments)
	return verb == Stop, err
}

// stopped reports whether a maintainer has said stop since the ticket's work was asked for. It reads
// the command itself, because the run that answers it may still be waiting.
func (pub Publisher) stopped(ctx context.Context) (bool, error) {
	comments, err := pub.Client.Comments(ctx, pub.number())
	var verb Task
	if err == nil {
		verb, err = newGate(ctx, pub.Client, pub.Settings).lastCommand(comments, pub.Ticket.Asked, Stop)
	}
	if err != nil {
		return false, fmt.Errorf("looking for a command to stop: %w", err)
	}
	return verb == Stop, nil
}

func (pub Publisher) confirmStop(ctx context.Context) error {
	// So that a maintainer can apply it again.
	if err := pub.Client.RemoveLabel(ctx, pub.number(), pub.Settings.Label); err != nil {
		return fmt.Errorf("removing the label: %w", err)
	}
	return pub.post(ctx, marker{Kind: stopNote, Key: pub.Ticket.key()}, fmt.Sprintf(
		"Stopped by `%s`. Work that was under way will not be published, and nothing starts here until a maintainer asks for it.", pub.Ticket.Approver))
}
