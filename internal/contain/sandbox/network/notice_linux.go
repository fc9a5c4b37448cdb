package network

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// In Isolated mode the two loopbacks are apart without any check, and the kernel's "connection refused"
// does not say so. What is here only tells the user, and so may lose a race with the command.

// noteHostServer reports a failed connection if only the host has a server there.
func (n *Network) noteHostServer(to netip.AddrPort) {
	port := int(to.Port())
	if n.config.OnHostPort == nil || to.Addr() != loopbackFor(to.Addr()) || n.isPublished(port) {
		return
	}
	if _, outside, _ := n.hostServers.atPort(to); !outside {
		return
	}
	if inside, _, err := n.servers.atPort(anyAddress(to.Port())); err == nil && !inside {
		n.config.OnHostPort(port)
	}
}

// anyAddress overlaps every listener on a port.
func anyAddress(port uint16) netip.AddrPort { return netip.AddrPortFrom(netip.IPv6Unspecified(), port) }

// noteBind tells a server that picks its port from one that takes any, as tests and agents' helpers do.
func (n *Network) noteBind(c *notify.Call) notify.Reply {
	if address, err := addressOf(c); err == nil && (address.family() == unix.AF_INET || address.family() == unix.AF_INET6) {
		if at, err := address.ip(address.family()); err == nil && at.Port() != 0 {
			n.chosen.Store(at.Port(), true)
		}
	}
	return notify.Continue()
}

func (n *Network) noteListen(c *notify.Call) notify.Reply {
	s, err := n.socketOf(c)
	if err != nil {
		return notify.Continue()
	}
	port := localAddress(s.fd).Port()
	s.close()
	if _, chosen := n.chosen.LoadAndDelete(port); chosen && s.isTCP() {
		n.config.OnServer(int(port), n.reachOf(port))
	}
	return notify.Continue()
}

func (n *Network) reachOf(port uint16) Reach {
	if n.mode != Isolated || n.isPublished(int(port)) {
		return Reachable
	} else if _, taken, _ := n.hostServers.atPort(anyAddress(port)); taken {
		return Taken
	}
	return Unpublished
}
