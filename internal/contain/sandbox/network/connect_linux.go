package network

import (
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// onConnect makes the connection itself. The kernel would read the descriptor and the address again,
// and another thread could have changed either.
func (n *Network) onConnect(c *notify.Call) notify.Reply {
	s, err := n.socketOf(c)
	if err == errListening {
		err = unix.EISCONN
	}
	if err != nil {
		return notify.Result(err)
	}
	defer s.close()
	if n.datagrams && s.family == unix.AF_UNIX && s.kind == unix.SOCK_DGRAM {
		return notify.Continue() // Landlock covers whatever the arguments could be changed to
	}
	address, err := addressOf(c)
	if err == nil {
		err = n.connect(c, s, address)
	}
	if n.copies != nil {
		n.copies.afterConnect(s, err)
	}
	return notify.Result(err)
}

func (n *Network) connect(c *notify.Call, s socket, address rawAddress) error {
	if n.mode == Isolated {
		// A socket can come from outside, as a standard stream.
		if namespace, _ := unix.GetsockoptUint64(s.fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE); namespace != n.namespace {
			return n.refuse("reconnecting a socket of the host's")
		}
	}
	switch {
	case s.family == unix.AF_UNIX:
		return n.connectUnix(c, s, address)
	case s.family == unix.AF_NETLINK:
		// The supervisor may be root, who can address other processes and groups.
		if len(address) < unix.SizeofSockaddrNetlink || [8]byte(address[4:]) != [8]byte{} {
			return unix.EPERM
		}
		return s.connectRaw(address)
	case !s.isIP():
		return unix.EAFNOSUPPORT
	case n.mode == Open || address.family() == unix.AF_UNSPEC: // AF_UNSPEC disconnects
		return n.runConnect(c, s, func() error { return s.connectRaw(address) })
	case s.isTCP():
		return n.connectTCP(c, s, address)
	case n.mode == Isolated:
		err := s.connectRaw(address)
		if to, bad := address.ip(s.family); bad == nil && err == unix.ENETUNREACH && to.Port() != 0 {
			n.refuse("UDP to %s", to)
		}
		return err
	}
	return n.refuse("UDP and DNS")
}

func (n *Network) connectTCP(c *notify.Call, s socket, address rawAddress) error {
	to, err := address.ip(s.family)
	if err != nil {
		return err
	}
	if to.Addr().IsUnspecified() {
		to = netip.AddrPortFrom(loopbackFor(to.Addr()), to.Port())
	}
	serve, err := n.route(to)
	if err != nil {
		return err
	}
	if n.mode == Shared && s.bindToLoopback() != nil {
		return n.refuse("a socket tied to a network interface")
	}
	dial := func(to netip.AddrPort) error {
		return n.runConnect(c, s, func() error { return unix.Connect(s.fd, sockaddr(s.family, to)) })
	}
	if serve == nil {
		err := dial(to)
		if n.mode == Isolated && err != nil && tcpState(s.fd) != stateEstablished {
			n.noteHostServer(to)
		}
		return err
	}
	return n.redirects.redirect(s, to.Addr().Is6(), serve, dial)
}

// route decides on a TCP connection. It returns the function that serves it, or nil if the connection
// stays inside the sandbox.
func (n *Network) route(to netip.AddrPort) (serve func(net.Conn), err error) {
	ip, port := to.Addr(), int(to.Port())
	if to == n.proxy {
		return n.config.Egress.ServeProxy, nil
	}
	if ip == loopbackFor(ip) && slices.Contains(n.config.hostPorts(), port) {
		return n.direct(host.Address{Name: "127.0.0.1", Port: port}), nil
	}
	if port == dnsPort && slices.Contains(n.nameServers, ip) {
		return n.serveDNSStream, nil
	}
	name, known := n.names.at(ip)
	switch {
	case known:
	case !ip.IsLoopback():
		name = ip.String()
	case n.mode == Shared:
		return nil, n.checkLoopback(to)
	default:
		return nil, nil
	}
	// Checked on each connection, so that a new grant also applies to an address that the command has cached.
	address := host.Address{Name: name, Port: port}
	if slices.Contains(n.config.Egress.Ports(name), port) {
		return n.direct(address), nil
	}
	if n.config.OnUnknownHost == nil {
		return nil, n.refuse("%s", address)
	}
	n.config.OnUnknownHost(address)
	return nil, unix.EACCES
}

func (n *Network) direct(to host.Address) func(net.Conn) {
	return func(c net.Conn) { n.config.Egress.ServeDirect(c, to) }
}

// checkLoopback allows a port of the host's loopback only if every server that could answer there is
// the sandbox's own.
func (n *Network) checkLoopback(to netip.AddrPort) error {
	own, foreign, err := n.servers.atPort(to)
	switch {
	case err != nil:
		return n.refuse("%s, since the kernel does not say who listens there (%v)", to, err)
	case foreign && n.config.OnHostPort != nil && to.Addr() == loopbackFor(to.Addr()):
		n.config.OnHostPort(int(to.Port()))
		return unix.EACCES
	case foreign:
		return n.refuse("the host's port %d", to.Port())
	case !own:
		return unix.ECONNREFUSED // as a script waiting for its server expects
	}
	return nil
}

// onListen records the socket as one of the sandbox's servers.
func (n *Network) onListen(c *notify.Call) notify.Reply {
	s, err := n.socketOf(c)
	switch err {
	case nil:
	case errListening:
		return notify.Value(0)
	case unix.EISCONN:
		return notify.Errno(unix.EINVAL)
	default:
		return notify.Result(err)
	}
	defer s.close()
	if n.mode == Shared && s.family != unix.AF_UNIX {
		err = n.listenOnLoopback(s, c.Int(1))
	} else {
		err = n.servers.listen(s, c.Int(1))
	}
	if err == nil && n.copies != nil {
		n.copies.afterListen(s)
	}
	return notify.Result(err)
}

func (n *Network) listenOnLoopback(s socket, backlog int) error {
	if !s.isTCP() {
		return unix.EOPNOTSUPP
	}
	if s.bindToLoopback() != nil {
		return n.refuse("a socket tied to a network interface")
	}
	// With SO_REUSEPORT the kernel would let it take a host server's connections.
	at := localAddress(s.fd)
	if n.sharesHostPort(s, at) {
		return unix.EADDRINUSE
	}
	if err := n.servers.listen(s, backlog); err != nil {
		return err
	}
	if now := localAddress(s.fd); now != at && n.sharesHostPort(s, now) { // bound meanwhile
		unix.Shutdown(s.fd, unix.SHUT_RDWR)
		return unix.EADDRINUSE
	}
	return nil
}

func (n *Network) sharesHostPort(s socket, at netip.AddrPort) bool {
	if at.Port() == 0 {
		return false
	}
	_, foreign, err := n.servers.atPort(at)
	if err != nil {
		reuse, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_REUSEPORT)
		return reuse != 0
	}
	return foreign
}
