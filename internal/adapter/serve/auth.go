package serve

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/adapter/console"
	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/guard/store"
)

// tokenHeader carries Cordon's token where Authorization is a model provider's.
const tokenHeader = "X-Cordon-Token"

// errRefused is the error for a token that is unknown, revoked or not enough.
var errRefused = console.ErrRefused

func headerToken(r *http.Request) string { return r.Header.Get(tokenHeader) }

func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return headerToken(r)
}

type callerKey struct{}

func callerOf(ctx context.Context) store.Token {
	caller, _ := ctx.Value(callerKey{}).(store.Token)
	return caller
}

// authenticated passes on the requests of known callers, within their quota.
func (s *Server) authenticated(tokenOf func(*http.Request) string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, status, why := s.identify(r, tokenOf(r))
		if status != http.StatusOK {
			s.refuse(w, status, why)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller))
		r.Header.Del(tokenHeader)
		if err := s.rates.requests.Take(caller.Name); err != nil {
			s.refuse(w, http.StatusTooManyRequests, err.Error())
			return
		}
		release, ok := s.quotas.take(caller.Name, r)
		if !ok {
			s.refuse(w, http.StatusTooManyRequests, errOverQuota.Error())
			return
		}
		defer release()
		http.NewResponseController(w).SetWriteDeadline(time.Time{}) // a model or a person may take long
		next.ServeHTTP(w, r)
	})
}

func (s *Server) identify(r *http.Request, token string) (_ store.Token, status int, why string) {
	switch {
	case token != "":
		caller, err := s.tokenOwner(r, token)
		if errors.Is(err, errRefused) {
			return caller, http.StatusUnauthorized, "the token is unknown or revoked"
		} else if _, tooMany := errors.AsType[throttle.Exceeded](err); tooMany {
			return caller, http.StatusTooManyRequests, err.Error()
		} else if err != nil {
			s.metrics.undecided.Inc()
			s.Log.Warn("cannot check a token", "cause", s.redact(err))
			return caller, http.StatusServiceUnavailable, "the token could not be checked, because the server cannot reach its store"
		}
		return caller, http.StatusOK, ""
	case !s.Tokenless || isForwarded(r):
		return store.Token{}, http.StatusUnauthorized, `this server needs a token: send "Authorization: Bearer TOKEN", or to the gateway "` + tokenHeader + `: TOKEN"`
	case !isLoopbackHost(r.Host): // DNS rebinding
		return store.Token{}, http.StatusForbidden, "without a token, call this server as localhost or by a loopback address"
	case isFromPage(r):
		return store.Token{}, http.StatusForbidden, "a web page needs a token to call this server"
	}
	return store.Token{Name: store.LocalClient, Role: store.Agent}, http.StatusOK, ""
}

// isForwarded reports whether r came through a reverse proxy on this machine.
func isForwarded(r *http.Request) bool {
	return r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Real-IP") != ""
}

// isFromPage reports whether a page made a browser send r. A page can neither set
// nor leave out these headers.
func isFromPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return len(r.Header["Origin"]) > 0 || site != "" && site != "none"
}

func isLoopbackHost(authority string) bool {
	name, _, err := net.SplitHostPort(authority)
	if err != nil {
		name = strings.Trim(authority, "[]")
	}
	address, _ := netip.ParseAddr(name)
	return address.IsLoopback() || strings.EqualFold(name, "localhost")
}

// authorizeAdmin returns the name of the admin who holds token. It is a console.Authorize.
func (s *Server) authorizeAdmin(r *http.Request, token string) (name string, _ error) {
	owner, err := s.tokenOwner(r, token)
	if err != nil {
		return "", err
	} else if owner.Role != store.Admin {
		return "", errRefused
	}
	return owner.Name, nil
}
