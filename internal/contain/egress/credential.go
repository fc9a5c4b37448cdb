package egress

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
)

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// Placeholder returns a random substitute for secret. It keeps a well-known prefix and, unless the
// secret is short, its length, because clients check both.
func Placeholder(secret string) string {
	var prefix string
	for _, known := range []string{
		"sk-ant-api03-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-v1-", "sk-", "sk_live_", "sk_test_", "AIza", "ya29.",
		"github_pat_", "ghp_", "gho_", "ghu_", "ghs_", "glpat-", "npm_", "pypi-", "hf_", "gsk_", "xai-", "xoxb-", "xoxp-",
	} {
		if len(secret) > len(known) && strings.HasPrefix(secret, known) {
			prefix = known
			break
		}
	}
	random := make([]byte, max(len(secret)-len(prefix), 24))
	rand.Read(random)
	for i, b := range random {
		random[i] = alphanumerics[int(b)%len(alphanumerics)]
	}
	return prefix + string(random)
}

// Secrets returns all that c must keep from the sandbox.
func (c Credential) Secrets() []string {
	if c.Login != nil {
		return c.Login.Secrets()
	} else if c.Signer != nil {
		return c.Signer.Secrets()
	}
	return []string{c.Secret}
}

func (c Credential) validate() error {
	switch {
	case c.Secret == "" || c.Placeholder == "":
		return errors.New("it needs a value and a placeholder")
	case c.Secret == c.Placeholder || len(c.Secret) >= shortestSecret && strings.Contains(c.Placeholder, c.Secret):
		return errors.New("its placeholder gives its value away")
	case strings.ContainsFunc(c.Secret, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return errors.New("its value holds a line break or another control character")
	case len(c.Hosts) == 0:
		return errors.New("it names no host")
	}
	return nil
}

// slot is a place in a request where servers look for a credential.
type slot struct {
	where string
	token string
	// fill replaces the token with a secret, and returns the text that it wrote.
	fill  func(secret string) string
	clear func()
}

func (s slot) foreign() *block {
	return &block{rule: RuleCredential, reason: s.where + " holds a credential that Cordon did not issue for this host"}
}

// broker swaps placeholders for secrets in a request to their host.
func (p *Proxy) broker(x *exchange, credentials []Credential) *block {
	if len(credentials) == 0 {
		return nil
	}
	x.mask, x.mustInspect = p.secrets(), true
	x.Header.Del("Cookie") // a login that we did not issue
	holderOf := func(token string) int {
		return slices.IndexFunc(credentials, func(c Credential) bool { return c.Placeholder == token })
	}
	slots, done := credentialSlots(x.Request, func(token string) bool { return holderOf(token) >= 0 })
	holders := make([]Credential, len(slots))
	for i, s := range slots {
		at := holderOf(s.token)
		if at < 0 {
			return s.foreign()
		}
		if holders[i] = credentials[at]; (holders[i].Login != nil || holders[i].Signer != nil) && s.where != "the header Authorization" {
			return &block{rule: RuleCredential, reason: holders[i].Name + " is sent only in the header Authorization"}
		}
	}
	asked := holders
	if len(holders) == 0 {
		asked = credentials
	}
	for _, c := range credentials { // a Scope for one path holds for whichever token is used there
		if c.Under != "" && c.Scope != nil && !slices.ContainsFunc(asked, func(other Credential) bool { return other.Under == c.Under }) {
			asked = append(slices.Clip(asked), c)
		}
	}
	anonymous, blocked := x.checkScopes(asked)
	if x.lfs != "" {
		x.rewrite = p.lfsReader(x, x.lfs)
	}
	if blocked != nil {
		return blocked
	}
	if x.rule == RuleBrokered && (anonymous || len(holders) == 0 && !x.scoped) {
		return &block{RuleUnknownHost, "the host is allowed only for the work that its credential is for", allow(x.to)}
	}
	if len(slots) > 0 && !anonymous && !p.confidential(x.route) {
		return &block{rule: RuleCredential, reason: "a credential is sent only over HTTPS"}
	}
	for i, s := range slots {
		if anonymous {
			s.clear()
		} else if holders[i].Signer != nil {
			x.signer = holders[i].Signer
		} else if holders[i].Login != nil {
			x.login = holders[i].Login
		} else if written := s.fill(holders[i].Secret); written != holders[i].Secret && len(holders[i].Secret) < shortestSecret {
			x.mask = x.mask.withExactly(written, "")
		}
	}
	done()
	x.hasCredential = len(slots) > 0
	return nil
}

func (x *exchange) checkScopes(credentials []Credential) (anonymous bool, _ *block) {
	for _, c := range credentials {
		if c.Scope == nil {
			continue
		}
		permit, err := c.Scope.Check(x.Request)
		if err != nil {
			return false, &block{rule: RuleScope, reason: err.Error()}
		}
		anonymous = anonymous || permit.Anonymous
		x.scoped, x.repository = true, cmp.Or(permit.Repository, x.repository)
		x.followsRedirect, x.lfs = permit.Redirects, permit.LFS
		if permit.Rewrite != nil {
			x.rewrite = permit.Rewrite
		}
		if permit.Observe != nil {
			x.observer = func(r *http.Response) func([]byte) {
				if !strings.Contains(r.Header.Get("Content-Type"), "json") {
					return nil
				}
				return func(body []byte) { permit.Observe(r.Header, body) }
			}
		}
	}
	return anonymous, nil
}

// confidential reports whether only the host can read a request on this route.
func (p *Proxy) confidential(dest route) bool {
	if ip, mapped := p.config.Resolve[dest.to.Name]; mapped {
		return dest.scheme == "https" || ip.IsLoopback()
	}
	return dest.scheme == "https" || host.IsLoopback(dest.to.Name)
}

// credentialSlots finds a request's credentials. Call done after changing them.
func credentialSlots(r *http.Request, issued func(string) bool) (slots []slot, done func()) {
	for name, values := range r.Header {
		for i, value := range values {
			if isCredentialHeader(name) && value != "" {
				token, format := parseCredential(value, issued)
				slots = append(slots, slot{"the header " + name, token, func(secret string) string {
					values[i] = format(secret)
					return values[i]
				}, func() { delete(r.Header, name) }})
			}
		}
	}
	// Some servers also split a query at ";".
	var pairs []string
	for pair := range strings.SplitAfterSeq(r.URL.RawQuery, "&") {
		pairs = append(pairs, strings.SplitAfter(pair, ";")...)
	}
	for i, pair := range pairs {
		bare := strings.TrimRight(pair, "&;")
		rawName, rawValue, _ := strings.Cut(bare, "=")
		name, _ := url.QueryUnescape(rawName)
		token, err := url.QueryUnescape(rawValue)
		if err != nil {
			token = rawValue
		}
		if isCredentialParameter(name, token) {
			slots = append(slots, slot{"the query parameter " + name, token, func(secret string) string {
				pairs[i] = rawName + "=" + url.QueryEscape(secret) + pair[len(bare):]
				return rawName + "=" + url.QueryEscape(secret)
			}, func() { pairs[i] = "" }})
		}
	}
	return slots, func() { r.URL.RawQuery = strings.Join(pairs, "") }
}

// parseCredential reads TOKEN, SCHEME TOKEN, or Basic with the token as the
// password or, if that is empty or a filler, as the user name.
func parseCredential(value string, issued func(string) bool) (token string, format func(secret string) string) {
	if id := signingKeyID(value); id != "" && issued(id) {
		return id, func(string) string { return value } // only a Signer can replace a signature
	}
	scheme, token, ok := strings.Cut(value, " ")
	if !ok || len(scheme) > 16 {
		return value, func(secret string) string { return secret }
	}
	token = strings.TrimSpace(token)
	decoded, err := base64.StdEncoding.DecodeString(token)
	user, password, isLogin := strings.Cut(string(decoded), ":")
	// Some servers try the user name as a token too.
	userIsToken := len(password) > 1 && password != "x-oauth-basic" && (len(user) > 128 || len(user) >= 32 && !strings.ContainsAny(user, "@-"))
	switch {
	case issued(token) || !strings.EqualFold(scheme, "Basic") || err != nil || !isLogin || userIsToken:
		return token, func(secret string) string { return scheme + " " + secret }
	case len(password) <= 1 || password == "x-oauth-basic":
		return user, func(secret string) string { return basic(secret + ":" + password) }
	}
	return password, func(secret string) string { return basic(user + ":" + secret) }
}

func foldName(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "-", ""), "_", ""))
}

func isCredentialHeader(name string) bool {
	name = foldName(name)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(name, word) })
	}
	return has("authorization", "apikey", "authkey", "accesskey", "applicationkey", "subscriptionkey", "secretkey", "secret", "token") &&
		!has("csrftoken", "xsrftoken", "pagetoken", "nexttoken", "continuationtoken", "idempotencytoken", "locktoken", "synctoken")
}

func isCredentialParameter(name, value string) bool {
	switch foldName(strings.TrimPrefix(name, "$")) {
	case "apikey", "accesstoken", "authtoken", "apitoken", "privatetoken", "oauthtoken", "clientsecret":
		return value != ""
	case "key", "token": // also ordinary names, with short values
		return len(value) >= 20
	}
	return false
}
