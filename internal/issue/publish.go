package issue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/cordon/cordon/internal/base/defuse"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/patch"
)

// Outcome is what Publish did.
type Outcome struct {
	// Done is one sentence.
	Done string
	// Refusals say why a patch was not pushed, and Flags what to look at in one that was.
	Refusals, Flags []string
	Result          Result
}

// Publish posts a review, or checks a patch and pushes it from a fresh checkout. It reports failures
// in the thread too.
func (pub Publisher) Publish(ctx context.Context, checkout patch.Checkout) (Outcome, error) {
	if err := pub.Folder.permits(pub.Ticket, pub.Ticket.Task); err != nil {
		return Outcome{Done: "Nothing was published."}, err
	}
	if stopped, err := pub.stopped(ctx); err != nil {
		return Outcome{Done: "Nothing was published."}, err
	} else if stopped {
		const done = "A maintainer stopped the work, so nothing was published."
		return Outcome{Done: done}, pub.post(ctx, marker{Kind: resultNote, Key: pub.Ticket.key(), State: stateFailed}, done)
	}
	p := &publishing{Publisher: pub, ctx: ctx, checkout: checkout}
	note, err := p.publish()
	if err != nil {
		p.Done = "The run failed, so nothing was published."
		note = join(p.Done+" A maintainer will have to look.", pub.quoted(err.Error()), p.blocked(p.Result.Report.Blocked), pub.linkToRun("The log is in"))
	}
	m := marker{Kind: resultNote, Key: pub.Ticket.key()}
	if err != nil || len(p.Refusals) > 0 {
		m.State = stateFailed
	}
	err = errors.Join(err, pub.post(ctx, m, note))
	if pub.Ticket.Task == Implement && !p.proposed { // so that a maintainer can apply it again
		err = errors.Join(err, pub.Client.RemoveLabel(ctx, pub.number(), pub.Settings.Label))
	}
	return p.Outcome, err
}

// publishing is the state of one Publish.
type publishing struct {
	Publisher
	Outcome
	ctx      context.Context
	checkout patch.Checkout
	proposed bool
	// parent is the commit that the patch goes on. moved says so if the default branch is no longer
	// where the agent worked.
	parent, moved string
}

// publish returns the note for the thread.
func (p *publishing) publish() (note string, err error) {
	task := p.Ticket.Task
	if p.Result, err = p.Folder.result(p.Ticket, task); err != nil {
		return "", err
	}
	if task == Review {
		a, err := parseAnswer(Review, p.Result.Message)
		p.Done = "The review was posted as a comment."
		return join(fmt.Sprintf("Verdict on %s: **%s**. This is a model's opinion, and approves nothing.", short(p.Ticket.Snapshot.Head), a.verdict),
			p.blocked(p.Result.Report.Blocked), p.signed(Review, a.text)), err
	}
	change, err := p.inspect()
	switch p.Refusals, p.Flags = change.Refusals, change.Flags; {
	case err != nil:
		return "", err
	case len(p.Refusals) > 0:
		p.Done = "The agent's patch was refused, so nothing was pushed."
		return join(bullets(p.Done, p.Refusals, p.quoted), p.leaveHelp(change), p.blocked(p.Result.Report.Blocked),
			p.linkToRun("The patch is kept, as `"+patchName+"` in the artifact of")), nil
	case change.Tree == "":
		p.Done = "The agent changed nothing."
		return join(p.Done, p.blocked(p.Result.Report.Blocked), p.signed(task, p.Result.Message)), nil
	}
	title, description := p.message()
	commit, err := p.checkout.Commit(change.Tree, p.parent, patch.Signature{Name: p.Settings.CommitterName, Email: p.Settings.CommitterEmail, Time: p.Ticket.Time},
		fmt.Sprintf("%s\n\nRefs #%d. Written by an agent from the text with hash %s.\n", title, p.number(), short(p.Ticket.Hash)))
	if err != nil {
		return "", err
	}
	if task == Implement {
		return p.propose(commit, title, description)
	}
	if !strings.HasPrefix(p.Ticket.Branch, branchPrefix) {
		return "", fmt.Errorf("the branch %q is not one of Cordon's", p.Ticket.Branch)
	}
	p.Done = fmt.Sprintf("Pushed %s.", short(commit))
	return join(p.Done, p.findings(), p.signed(task, p.Result.Message)), p.checkout.Push(commit, p.Ticket.Branch)
}

func (p *publishing) inspect() (patch.Change, error) {
	if !github.IsCommit(p.Result.Commit) || cmp.Or(p.Ticket.Commit, p.Result.Commit) != p.Result.Commit {
		return patch.Change{}, errors.New("the result is for another commit than the ticket")
	}
	// The base must be the checked-out commit. Any other could bring in unchecked changes.
	if _, err := p.checkout.At(p.Result.Commit); err != nil {
		return patch.Change{}, err
	}
	diff, err := safefile.ReadNoLink(p.Folder.path(patchName), maxFile)
	if err != nil {
		return patch.Change{}, err
	}
	on := func(commit string) (patch.Change, error) {
		return p.checkout.Inspect(commit, diff, p.Settings.MaxPatchKiB<<10, p.redactor(), p.Ticket.Snapshot.Allowed...)
	}
	p.parent = p.Result.Commit
	change, err := on(p.parent)
	if err != nil || change.Tree == "" || p.Ticket.Task != Implement {
		return change, err
	}
	return p.followTip(change, on)
}

// followTip moves a change to the default branch's tip, if it passes the checks there too. GitHub takes
// a new branch from an older commit for a change of every workflow that has changed since, and refuses it.
func (p *publishing) followTip(change patch.Change, on func(commit string) (patch.Change, error)) (patch.Change, error) {
	tip, err := p.checkout.Tip(p.Ticket.Branch)
	if err != nil {
		return patch.Change{}, fmt.Errorf("fetching the default branch: %w", err)
	} else if tip == p.parent {
		return change, nil
	}
	there, err := on(tip)
	if err != nil || there.Tree == "" {
		p.moved = fmt.Sprintf("**The default branch has moved**, and the patch does not fit its tip. It stays on %s, where the agent worked.", short(p.parent))
		return change, err
	}
	p.moved = fmt.Sprintf("The default branch has moved: the patch was written and built on %s, and applied to %s.", short(p.parent), short(tip))
	p.parent = tip
	return there, nil
}

// message splits the agent's last message into a title that is safe in a commit, and the rest.
func (p *publishing) message() (title, description string) {
	title, description, _ = strings.Cut(p.Result.Message, "\n")
	// Brackets could spell "[skip ci]", and GitHub may reuse the title as a squash merge's message.
	title = strings.NewReplacer("[", "(", "]", ")").Replace(p.plain(strings.Trim(title, "#* \t\r")))
	if title = defuse.Plain(strings.Join(strings.Fields(title), " "), 0); title == "" || len(title) > 200 {
		return fmt.Sprintf("Work on #%d", p.number()), p.Result.Message
	}
	return title, description
}

func (p *publishing) propose(commit, title, description string) (note string, err error) {
	number, err := p.openPull(p.ctx)
	if err == nil && number == 0 {
		number, err = p.openDraft(commit, title, description)
	}
	p.Done, p.proposed = fmt.Sprintf("The draft pull request #%d is ready for a maintainer's review.", number), err == nil
	return join(p.Done, p.blocked(p.Result.Report.Blocked)), err
}

func (p *publishing) openDraft(commit, title, description string) (int, error) {
	live, err := p.Client.Issue(p.ctx, p.number())
	if err != nil {
		return 0, fmt.Errorf("reading the issue: %w", err)
	}
	approval := p.Ticket.approval()
	if s := p.Ticket.Snapshot; live.Title != s.Title || live.Body != s.Body {
		approval += " **The issue has been edited since**, and the agent did not see that."
	}
	// The commit's hash makes the name unique, yet the same in a re-run.
	branch := fmt.Sprintf("%sissue-%d-%s", branchPrefix, p.number(), commit[:8])
	if err := p.checkout.Push(commit, branch); err != nil && strings.Contains(err.Error(), "`workflows` permission") {
		return 0, fmt.Errorf("the default branch's workflows changed during the run, and the patch could not follow: add the label again to start from the tip (%w)", err)
	} else if err != nil {
		return 0, err
	}
	pull, err := p.Client.OpenDraft(p.ctx, branch, p.Ticket.Branch, title, join(
		fmt.Sprintf("Closes #%d. An agent wrote this from the issue's text: review it as you would a stranger's patch. %s", p.number(), approval),
		fmt.Sprintf("To have it changed, review it. While it has conflicts, GitHub starts nothing for a review: then also comment `%s revise`.", p.Settings.Command),
		p.moved, p.findings(), "---", p.signed(Implement, description), p.pullMarker().String()))
	if github.HasStatus(err, http.StatusForbidden) {
		err = fmt.Errorf(`%w. Turn on "Allow GitHub Actions to create and approve pull requests" in the repository's settings, and re-run this job`, err)
	}
	return pull.Number, err
}

// findings are posted above the agent's text, so that its Markdown cannot hide them.
func (p *publishing) findings() string {
	return join(bullets("**Look closely at these**, before you run or merge anything:", p.Flags, p.quoted), p.blocked(p.Result.Report.Blocked),
		p.buildReport(p.Result))
}

func (pub Publisher) buildReport(r Result) string {
	switch {
	case r.Build == nil:
		return ""
	case r.Build.Status == 0:
		return "The build passed in the sandbox."
	}
	return join(fmt.Sprintf("**The build failed** in the sandbox, with status %d:", r.Build.Status), defuse.Block(cut(pub.plain(r.Build.Tail), 2*buildTail)))
}

func (pub Publisher) linkToRun(lead string) string {
	if pub.RunURL == "" {
		return lead + " the workflow's run."
	}
	return fmt.Sprintf("%s [the workflow's run](%s).", lead, pub.RunURL)
}

// Summary is the job summary of a run, or of its publishing.
func (pub Publisher) Summary(task Task, o Outcome) string {
	t, report := pub.Ticket, o.Result.Report
	orNone := func(title string, items []string) string {
		return cmp.Or(bullets(title, items, pub.quoted), title+" none")
	}
	approval := "Triage needs no approval."
	if task != Triage {
		approval = t.approval()
	}
	return join(fmt.Sprintf("### Cordon: %s, #%d", task, pub.number()), o.Done, approval+" The whole hash is `"+t.Hash+"`.",
		bullets("**Refused:**", o.Refusals, pub.quoted), bullets("**Flagged:**", o.Flags, pub.quoted), pub.buildReport(o.Result), pub.usage(o.Result),
		orNone("**Enforced:**", report.Enforced), orNone("**Hosts contacted:**", report.Hosts), orNone("**Blocked:**", report.Blocked))
}
