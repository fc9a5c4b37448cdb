package issue

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

const (
	// maxSnapshot is about what a model can read at once.
	maxSnapshot = 512 << 10
	// maxCommenters limits the permission lookups for one thread. Beyond it, only owners, members and
	// collaborators are looked up.
	maxCommenters = 200
)

// approval is a maintainer's go-ahead.
type approval struct {
	at time.Time
	// command is the comment that gave it, or nil for a label.
	command *github.Comment
}

func (a approval) precedes(t time.Time) bool { return !a.at.IsZero() && t.After(a.at) }

// linksTo reports whether the command links to c, or to the review that c is part of.
func (a approval) linksTo(c github.Comment) bool {
	if a.command == nil {
		return false
	}
	anchors := strings.FieldsFunc(a.command.Body, func(r rune) bool { return r == '#' || r <= ' ' || strings.ContainsRune(".,;)>", r) })
	_, own, _ := strings.Cut(c.URL, "#")
	return slices.Contains(anchors, own) || slices.Contains(anchors, fmt.Sprint("pullrequestreview-", c.Review))
}

// approvedIssue accepts an approval only for the text that the maintainer could have read.
func (g *gate) approvedIssue(a approval) error {
	live, err := g.client.Issue(g.ctx, g.thread.Number)
	if err != nil {
		return fmt.Errorf("reading the issue: %w", err)
	}
	if live.Title != g.thread.Title || live.Body != g.thread.Body {
		g.startSnapshot(live)
		return g.needsReapproval("the issue was edited after the approval")
	}
	comments, err := g.client.Comments(g.ctx, g.thread.Number)
	if err != nil {
		return fmt.Errorf("reading the comments: %w", err)
	}
	if edited, err := g.selectComments(a, comments, time.Time{}); err != nil {
		return err
	} else if edited {
		return g.needsReapproval("a comment was edited after the approval")
	}
	n, noted := findNote(comments, g.Account, marker{Kind: replyNote})
	g.ticket.Hidden = g.hiddenInComments()
	// An open browser tab shows old text, so the event may include an edit that the maintainer never
	// saw. Cordon's last comment holds the hash of the text before that edit.
	changed := noted && n.Text != g.ticket.Snapshot.textHash()
	if changed {
		trusted, err := g.trusts(g.thread.User) // only maintainers can edit a maintainer's issue
		if err != nil {
			return err
		}
		changed = !trusted
	}
	switch {
	case changed || n.State == stateEdited && a.precedes(n.Updated):
		return g.needsReapproval("the issue was edited after Cordon's last note")
	case g.ticket.Hidden != "" && g.ticket.Hidden != n.Hidden:
		return g.needsReapproval("a comment holds hidden text that had not been pointed out")
	}
	return g.runIfSmall(g.ticket.Approver + " approved it")
}

// hiddenInComments returns the hash of the hidden text in the snapshot's untrusted comments, or "".
func (g *gate) hiddenInComments() string {
	var passages []string
	for _, c := range g.ticket.Snapshot.Comments {
		if !g.writers[c.User.Login] && !slices.Contains(g.Bots, c.User.ID) {
			passages = append(passages, hiddenIn(c.Body)...)
		}
	}
	if passages == nil {
		return ""
	}
	return digest(fmt.Appendf(nil, "%q", passages))
}

// needsReapproval withholds work because the text changed after it was approved.
func (g *gate) needsReapproval(reason string) error {
	g.ticket.Edited, g.ticket.Approver = true, ""
	return g.withhold(reason + ", so it needs a new approval")
}

// selectComments adds to the snapshot the command, the comments that it links to, and those that the
// thread's author and maintainers wrote between since and the approval.
func (g *gate) selectComments(a approval, comments []github.Comment, since time.Time) (edited bool, err error) {
	var chosen []github.Comment
	unchecked := map[string]bool{}
	if a.command != nil {
		chosen = append(chosen, *a.command)
	}
	for _, c := range slices.Backward(comments) {
		written, named := c.Created, a.linksTo(c)
		if written.IsZero() {
			written = c.Submitted
		}
		if a.precedes(written) || a.command != nil && c.URL == a.command.URL && c.ID == a.command.ID || strings.TrimSpace(c.Body) == "" ||
			!named && (written.Before(since) || c.User.Login == g.Account) {
			continue
		}
		trusted, mayAsk := false, g.mayLookUp(c)
		if mayAsk {
			if trusted, err = g.trusts(c.User); err != nil {
				return false, err
			}
		}
		if !named && !trusted && c.User.Login != g.thread.User.Login {
			if !mayAsk && github.IsName(c.User.Login) {
				unchecked[c.User.Login] = true
			}
			continue
		}
		if !trusted && a.precedes(c.Updated) {
			return true, nil
		}
		chosen = append(chosen, c)
	}
	slices.Reverse(chosen)
	g.addComments(chosen...)
	g.ticket.Unchecked = len(unchecked)
	return false, nil
}

// mayLookUp reports whether the permission of a comment's author is known, or worth a request.
func (g *gate) mayLookUp(c github.Comment) bool {
	_, known := g.writers[c.User.Login]
	return github.IsName(c.User.Login) && (known || len(g.writers) < maxCommenters || c.ByInsider() || c.User.IsBot())
}

// addComments adds comments to the snapshot. It drops fields such as timestamps, which would change
// the hash.
func (g *gate) addComments(comments ...github.Comment) {
	for _, c := range comments {
		if strings.TrimSpace(c.Body) != "" {
			g.ticket.Snapshot.Comments = append(g.ticket.Snapshot.Comments, github.Comment{ID: c.ID, User: c.User, Body: c.Body, Path: c.Path, Line: c.Line})
		}
	}
}

// runIfSmall withholds a text that is too large. Truncating it would give the agent less than was
// approved.
func (g *gate) runIfSmall(reason string) error {
	if g.ticket.Snapshot.size() > maxSnapshot {
		return g.tooLarge()
	}
	return g.run(reason)
}

func (g *gate) tooLarge() error {
	g.ticket.Snapshot.Comments, g.ticket.Snapshot.Diff = nil, ""
	return g.withhold(fmt.Sprintf("the text is larger than %d KiB", maxSnapshot>>10))
}

func (s Snapshot) size() (bytes int) {
	for _, p := range s.parts() {
		bytes += len(p.text)
	}
	return bytes
}
