package egress

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/host"
)

// exchange is one request on its way out, and what is to be done with its reply.
type exchange struct {
	*http.Request // as it will be sent
	route
	rule     string
	upgrade  string // the protocol that the client wants to switch to
	readable bool   // a switch of protocols would escape what is checked
	mask     *mask  // nil if the reply cannot hold a secret
	download *download
	// keyed is true if it held a placeholder, and inference if it is for the gateway.
	keyed, inference bool
	// observer returns a function to show a reply's body to, or nil.
	observer func(*http.Response) func(body []byte)
	rewrite  func(body []byte) ([]byte, error)
}

// serveRequest judges one request to a host and carries it out.
func (p *Proxy) serveRequest(w http.ResponseWriter, r *http.Request, scheme string, to host.Address, out *carrier) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	x := newExchange(ctx, r, scheme, to)
	a := p.configured(to)
	if blocked := p.judge(x, a); blocked != nil {
		p.refuse(w, r, to, blocked)
		return
	}
	if x.upgrade != "" && x.readable {
		reply(w, http.StatusUpgradeRequired, "Cordon does not carry WebSockets to this host: use plain HTTP requests.")
		return
	}
	judged := *x.URL
	defer p.watch(func() bool { return p.stillAllowed(x, &judged) }, cancel)()

	if x.inference {
		p.report(to, r, x.rule, nil)
		p.config.Gateway.Relay(w, x.Request, modelTransport{x, out})
		return
	}
	response, err := p.send(w, x, a, out)
	if blocked, ok := errors.AsType[*block](err); ok {
		p.refuse(w, r, to, blocked)
		return
	}
	p.report(to, r, x.rule, nil)
	if err == nil {
		defer response.Body.Close()
		err = x.relay(w, response)
	}
	if err != nil {
		reply(w, http.StatusBadGateway, unreachable(to, errors.New(x.mask.text(err.Error()))))
		return
	}
	r.Body.Close() // the transport must not read it once the handler has returned
}

func newExchange(ctx context.Context, r *http.Request, scheme string, to host.Address) *exchange {
	x := &exchange{Request: r.Clone(ctx), route: route{scheme: scheme, to: to, http2: r.ProtoMajor == 2}}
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
	dropHopHeaders(x.Header)
	x.Header.Del("Expect")
	if r.Header.Get("Te") == "trailers" {
		x.Header.Set("Te", "trailers")
	}
	if x.Header["User-Agent"] == nil {
		x.Header.Set("User-Agent", "") // or Go would add its own
	}
	return x
}

func dropHopHeaders(h http.Header) {
	for name := range strings.SplitSeq(strings.Join(h["Connection"], ","), ",") {
		h.Del(strings.TrimSpace(name))
	}
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer", "Transfer-Encoding", "Upgrade"} {
		h.Del(name)
	}
}

// judge decides on a request and prepares it for sending.
func (p *Proxy) judge(x *exchange, a access) *block {
	if x.Method == http.MethodConnect || x.Method == http.MethodTrace && !a.tunnel() {
		return &block{rule: RuleRequest, reason: x.Method + " is not carried to this host"}
	}
	if !a.whole || slices.ContainsFunc(a.credentials, func(c Credential) bool { return c.Scope != nil }) {
		if err := normalise(x.URL); err != nil {
			return malformed(err)
		}
		dropOverrides(x.Header)
	}
	x.reach = a.reach
	switch limit := slices.IndexFunc(a.limits, func(rule Rule) bool { return rule.permits(x.Method, x.URL) }); {
	case a.whole:
		x.rule = a.rule
	case limit >= 0:
		x.rule, x.readable = RuleAllowed, len(a.limits[limit].Methods) > 0
	case a.brokered:
		x.rule = RuleBrokered
	default:
		if blocked := p.judgeDownload(x, a); blocked != nil {
			return blocked
		}
	}
	if blocked := p.broker(x, a.credentials); blocked != nil {
		return blocked
	}
	if blocked := p.judgeForModel(x, a); blocked != nil {
		return blocked
	}
	if x.download != nil {
		if blocked := p.prepareDownload(x, a); blocked != nil {
			return blocked
		}
	}
	if via := p.upstreamFor("http", x.to); x.scheme == "http" && via != nil && via.User != nil {
		x.mask = x.mask.withLogin(via.User) // error pages quote the request
	}
	return nil
}

// dropOverrides removes the headers with which a server can be told to act on
// another method, path or host than the one that was judged.
func dropOverrides(h http.Header) {
	for name := range h {
		switch plain := strings.ToLower(strings.ReplaceAll(name, "_", "-")); plain {
		case "x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url", "x-host", "forwarded":
			delete(h, name)
		default:
			if strings.HasPrefix(plain, "x-forwarded-") {
				delete(h, name)
			}
		}
	}
}

// outsideRules is the block for a request that neither a rule nor a registry covers.
func (a access) outsideRules(x *exchange) *block {
	if len(a.limits) == 0 {
		return a.closed(x.to)
	}
	return &block{RuleRequest, fmt.Sprintf("%s %s is not among the requests allowed to this host", x.Method, x.URL.EscapedPath()), allow(x.to)}
}

func (p *Proxy) stillAllowed(x *exchange, u *url.URL) bool {
	if x.download != nil {
		return true
	}
	a := p.configured(x.to)
	return a.whole || a.brokered && x.rule == RuleBrokered ||
		slices.ContainsFunc(a.limits, func(rule Rule) bool { return rule.permits(x.Method, u) })
}

func (p *Proxy) send(w http.ResponseWriter, x *exchange, a access, out *carrier) (*http.Response, error) {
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
	http.NewResponseController(w).EnableFullDuplex()
	return out.send(x.Request, x.route)
}
