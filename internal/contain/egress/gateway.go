package egress

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
)

// Gateway reads the traffic to the model's hosts.
type Gateway interface {
	// Admits reports whether a request's method and path are safe. Another needs a Rule that names it.
	Admits(*http.Request) bool
	// Handles reports whether a request is part of inference, and so is for Relay.
	Handles(*http.Request) bool
	// Relay answers a request, whose URL is absolute, by way of upstream.
	Relay(w http.ResponseWriter, r *http.Request, upstream http.RoundTripper)
}

// judgeForModel keeps the model's key from all else that it could do at its
// provider, such as storing files. A rule for the whole host does not change that.
func (p *Proxy) judgeForModel(x *exchange, a access) *block {
	if !a.gatewayed {
		return nil
	}
	if x.readable = true; x.upgrade != "" {
		return nil // it is answered with 426, on which clients turn to plain requests at once
	}
	if err := normalise(x.URL); err != nil {
		return malformed(err)
	}
	dropOverrides(x.Header)
	x.inference = p.config.Gateway.Handles(x.Request)
	if blocked := p.checkKey(x, a); blocked != nil {
		return blocked
	}
	if p.config.Open && !x.keyed || p.config.Gateway.Admits(x.Request) {
		return nil
	}
	rules, fault := p.rules()
	named := slices.ContainsFunc(rules, func(rule Rule) bool {
		return rule.isLimited() && covers(rule.Host, x.to) && rule.permits(x.Method, x.URL)
	})
	held := access{undecided: fault != nil, excluded: excludes(rules, x.to)}
	held.withheld = named && !held.excluded && p.config.Narrowed != nil && p.config.Narrowed(x.to)
	switch {
	case held.undecided, held.excluded, held.withheld:
		return held.closed(x.to)
	case named:
		return nil
	}
	return &block{RuleProviderPath, fmt.Sprintf("%s %s is not a request for inference, and might store data or reach the web", x.Method, x.URL.EscapedPath()), allowRequest(x)}
}

// checkKey keeps a request out of anyone else's account, where they could read it.
func (p *Proxy) checkKey(x *exchange, a access) *block {
	if len(a.credentials) == 0 && !p.config.Open { // so the broker has not looked
		x.Header.Del("Cookie")
		if slots, _ := credentialSlots(x.Request, func(string) bool { return false }); len(slots) > 0 {
			return slots[0].foreign()
		}
	}
	if x.inference && !x.keyed && slices.ContainsFunc(a.credentials, func(c Credential) bool { return c.Model }) {
		return &block{rule: RuleCredential, reason: "a request to the model must hold the key that Cordon issued"}
	}
	return nil
}

// modelTransport carries the gateway's requests as the proxy would the client's.
type modelTransport struct {
	x   *exchange
	out *carrier
}

func (t modelTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Host = t.x.Host
	response, err := t.x.roundTrip(r, t.out)
	if t.out.p.reportContact(t.x.to, t.x.mask, err); err != nil {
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
