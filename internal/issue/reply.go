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
	case t.Task == Stop:
		return false, pub.confirmStop(ctx)
	case t.Task == Implement:
		dispatch, err = pub.replyToIssue(ctx)
		return dispatch && err == nil, err
	case t.Decision != Run:
		return false, pub.post(ctx, marker{Kind: helpNote},
			fmt.Sprintf("Thank you! No agent has started on this, because %s.", t.Reason),
			fmt.Sprintf("**For maintainers:** comment `%[1]s implement` on an issue, `%[1]s review` on a pull request, `%[1]s revise` on one "+
				"of Cordon's, `%[1]s triage` or `%[1]s stop`. Add a link to each review or comment by someone else that the agent should read.", pub.Settings.Command))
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
	if t.Triage && t.Trigger != 0 {
		return false, pub.replyAfterLaterTriage(ctx, triage, triageErr)
	}
	m := t.replyMarker(stateWaiting)
	if t.Triage {
		m.Verdict = triage.verdict
	}
	comments, err := pub.Client.Comments(ctx, pub.number())
	if err != nil {
		return false, fmt.Errorf("looking for an earlier note: %w", err)
	}
	// A maintainer may have approved the issue before this run, for its opening, got here.
	if n, ok := findNote(comments, pub.Settings.Account, m); ok && n.State != stateWaiting && t.Approver == "" && !t.Edited {
		return false, triageErr
	}
	if t.Edited {
		m.State = stateEdited
	}
	err = pub.post(ctx, m, pub.waiting(triage, triageErr))
	if err == nil && (t.Edited || t.Approver != "") { // so that a maintainer can apply it again
		err = pub.Client.RemoveLabel(ctx, pub.number(), pub.Settings.Label)
	}
	return false, errors.Join(triageErr, err)
}

// waiting is the text of a note on an issue on which no work starts.
func (pub Publisher) waiting(triage answer, failure error) string {
	// This comes first, since triage's reply may promise more.
	greeting := "Thank you for taking the time to write this up! A maintainer will look at it. No automated work has started."
	t, said, why := pub.Ticket, "", pub.Ticket.Reason
	switch {
	case t.Edited:
		greeting = "This issue has changed, so a maintainer will read it again before any automated work starts."
	case failure != nil:
		said, why = pub.blocked(triage.blocked), "triage gave no usable answer"
	case t.Triage:
		if said = pub.triageAnswer(triage); triage.verdict != verdictDo {
			why = "triage said `" + triage.verdict + "`"
		}
	}
	return join(greeting, said, "---", pub.maintainerHelp(why), pub.hiddenText())
}

func (pub Publisher) dispatch(ctx context.Context, triage answer) (bool, error) {
	if pull, err := pub.openPull(ctx); err != nil || pull != 0 {
		return false, err
	}
	if stopped, err := pub.stopped(ctx); err != nil || stopped {
		return false, err
	}
	reply := ""
	if pub.Ticket.Triage {
		reply = pub.triageAnswer(triage)
	}
	// Comment last, so that the comment never announces work that an error then prevents.
	if err := pub.Client.AddLabel(ctx, pub.number(), pub.Settings.Label); err != nil {
		return false, fmt.Errorf("adding the label: %w", err)
	}
	err := pub.post(ctx, pub.Ticket.replyMarker(stateDispatched), reply,
		fmt.Sprintf("Thank you! %s is working on this. Any change will come as a draft pull request, for a maintainer to review.", displayName(pub.Settings, Implement)),
		pub.Ticket.approval()+" The agent sees only that text: a later edit needs a new approval. `"+pub.Settings.Command+" stop` ends the work.", pub.Ticket.leftOut(), pub.hiddenText())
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
	return fmt.Sprintf("**For maintainers:** withheld, because %[1]s. To start the agent, add the label `%[2]s` or comment `%[3]s implement`. "+
		"That approves the title, the body, and the comments so far by the author and by maintainers; link to any other comment in "+
		"the command to include it. An edit needs a new approval. `%[3]s triage` asks for triage alone, and `%[3]s stop` ends any work.", why, pub.Settings.Label, pub.Settings.Command)
}

func (pub Publisher) hiddenText() string {
	var hidden, collapsed []string
	for _, p := range slices.Backward(pub.Ticket.Snapshot.parts()) { // newest first, because the list is truncated
		hidden, collapsed = append(hidden, hiddenIn(p.text)...), append(collapsed, collapsedIn(p.text)...)
	}
	hidden = slices.DeleteFunc(hidden, pub.Ticket.Boilerplate.has)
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
