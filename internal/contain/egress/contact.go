package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
)

// Contact is what an allowed tunnel or request may do to the git repositories at its host.
type Contact struct {
	Host host.Address
	// Fetches is set for each request of a fetch, and StartsFetch for the first.
	Fetches, StartsFetch bool
	// Pushes holds the refs' new ids, if it is a push that a Scope permitted.
	Pushes []string
	// MayWrite is set if it could move a ref in some other way.
	MayWrite bool
}

// reportGitContact calls Config.BeforeContact, which may refuse.
func (p *Proxy) reportGitContact(c Contact) *block {
	if p.config.BeforeContact == nil || !c.Fetches && !c.MayWrite && len(c.Pushes) == 0 {
		return nil
	}
	if err := p.config.BeforeContact(c); err != nil {
		return &block{rule: RuleUnrecorded, reason: err.Error()}
	}
	return nil
}

func (x *exchange) contact() Contact {
	c := Contact{Host: x.to}
	if x.push != nil && x.scoped { // without a Scope, an API call could be made to look like a push
		c.Pushes = x.push.Tips()
	}
	path := x.URL.EscapedPath()
	c.StartsFetch = x.Method == http.MethodGet && strings.HasSuffix(path, "/info/refs") && x.URL.RawQuery == "service=git-upload-pack"
	asksForPack := x.Method == http.MethodPost && strings.HasSuffix(path, "/git-upload-pack") && x.URL.RawQuery == "" &&
		slices.Equal(x.Header["Content-Type"], []string{"application/x-git-upload-pack-request"})
	reads := asksForPack || (x.Method == http.MethodGet || x.Method == http.MethodHead) && x.ContentLength == 0
	for name := range x.Header {
		reads = reads && !strings.Contains(foldName(name), "method") // such as X-HTTP-Method-Override
	}
	c.Fetches, c.MayWrite = c.StartsFetch || asksForPack, !x.scoped && x.named == nil && (!reads || x.upgrade != "")
	return c
}

// ErrPrivate is the error of Get for a document that the sandbox's credentials cannot read.
var ErrPrivate = errors.New("the server wants a login")

// Get returns the first n bytes of a document, for Cordon's own use. The rules
// and credentials are the sandbox's. It follows no redirect, makes no Decision,
// and still works after Close.
func (p *Proxy) Get(ctx context.Context, u *url.URL, n int64) ([]byte, error) {
	to, err := addressOf(u)
	if err != nil {
		return nil, err
	}
	a := p.configured(to)
	if !a.allowsAny() {
		return nil, a.denial(to)
	}
	logins := []*url.Userinfo{u.User}
	for _, c := range a.credentials {
		if !c.Model && c.Login == nil {
			logins = append(logins, url.UserPassword("x-access-token", c.Placeholder))
		}
	}
	out := p.newConnPool(nil)
	defer out.close()
	for _, user := range logins {
		r := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"User-Agent": {"git/cordon"}}}
		if user != nil {
			r.Header.Set("Authorization", basic(login(user)))
		}
		var head []byte
		if head, err = p.get(p.newExchange(ctx, r, u.Scheme, to), a, out, n); err == nil {
			return head, nil
		}
	}
	return nil, err
}

func (p *Proxy) get(x *exchange, a access, out *connPool, n int64) ([]byte, error) {
	if blocked := p.judge(x, a); blocked != nil {
		return nil, blocked
	}
	if x.download != nil {
		return nil, errors.New("the host is only a registry")
	}
	response, err := out.send(x.Request, x.route)
	if err != nil {
		return nil, errors.New(x.mask.text(err.Error()))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, n))
	case http.StatusUnauthorized, http.StatusNotFound:
		return nil, ErrPrivate
	}
	return nil, fmt.Errorf("the server answered %d", response.StatusCode)
}
