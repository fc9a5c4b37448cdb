package egress

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

// Login is a bearer token that expires and is renewed.
type Login interface {
	// Token returns the token to send, after a refresh through via if one is due. rejected is "" or a
	// token that has just got a 401; it is returned again if there is no newer one.
	Token(ctx context.Context, via http.RoundTripper, rejected string) (string, error)
	// Secrets returns every token that the login has had so far.
	Secrets() []string
}

// ErrSignedOut is wrapped by an error of a Login that only the user can fix.
var ErrSignedOut = errors.New("log in again outside the sandbox")

// credentialsForPath drops the credentials that are for another path, so that a sign-in to a host's
// MCP server changes nothing for the rest of that host.
func (x *exchange) credentialsForPath(credentials []Credential) []Credential {
	return slices.DeleteFunc(slices.Clone(credentials), func(c Credential) bool {
		if c.Under == "" {
			return false
		}
		clean := *x.URL
		if normalise(&clean) != nil || !strings.HasPrefix(clean.Path+"/", c.Under+"/") {
			return true
		}
		*x.URL = clean
		dropOverrides(x.Header)
		return false
	})
}

// roundTrip sends r, which is x's request or the gateway's version of it. A login's token is added
// only here, so that a refused request causes no refresh.
func (x *exchange) roundTrip(r *http.Request, out *connPool) (*http.Response, error) {
	if x.signer != nil {
		return x.sendSigned(r, out)
	} else if x.login == nil {
		return out.send(r, x.route)
	}
	r = r.Clone(r.Context())
	if err := x.keepBody(r); err != nil {
		return nil, err
	}
	token := func(rejected string) (string, error) {
		defer func() { x.mask = x.mask.withAll(out.p.config.Credentials) }()
		return x.login.Token(r.Context(), issuerTransport{out.p}, rejected)
	}
	first, err := token("")
	if err != nil {
		return signedOut(err)
	}
	response, err := out.send(withBearer(r, first), x.route)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	second, err := token(first)
	if err == nil && (second == first || r.GetBody == nil) {
		return response, nil
	}
	response.Body.Close()
	if err != nil {
		return signedOut(err)
	}
	if r.Body, err = r.GetBody(); err != nil {
		return nil, err
	}
	return out.send(withBearer(r, second), x.route)
}

func withBearer(r *http.Request, token string) *http.Request {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	return r
}

// keepBody sets r.GetBody, unless the body is too long to hold.
func (x *exchange) keepBody(r *http.Request) error {
	if r.GetBody != nil {
		return nil
	}
	if r.Body == nil || r.Body == http.NoBody {
		r.GetBody = func() (io.ReadCloser, error) { return http.NoBody, nil }
		return nil
	}
	head, err := x.hold(r.Body)
	if putBack(r, head); len(head) < maxHeld {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(head)), nil }
	}
	return err
}

// putBack undoes the reading of head from r's body.
func putBack(r *http.Request, head []byte) {
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(head), r.Body), r.Body}
}

// signedOut turns ErrSignedOut into a 401. Agents show a 401 to the user, but retry a network error.
func signedOut(err error) (*http.Response, error) {
	if !errors.Is(err, ErrSignedOut) {
		return nil, err
	}
	body, _ := json.Marshal(map[string]any{"type": "error", "error": map[string]any{
		"type": "authentication_error", "code": http.StatusUnauthorized, "message": "Cordon: " + err.Error(),
	}})
	return &http.Response{
		StatusCode: http.StatusUnauthorized, Header: http.Header{"Content-Type": {"application/json"}, "X-Should-Retry": {"false"}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}

// issuerTransport sends a Login's own requests, using the company's proxy and certificates. No rule
// applies to them, and their host stays closed to the sandbox.
type issuerTransport struct{ p *Proxy }

func (t issuerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	to, err := addressOf(r.URL)
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Close = true
	return t.p.newConnPool(nil).send(r, route{scheme: r.URL.Scheme, to: to, reach: reachPrivate})
}
