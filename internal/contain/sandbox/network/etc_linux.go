package network

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"strings"
)

const resolverFile = "/etc/resolv.conf"

// Files returns the files that the full tier must mount.
func (n *Network) Files() []File {
	const services = "/etc/nsswitch.conf"
	hostServices, _ := os.ReadFile(services) // absent with musl
	files := []File{{services, withPlainLookups(hostServices)}}
	if n.mode != Isolated {
		// The host's file is often a link into /run, which is empty inside.
		if content, err := os.ReadFile(resolverFile); err == nil {
			files = append(files, File{resolverFile, content})
		}
		return files
	}
	// The host's own entries would send programs to addresses they cannot reach.
	hostname, _ := os.Hostname()
	hosts := fmt.Appendf(nil, "127.0.0.1 localhost %s\n::1 localhost ip6-localhost ip6-loopback\n", hostname)
	return append(files, File{resolverFile, []byte("nameserver 127.0.0.1\nsearch .\n")}, File{"/etc/hosts", hosts})
}

// withPlainLookups makes an nsswitch.conf look hosts up without the host's daemons.
func withPlainLookups(conf []byte) []byte {
	plain := []byte("hosts: files dns\n")
	for line := range bytes.Lines(conf) {
		if database, _, _ := bytes.Cut(line, []byte(":")); string(bytes.TrimSpace(database)) != "hosts" {
			plain = append(plain, line...)
		}
	}
	return plain
}

// nameServersIn lists the servers that a resolv.conf names, and the one that is
// asked if it names none or cannot be read.
func nameServersIn(conf string) []netip.Addr {
	servers := []netip.Addr{loopback4()}
	for line := range strings.Lines(conf) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "nameserver" {
			if address, err := netip.ParseAddr(words[1]); err == nil {
				servers = append(servers, address.WithZone("").Unmap())
			}
		}
	}
	return servers
}
