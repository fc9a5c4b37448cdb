package serve

import (
	"errors"
	"net/http"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
)

type approvalList struct {
	Approvals []store.Approval `json:"approvals"`
}

func maySee(caller store.Token, a store.Approval) bool {
	return caller.Role == store.Admin || a.Client == caller.Name
}

// mayApprove is false for an agent's token, which lies where the agent may find it, and
// for a caller without one, which may be a command that the agent runs.
func mayApprove(caller store.Token) bool {
	return caller.Role == store.App || caller.Role == store.Admin
}

func (s *Server) listApprovals(w http.ResponseWriter, r *http.Request) {
	waiting, err := s.Store.Approvals(r.Context())
	if err != nil {
		s.storeFailed(w, err)
		return
	}
	list, query := approvalList{[]store.Approval{}}, r.URL.Query()
	for _, a := range waiting {
		if a = a.Public(); maySee(callerOf(r.Context()), a) &&
			(!query.Has("session") || a.Session == query.Get("session")) &&
			(!query.Has("end_user") || a.EndUser == store.StoredEndUser(query.Get("end_user"))) {
			list.Approvals = append(list.Approvals, a)
		}
	}
	respond(w, http.StatusOK, list)
}

// approval returns the one that r names, or refuses r. Another client's does not exist.
func (s *Server) approval(w http.ResponseWriter, r *http.Request) (_ store.Approval, ok bool) {
	a, err := s.Store.Approval(r.Context(), r.PathValue("id"))
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && !maySee(callerOf(r.Context()), a):
		s.refuse(w, http.StatusNotFound, "there is no such approval")
	case err != nil:
		s.storeFailed(w, err)
	default:
		return a.Public(), true
	}
	return store.Approval{}, false
}

func (s *Server) readApproval(w http.ResponseWriter, r *http.Request) {
	if a, ok := s.approval(w, r); ok {
		respond(w, http.StatusOK, a)
	}
}

type approvalAnswer struct {
	Answer event.Answer `json:"answer"`
	By     string       `json:"by"`
}

func (s *Server) answerApproval(w http.ResponseWriter, r *http.Request) {
	caller := callerOf(r.Context())
	if !mayApprove(caller) {
		s.refuse(w, http.StatusForbidden, `an agent could approve its own calls this way: answering needs a token from "cordon token create --app", or an admin's`)
		return
	}
	var in approvalAnswer
	if !s.read(w, r, &in, strictly) {
		return
	}
	switch {
	case !in.Answer.Approves() && in.Answer != event.Refused, in.Answer == event.ForRun, in.Answer == event.ForWorkspace:
		s.refuse(w, http.StatusBadRequest, `"answer" must be once, session, always or deny`)
		return
	case in.Answer == event.Always && caller.Role != store.Admin:
		s.refuse(w, http.StatusForbidden, `"always" changes the policy of every client, so it needs an admin's token`)
		return
	}
	a, ok := s.approval(w, r)
	if !ok {
		return
	}
	a.Answer, a.By = in.Answer, s.answerer(r.Context(), in.By)
	switch err := s.Store.Answer(r.Context(), a.ID, a.Answer, a.By); {
	case errors.Is(err, store.ErrSettled), errors.Is(err, store.ErrNotFound):
		s.refuse(w, http.StatusConflict, err.Error())
	case err != nil:
		s.storeFailed(w, err)
	default:
		respond(w, http.StatusOK, a)
	}
}

// storeFailed keeps the cause, which names the store, for the operator.
func (s *Server) storeFailed(w http.ResponseWriter, err error) {
	s.Log.Warn("cannot use the store", "cause", s.redact(err))
	s.refuse(w, http.StatusServiceUnavailable, "the server cannot use its store")
}
