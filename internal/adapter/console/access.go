package console

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/guard/store"
)

// ErrRefused is Authorize's error for a token that does not open the console.
var ErrRefused = errors.New("this token does not open the console")

// Authorize returns the name of whoever holds the token that came with r, or ErrRefused,
// or throttle.Exceeded. Any other error says that it could not tell.
type Authorize func(r *http.Request, token string) (who string, err error)

// NewToken makes a token for one holder, and the Authorize that accepts it. It
// lives in this process's memory alone, where no sandbox can look.
func NewToken(holder string) (token string, _ Authorize) {
	token = store.NewToken()
	return token, func(_ *http.Request, given string) (string, error) {
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			return "", ErrRefused
		}
		return holder, nil
	}
}

// Link opens the console of the server at base with a token. A browser sends no
// server the part after the "#".
func Link(base, token string) string { return base + Path + "#token=" + token }

// With Trusted Types required and none allowed, no string can become markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// browserChecks keeps other sites from using the user's browser to reach next.
func (c *console) browserChecks(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin") // with none at all, a POST's Origin may be "null"
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch name := (&url.URL{Host: r.Host}).Hostname(); {
		case !c.answersTo(name):
			fail(w, refusal{http.StatusMisdirectedRequest, fmt.Sprintf(`the console does not answer to the name %.100q: "cordon serve --console-host" adds one`, name)})
		case !sameOrigin(r):
			fail(w, refusal{http.StatusForbidden, "the console takes no requests from another origin"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// answersTo stops DNS rebinding, which needs a name that the attacker controls.
func (c *console) answersTo(name string) bool {
	_, err := netip.ParseAddr(name)
	is := func(known string) bool { return strings.EqualFold(known, name) }
	return err == nil || is("localhost") || slices.ContainsFunc(c.Hosts, is)
}

// sameOrigin accepts same-origin requests, and from elsewhere only navigation to the page. It does not
// compare schemes, since a load balancer may terminate TLS.
func sameOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		return strings.EqualFold(origin, "http://"+r.Host) || strings.EqualFold(origin, "https://"+r.Host)
	}
	site := r.Header.Get("Sec-Fetch-Site")
	return site == "" || site == "none" || site == "same-origin" || r.URL.Path == Path && r.Header.Get("Sec-Fetch-Dest") == "document"
}

// requestRate is per token holder. An open tab makes two or three requests a second.
var requestRate = throttle.Rate{Of: "requests with one token", PerSecond: 500, Burst: 5000}

type holderKey struct{}

// authorized checks the token on every request, so that revoking it also locks out open tabs.
func (c *console) authorized(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := "", ErrRefused
		if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && token != "" {
			who, err = c.Authorize(r, token)
		}
		if err == nil {
			err = c.requests.Take(who)
		}
		switch _, tooMany := errors.AsType[throttle.Exceeded](err); {
		case tooMany:
			w.Header().Set("Retry-After", "1")
			fail(w, refusal{http.StatusTooManyRequests, err.Error()})
		case errors.Is(err, ErrRefused):
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, refusal{http.StatusUnauthorized, ErrRefused.Error()})
		case err != nil: // the cause may name the database, and the caller may be anyone
			fail(w, errors.New("the token cannot be checked while the store is unavailable"))
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), holderKey{}, who)))
		}
	})
}
