package egress

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
)

// Gateway reads the traffic to each host for which the model's key is brokered.
type Gateway interface {
	// Handles reports whether a request is part of inference. Another needs a Rule.
	Handles(*http.Request) bool
	// Relay answers a request, whose URL is absolute, by way of upstream.
	Relay(w http.ResponseWriter, r *http.Request, upstream http.RoundTripper)
}

// judgeForModel keeps the model's key from all else that it could do at its
// provider, such as storing files.
func (p *Proxy) judgeForModel(x *exchange, a access) *block {
	if p.config.Gateway == nil || !slices.ContainsFunc(a.credentials, func(c Credential) bool { return c.Model }) {
		return nil
	}
	if err := normalise(x.URL); err != nil {
		return malformed(err)
	}
	dropOverrides(x.Header)
	x.inference = p.config.Gateway.Handles(x.Request)
	switch {
	case x.inference && !x.keyed:
		return &block{rule: RuleCredential, reason: "a request to the model must hold the key that Cordon issued"}
	case x.inference || p.config.Open || p.ruleAllows(x):
		return nil
	}
	return &block{RuleRequest, fmt.Sprintf("%s %s is not a request for inference", x.Method, x.URL.EscapedPath()), allow(x.to)}
}

func (p *Proxy) ruleAllows(x *exchange) bool {
	rules, to := p.rules(), x.to
	narrowed := p.config.Narrowed != nil && p.config.Narrowed(to)
	return !narrowed && !excludes(rules, to) && slices.ContainsFunc(rules, func(rule Rule) bool {
		return covers(rule.Host, to) && rule.permits(x.Method, x.URL)
	})
}

// modelTransport carries the gateway's requests as the proxy would the client's.
type modelTransport struct {
	x   *exchange
	out *carrier
}

func (t modelTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Host = t.x.Host
	response, err := t.out.send(r, t.x.route)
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
