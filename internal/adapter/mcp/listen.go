package mcp

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/lru"
	"github.com/cordon/cordon/internal/base/throttle"
)

const (
	// maxSessions is how many sessions are kept for certain. Those idle for longest are dropped.
	maxSessions    = 1024
	maxConnections = 1024
	maxBuffered    = 16 * maxMessage // of all clients' requests

	headerTimeout = 30 * time.Second
	// readTimeout is for a client's request, and for a server's answer that needs no work.
	readTimeout = 2 * time.Minute
)

// Serve accepts local clients over Streamable HTTP until ctx ends, and relays to server. Statuses and
// headers pass both ways, so sessions and tokens are the server's.
func (p *Proxy) Serve(ctx context.Context, l net.Listener, server *Endpoint) error {
	s := &http.Server{Handler: p.handler(server), ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, IdleTimeout: 5 * time.Minute}
	defer context.AfterFunc(ctx, func() { s.Close() })()
	if err := s.Serve(throttle.Listener(l, maxConnections, nil)); err != http.ErrServerClosed {
		return err
	}
	return nil
}

func (p *Proxy) handler(server *Endpoint) http.Handler {
	p.bodies.Limit = maxBuffered
	return &listener{Proxy: p, server: server, sessions: lru.New[string, *conversation](maxSessions)}
}

type listener struct {
	*Proxy
	server   *Endpoint
	sessions *lru.Cache[string, *conversation] // those that the server has accepted
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w, finish := hop.WithWriteTimeout(w)
	defer finish()
	switch {
	case !isLocal("//"+r.Host) || r.Header.Get("Origin") != "" && !isLocal(r.Header.Get("Origin")):
		http.Error(w, "Cordon's MCP proxy answers only under a loopback name, and no other site's pages", http.StatusForbidden)
		return
	case strings.HasPrefix(r.URL.Path, "/.well-known/"):
		http.NotFound(w, r)
		return
	case hop.Coding(r.Header) != "":
		http.Error(w, "Cordon's MCP proxy does not read compressed requests", http.StatusUnsupportedMediaType)
		return
	}
	if err := l.messages().Take(httpSender); err != nil {
		refuseRequest(w, err)
		return
	}
	c, known := l.sessions.Get(r.Header.Get(sessionHeader))
	if !known {
		c = l.newConversation()
	}
	x := &exchange{listener: l, w: w, r: r, conversation: c}
	var body value
	if r.Method == http.MethodPost {
		held := hop.Share{Of: &l.bodies}
		defer held.Release()
		doc, err := readBody(held.Count(r.Body))
		if err != nil {
			refuseRequest(w, err)
			return
		}
		if body = x.admit(doc); body == nil {
			x.answerLocally()
			return
		}
	}
	if err := x.relay(body); !x.resumable || err == errTooLarge {
		x.abandon(err)
	}
}

func refuseRequest(w http.ResponseWriter, cause error) {
	status := http.StatusBadRequest
	switch cause.(type) {
	case throttle.Exceeded, hop.Full:
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "1")
	default:
		if cause == errTooLarge {
			status = http.StatusRequestEntityTooLarge
		} else if errors.Is(cause, os.ErrDeadlineExceeded) {
			status, cause = http.StatusRequestTimeout, errors.New("the request came too slowly")
		}
	}
	http.Error(w, "Cordon's MCP proxy: "+cause.Error(), status)
}

// isLocal stops DNS rebinding.
func isLocal(address string) bool {
	u, err := url.Parse(address)
	return err == nil && host.IsLoopback(strings.ToLower(u.Hostname()))
}
