package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/host"
)

// maxRoutes bounds the servers that one client connection keeps connections to.
const maxRoutes = 16

// connPool holds the outgoing connections of one client connection. They close with it, as they would
// without a proxy.
type connPool struct {
	p *Proxy

	mu         sync.Mutex
	dialled    net.Conn // made before the client turned out to speak HTTP
	transports map[route]*http.Transport
}

// route is all that must be equal for two requests to share a connection.
type route struct {
	scheme string
	to     host.Address
	reach  reach
	http2  bool
}

func (p *Proxy) newConnPool(dialled net.Conn) *connPool {
	return &connPool{p: p, dialled: dialled, transports: map[route]*http.Transport{}}
}

// close closes each connection as soon as it is idle.
func (c *connPool) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked()
}

func (c *connPool) closeLocked() {
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
	clear(c.transports)
}

// send makes one request, and follows no redirect.
func (c *connPool) send(r *http.Request, dest route) (*http.Response, error) {
	relayed := dest.scheme == "http" && c.p.upstreamFor("http", dest.to) != nil
	if relayed {
		if blocked := c.p.checkResolved(r.Context(), dest.to, dest.reach); blocked != nil {
			return nil, blocked
		}
	}
	reply, err := c.transport(dest).RoundTrip(r)
	if err == nil && relayed && reply.StatusCode == http.StatusProxyAuthRequired {
		reply.Body.Close()
		return nil, errors.New("the upstream proxy wants another user name or password")
	}
	return reply, err
}

func (c *connPool) transport(dest route) *http.Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	if transport := c.transports[dest]; transport != nil {
		return transport
	}
	if len(c.transports) == maxRoutes {
		c.closeLocked()
	}
	transport := &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx, dest) },
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		TLSHandshakeTimeout:    dialTimeout,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
	h2c := dest.http2 && dest.scheme == "http"
	transport.Protocols.SetHTTP1(!h2c)
	transport.Protocols.SetHTTP2(dest.http2)
	transport.Protocols.SetUnencryptedHTTP2(h2c)
	via := c.p.upstreamFor("http", dest.to)
	if dest.scheme == "http" && via != nil {
		transport.Proxy, transport.DialContext = http.ProxyURL(via), trustedDialer{c.p}.DialContext
	}
	if dest.scheme == "https" || via != nil && via.Scheme == "https" {
		transport.TLSClientConfig = c.p.clientTLS().Clone()
	}
	c.transports[dest] = transport
	return transport
}

func (c *connPool) dial(ctx context.Context, dest route) (net.Conn, error) {
	c.mu.Lock()
	dialled := c.dialled
	c.dialled = nil
	c.mu.Unlock()
	switch {
	case dialled != nil:
		return dialled, nil
	case dest.scheme == "https":
		return c.p.dial(ctx, dest.to, dest.reach)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return c.p.dialDirect(ctx, dest.to, dest.reach)
}
