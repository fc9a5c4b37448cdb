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

// carrier holds the outgoing connections of one client connection. They end
// with it, as they would without a proxy.
type carrier struct {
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

func (p *Proxy) newCarrier(dialled net.Conn) *carrier {
	return &carrier{p: p, dialled: dialled, transports: map[route]*http.Transport{}}
}

// close closes each connection as soon as it is idle.
func (c *carrier) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked()
}

func (c *carrier) closeLocked() {
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
	clear(c.transports)
}

// send makes one request, and follows no redirect.
func (c *carrier) send(r *http.Request, way route) (*http.Response, error) {
	relayed := way.scheme == "http" && c.p.upstreamFor("http", way.to) != nil
	if relayed {
		if blocked := c.p.vet(r.Context(), way.to, way.reach); blocked != nil {
			return nil, blocked
		}
	}
	reply, err := c.transport(way).RoundTrip(r)
	if err == nil && relayed && reply.StatusCode == http.StatusProxyAuthRequired {
		reply.Body.Close()
		return nil, errors.New("the upstream proxy wants another user name or password")
	}
	return reply, err
}

func (c *carrier) transport(way route) *http.Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	if transport := c.transports[way]; transport != nil {
		return transport
	}
	if len(c.transports) == maxRoutes {
		c.closeLocked()
	}
	transport := &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx, way) },
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		TLSHandshakeTimeout:    dialTimeout,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
	h2c := way.http2 && way.scheme == "http"
	transport.Protocols.SetHTTP1(!h2c)
	transport.Protocols.SetHTTP2(way.http2)
	transport.Protocols.SetUnencryptedHTTP2(h2c)
	via := c.p.upstreamFor("http", way.to)
	if way.scheme == "http" && via != nil {
		transport.Proxy, transport.DialContext = http.ProxyURL(via), trustedDialer{c.p}.DialContext
	}
	if way.scheme == "https" || via != nil && via.Scheme == "https" {
		transport.TLSClientConfig = c.p.clientTLS().Clone()
	}
	c.transports[way] = transport
	return transport
}

func (c *carrier) dial(ctx context.Context, way route) (net.Conn, error) {
	c.mu.Lock()
	dialled := c.dialled
	c.dialled = nil
	c.mu.Unlock()
	switch {
	case dialled != nil:
		return dialled, nil
	case way.scheme == "https":
		return c.p.dial(ctx, way.to, way.reach)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return c.p.dialDirect(ctx, way.to, way.reach)
}
