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
	"github.com/cordon/cordon/internal/issue/patch"
)

// Publisher runs the steps that write to GitHub. It runs no model and no code of an agent's.
type Publisher struct {
	Client   *github.Client
	Settings policy.Issues
	Folder   Folder
	Ticket   Ticket
	// RunURL is the page of the workflow's run, if there is one.
	RunURL string
}

func (pub Publisher) number() int { return pub.Ticket.Snapshot.Number }

// post adds a comment, or updates the one whose marker has the same kind and key.
func (pub Publisher) post(ctx context.Context, m marker, paragraphs ...string) error {
	comments, err := pub.Client.Comments(ctx, pub.number())
	if err != nil {
		return fmt.Errorf("looking for an earlier note: %w", err)
	}
	earlier, _ := findNote(comments, pub.Settings.Account, m)
	saved, err := pub.Client.SaveComment(ctx, pub.number(), earlier.ID, join(append(paragraphs, m.String())...))
	if err != nil {
		return fmt.Errorf("posting a comment: %w", err)
	}
	if saved.User.Login != pub.Settings.Account { // otherwise later runs could not find their comments or count rounds
		return fmt.Errorf("the token posts as %s: set issues.account to that", saved.User.Login)
	}
	return nil
}

// openPull returns the number of the open pull request for this ticket, or 0.
func (pub Publisher) openPull(ctx context.Context) (int, error) {
	pulls, err := pub.Client.OpenPulls(ctx)
	if err != nil {
		return 0, fmt.Errorf("looking for an earlier pull request: %w", err)
	}
	for _, pull := range pulls {
		if m, ok := parseMarker(pull.Body); ok && pull.User.Login == pub.Settings.Account && m == pub.pullMarker() {
			return pull.Number, nil
		}
	}
	return 0, nil
}

func (pub Publisher) pullMarker() marker { return marker{Kind: pullNote, Key: pub.Ticket.Hash} }

func join(paragraphs ...string) string {
	return strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n")
}

func displayName(settings policy.Issues, task Task) string {
	return cmp.Or(settings.Names[string(task)], "Cordon")
}

// redactor also redacts this job's token, whatever its format.
func (pub Publisher) redactor() *redact.Redactor {
	r, token := redact.New(nil), pub.Client.Token
	r.Remember(r.Fingerprints(token, []event.Finding{{Kind: event.FoundSecret, Rule: "github-token", End: len(token)}})...)
	return r
}

// plain redacts secrets in untrusted text, and makes its invisible characters visible.
func (pub Publisher) plain(text string) string {
	return invisible.Show(redact.WithoutFingerprints(pub.redactor().Text(text)))
}

// filtered makes an agent's Markdown safe to post.
func (pub Publisher) filtered(text string) string {
	const longest = 40_000 // GitHub takes 65,536 characters in all
	own := 0
	if pub.Ticket.Task == Implement {
		own = pub.number()
	}
	text = pub.plain(strings.TrimSpace(text))
	for n := longest; ; n /= 2 {
		if safe := defuse.Comment(cut(text, n), own); len(safe) <= longest+100 {
			return safe
		}
	}
}

// quoted returns any text as a short piece of code.
func (pub Publisher) quoted(text string) string { return defuse.Code(cut(pub.plain(text), 300)) }

// blocked lists what a run was refused. The list is the supervisor's, but the agent chose the targets.
func (pub Publisher) blocked(refusals []string) string {
	return bullets("**Cordon refused these** while the agent worked, so its work may be incomplete:", refusals, pub.quoted)
}

// usage says what a run took of the model, and of its limits.
func (pub Publisher) usage(r Result) string {
	of := func(used, limit int, unit string) string {
		if limit == 0 {
			return fmt.Sprint(used, " ", unit)
		}
		return fmt.Sprint(used, " of ", limit, " ", unit)
	}
	used := fmt.Sprintf("**Used:** %s and %s.", of(r.Spent.Turns, pub.Settings.MaxTurns, "turns"), of(r.Spent.Tokens, pub.Settings.MaxTokens, "tokens"))
	return cmp.Or(bullets(used, r.Report.Tokens, pub.quoted), used)
}

// leaveHelp says how a maintainer can let a refused path through.
func (pub Publisher) leaveHelp(change patch.Change) string {
	if !change.NeedsLeave {
		return ""
	}
	// The agent chose the names, so they are not put into a command that is ready to paste.
	return fmt.Sprintf("**For maintainers:** if such a file should change, comment `%s %s %s PATH`, with `%[3]s` for each file. The agent then starts again.",
		pub.Settings.Command, pub.Ticket.Task, allowFlag)
}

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
