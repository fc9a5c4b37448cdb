package network

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// The handlers in this file read only registers, which cannot change, so they may pass calls on to the kernel.

const socketFlags = unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK

func (n *Network) onSocket(c *notify.Call) notify.Reply {
	family, kind, protocol := c.Int(0), c.Int(1), c.Int(2)
	if err := n.checkSocket(family, kind, protocol); err != nil {
		return notify.Result(err)
	}
	if n.copies == nil {
		return notify.Continue()
	}
	fd, err := n.newSocket(family, kind, protocol)
	if err != nil {
		return notify.Result(err)
	}
	if err := n.copies.keep(fd, c.Pid); err != nil {
		unix.Close(fd)
		return notify.Result(err)
	}
	return notify.File(os.NewFile(uintptr(fd), "socket"), kind&unix.SOCK_CLOEXEC != 0)
}

func (n *Network) onSocketPair(c *notify.Call) notify.Reply {
	if c.Int(0) != unix.AF_UNIX {
		return notify.Errno(unix.EOPNOTSUPP)
	}
	// Even one of a pair of datagram sockets can send to any address.
	if err := n.checkSocket(unix.AF_UNIX, c.Int(1), c.Int(2)); err != nil {
		return notify.Result(err)
	}
	return notify.Continue()
}

// checkSocket refuses a family or protocol as a kernel built without it would,
// which programs know how to work around.
func (n *Network) checkSocket(family, kindAndFlags, protocol int) error {
	kind := kindAndFlags &^ socketFlags
	switch family {
	case unix.AF_INET, unix.AF_INET6:
		return n.checkIPSocket(kindAndFlags, protocol)
	case unix.AF_UNIX:
		if kind == unix.SOCK_STREAM || kind == unix.SOCK_SEQPACKET || n.datagrams {
			return nil
		}
		return n.refuse("Unix datagram sockets")
	case unix.AF_NETLINK:
		if protocol == unix.NETLINK_ROUTE || protocol == unix.NETLINK_SOCK_DIAG && n.mode == Isolated {
			return nil
		}
		return unix.EPROTONOSUPPORT // unreported: libaudit and libudev try routinely
	}
	n.refuse("%s sockets", familyName(family))
	return unix.EAFNOSUPPORT
}

func (n *Network) checkIPSocket(kindAndFlags, protocol int) error {
	switch kind := kindAndFlags &^ socketFlags; {
	case kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP):
		return nil
	case kind == unix.SOCK_STREAM || kind == unix.SOCK_SEQPACKET:
		return unix.EPROTONOSUPPORT // unreported: every Go server tries Multipath TCP first
	case kind != unix.SOCK_DGRAM:
		return n.refuse("raw IP sockets")
	case n.mode == Shared && protocol == 0 && kindAndFlags&unix.SOCK_NONBLOCK == 0:
		// Unreported: this is how curl and libc probe for IPv6, sending nothing.
		// Resolvers ask for a non-blocking socket.
		return unix.EACCES
	case n.mode == Shared:
		return n.refuse("UDP and DNS")
	case protocol == 0 || protocol == unix.IPPROTO_UDP || protocol == unix.IPPROTO_ICMP || protocol == unix.IPPROTO_ICMPV6:
		return nil
	}
	return unix.EPROTONOSUPPORT
}

func familyName(family int) string {
	switch family {
	case unix.AF_PACKET:
		return "AF_PACKET"
	case unix.AF_VSOCK:
		return "AF_VSOCK"
	}
	return fmt.Sprint("address family ", family)
}

// onFastOpen refuses a send that would connect. Clients then call connect.
func (n *Network) onFastOpen(*notify.Call) notify.Reply {
	n.refuse("TCP Fast Open")
	return notify.Errno(unix.EOPNOTSUPP)
}

// onOption refuses the options with which a packet could go elsewhere than to
// the address that was checked.
func (n *Network) onOption(c *notify.Call) notify.Reply {
	switch [2]int{c.Int(1), c.Int(2)} {
	case [2]int{unix.IPPROTO_TCP, unix.TCP_FASTOPEN_CONNECT}:
		return n.onFastOpen(c)
	case [2]int{unix.IPPROTO_IP, unix.IP_OPTIONS},
		[2]int{unix.IPPROTO_IPV6, unix.IPV6_RTHDR},
		[2]int{unix.IPPROTO_IPV6, unix.IPV6_2292PKTOPTIONS}:
		return notify.Result(n.refuse("IP source routing"))
	}
	return notify.Continue()
}
