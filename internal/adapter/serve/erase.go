package serve

import (
	"context"
	"net/http"

	"github.com/cordon/cordon/internal/guard/store"
)

// eraseRequest names the end user in a body, because proxies log URLs.
type eraseRequest struct {
	EndUser   string `json:"end_user"`
	Client    string `json:"client"`
	DryRun    bool   `json:"dry_run"`
	NoRewrite bool   `json:"no_rewrite"`
}

type eraseReply struct {
	Records  int64 `json:"records"`
	Sessions int64 `json:"sessions"`
}

func (s *Server) eraseEndUser(w http.ResponseWriter, r *http.Request) {
	caller := callerOf(r.Context())
	if caller.Role != store.Admin {
		s.refuse(w, http.StatusForbidden, "erasing needs an admin's token")
		return
	}
	var in eraseRequest
	if !s.read(w, r, &in, strictly) {
		return
	}
	if in.EndUser == "" {
		s.refuse(w, http.StatusBadRequest, `the body has no "end_user"`)
		return
	}
	erased, err := s.erase(context.WithoutCancel(r.Context()), in, caller.Name) // a caller that leaves does not cut it short
	if err != nil {
		s.refuse(w, http.StatusServiceUnavailable, s.redact(err))
		return
	}
	respond(w, http.StatusOK, eraseReply{erased.Records, erased.Sessions})
}

func (s *Server) erase(ctx context.Context, in eraseRequest, by string) (store.Pruned, error) {
	whose := store.Erasure{EndUser: in.EndUser, Client: in.Client, By: by}
	if in.DryRun {
		return s.Store.Erasable(ctx, whose)
	}
	erased, err := s.Store.Erase(ctx, whose)
	if err == nil {
		err = s.guard.DropErased(ctx)
	}
	if err == nil && !in.NoRewrite {
		err = s.Store.Scrub(ctx)
	}
	return erased, err
}
