package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A redirectListener receives every connection that is bound for the Egress, whatever address was
// dialled. It has one port for each IP version, so allowed names and host ports take no port away from
// the command's own servers.
//
// It accepts only sockets that the supervisor itself redirected. In Shared mode every user of the
// machine can reach it, and the Egress adds credentials.
type redirectListener struct {
	v4, v6 netip.AddrPort

	mu sync.Mutex
	// expected is keyed by a duplicate of the dialling socket. While that is
	// open, no other socket can have its pair of addresses.
	expected map[int]*expectedConn
	closed   bool
}

type expectedConn struct {
	serve  func(net.Conn)
	expiry *time.Timer
}

func (n *Network) listenOnHost() error {
	l, err := listenTCP(netip.AddrPortFrom(loopback4(), 0))
	if err != nil {
		return fmt.Errorf("opening the proxy's port: %w", err)
	}
	n.track(l)
	n.redirects.add(l)
	n.proxy = n.redirects.v4
	if n.config.HostPorts != nil || slices.ContainsFunc(n.nameServers, netip.Addr.Is6) {
		// Without IPv6, nobody can dial ::1 either.
		if l, err := listenTCP(netip.AddrPortFrom(netip.IPv6Loopback(), 0)); err == nil {
			n.track(l)
			n.redirects.add(l)
		}
	}
	return nil
}

func (r *redirectListener) add(l *net.TCPListener) {
	at := l.Addr().(*net.TCPAddr).AddrPort()
	if at.Addr().Is4() {
		r.v4 = at
	} else {
		r.v6 = at
	}
	go accept(l, func(c *net.TCPConn) {
		if serve := r.admit(c.RemoteAddr().(*net.TCPAddr).AddrPort(), at); serve != nil {
			serve(c)
		} else {
			c.Close()
		}
	})
}

// redirect connects s to the listener, and has serve handle the other end.
func (r *redirectListener) redirect(s socket, v6 bool, serve func(net.Conn), dial func(netip.AddrPort) error) error {
	at := r.v4
	if v6 {
		at = r.v6
	}
	if !at.IsValid() {
		return unix.ENETUNREACH
	}
	if tcpState(s.fd) != stateClosed {
		return dial(at) // a repeated connect, which only asks for the result of the first
	}
	cancel, err := r.expect(s, serve)
	if err != nil {
		return err
	}
	err = dial(at)
	if err != nil && tcpState(s.fd) == stateClosed {
		cancel()
	}
	return err
}

func (r *redirectListener) expect(s socket, serve func(net.Conn)) (cancel func(), err error) {
	const maxExpected, timeout = 4096, 30 * time.Second
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || len(r.expected) >= maxExpected {
		return nil, unix.ECONNREFUSED
	}
	fd, err := duplicate(s.fd)
	if err != nil {
		return nil, err
	}
	g := &expectedConn{serve: serve}
	cancel = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.expected[fd] == g {
			r.forget(fd)
		}
	}
	g.expiry = time.AfterFunc(timeout, cancel)
	if r.expected == nil {
		r.expected = map[int]*expectedConn{}
	}
	r.expected[fd] = g
	return cancel, nil
}

// admit returns the function that serves a connection, or nil if it was not expected.
func (r *redirectListener) admit(from, at netip.AddrPort) func(net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for fd, g := range r.expected {
		if localAddress(fd) == from && peerAddress(fd) == at {
			r.forget(fd)
			return g.serve
		}
	}
	return nil
}

func (r *redirectListener) forget(fd int) {
	r.expected[fd].expiry.Stop()
	delete(r.expected, fd)
	unix.Close(fd)
}

func (r *redirectListener) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for fd := range r.expected {
		r.forget(fd)
	}
}

func listenTCP(at netip.AddrPort) (*net.TCPListener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	l, err := config.Listen(context.Background(), "tcp", at.String())
	if err != nil {
		return nil, err
	}
	return l.(*net.TCPListener), nil
}

// accept serves each connection on a goroutine of its own until l is closed.
func accept(l *net.TCPListener, serve func(*net.TCPConn)) {
	for {
		c, err := l.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // probably out of descriptors for the moment
			continue
		}
		go serve(c)
	}
}
