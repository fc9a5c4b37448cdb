package serve

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/adapter/console"
	"github.com/cordon/cordon/internal/guard/daemon"
	"github.com/cordon/cordon/internal/guard/pin"
	"github.com/cordon/cordon/internal/guard/store"
)

// routes is all that a Server answers.
func (s *Server) routes() (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", s.authenticated(bearerToken, s.metrics))
	mux.Handle("/api/", s.authenticated(bearerToken, s.api()))

	gateway, err := s.gateway()
	if err != nil {
		return nil, err
	}
	mux.Handle("/", s.authenticated(headerToken, gateway))

	mux.Handle(console.Path, s.console())

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Until a caller is authenticated, it cannot hold a connection by leaving a response unread.
		http.NewResponseController(w).SetWriteDeadline(time.Now().Add(bodyTimeout))
		mux.ServeHTTP(w, r)
	}), nil
}

// console checks its own requests: it takes admins only, and none without a token.
func (s *Server) console() http.Handler {
	hosts := s.ConsoleHosts
	if s.certificate != nil {
		hosts = slices.Concat(hosts, s.certificate.current.Load().Leaf.DNSNames)
	}
	exemptions := func(*store.Store) pin.Exemptions { return s.guard.Exemptions() }
	return console.New(console.Options{Store: s.Store, Dirs: s.Dirs, Exemptions: exemptions, Authorize: s.authorizeAdmin, Scorecard: s.Scorecard, Hosts: hosts})
}

type route struct {
	method string
	serve  http.HandlerFunc
}

func (s *Server) apiRoutes() map[string]route {
	return map[string]route{
		"/api/v1/inspect":               {http.MethodPost, s.inspectEvent},
		"/api/v1/answer":                {http.MethodPost, s.answerCall},
		"/api/v1/scan":                  {http.MethodPost, s.scanText},
		"/api/v1/approvals":             {http.MethodGet, s.listApprovals},
		"/api/v1/approvals/{id}":        {http.MethodGet, s.readApproval},
		"/api/v1/approvals/{id}/answer": {http.MethodPost, s.answerApproval},
		"/api/v1/erase":                 {http.MethodPost, s.eraseEndUser},
		"/api/v1/openapi.json":          {http.MethodGet, describeAPI},
		daemon.WhoPath:                  {http.MethodGet, whoAmI},
		daemon.RemotePath:               {http.MethodPost, s.inspectForHook},
	}
}

// api checks methods itself, since a ServeMux would not refuse in JSON.
func (s *Server) api() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		s.refuse(w, http.StatusNotFound, "this version of Cordon has no such path: /api/v1/openapi.json lists those that it has")
	})
	for path, route := range s.apiRoutes() {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != route.method {
				w.Header().Set("Allow", route.method)
				s.refuse(w, http.StatusMethodNotAllowed, "use "+route.method)
				return
			}
			route.serve(w, r)
		})
	}
	return mux
}

// storeTimeout bounds a small read of the store.
const storeTimeout = 3 * time.Second

// ready needs no token, so it keeps the cause for the log. Past its rate it repeats
// its last answer: a refusal would let a flood take the replica out of service.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	if s.rates.probes.Take("") == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storeTimeout)
		defer cancel()
		err := s.Store.Ping(ctx)
		if s.unready.Store(err != nil); err != nil {
			s.Log.Warn("not ready", "cause", s.redact(err))
		}
	}
	if s.unready.Load() {
		http.Error(w, "the store cannot be used", http.StatusServiceUnavailable)
		return
	}
	io.WriteString(w, "ok\n")
}
