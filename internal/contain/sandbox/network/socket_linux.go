package network

import (
	"encoding/binary"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A socket is the supervisor's own descriptor for one of the command's sockets.
// The command can swap its descriptors, but not what this one refers to.
type socket struct {
	fd                     int
	family, kind, protocol int
}

// States of a socket, as TCP_INFO and sock_diag number them.
const (
	stateEstablished = 1
	stateConnecting  = 2
	stateClosed      = 7
	stateListening   = 10
)

// Socket duplicates the socket in a call's first argument, for another broker
// to bind. It works where [notify.Call.File] does not.
func (n *Network) Socket(c *notify.Call) (*os.File, error) {
	s, err := n.socketOf(c)
	if err == errListening || err == unix.EISCONN {
		err = unix.EINVAL // too late to bind
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(s.fd), "socket"), nil
}

// socketOf duplicates the socket in the call's first argument.
func (n *Network) socketOf(c *notify.Call) (s socket, err error) {
	if n.copies != nil {
		s.fd, err = n.copies.duplicate(c)
	} else {
		var f *os.File
		if f, err = c.File(c.Int(0)); err == nil {
			s.fd, err = duplicate(int(f.Fd()))
			f.Close()
		}
	}
	if err != nil {
		return s, err
	}
	if s.family, err = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_DOMAIN); err != nil {
		s.close()
		return s, err
	}
	s.kind, _ = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_TYPE)
	s.protocol, _ = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	return s, nil
}

func duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func (s socket) close() { unix.Close(s.fd) }

func (s socket) isIP() bool { return s.family == unix.AF_INET || s.family == unix.AF_INET6 }

func (s socket) isTCP() bool {
	return s.isIP() && s.kind == unix.SOCK_STREAM && s.protocol == unix.IPPROTO_TCP
}

// connectRaw connects to an address in the kernel's own format.
func (s socket) connectRaw(address []byte) error {
	_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(s.fd), uintptr(unsafe.Pointer(unsafe.SliceData(address))), uintptr(len(address)))
	if errno != 0 {
		return errno
	}
	return nil
}

// bindToLoopback keeps the socket's packets off every other interface. Undoing
// it takes CAP_NET_RAW.
func (s socket) bindToLoopback() error {
	const loopbackIndex = 1 // in every network namespace
	if index, _ := unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX); index == loopbackIndex {
		return nil
	}
	return unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackIndex)
}

func tcpState(fd int) uint8 {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return stateClosed
	}
	return info.State
}

func localAddress(fd int) netip.AddrPort {
	sa, _ := unix.Getsockname(fd)
	return addrPort(sa)
}

func peerAddress(fd int) netip.AddrPort {
	sa, _ := unix.Getpeername(fd)
	return addrPort(sa)
}

func addrPort(sa unix.Sockaddr) netip.AddrPort {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr).Unmap(), uint16(sa.Port))
	}
	return netip.AddrPort{}
}

// sockaddr converts an address for a socket of the given family.
func sockaddr(family int, a netip.AddrPort) unix.Sockaddr {
	if family == unix.AF_INET {
		return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

func familyOf(a netip.Addr) int {
	if a.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// A rawAddress is a copy of a struct sockaddr, at least as long as its family.
type rawAddress []byte

// addressOf copies the address in the call's second and third arguments.
func addressOf(c *notify.Call) (rawAddress, error) {
	const sizeofSockaddrStorage = 128
	size := c.Int(2)
	if size < 2 || size > sizeofSockaddrStorage {
		return nil, unix.EINVAL
	}
	a := make(rawAddress, size)
	return a, c.Read(c.Args[1], a)
}

func (a rawAddress) family() int { return int(binary.NativeEndian.Uint16(a)) }

// ip reads the address as a socket of the given family would. IPv4 addresses
// written as IPv6, as Java writes them, come back as IPv4.
func (a rawAddress) ip(family int) (netip.AddrPort, error) {
	start, end, size := 4, 8, unix.SizeofSockaddrInet4
	if family == unix.AF_INET6 {
		start, end, size = 8, 24, 24 // the scope is optional
	}
	if len(a) < size {
		return netip.AddrPort{}, unix.EINVAL
	}
	if a.family() != family {
		return netip.AddrPort{}, unix.EAFNOSUPPORT
	}
	ip, _ := netip.AddrFromSlice(a[start:end])
	return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(a[2:])), nil
}
