package console

import (
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/guard/store"
)

type status struct {
	Waiting int `json:"waiting"`
	// Opened changes when another store takes the place of the one that a page shows.
	Opened int `json:"opened"`
}

func (c *console) status(r *request) (status, error) {
	ids, err := r.db.WaitingIDs(r.Context())
	return status{len(ids), r.opened}, err
}

// approvals gives only IDs, since it is polled and a call can be large.
func (c *console) approvals(r *request) ([]string, error) {
	ids, err := r.db.WaitingIDs(r.Context())
	return append([]string{}, ids...), err
}

type approval struct {
	ID        string `json:"id"`
	Session   string `json:"session"`
	Workspace string `json:"workspace"`
	Client    string `json:"client,omitempty"`
	EndUser   string `json:"end_user,omitempty"`
	Agent     string `json:"agent,omitempty"`
	Title     string `json:"title"`
	// Text is never cut: padding must not hide a part of what is approved.
	Text        string      `json:"text"`
	Explanation explanation `json:"grounds"`
	// Lasting are the answers on offer that outlast the call.
	Lasting []event.Answer `json:"lasting"`
	// SecondsLeft does not depend on the browser's clock, as a time would.
	SecondsLeft int          `json:"seconds_left"`
	Answer      event.Answer `json:"answer,omitempty"`
	By          string       `json:"by,omitempty"`
	Result      event.Answer `json:"result,omitempty"`
	Cause       string       `json:"cause,omitempty"`
	Abandoned   bool         `json:"abandoned,omitempty"`
}

func lastingAnswers(a store.Approval) []event.Answer {
	switch {
	case a.Run != "":
		answers := []event.Answer{}
		for _, scope := range grant.Scopes(a.Decision.Grants) {
			answers = append(answers, event.Answer(scope)) // they are spelled alike
		}
		return answers
	case a.Decision.Remedy != "":
		return []event.Answer{event.ForSession, event.Always}
	}
	return []event.Answer{}
}

func approvalOf(a store.Approval) approval {
	title, _ := headline(a.Event)
	return approval{
		ID: a.ID, Session: a.Session, Workspace: a.Workspace, Client: a.Client, EndUser: a.EndUser, Agent: a.Event.Agent,
		Title: title, Text: Text(a.Event), Explanation: explain(a.Decision), Lasting: lastingAnswers(a),
		SecondsLeft: max(0, int(time.Until(a.Expires).Seconds())), Answer: a.Answer, By: a.By,
		Result: a.Result, Cause: a.Cause, Abandoned: a.Abandoned,
	}
}

func (c *console) approval(r *request) (approval, error) {
	a, err := r.db.Approval(r.Context(), r.text("id"))
	return approvalOf(a), err
}

type answer struct {
	ID     string       `json:"id"`
	Answer event.Answer `json:"answer"`
}

func (c *console) answer(r *request) (approval, error) {
	given, err := decode[answer](r)
	if err != nil {
		return approval{}, err
	}
	if !given.Answer.Approves() && given.Answer != event.Refused {
		return approval{}, badRequest("%.40q is not a valid answer", given.Answer)
	}
	if err := r.db.Answer(r.Context(), given.ID, given.Answer, r.who); err != nil {
		return approval{}, err
	}
	a, err := r.db.Approval(r.Context(), given.ID)
	return approvalOf(a), err
}
