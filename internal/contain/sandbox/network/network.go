// Package network decides what the sockets of a sandboxed command can reach.
//
// The command never runs connect itself: seccomp sends each call to the supervisor,
// which copies the address once, checks the copy and connects its own duplicate of
// the socket. A connection that may leave the sandbox is redirected to a listener
// in the supervisor and handed to an [Egress].
//
// The supervisor calls [New] before init starts, and [Network.Attach] before it serves
// [Network.Traps], which must come ahead of other traps on bind. The caller must refuse
// io_uring and foreign system call ABIs, which would bypass the traps.
package network

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/cordon/cordon/internal/base/host"
)

// Egress is the only way out of the sandbox. Its methods are called concurrently. It closes the
// connections it is given.
type Egress interface {
	// ServeProxy serves a connection to the HTTP proxy.
	ServeProxy(net.Conn)
	// Ports returns the ports allowed for a canonical name or IP address, or
	// none if it is not allowed. It must not look the name up.
	Ports(name string) []int
	// ServeDirect serves a connection to such a name, or to one of HostPorts,
	// for which to.Name is "127.0.0.1".
	ServeDirect(c net.Conn, to host.Address)
}

// Config describes a restricted network.
type Config struct {
	Egress Egress
	// HostPorts, if set, gives the ports of the host's loopback that can be dialled inside now.
	HostPorts func() []int
	// Publish are ports of servers inside that the host's loopback can dial from the start.
	Publish []int
	// OnHostPort, if set, is called in place of OnRefuse for each connection that would have reached a
	// server on the host's loopback.
	OnHostPort func(port int)
	// OnServer, if set, is called when a server starts on a port of its own choice.
	OnServer func(port int, reach Reach)
	// OnRefuse, if set, is called once for each thing refused here, in printable ASCII. The Egress reports
	// the lookups that it turns down itself.
	OnRefuse func(what string)
	// OnUnknownHost, if set, is called in place of OnRefuse for each connection to a port that Ports does not list.
	OnUnknownHost func(host.Address)
}

// Reach says whether the host can dial a server inside.
type Reach int

const (
	Reachable   Reach = iota
	Unpublished       // it could once the port is published
	Taken             // a server of the host's has that port
)

func (c *Config) hostPorts() []int {
	if c.HostPorts == nil {
		return nil
	}
	return c.HostPorts()
}

func (c *Config) validate() error {
	if c.Egress == nil {
		return errors.New("a restricted network needs an egress proxy")
	}
	for _, port := range slices.Concat(c.hostPorts(), c.Publish) {
		if port < 1 || port > 65535 {
			return fmt.Errorf("port %d is not between 1 and 65535", port)
		}
	}
	for _, port := range c.Publish {
		if slices.Contains(c.hostPorts(), port) {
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
	// LandlockCoversUnix promises that Landlock keeps the command from every Unix socket
	// outside, abstract or not. Unix datagram sockets are allowed only then.
	LandlockCoversUnix bool
}

// Mode is the way in which the network is confined. In every mode the host's
// Unix sockets and all families but IP, Unix and netlink are out of reach.
type Mode int

const (
	// Shared allows only TCP on the host's loopback: to the Egress, to DNS and
	// to the sandbox's own servers.
	Shared Mode = iota
	// Isolated returns the sandbox a network namespace, with DNS.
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
