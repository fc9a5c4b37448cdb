package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard"
)

type answerRequest struct {
	Session   string          `json:"session"`
	Event     event.Event     `json:"event"`
	Answer    event.Answer    `json:"answer"`
	By        string          `json:"by"`
	Workspace string          `json:"workspace"`
	Home      string          `json:"home"`
	Vars      json.RawMessage `json:"vars"`
	EndUser   string          `json:"end_user"`
}

// answerCall records what an application's own human said about a call that got an ask.
func (s *Server) answerCall(w http.ResponseWriter, r *http.Request) {
	var in answerRequest
	if !s.read(w, r, &in, strictly) {
		return
	}
	switch {
	case in.Event.Kind != event.ToolCall:
		s.refuse(w, http.StatusBadRequest, `"event" must be the tool_call that was asked about`)
		return
	case in.Answer != event.Once && in.Answer != event.ForSession && in.Answer != event.Refused:
		s.refuse(w, http.StatusBadRequest, `"answer" must be once, session or deny`)
		return
	}
	req := guard.Request{Session: in.Session, Events: []event.Event{in.Event}, Workspace: in.Workspace, Home: in.Home, Vars: in.Vars, EndUser: in.EndUser}
	s.decideOne(w, r, req, func(ctx context.Context, req guard.Request) (guard.Reply, error) {
		return s.guard.Answer(ctx, req, guard.Answer{Said: in.Answer, By: s.answerer(ctx, in.By), MayBeAgent: !mayApprove(callerOf(ctx))})
	})
}

// answerer names who answered. Only the client is known for sure, so its name is always there.
func (s *Server) answerer(ctx context.Context, claimed string) string {
	if claimed == "" {
		return callerOf(ctx).Name
	}
	return fmt.Sprintf("%.200s via %s", redact.New(s.Key).Text(claimed), callerOf(ctx).Name)
}
