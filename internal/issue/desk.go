package issue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/defuse"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/invisible"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/issue/github"
)

// Desk does the steps that write to GitHub. It runs no model and none of an agent's code.
type Desk struct {
	Client   *github.Client
	Settings policy.Issues
	Folder   Folder
	Ticket   Ticket
	// RunURL is the page of the workflow's run, if there is one.
	RunURL string
}

func (d Desk) number() int { return d.Ticket.Snapshot.Number }

// post writes a note, in place of the one with the same kind and key.
func (d Desk) post(ctx context.Context, m mark, paragraphs ...string) error {
	comments, err := d.Client.Comments(ctx, d.number())
	if err != nil {
		return fmt.Errorf("looking for an earlier note: %w", err)
	}
	earlier, _ := findNote(comments, d.Settings.Account, m)
	saved, err := d.Client.SaveComment(ctx, d.number(), earlier.ID, join(append(paragraphs, m.String())...))
	if err != nil {
		return fmt.Errorf("posting a comment: %w", err)
	}
	if saved.User.Login != d.Settings.Account { // or no note would be found again, and no round counted
		return fmt.Errorf("the token posts as %s: set issues.account to that", saved.User.Login)
	}
	return nil
}

// openPull returns the number of the open pull request for this ticket, or 0.
func (d Desk) openPull(ctx context.Context) (int, error) {
	pulls, err := d.Client.OpenPulls(ctx)
	if err != nil {
		return 0, fmt.Errorf("looking for an earlier pull request: %w", err)
	}
	for _, pull := range pulls {
		if m, ok := markOf(pull.Body); ok && pull.User.Login == d.Settings.Account && m == d.pullMark() {
			return pull.Number, nil
		}
	}
	return 0, nil
}

func (d Desk) pullMark() mark { return mark{Kind: pullNote, Key: d.Ticket.Hash} }

func join(paragraphs ...string) string {
	return strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n")
}

func displayName(settings policy.Issues, task Task) string {
	return cmp.Or(settings.Names[string(task)], "Cordon")
}

// redactor also knows this job's token, whatever that looks like.
func (d Desk) redactor() *redact.Redactor {
	r, token := redact.New(nil), d.Client.Token
	r.Remember(r.Fingerprints(token, []event.Finding{{Kind: event.FoundSecret, Rule: "github-token", End: len(token)}})...)
	return r
}

// plain returns untrusted text with no secret and nothing hidden in it.
func (d Desk) plain(text string) string {
	return invisible.Show(redact.WithoutFingerprints(d.redactor().Text(text)))
}

// filtered returns an agent's Markdown, fit to post.
func (d Desk) filtered(text string) string {
	const longest = 40_000 // GitHub takes 65,536 characters in all
	own := 0
	if d.Ticket.Task == Implement {
		own = d.number()
	}
	text = d.plain(strings.TrimSpace(text))
	for n := longest; ; n /= 2 {
		if safe := defuse.Comment(cut(text, n), own); len(safe) <= longest+100 {
			return safe
		}
	}
}

// quoted returns any text as a short piece of code.
func (d Desk) quoted(text string) string { return defuse.Code(cut(d.plain(text), 300)) }

func cut(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

// bullets lists the first few items under a title, or nothing if there are none.
func bullets(title string, items []string, show func(string) string) string {
	const most = 20
	if len(items) == 0 {
		return ""
	}
	text := title + "\n"
	for _, item := range items[:min(len(items), most)] {
		text += "\n- " + show(item)
	}
	if len(items) > most {
		text += fmt.Sprintf("\n- and %d more", len(items)-most)
	}
	return text
}
