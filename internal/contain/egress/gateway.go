package egress

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/base/host"
)

// Gateway is what the proxy needs of the model gateway.
type Gateway interface {
	// Admits reports whether a request's method and path are safe. Any other request needs a Rule that names it.
	Admits(*http.Request) bool
	// Handles reports whether a request is part of inference, and so is for Relay.
	Handles(*http.Request) bool
	// Relay answers a request, whose URL is absolute, by way of upstream.
	Relay(w http.ResponseWriter, r *http.Request, upstream http.RoundTripper)
}

// judgeForModel limits the model's key to inference: at its provider it could also store files, for
// example. A rule for the whole host does not lift this limit.
func (p *Proxy) judgeForModel(x *exchange, a access) *block {
	if !a.viaGateway {
		return nil
	}
	if x.mustInspect = true; x.upgrade != "" {
		return nil // it gets a 426, after which clients fall back to plain requests
	}
	if err := normalise(x.URL); err != nil {
		return malformed(err)
	}
	dropOverrides(x.Header)
	x.inference = p.config.Gateway.Handles(x.Request)
	if blocked := p.checkKey(x, a); blocked != nil {
		return blocked
	}
	if p.config.Open && !x.hasCredential || p.config.Gateway.Admits(x.Request) {
		return nil
	}
	rules, rulesErr := p.rules()
	named := slices.ContainsFunc(rules, func(rule Rule) bool {
		return rule.isLimited() && covers(rule.Host, x.to) && rule.permits(x.Method, x.URL)
	})
	denied := access{policyBroken: rulesErr != nil, excluded: excludes(rules, x.to)}
	denied.needsApproval = named && !denied.excluded && p.config.Narrowed != nil && p.config.Narrowed(x.to)
	switch {
	case denied.policyBroken, denied.excluded, denied.needsApproval:
		return denied.denial(x.to)
	case named:
		return nil
	}
	return &block{RuleProviderPath, fmt.Sprintf("%s %s is not a request for inference, and might store data or reach the web", x.Method, x.URL.EscapedPath()), allowRequest(x)}
}

// checkKey refuses a request that would go to someone else's account, where they could read it.
func (p *Proxy) checkKey(x *exchange, a access) *block {
	if len(a.credentials) == 0 && !p.config.Open { // Proxy.broker skipped this request
		x.Header.Del("Cookie")
		slots, done := credentialSlots(x.Request, func(string) bool { return false })
		// Clients must make up a key for a local server, which has no use for it.
		if local := x.scheme == "http" || host.IsLoopback(x.to.Name); len(slots) > 0 && !local {
			return slots[0].foreign()
		}
		for _, s := range slots {
			s.clear()
		}
		done()
	}
	if x.inference && !x.hasCredential && slices.ContainsFunc(a.credentials, func(c Credential) bool { return c.Model }) {
		return &block{rule: RuleCredential, reason: "a request to the model must hold the key that Cordon issued"}
	}
	return nil
}

// modelTransport sends the gateway's requests with the same credentials and masking as any other.
type modelTransport struct {
	x   *exchange
	out *connPool
}

func (t modelTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Host = t.x.Host
	response, err := t.x.roundTrip(r, t.out)
	if t.out.p.reportModelContact(t.x.to, t.x.mask, err); err != nil {
		return nil, errors.New(t.x.mask.text(err.Error()))
	}
	coded := response.Body
	plain, err := decode(response)
	if err != nil {
		coded.Close()
		return nil, err
	}
	masked, in := io.Pipe()
	go func() { in.CloseWithError(t.x.mask.copy(in, plain)) }()
	response.Header, response.Body = t.x.mask.header(response.Header), pipedBody{masked, coded}
	return response, nil
}

type pipedBody struct {
	*io.PipeReader
	source io.Closer
}

func (b pipedBody) Close() error { return errors.Join(b.PipeReader.Close(), b.source.Close()) }
