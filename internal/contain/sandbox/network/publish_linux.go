package network

import (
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

// claimPublished listens on the host's loopback for each published port.
func (n *Network) claimPublished() error {
	for _, port := range slices.Compact(slices.Sorted(slices.Values(n.config.Publish))) {
		for _, ip := range loopbacks() {
			l, err := listenTCP(netip.AddrPortFrom(ip, uint16(port)))
			switch {
			case errors.Is(err, unix.EADDRINUSE):
				return fmt.Errorf("cannot publish port %d: %w on this machine; stop what listens there or choose another port", port, unix.EADDRINUSE)
			case err != nil && ip.Is4(): // IPv6 may be switched off
				return fmt.Errorf("cannot publish port %d: %w", port, err)
			case err == nil:
				n.track(l)
				n.published = append(n.published, l)
			}
		}
	}
	return nil
}

// releasePublished leaves the ports to the command's own servers, which in
// Shared mode listen on the host's loopback themselves.
func (n *Network) releasePublished() {
	for _, l := range n.published {
		l.Close()
	}
	n.published = nil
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
