package serve

import (
	"context"
	"iter"
	"net/http"
	"os"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/store"
)

func (s *Server) gateway() (_ http.Handler, err error) {
	o := s.Gateway
	o.Firewall, o.Key, o.Workspace = callersFirewall{s}, s.Key, "/workspace"
	o.Caller = func(ctx context.Context) string { return callerOf(ctx).Name }
	if s.Tokenless { // the clients are on this machine
		o.Home, _ = os.UserHomeDir()
		if o.Workspace, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	g, err := gateway.New(o)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token := bearerToken(r); strings.HasPrefix(token, store.TokenPrefix) || token != "" && token == s.RootToken {
			s.refuse(w, http.StatusBadRequest, "Authorization would go on to the model's provider: send Cordon's token as "+tokenHeader)
			return
		}
		g.ServeHTTP(w, r)
	}), err
}

// callersFirewall is the guard as one caller may use it.
type callersFirewall struct{ *Server }

func (f callersFirewall) Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error] {
	return f.guard.Records(ctx, sessionOf(ctx, session), after)
}

func (f callersFirewall) LogUninspected(ctx context.Context, req guard.Request, verdict event.Verdict, cause string) {
	req.Session, req.Client = sessionOf(ctx, req.Session), callerOf(ctx).Name
	f.guard.LogUninspected(ctx, req, verdict, cause)
}
