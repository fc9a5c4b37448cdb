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

// A door is where connections bound for the Gateway really go: one listener for
// each IP version, whatever address was dialled. So allowed names and host ports
// take no port away from the command's own servers.
//
// It admits only sockets that the supervisor itself sent there. In Shared mode
// every user of the machine can reach it, and the Gateway adds credentials.
type door struct {
	v4, v6 netip.AddrPort

	mu sync.Mutex
	// expected is keyed by a duplicate of the dialling socket. While that is
	// open, no other socket can have its pair of addresses.
	expected map[int]*guest
	closed   bool
}

type guest struct {
	serve  func(net.Conn)
	expiry *time.Timer
}

func (n *Network) openHostDoors() error {
	l, err := listenTCP(netip.AddrPortFrom(loopback4(), 0))
	if err != nil {
		return fmt.Errorf("opening the proxy's port: %w", err)
	}
	n.track(l)
	n.door.add(l)
	n.proxy = n.door.v4
	if len(n.config.HostPorts) > 0 || slices.ContainsFunc(n.nameServers, netip.Addr.Is6) {
		// Without IPv6, nobody can dial ::1 either.
		if l, err := listenTCP(netip.AddrPortFrom(netip.IPv6Loopback(), 0)); err == nil {
			n.track(l)
			n.door.add(l)
		}
	}
	return nil
}

func (d *door) add(l *net.TCPListener) {
	at := l.Addr().(*net.TCPAddr).AddrPort()
	if at.Addr().Is4() {
		d.v4 = at
	} else {
		d.v6 = at
	}
	go accept(l, func(c *net.TCPConn) {
		if serve := d.admit(c.RemoteAddr().(*net.TCPAddr).AddrPort(), at); serve != nil {
			serve(c)
		} else {
			c.Close()
		}
	})
}

// enter dials the door with s, and has the other end given to serve.
func (d *door) enter(s socket, v6 bool, serve func(net.Conn), dial func(netip.AddrPort) error) error {
	at := d.v4
	if v6 {
		at = d.v6
	}
	if !at.IsValid() {
		return unix.ENETUNREACH
	}
	if tcpState(s.fd) != stateClosed {
		return dial(at) // a repeated call, asking how the first went
	}
	cancel, err := d.expect(s, serve)
	if err != nil {
		return err
	}
	err = dial(at)
	if err != nil && tcpState(s.fd) == stateClosed {
		cancel()
	}
	return err
}

func (d *door) expect(s socket, serve func(net.Conn)) (cancel func(), err error) {
	const maxExpected, patience = 4096, 30 * time.Second
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || len(d.expected) >= maxExpected {
		return nil, unix.ECONNREFUSED
	}
	fd, err := duplicate(s.fd)
	if err != nil {
		return nil, err
	}
	g := &guest{serve: serve}
	cancel = func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.expected[fd] == g {
			d.forget(fd)
		}
	}
	g.expiry = time.AfterFunc(patience, cancel)
	if d.expected == nil {
		d.expected = map[int]*guest{}
	}
	d.expected[fd] = g
	return cancel, nil
}

// admit gives the function that serves a connection, or nil for a stranger's.
func (d *door) admit(from, at netip.AddrPort) func(net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for fd, g := range d.expected {
		if localAddress(fd) == from && peerAddress(fd) == at {
			d.forget(fd)
			return g.serve
		}
	}
	return nil
}

func (d *door) forget(fd int) {
	d.expected[fd].expiry.Stop()
	delete(d.expected, fd)
	unix.Close(fd)
}

func (d *door) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for fd := range d.expected {
		d.forget(fd)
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
			time.Sleep(10 * time.Millisecond) // out of descriptors, which passes
			continue
		}
		go serve(c)
	}
}
