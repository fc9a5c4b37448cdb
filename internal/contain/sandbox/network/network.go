// Package network decides what the sockets of a sandboxed command can reach.
//
// The command never runs connect itself: seccomp sends each call to the
// supervisor, which copies the address once, judges the copy and connects its
// own duplicate of the socket. A connection that may leave the sandbox is
// turned towards a listener of the supervisor's and handed to a [Gateway].
//
// The supervisor calls, in this order:
//
//	n, err := network.New(options) // before init starts; Close it at the end
//	n.Mode()       // send it to init; add CLONE_NEWNET only if it is Isolated
//	n.Env()        // add to the command's environment
//	n.Files()      // full tier: mount each over its path
//	n.Socket       // give it to the files broker's BorrowSockets
//	n.Attach(link) // after init has started, before serving traps
//	n.Traps()      // filter and serve them, ahead of other traps on bind
//
// Init calls:
//
//	network.Prepare(mode, link) // early: needs CAP_NET_ADMIN and CAP_NET_BIND_SERVICE
//	network.Confine(mode)       // on the thread that will fork the command
//
// The link is the two ends of a SOCK_SEQPACKET socketpair kept for this package
// alone. Only [Isolated] uses it; in other modes it may be nil.
//
// The traps and Confine's Landlock layer are all the rules that sockets need,
// but the caller must refuse io_uring and foreign system call ABIs, which would
// go round the traps.
package network

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/cordon/cordon/internal/base/host"
)

// Gateway is the only way out of the sandbox. Its methods are called
// concurrently. It closes the connections it is given.
type Gateway interface {
	// ServeProxy serves a connection to the HTTP proxy.
	ServeProxy(net.Conn)
	// Ports gives the ports allowed for a canonical name or IP address, or
	// none if it is not allowed. It must not look the name up.
	Ports(name string) []int
	// ServeDirect serves a connection to such a name, or to one of HostPorts,
	// for which to.Name is "127.0.0.1".
	ServeDirect(c net.Conn, to host.Address)
}

// Config describes a restricted network.
type Config struct {
	Gateway Gateway
	// HostPorts are ports of the host's loopback that can be dialled inside.
	HostPorts []int
	// Publish are ports of servers inside that the host's loopback can dial.
	Publish []int
	// OnRefuse, if set, is told once of each thing refused here, in printable
	// ASCII. A lookup that the Gateway turns down is the Gateway's to report.
	OnRefuse func(what string)
	// OnUnknownHost, if set, is told instead of each connection to a port that Ports lacks.
	OnUnknownHost func(host.Address)
}

func (c *Config) validate() error {
	if c.Gateway == nil {
		return errors.New("a restricted network needs a gateway")
	}
	for _, port := range slices.Concat(c.HostPorts, c.Publish) {
		if port < 1 || port > 65535 {
			return fmt.Errorf("port %d is not between 1 and 65535", port)
		}
	}
	for _, port := range c.Publish {
		if slices.Contains(c.HostPorts, port) {
			return fmt.Errorf("port %d cannot be both published and a host port", port)
		}
	}
	return nil
}

// Options describes one sandbox.
type Options struct {
	// Config is nil to allow any IP traffic on the host's network.
	Config *Config
	// Namespaces is true in the full tier.
	Namespaces bool
	// Sockets are the host's Unix sockets that may be dialled. They must exist.
	Sockets []string
	// OnRefuse, if set, is used instead of Config's, and also without a Config.
	OnRefuse func(what string)
}

// Mode is the way in which the network is confined. In every mode the host's
// Unix sockets and all families but IP, Unix and netlink are out of reach.
type Mode int

const (
	// Shared allows only TCP on the host's loopback: to the gateway, to DNS and
	// to the sandbox's own servers.
	Shared Mode = iota
	// Isolated gives the sandbox a network namespace, with DNS.
	Isolated
	// Open allows any IP traffic on the host's network.
	Open
)

func (o Options) mode() Mode {
	switch {
	case o.Config == nil:
		return Open
	case o.Namespaces:
		return Isolated
	}
	return Shared
}

// File is a file that the full tier shows in place of the host's.
type File struct {
	Path    string
	Content []byte
}
