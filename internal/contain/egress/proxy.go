package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
)

const (
	// maxConnections keeps a sandbox from using up its supervisor's descriptors.
	maxConnections = 2048
	// maxTurnedAway is how many further connections get an error message before they are closed.
	maxTurnedAway = 64
)

// arrivalRate is for connections and requests together. A large install makes a
// few thousand in all.
var arrivalRate = throttle.Rate{Of: "connections and requests", PerSecond: 10_000, Burst: 50_000}

// Proxy judges and forwards a sandbox's connections. It is safe for concurrent use.
type Proxy struct {
	config       Config
	upstream     upstream
	registries   *registries
	pushes       *gitpush.Guard
	named        namedRequests
	dependencies []*dependency
	secrets      func() *mask // of all credentials
	authority    func() (*authority, error)
	clientTLS    func() *tls.Config

	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	watches map[*watch]struct{}
	serving sync.WaitGroup

	connections atomic.Int32
	arrivals    throttle.Limiter
	memory      hop.Memory
}

// watch is a tunnel or request in progress.
type watch struct {
	allowed func() bool
	cut     func()
}

// New checks config and returns a Proxy. It reads no file and opens no socket.
func New(config Config) (*Proxy, error) {
	config.Model = slices.Clone(config.Model)
	for _, c := range config.Credentials {
		if err := c.validate(); err != nil {
			return nil, fmt.Errorf("credential %q: %w", c.Name, err)
		}
		if c.Model {
			config.Model = append(config.Model, c.Hosts...)
		}
	}
	mapped := make(map[string]netip.Addr, len(config.Resolve))
	for name, ip := range config.Resolve {
		canonical, err := host.Canonical(name)
		if err != nil || !ip.IsValid() {
			return nil, fmt.Errorf("cannot map %q to %v: it takes a host name and an IP address", name, ip)
		}
		mapped[canonical] = ip.Unmap()
	}
	config.Resolve = mapped
	company, err := findUpstream(config.Environ)
	if err != nil {
		return nil, err
	}
	p := &Proxy{config: config, upstream: company, watches: map[*watch]struct{}{}}
	p.arrivals.Rate, p.memory.Limit = arrivalRate, maxHeldInAll
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.registries = newRegistries(config.Registries)
	p.pushes = gitpush.NewGuard(config.Pushes)
	p.dependencies = newDependencies(config.Dependencies)
	p.secrets = currentMask(config.Credentials)
	p.authority = sync.OnceValues(newAuthority)
	p.clientTLS = sync.OnceValue(func() *tls.Config { return clientTLS(config.Environ) })
	return p, nil
}

// Close cuts every connection and waits for them to end.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.serving.Wait()
	return nil
}

// Recheck cuts the tunnels and requests that would now be refused.
func (p *Proxy) Recheck() {
	p.mu.Lock()
	open := slices.Collect(maps.Keys(p.watches))
	p.mu.Unlock()
	for _, w := range open {
		if !w.allowed() {
			w.cut()
		}
	}
}

// watch registers a tunnel or request for Recheck until done is called. It also checks at once, since
// a Recheck may have run after the caller's decision.
func (p *Proxy) watch(allowed func() bool, cut func()) (done func()) {
	w := &watch{allowed, cut}
	p.mu.Lock()
	p.watches[w] = struct{}{}
	p.mu.Unlock()
	if !allowed() {
		cut()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, w)
	}
}

// serveConn runs serve, and closes c when it returns or the Proxy is closed. Past a limit it refuses c
// instead. to is the destination, if known.
func (p *Proxy) serveConn(c net.Conn, to host.Address, serve func()) {
	defer c.Close()
	p.mu.Lock()
	if p.ctx.Err() != nil {
		p.mu.Unlock()
		return
	}
	p.serving.Add(1)
	p.mu.Unlock()
	defer p.serving.Done()
	defer context.AfterFunc(p.ctx, func() { c.Close() })()
	defer p.connections.Add(-1)
	open := p.connections.Add(1)
	blocked := p.checkRate()
	if open > maxConnections {
		blocked = overloaded(fmt.Errorf("%d connections are open already", maxConnections))
	} else if blocked == nil {
		serve()
		return
	}
	p.report(to, nil, "", blocked)
	if to.Name == "" && open <= maxConnections+maxTurnedAway {
		answer(&stream{Conn: c}, blocked.status(), p.message(blocked, to))
	}
}

// checkRate counts a connection or a request, and refuses it if the rate is too high.
func (p *Proxy) checkRate() *block {
	if err := p.arrivals.Take(""); err != nil {
		return overloaded(err)
	}
	return nil
}

// ServeProxy serves a connection to the HTTP proxy until it ends, and closes it.
func (p *Proxy) ServeProxy(c net.Conn) {
	p.serveConn(c, host.Address{}, func() {
		out := p.newConnPool(nil)
		defer out.close()
		p.serveHTTP(c, func(w http.ResponseWriter, r *http.Request) {
			to, err := proxyTarget(r)
			defer p.await(r.Context(), to)()
			switch {
			case err != nil:
				p.refuse(w, r, to, malformed(err))
			case r.Method == http.MethodConnect:
				p.connect(w, r, to)
			default:
				p.serveRequest(w, r, r.URL.Scheme, to, out)
			}
		})
	})
}

// ServeDirect serves a connection that was addressed to to and not to the proxy, until it ends, and closes it.
func (p *Proxy) ServeDirect(c net.Conn, to host.Address) {
	p.serveConn(c, to, func() {
		to, err := host.Parse(to.String())
		if err != nil || to.Port == 0 {
			p.report(to, nil, "", malformed(errors.New("the destination is not a host and port")))
			return
		}
		client := &stream{Conn: c}
		var blocked *block
		if serve, err := p.open(to); err == nil {
			serve(client)
		} else if errors.As(err, &blocked) {
			p.report(to, nil, "", blocked)
			p.explainBlock(client, to.Name, to, blocked)
		}
	})
}

func proxyTarget(r *http.Request) (host.Address, error) {
	if r.Method == http.MethodConnect {
		to, err := host.Parse(r.URL.Host)
		if err == nil && to.Port == 0 {
			err = errors.New("CONNECT needs a port")
		}
		return to, err
	}
	return addressOf(r.URL)
}

func (p *Proxy) connect(w http.ResponseWriter, r *http.Request, to host.Address) {
	if r.ProtoMajor != 1 {
		p.refuse(w, r, to, malformed(errors.New("CONNECT needs HTTP/1")))
		return
	}
	client, err := hijack(w)
	if err != nil {
		return
	}
	serve, err := p.open(to)
	if blocked, ok := errors.AsType[*block](err); ok {
		p.report(to, nil, "", blocked)
		answer(client, blocked.status(), p.message(blocked, to))
	} else if err != nil {
		answer(client, http.StatusBadGateway, unreachable(to, err))
	} else {
		client.Write([]byte("HTTP/1.1 200 Connection established\r\n\r\n"))
		serve(client)
	}
}

// open judges a connection and, if it is to be a tunnel, dials. The caller must call serve.
func (p *Proxy) open(to host.Address) (serve func(*stream), err error) {
	a, blocked := p.access(to)
	if blocked != nil {
		return nil, blocked
	}
	// Company proxies seldom allow CONNECT to port 80, so those requests are sent one by one.
	if !a.tunnel() || p.stubFor(to) != nil || p.named.addsLogin(to) || to.Port == 80 && p.upstreamFor("http", to) != nil {
		return func(client *stream) { p.inspect(client, to) }, nil
	}
	server, err := p.dial(p.ctx, to, a.reach)
	if p.reportModelContact(to, nil, err); err != nil {
		return nil, err
	}
	return func(client *stream) { p.tunnel(client, server, to, a) }, nil
}
