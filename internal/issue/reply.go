package issue

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Reply answers the thread, and reports whether the ticket's task is to run. A
// re-run rewrites its comment. After an error, nothing is to run.
func (d Desk) Reply(ctx context.Context) (dispatch bool, err error) {
	switch t := d.Ticket; {
	case !t.Answer || t.Decision == Undecided:
		return false, nil
	case t.Task == Implement:
		dispatch, err = d.replyToIssue(ctx)
		return dispatch && err == nil, err
	case t.Decision != Run:
		return false, d.post(ctx, mark{Kind: helpNote},
			fmt.Sprintf("Thank you! No agent has started on this, because %s.", t.Reason),
			fmt.Sprintf("**For maintainers:** comment `%[1]s implement` on an issue, `%[1]s review` on a pull request, or `%[1]s revise` on one "+
				"of Cordon's. Add a link to each review or comment by someone else that the agent should read.", d.Settings.Command))
	case t.Task == Revise:
		// The round is counted before it runs, so that one which fails counts too.
		err = d.post(ctx, mark{Kind: roundNote, Key: t.key()},
			fmt.Sprintf("%s is revising this pull request: round %d of %d. %s", displayName(d.Settings, Revise), t.Round, d.Settings.MaxRounds, t.approval()),
			t.leftOut())
	}
	return err == nil, err
}

func (d Desk) replyToIssue(ctx context.Context) (dispatch bool, err error) {
	t, triage, triageErr := d.Ticket, answer{verdict: verdictDo}, error(nil)
	if t.Triage {
		triage, triageErr = d.Folder.answer(t, Triage)
	}
	if t.Decision == Run && triage.verdict == verdictDo {
		return d.dispatch(ctx, triage)
	}
	m := t.replyMark(stateWaiting)
	comments, err := d.Client.Comments(ctx, d.number())
	if err != nil {
		return false, fmt.Errorf("looking for an earlier note: %w", err)
	}
	// A maintainer may have been quicker than the run for the issue's opening.
	if n, ok := findNote(comments, d.Settings.Account, m); ok && n.State != stateWaiting && t.Approver == "" && !t.Edited {
		return false, triageErr
	}
	// Triage's words for "do" were written for an issue that goes ahead, so they are not used.
	greeting, why := "Thank you for taking the time to write this up! A maintainer will look at it. No automated work has started.", t.Reason
	switch {
	case t.Edited:
		greeting, m.State = "This issue has changed, so a maintainer will read it again before any automated work starts.", stateEdited
	case triageErr != nil:
		why = "triage gave no usable answer"
	case triage.verdict != verdictDo:
		greeting, why = d.signed(Triage, triage.text), "triage said `"+triage.verdict+"`"
	}
	err = d.post(ctx, m, greeting, "---", d.controls(why), d.hiddenText())
	if err == nil && (t.Edited || t.Approver != "") { // so that it can be applied again
		err = d.Client.RemoveLabel(ctx, d.number(), d.Settings.Label)
	}
	return false, errors.Join(triageErr, err)
}

func (d Desk) dispatch(ctx context.Context, triage answer) (bool, error) {
	if pull, err := d.openPull(ctx); err != nil || pull != 0 {
		return false, err
	}
	reply := ""
	if d.Ticket.Triage {
		reply = d.signed(Triage, triage.text)
	}
	// The note comes last, so that it never tells of work that an error then stops.
	if err := d.Client.AddLabel(ctx, d.number(), d.Settings.Label); err != nil {
		return false, fmt.Errorf("adding the label: %w", err)
	}
	err := d.post(ctx, d.Ticket.replyMark(stateDispatched), reply,
		fmt.Sprintf("Thank you! %s is working on this. Any change will come as a draft pull request, for a maintainer to review.", displayName(d.Settings, Implement)),
		d.Ticket.approval()+" The agent sees only that text: a later edit needs a new approval.", d.Ticket.leftOut(), d.hiddenText())
	return err == nil, err
}

func (t Ticket) replyMark(state string) mark {
	return mark{Kind: replyNote, State: state, Text: t.Snapshot.textHash(), Hidden: t.Hidden}
}

// signed returns an agent's text under its name.
func (d Desk) signed(task Task, text string) string {
	return join(fmt.Sprintf("**%s** (automated %s):", displayName(d.Settings, task), task), d.filtered(text))
}

func (d Desk) controls(why string) string {
	return fmt.Sprintf("**For maintainers:** withheld, because %s. To start the agent, add the label `%s` or comment `%s implement`. "+
		"That approves the title, the body, and the comments so far by the author and by maintainers; link to any other comment in "+
		"the command to include it. An edit needs a new approval.", why, d.Settings.Label, d.Settings.Command)
}

func (d Desk) hiddenText() string {
	var hidden, folded []string
	for _, p := range slices.Backward(d.Ticket.Snapshot.parts()) { // the list is cut short, and the latest is the news
		hidden, folded = append(hidden, hiddenIn(p.text)...), append(folded, foldedIn(p.text)...)
	}
	return bullets("**Hidden text.** The page does not show this, but an agent would read it:", append(hidden, folded...), d.quoted)
}

// approval says who approved which text.
func (t Ticket) approval() string {
	if t.Approver == "" {
		return fmt.Sprintf("The text with hash `%s` was dispatched because %s.", short(t.Hash), t.Reason)
	}
	return fmt.Sprintf("`%s` approved the text with hash `%s`.", t.Approver, short(t.Hash))
}

// leftOut warns that a maintainer's comment may be missing from the text.
func (t Ticket) leftOut() string {
	if t.Unchecked == 0 {
		return ""
	}
	return fmt.Sprintf("**Left out:** the thread has too many commenters to look up, and %d of the earliest were taken for outsiders. "+
		"If a maintainer is among them, give the command again with a link to their comment.", t.Unchecked)
}
