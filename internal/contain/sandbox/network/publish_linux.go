package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// publishedPorts are the host's ports that lead inside.
type publishedPorts struct {
	mu    sync.Mutex
	ports map[int]*publishedPort
}

type publishedPort struct {
	listeners []*net.TCPListener
	// ctx ends, and the port's connections with it, when the port is withdrawn.
	ctx      context.Context
	withdraw context.CancelFunc
}

func (p *publishedPort) Close() error {
	p.withdraw()
	for _, l := range p.listeners {
		l.Close()
	}
	return nil
}

// claimPublished listens on the host's loopback for each port that is published from the start.
func (n *Network) claimPublished() error {
	n.published.ports = map[int]*publishedPort{}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(n.config.Publish))) {
		if err := n.claimPort(port); err != nil {
			return err
		}
	}
	return nil
}

func (n *Network) claimPort(port int) error {
	p := &publishedPort{}
	p.ctx, p.withdraw = context.WithCancel(context.Background())
	for _, ip := range loopbacks() {
		l, err := listenTCP(netip.AddrPortFrom(ip, uint16(port)))
		switch {
		case errors.Is(err, unix.EADDRINUSE):
			p.Close()
			return fmt.Errorf("cannot publish port %d: %w on this machine; stop what listens there or choose another port", port, unix.EADDRINUSE)
		case err != nil && ip.Is4(): // IPv6 may be switched off
			p.Close()
			return fmt.Errorf("cannot publish port %d: %w", port, err)
		case err == nil:
			p.listeners = append(p.listeners, l)
		}
	}
	context.AfterFunc(p.ctx, n.track(p))
	n.published.ports[port] = p
	return nil
}

func (n *Network) servePublished() {
	n.published.mu.Lock()
	defer n.published.mu.Unlock()
	for _, p := range n.published.ports {
		n.servePort(p)
	}
}

func (n *Network) servePort(p *publishedPort) {
	for _, l := range p.listeners {
		go accept(l, func(c *net.TCPConn) {
			defer context.AfterFunc(p.ctx, func() { c.Close() })()
			n.forward(c)
		})
	}
}

// releasePublished leaves the ports to the command's own servers, which in
// Shared mode listen on the host's loopback themselves.
func (n *Network) releasePublished() {
	for _, p := range n.published.ports {
		p.Close()
	}
	clear(n.published.ports)
}

// Publish makes ports the ones that are published, after Attach, and returns why some cannot be. It does
// nothing but in Isolated mode: in the others, the host reaches every server inside.
func (n *Network) Publish(ports []int) map[int]error {
	if n.mode != Isolated {
		return nil
	}
	n.published.mu.Lock()
	defer n.published.mu.Unlock()
	for port, p := range n.published.ports {
		if !slices.Contains(ports, port) {
			p.Close()
			delete(n.published.ports, port)
		}
	}
	failures := map[int]error{}
	for _, port := range ports {
		if n.published.ports[port] != nil {
			continue
		} else if slices.Contains(n.config.hostPorts(), port) {
			failures[port] = fmt.Errorf("port %d cannot be both published and a host port", port)
		} else if err := n.claimPort(port); err != nil {
			failures[port] = err
		} else {
			n.servePort(n.published.ports[port])
		}
	}
	return failures
}

func (n *Network) isPublished(port int) bool {
	n.published.mu.Lock()
	defer n.published.mu.Unlock()
	return n.published.ports[port] != nil
}

// forward joins a connection from the host to the server on its port inside.
func (n *Network) forward(outside *net.TCPConn) {
	defer n.track(outside)()
	port := outside.LocalAddr().(*net.TCPAddr).AddrPort().Port()
	for _, ip := range loopbacks() {
		if inside, err := n.dialInside(netip.AddrPortFrom(ip, port)); err == nil {
			defer n.track(inside)()
			join(outside, inside)
			return
		}
	}
	outside.SetLinger(0) // no server yet: a reset is the nearest thing to a refusal
}

func (n *Network) dialInside(to netip.AddrPort) (*net.TCPConn, error) {
	family := familyOf(to.Addr())
	fd, err := n.newSocket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), "published port")
	defer f.Close()
	timeout := unix.NsecToTimeval(int64(10 * time.Second))
	if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout); err != nil {
		return nil, err
	}
	for err = unix.EINTR; err == unix.EINTR; {
		err = unix.Connect(fd, sockaddr(family, to))
	}
	if err != nil {
		return nil, err
	}
	c, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return c.(*net.TCPConn), nil
}

// join copies both ways until both ends have finished sending, or one fails.
func join(a, b *net.TCPConn) {
	pass := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil {
			to.Close()
			from.Close()
		}
		to.CloseWrite()
	}
	var other sync.WaitGroup
	other.Go(func() { pass(a, b) })
	pass(b, a)
	other.Wait()
}
