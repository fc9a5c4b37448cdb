package mcp

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/host"
)

// maxSessions is how many sessions of the server are followed at once. Past
// that, the one that has been idle for longest is forgotten.
const maxSessions = 1024

// Handler serves clients on this machine Streamable HTTP, and relays to server.
// Statuses and headers pass both ways, so sessions and tokens are the server's.
func (p *Proxy) Handler(server *Endpoint) http.Handler {
	return &listener{Proxy: p, server: server, sessions: map[string]*session{}}
}

type listener struct {
	*Proxy
	server *Endpoint

	mu       sync.Mutex
	sessions map[string]*session
}

type session struct {
	*conversation
	lastUsed time.Time
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !isLocal("//"+r.Host) || r.Header.Get("Origin") != "" && !isLocal(r.Header.Get("Origin")):
		http.Error(w, "Cordon's MCP proxy answers only under a loopback name, and no other site's pages", http.StatusForbidden)
		return
	case strings.HasPrefix(r.URL.Path, "/.well-known/"):
		http.NotFound(w, r)
		return
	case isEncoded(r.Header):
		http.Error(w, "Cordon's MCP proxy does not read compressed requests", http.StatusUnsupportedMediaType)
		return
	}
	x := &exchange{listener: l, w: w, r: r, conversation: l.conversation(r.Header.Get(sessionHeader))}
	var body value
	if r.Method == http.MethodPost {
		doc, err := readBody(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
			return
		}
		if body = x.admit(doc); body == nil {
			x.answerAlone()
			return
		}
	}
	if err := x.relay(body); !x.resumable || err == errTooLarge {
		x.abandon(err)
	}
}

// isLocal keeps out a web page whose own name has been pointed at this machine.
func isLocal(address string) bool {
	u, err := url.Parse(address)
	return err == nil && host.IsLoopback(strings.ToLower(u.Hostname()))
}

// conversation returns that of a session, or a new one.
func (l *listener) conversation(id string) *conversation {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.sessions[id]; s != nil {
		s.lastUsed = time.Now()
		return s.conversation
	}
	return l.newConversation()
}

// keep remembers the conversation of a session that the server has accepted.
func (l *listener) keep(id string, c *conversation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if id == "" || l.sessions[id] != nil {
		return
	}
	if len(l.sessions) >= maxSessions {
		var idlest string
		for id, s := range l.sessions {
			if idlest == "" || s.lastUsed.Before(l.sessions[idlest].lastUsed) {
				idlest = id
			}
		}
		delete(l.sessions, idlest)
	}
	l.sessions[id] = &session{c, time.Now()}
}

func (l *listener) forget(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sessions, id)
}
