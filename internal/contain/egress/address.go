package egress

import (
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/base/host"
)

// reach is which IP addresses a host may resolve to. The more exactly the user named the host, the
// more it may reach.
type reach int

const (
	reachPublic   reach = iota // a wildcard, or a registry's download host
	reachPrivate               // an exact name: also private and loopback addresses
	reachHostPort              // the same, on either loopback address
	reachAll                   // an IP address: also link-local and metadata
)

func reachOf(pattern host.Pattern) reach {
	switch {
	case pattern.Wildcard:
		return reachPublic
	case isIP(pattern.Name):
		return reachAll
	}
	return reachPrivate
}

// reachNeeded returns the least reach that may dial ip.
func reachNeeded(ip netip.Addr) reach {
	ip = embeddedIPv4(ip.Unmap().WithZone(""))
	switch {
	case ip.IsLinkLocalUnicast() || ip.IsMulticast() ||
		within(ip, "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128"):
		return reachAll // where clouds keep their metadata services
	case host.IsInternal(ip.String()) || slices.Contains(ownAddresses(), ip) ||
		within(ip, "0.0.0.0/8", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "fec0::/10", "64:ff9b:1::/48", "2001::/32"):
		return reachPrivate
	}
	return reachPublic
}

// embeddedIPv4 returns the IPv4 address that NAT64 or 6to4 would deliver to.
func embeddedIPv4(ip netip.Addr) netip.Addr {
	b := ip.As16()
	switch {
	case ip.IsLoopback() || ip.IsUnspecified():
	case within(ip, "64:ff9b::/96", "::/96", "::ffff:0:0:0/96"):
		return netip.AddrFrom4([4]byte(b[12:]))
	case within(ip, "2002::/16"):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return ip
}

func within(ip netip.Addr, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(ip) })
}

// ownAddresses lead to this machine's servers even when they are public.
var ownAddresses = sync.OnceValue(func() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs()
	for _, a := range addresses {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
})
