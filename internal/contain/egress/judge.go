package egress

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// judge decides on a request and prepares it for sending.
func (p *Proxy) judge(x *exchange, a access) *block {
	if x.Method == http.MethodConnect || x.Method == http.MethodTrace && !a.tunnel() {
		return &block{rule: RuleRequest, reason: x.Method + " is not carried to this host"}
	}
	if isNamed, blocked := p.judgeNamed(x, a); isNamed {
		return blocked
	}
	a.credentials = x.credentialsForPath(a.credentials)
	a.brokered = a.brokered && slices.ContainsFunc(a.credentials, func(c Credential) bool { return c.Allow })
	if !a.allowAll || slices.ContainsFunc(a.credentials, func(c Credential) bool { return c.Scope != nil }) {
		if err := normalise(x.URL); err != nil {
			return malformed(err)
		}
		dropOverrides(x.Header)
	}
	x.reach = a.reach
	limit := slices.IndexFunc(a.limits, func(rule Rule) bool { return rule.permits(x.Method, x.URL) })
	if !a.allowAll && limit < 0 {
		if isFetch, blocked := p.judgeDependency(x, a); isFetch {
			return blocked
		}
	}
	switch {
	case a.allowAll:
		x.rule = a.rule
	case limit >= 0:
		x.rule, x.mustInspect = RuleAllowed, len(a.limits[limit].Methods) > 0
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
	overrides := []string{"x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url", "x-host", "forwarded"}
	for name := range h {
		plain := strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		if slices.Contains(overrides, plain) || strings.HasPrefix(plain, "x-forwarded-") {
			delete(h, name)
		}
	}
}

// outsideRules is the block for a request that neither a rule nor a registry covers.
func (a access) outsideRules(x *exchange) *block {
	if len(a.limits) == 0 {
		return a.denial(x.to)
	}
	return &block{RuleRequest, fmt.Sprintf("%s %s is not among the requests allowed to this host", x.Method, x.URL.EscapedPath()), allowRequest(x)}
}

func (p *Proxy) stillAllowed(x *exchange, u *url.URL) bool {
	if x.download != nil {
		return true
	}
	a := p.configured(x.to)
	if x.named != nil {
		return p.closed(x.named.from.at) == nil && a.shut(x.to) == nil
	} else if x.rule == RuleDependency {
		return p.closed(x.to) == nil
	}
	return a.allowAll || a.brokered && x.rule == RuleBrokered ||
		slices.ContainsFunc(a.limits, func(rule Rule) bool { return rule.permits(x.Method, u) })
}
