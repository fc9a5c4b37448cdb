package issue

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Reply comments on the thread, and reports whether the ticket's task should run. A re-run updates its
// comment. After an error it reports false.
func (pub Publisher) Reply(ctx context.Context) (dispatch bool, err error) {
	switch t := pub.Ticket; {
	case !t.Answer || t.Decision == Undecided:
		return false, nil
	case t.Task == Implement:
		dispatch, err = pub.replyToIssue(ctx)
		return dispatch && err == nil, err
	case t.Decision != Run:
		return false, pub.post(ctx, marker{Kind: helpNote},
			fmt.Sprintf("Thank you! No agent has started on this, because %s.", t.Reason),
			fmt.Sprintf("**For maintainers:** comment `%[1]s implement` on an issue, `%[1]s review` on a pull request, or `%[1]s revise` on one "+
				"of Cordon's. Add a link to each review or comment by someone else that the agent should read.", pub.Settings.Command))
	case t.Task == Revise:
		// The round is counted before it runs, so that one which fails counts too.
		err = pub.post(ctx, marker{Kind: roundNote, Key: t.key()},
			fmt.Sprintf("%s is revising this pull request: round %d of %d. %s", displayName(pub.Settings, Revise), t.Round, pub.Settings.MaxRounds, t.approval()),
			t.leftOut())
	}
	return err == nil, err
}

func (pub Publisher) replyToIssue(ctx context.Context) (dispatch bool, err error) {
	t, triage, triageErr := pub.Ticket, answer{verdict: verdictDo}, error(nil)
	if t.Triage {
		triage, triageErr = pub.Folder.answer(t, Triage)
	}
	if t.Decision == Run && triage.verdict == verdictDo {
		return pub.dispatch(ctx, triage)
	}
	m := t.replyMarker(stateWaiting)
	comments, err := pub.Client.Comments(ctx, pub.number())
	if err != nil {
		return false, fmt.Errorf("looking for an earlier note: %w", err)
	}
	// A maintainer may have approved the issue before this run, for its opening, got here.
	if n, ok := findNote(comments, pub.Settings.Account, m); ok && n.State != stateWaiting && t.Approver == "" && !t.Edited {
		return false, triageErr
	}
	// Triage's reply for "do" assumes that work starts, so it is not used here.
	greeting, why := "Thank you for taking the time to write this up! A maintainer will look at it. No automated work has started.", t.Reason
	switch {
	case t.Edited:
		greeting, m.State = "This issue has changed, so a maintainer will read it again before any automated work starts.", stateEdited
	case triageErr != nil:
		why = "triage gave no usable answer"
	case triage.verdict != verdictDo:
		greeting, why = pub.signed(Triage, triage.text), "triage said `"+triage.verdict+"`"
	}
	err = pub.post(ctx, m, greeting, "---", pub.maintainerHelp(why), pub.hiddenText())
	if err == nil && (t.Edited || t.Approver != "") { // so that a maintainer can apply it again
		err = pub.Client.RemoveLabel(ctx, pub.number(), pub.Settings.Label)
	}
	return false, errors.Join(triageErr, err)
}

func (pub Publisher) dispatch(ctx context.Context, triage answer) (bool, error) {
	if pull, err := pub.openPull(ctx); err != nil || pull != 0 {
		return false, err
	}
	reply := ""
	if pub.Ticket.Triage {
		reply = pub.signed(Triage, triage.text)
	}
	// Comment last, so that the comment never announces work that an error then prevents.
	if err := pub.Client.AddLabel(ctx, pub.number(), pub.Settings.Label); err != nil {
		return false, fmt.Errorf("adding the label: %w", err)
	}
	err := pub.post(ctx, pub.Ticket.replyMarker(stateDispatched), reply,
		fmt.Sprintf("Thank you! %s is working on this. Any change will come as a draft pull request, for a maintainer to review.", displayName(pub.Settings, Implement)),
		pub.Ticket.approval()+" The agent sees only that text: a later edit needs a new approval.", pub.Ticket.leftOut(), pub.hiddenText())
	return err == nil, err
}

func (t Ticket) replyMarker(state string) marker {
	return marker{Kind: replyNote, State: state, Text: t.Snapshot.textHash(), Hidden: t.Hidden}
}

// signed returns an agent's text under its name.
func (pub Publisher) signed(task Task, text string) string {
	return join(fmt.Sprintf("**%s** (automated %s):", displayName(pub.Settings, task), task), pub.filtered(text))
}

func (pub Publisher) maintainerHelp(why string) string {
	return fmt.Sprintf("**For maintainers:** withheld, because %s. To start the agent, add the label `%s` or comment `%s implement`. "+
		"That approves the title, the body, and the comments so far by the author and by maintainers; link to any other comment in "+
		"the command to include it. An edit needs a new approval.", why, pub.Settings.Label, pub.Settings.Command)
}

func (pub Publisher) hiddenText() string {
	var hidden, collapsed []string
	for _, p := range slices.Backward(pub.Ticket.Snapshot.parts()) { // newest first, because the list is truncated
		hidden, collapsed = append(hidden, hiddenIn(p.text)...), append(collapsed, collapsedIn(p.text)...)
	}
	return bullets("**Hidden text.** The page does not show this, but an agent would read it:", append(hidden, collapsed...), pub.quoted)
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
