package network

import (
	"net/netip"
	"sync"
)

// proxyPort is the proxy's port on proxyAddress. Nothing listens there: the supervisor redirects the connection.
const proxyPort = 3128

func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

func loopbacks() []netip.Addr { return []netip.Addr{loopback4(), netip.IPv6Loopback()} }

// loopbackFor returns the usual loopback address of a's IP version.
func loopbackFor(a netip.Addr) netip.Addr {
	if a.Is4() {
		return loopback4()
	}
	return netip.IPv6Loopback()
}

func proxyAddress() netip.Addr { return netip.AddrFrom4([4]byte{127, 77, 0, 1}) }

// maxNames bounds how many names the command can look up under a wildcard host.
const maxNames = 16384

// nameTable maps each allowed name to an address in 127.77/16. An address is never reused: a program
// that cached it would reach the wrong host.
type nameTable struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	owners    map[netip.Addr]string
}

// assign returns the name's address. It fails once maxNames are taken.
func (t *nameTable) assign(name string) (netip.Addr, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if a, ok := t.addresses[name]; ok {
		return a, true
	}
	i := len(t.addresses)
	if i == maxNames {
		return netip.Addr{}, false
	}
	if i == 0 {
		t.addresses, t.owners = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	// Some programs take a final 0 or 255 for a network or a broadcast.
	a := netip.AddrFrom4([4]byte{127, 77, byte(1 + i/254), byte(1 + i%254)})
	t.addresses[name], t.owners[a] = a, name
	return a, true
}

func (t *nameTable) at(a netip.Addr) (string, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name, ok := t.owners[a]
	return name, ok
}
