package gateway

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
)

// client is who sent a request, as far as its headers say.
type client struct {
	// caller is the authenticated name, if the server requires one.
	caller string
	// id is the same for requests with the same credentials.
	id        string
	agent     agent
	described *Described
	// session and subagent are empty if the client does not name them.
	session, subagent string
	workspace         string
}

func (g *Gateway) identify(r *http.Request) client {
	h := r.Header
	c := client{
		agent:     agentOf(h),
		session:   cmp.Or(h.Get("X-Cordon-Session"), h.Get("X-Claude-Code-Session-Id"), h.Get("Session-Id")),
		subagent:  cmp.Or(h.Get("X-Cordon-Agent"), h.Get("X-Claude-Code-Agent-Id")),
		workspace: h.Get("X-Cordon-Workspace"),
	}
	if g.Contained != nil && g.Contained.Agent != nil {
		c = client{agent: described, described: g.Contained.Agent, session: g.Contained.Agent.Session}
	}
	if thread := h.Get("Thread-Id"); c.agent == codex && thread != h.Get("Session-Id") {
		c.subagent = thread
	}
	if g.Caller != nil {
		c.caller = g.Caller(r.Context())
	}
	if g.Contained == nil {
		c.id = g.digest(h.Get("Authorization"), h.Get("X-Api-Key"), h.Get("Api-Key"), h.Get("X-Goog-Api-Key"), r.URL.Query().Get("key"), c.caller)
	}
	return c
}

func (g *Gateway) digest(parts ...string) string {
	mac := hmac.New(sha256.New, g.Key)
	fmt.Fprintf(mac, "gateway %q", parts)
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// sessionID keeps one client from naming another's session.
func (g *Gateway) sessionID(c client, name string) string {
	const longest = 100
	if len(name) > longest || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		name = g.digest(name)
	}
	if g.Contained != nil {
		return name // the same name that hooks use
	}
	return name + "@" + c.id
}
