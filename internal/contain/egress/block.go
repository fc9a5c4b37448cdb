package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/printable"
)

// block is a refusal, as opposed to a failure of the network.
type block struct {
	rule, reason string
	grants       []grant.Grant // that would lift it
}

func (b *block) Error() string { return b.reason }

func malformed(err error) *block { return &block{rule: RuleMalformed, reason: err.Error()} }

func overloaded(err error) *block { return &block{rule: RuleLimit, reason: err.Error()} }

// status is 503 for an overload, so that clients retry.
func (b *block) status() int {
	if b.rule == RuleLimit {
		return http.StatusServiceUnavailable
	}
	return http.StatusForbidden
}

func (p *Proxy) message(b *block, to host.Address) string {
	remedy := p.config.Remedy
	if remedy == nil {
		remedy = grant.Command
	}
	text := fmt.Sprintf("Cordon blocked %s: %s.", shortName(to), oneLine(b.reason))
	if len(b.grants) > 0 {
		text += " The user can lift this from outside with: " + remedy(b.grants...)
	}
	return text
}

func unreachable(to host.Address, err error) string {
	return fmt.Sprintf("Network error: %s is allowed but did not answer: %s", shortName(to), oneLine(err.Error()))
}

func shortName(to host.Address) string {
	if to.Name == "" {
		return "this request"
	}
	if isWebPort(to.Port) {
		return to.Name
	}
	return to.String()
}

// oneLine makes untrusted text fit for a status line or a log.
func oneLine(text string) string {
	const limit = 300
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return printable.Line(text)
}

// report calls OnDecision: the request was blocked, or else allowed by rule. For a tunnel, r is nil.
func (p *Proxy) report(to host.Address, r *http.Request, rule string, blocked *block) {
	if p.config.OnDecision == nil {
		return
	}
	clean := func(text string) string { return oneLine(p.secrets().text(text)) }
	d := Decision{Host: to, Allowed: blocked == nil, Rule: rule}
	if r != nil {
		d.Method, d.Path = clean(r.Method), clean(r.URL.EscapedPath())
	}
	if blocked != nil {
		d.Rule, d.Reason, d.Grants = blocked.rule, clean(blocked.reason), blocked.grants
	}
	p.config.OnDecision(d)
}

// reportModelContact calls OnModelContact. A request that the client cancelled says nothing about the host.
func (p *Proxy) reportModelContact(to host.Address, secrets *mask, err error) {
	switch isModel, _ := listed(p.config.Model, to); {
	case !isModel, p.config.OnModelContact == nil, errors.Is(err, context.Canceled):
	case err == nil:
		p.config.OnModelContact(to, "")
	default:
		p.config.OnModelContact(to, oneLine(secrets.text(err.Error())))
	}
}

func (p *Proxy) refuse(w http.ResponseWriter, r *http.Request, to host.Address, blocked *block) {
	p.report(to, r, "", blocked)
	reply(w, blocked.status(), p.message(blocked, to))
}

// reply sends the proxy's own response. The message goes in the status line too, because many clients
// show only that, and net/http does not let a handler write it.
func reply(w http.ResponseWriter, status int, message string) {
	if client, err := hijack(w); err == nil {
		answer(client, status, message)
	} else {
		http.Error(w, message, status)
	}
}

func answer(client *stream, status int, message string) {
	defer client.Close()
	client.SetDeadline(time.Now().Add(2 * time.Second))
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
		status, message, len(message)+1, message)
	// Closing with unread input would reset the connection and lose the answer.
	client.CloseWrite()
	io.Copy(io.Discard, client)
}

// explainBlock tells a client why its connection is refused, in the protocol that it speaks. The
// client expects a certificate for name.
func (p *Proxy) explainBlock(client *stream, name string, to host.Address, blocked *block) {
	refuse := func(w http.ResponseWriter, _ *http.Request) { reply(w, blocked.status(), p.message(blocked, to)) }
	switch client.sniffWithin(time.Second, to.Port) {
	case opaque:
		fmt.Fprintf(client, "%s\r\n", p.message(blocked, to))
	case plainHTTP:
		p.serveHTTP(client, refuse)
	case secure:
		if conn, err := p.terminateTLS(client, name); err == nil {
			p.serveHTTP(conn, refuse)
		}
	}
}

// A grant opens what was blocked and no more: a host for a host, a request for a request.

func allow(to host.Address) []grant.Grant {
	return []grant.Grant{{Kind: grant.Host, Value: shortName(to)}}
}

func allowSending(to host.Address) []grant.Grant {
	return []grant.Grant{{Kind: grant.Send, Value: shortName(to)}}
}

// allowRequest returns none for a path that a rule would read as a pattern.
func allowRequest(x *exchange) []grant.Grant {
	const longestPath = 200
	path := x.URL.EscapedPath()
	special := strings.ContainsFunc(path, func(r rune) bool { return !strings.ContainsRune(alphanumerics+"/._~:@+=,-", r) })
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	if special || len(path) > longestPath || !slices.Contains(methods, x.Method) {
		return nil
	}
	return []grant.Grant{{Kind: grant.Request, Value: shortName(x.to), Method: x.Method, Path: path}}
}
