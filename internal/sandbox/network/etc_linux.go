package network

import (
	"bytes"
	"fmt"
	"os"
)

// Files gives the files that the full tier must mount.
func (n *Network) Files() []File {
	const resolver, services = "/etc/resolv.conf", "/etc/nsswitch.conf"
	hostServices, _ := os.ReadFile(services) // absent with musl
	files := []File{{services, withPlainLookups(hostServices)}}
	if n.mode != Isolated {
		// The host's file is often a link into /run, which is empty inside.
		if content, err := os.ReadFile(resolver); err == nil {
			files = append(files, File{resolver, content})
		}
		return files
	}
	// The host's own entries would send programs to addresses they cannot reach.
	hostname, _ := os.Hostname()
	hosts := fmt.Appendf(nil, "127.0.0.1 localhost %s\n::1 localhost ip6-localhost ip6-loopback\n", hostname)
	return append(files, File{resolver, []byte("nameserver 127.0.0.1\nsearch .\n")}, File{"/etc/hosts", hosts})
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
