package egress

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
)

// exchange is one request on its way out, and what is to be done with its reply.
type exchange struct {
	*http.Request // as it will be sent
	route
	rule        string
	upgrade     string // the protocol that the client wants to switch to
	mustInspect bool   // refuse an upgrade, which would bypass the checks
	mask        *mask  // nil if the reply cannot hold a secret
	login       Login  // whose token is yet to be put in
	signer      Signer // whose signature is yet to be put in
	download    *download
	// scoped is true if a Scope permitted it, and repository is from that Permit.
	scoped     bool
	repository string
	push       *gitpush.Push // if it is one, and carries a credential
	// named is set if a repository's reply named it. followsRedirect and lfs are from a Permit, or from that.
	named           *namedRequest
	followsRedirect bool
	lfs             string
	// fetchAnswer is the proxy's own reply to a step of a dependency's fetch.
	fetchAnswer string
	// hasCredential is true if it held a placeholder, and inference if it is for the gateway.
	hasCredential, inference bool
	// observer returns the function to call with a response's body, or nil.
	observer func(*http.Response) func(body []byte)
	rewrite  func(body []byte) ([]byte, error)
	// memory counts the bodies that are buffered for this request.
	memory hop.Share
}

// serveRequest judges one request to a host and carries it out.
func (p *Proxy) serveRequest(w http.ResponseWriter, r *http.Request, scheme string, to host.Address, out *connPool) {
	if blocked := p.checkRate(); blocked != nil {
		p.refuse(w, r, to, blocked)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	x := p.newExchange(ctx, r, scheme, to)
	defer x.memory.Release()
	// A body that the proxy reads has a deadline. One that it only forwards may pause.
	control := http.NewResponseController(w)
	if r.ContentLength != 0 {
		control.SetReadDeadline(time.Now().Add(headerTimeout))
	}
	if p.answerWithStub(w, x) {
		return
	}
	a := p.configured(to)
	if blocked := p.judge(x, a); blocked != nil {
		p.refuse(w, r, to, blocked)
		return
	}
	if x.upgrade != "" && x.mustInspect {
		reply(w, http.StatusUpgradeRequired, "Cordon does not carry WebSockets to this host: use plain HTTP requests.")
		return
	}
	if x.answerFetch(w) || !p.admitPush(w, r, x) {
		return
	}
	if blocked := p.reportGitContact(x.contact()); blocked != nil {
		p.refuse(w, r, to, blocked)
		return
	}
	judged := *x.URL
	defer p.watch(func() bool { return p.stillAllowed(x, &judged) }, cancel)()

	if x.inference {
		p.report(to, r, x.rule, nil)
		p.config.Gateway.Relay(w, x.Request, modelTransport{x, out})
		return
	}
	control.SetReadDeadline(time.Time{})
	response, err := p.send(control, x, a, out)
	if blocked, ok := errors.AsType[*block](err); ok {
		p.refuse(w, r, to, blocked)
		return
	}
	p.report(to, r, x.rule, nil)
	if p.reportModelContact(to, x.mask, err); err == nil {
		defer response.Body.Close()
		p.noteRedirect(x, response)
		err = x.relay(w, response)
	}
	if full, ok := errors.AsType[hop.Full](err); ok {
		p.refuse(w, r, to, overloaded(full))
	} else if err != nil {
		reply(w, http.StatusBadGateway, unreachable(to, errors.New(x.mask.text(err.Error()))))
	} else {
		r.Body.Close() // the transport must not read it once the handler has returned
	}
}

func (p *Proxy) newExchange(ctx context.Context, r *http.Request, scheme string, to host.Address) *exchange {
	x := &exchange{Request: r.Clone(ctx), route: route{scheme: scheme, to: to, http2: r.ProtoMajor == 2}, memory: hop.Share{Of: &p.memory}}
	x.RequestURI, x.Close, x.Trailer = "", false, nil
	x.Host = authorityOf(scheme, to)
	x.URL = &url.URL{Scheme: scheme, Host: x.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	if r.ContentLength == 0 {
		x.Body = http.NoBody
	}
	// After a switch to HTTP/2 or TLS the client could ask for other hosts.
	if upgrade := strings.ToLower(r.Header.Get("Upgrade")); !strings.Contains(upgrade, "h2") && !strings.Contains(upgrade, "tls") && !strings.Contains(upgrade, "http/") {
		x.upgrade = r.Header.Get("Upgrade")
	}
	hop.DropHeaders(x.Header)
	x.Header.Del("Expect")
	if r.Header.Get("Te") == "trailers" {
		x.Header.Set("Te", "trailers")
	}
	if x.Header["User-Agent"] == nil {
		x.Header.Set("User-Agent", "") // or Go would add its own
	}
	return x
}

func (p *Proxy) send(control *http.ResponseController, x *exchange, a access, out *connPool) (*http.Response, error) {
	if x.upgrade != "" {
		x.Header.Set("Connection", "Upgrade")
		x.Header.Set("Upgrade", x.upgrade)
	}
	if x.mask != nil {
		x.askForReadable()
	}
	if x.download != nil {
		return p.registries.fetch(x, a.narrowed, out)
	}
	control.EnableFullDuplex()
	return x.roundTrip(x.Request, out)
}
