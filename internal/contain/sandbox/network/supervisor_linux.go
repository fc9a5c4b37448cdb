package network

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// Network is the supervisor's side of one sandbox's network.
type Network struct {
	mode     Mode
	config   Config
	onRefuse func(what string)
	// datagrams says whether Unix datagram sockets are allowed. Each message can
	// name its own recipient, which only Landlock can judge without a race.
	datagrams bool

	link      *link  // to init; Isolated only
	namespace uint64 // the cookie of its network namespace
	proxy     netip.AddrPort
	published []*net.TCPListener
	granted   map[fileID]bool // Options.Sockets
	// nameServers are the host's, which Shared cannot replace. The supervisor
	// answers in their place.
	nameServers []netip.Addr

	door    door
	names   names
	servers servers
	kept    *keeper // nil where the caller's descriptors can be duplicated
	waiting atomic.Int32

	mu       sync.Mutex
	closed   bool
	open     map[io.Closer]bool
	reported map[string]bool
}

// New claims what the sandbox needs on the host, such as published ports.
func New(o Options) (*Network, error) {
	n := &Network{mode: o.mode(), granted: map[fileID]bool{}, open: map[io.Closer]bool{}, reported: map[string]bool{}}
	if o.Config != nil {
		if err := o.Config.validate(); err != nil {
			return nil, err
		}
		n.config = *o.Config
	}
	n.onRefuse = o.OnRefuse
	if n.onRefuse == nil {
		n.onRefuse = n.config.OnRefuse
	}
	if !canDuplicate() {
		n.kept = &keeper{sockets: map[uint64]*keptSocket{}}
	}
	n.datagrams = n.mode != Shared && n.kept == nil && landlockABI() >= landlockUnixPaths
	n.servers = servers{newSocket: n.newSocket, all: n.mode == Isolated, since: time.Now(), own: map[uint64]bool{}}
	if err := n.claim(o.Sockets); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Network) claim(sockets []string) error {
	for _, path := range sockets {
		if err := n.grant(path); err != nil {
			return fmt.Errorf("allowing the socket %s: %w", path, err)
		}
	}
	if err := n.claimPublished(); err != nil {
		return err
	}
	switch n.mode {
	case Isolated:
		n.proxy = netip.AddrPortFrom(secondAddress(), proxyPort)
	case Shared:
		defer n.releasePublished() // only afterwards, or a door could get one of them
		resolver, _ := os.ReadFile(resolverFile)
		n.nameServers = nameServersIn(string(resolver))
		return n.openHostDoors()
	}
	return nil
}

// Mode is what init must pass to Prepare and Confine.
func (n *Network) Mode() Mode { return n.mode }

// Env gives the proxy's and the resolver's variables as NAME=VALUE, or none in Open mode.
func (n *Network) Env() []string {
	if n.mode == Open {
		return nil
	}
	proxy, direct := "http://"+n.proxy.String(), "localhost,127.0.0.1,::1,0.0.0.0"
	env := []string{
		"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "ALL_PROXY=" + proxy, "NO_PROXY=" + direct,
		"http_proxy=" + proxy, "https_proxy=" + proxy, "all_proxy=" + proxy, "no_proxy=" + direct,
	}
	if n.mode == Shared {
		// With no UDP, glibc must look names up over TCP. The host's search domains
		// would turn one refused name into several.
		env = append(env, "RES_OPTIONS=use-vc", "LOCALDOMAIN=.")
	}
	return env
}

// Attach waits for init's Prepare and starts serving. It takes over f.
func (n *Network) Attach(f *os.File) error {
	if f != nil {
		defer f.Close()
	}
	if n.mode != Isolated {
		return nil
	}
	if err := n.attach(f); err != nil {
		return fmt.Errorf("taking over the sandbox's network: %w", err)
	}
	for _, l := range n.published {
		go accept(l, n.forward)
	}
	return nil
}

func (n *Network) attach(f *os.File) (err error) {
	if n.link, err = newLink(f); err != nil {
		return err
	}
	n.track(n.link.conn)
	fds, err := n.link.receive()
	if err != nil {
		return err
	}
	var files []*os.File
	for _, fd := range fds {
		file := os.NewFile(uintptr(fd), "listener")
		defer file.Close()
		files = append(files, file)
	}
	if n.namespace, err = unix.GetsockoptUint64(fds[0], unix.SOL_SOCKET, unix.SO_NETNS_COOKIE); err != nil {
		return err
	}
	// The order is that of listenInside.
	packets, err := net.FilePacketConn(files[0])
	if err != nil {
		return err
	}
	n.track(packets)
	go n.serveDNSPackets(packets)
	for i, file := range files[1:] {
		l, err := net.FileListener(file)
		if err != nil {
			return err
		}
		n.track(l)
		if i == 0 {
			go accept(l.(*net.TCPListener), func(c *net.TCPConn) { n.serveDNSStream(c) })
		} else {
			n.door.add(l.(*net.TCPListener))
		}
	}
	return nil
}

// Traps gives the system calls that the supervisor must answer.
func (n *Network) Traps() []notify.Trap {
	traps := []notify.Trap{
		{Nr: unix.SYS_SOCKET, Handle: n.onSocket},
		{Nr: unix.SYS_SOCKETPAIR, Handle: n.onSocketPair},
		{Nr: unix.SYS_CONNECT, Handle: n.onConnect},
	}
	if n.mode != Open {
		traps = append(traps,
			notify.Trap{Nr: unix.SYS_SENDTO, Arg: 3, Mask: unix.MSG_FASTOPEN, Handle: n.onFastOpen},
			notify.Trap{Nr: unix.SYS_SENDMSG, Arg: 2, Mask: unix.MSG_FASTOPEN, Handle: n.onFastOpen},
			notify.Trap{Nr: unix.SYS_SENDMMSG, Arg: 3, Mask: unix.MSG_FASTOPEN, Handle: n.onFastOpen},
		)
	}
	if n.mode == Shared {
		options := []uint32{unix.IP_OPTIONS, unix.IPV6_RTHDR, unix.IPV6_2292PKTOPTIONS, unix.TCP_FASTOPEN_CONNECT}
		traps = append(traps, notify.Trap{Nr: unix.SYS_SETSOCKOPT, Arg: 2, Values: options, Handle: n.onOption})
	}
	if n.mode != Isolated || n.kept != nil {
		traps = append(traps, notify.Trap{Nr: unix.SYS_LISTEN, Handle: n.onListen})
	}
	if n.kept != nil {
		traps = append(traps, notify.Trap{Nr: unix.SYS_BIND, Handle: n.kept.beforeBind})
	}
	return traps
}

// Close ends every listener, and every connection that the Gateway does not hold.
func (n *Network) Close() error {
	n.mu.Lock()
	open := n.open
	n.open, n.closed = nil, true
	n.mu.Unlock()
	for c := range open {
		c.Close()
	}
	n.door.close()
	n.servers.close()
	if n.kept != nil {
		n.kept.close()
	}
	return nil
}

// track has Close close c. The function returned closes it sooner.
func (n *Network) track(c io.Closer) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		c.Close()
	} else {
		n.open[c] = true
	}
	return func() {
		c.Close()
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.open, c)
	}
}

// refuse reports a refusal, once, and returns the error that the caller gets.
// Text chosen inside the sandbox must be formatted with %+q.
func (n *Network) refuse(format string, args ...any) error {
	const maxReports = 1000
	what := fmt.Sprintf(format, args...)
	n.mu.Lock()
	fresh := !n.reported[what] && len(n.reported) < maxReports
	if fresh {
		n.reported[what] = true
	}
	n.mu.Unlock()
	if fresh && n.onRefuse != nil {
		n.onRefuse(what)
	}
	return unix.EACCES
}

// newSocket makes a socket in the sandbox's network namespace.
func (n *Network) newSocket(family, kind, protocol int) (int, error) {
	if n.mode == Isolated {
		return n.link.socket(family, kind, protocol)
	}
	return unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
}
