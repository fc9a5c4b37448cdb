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

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// Network is the supervisor's side of one sandbox's network.
type Network struct {
	mode   Mode
	config Config
	// datagrams says whether Unix datagram sockets are allowed. Each message can
	// name its own recipient, which only Landlock can check without a race.
	datagrams bool

	link       *ipc.Conn  // to init; Isolated only
	requesting sync.Mutex // pairs a request on link with its reply
	namespace  uint64     // the cookie of its network namespace
	proxy      netip.AddrPort
	granted    map[fileID]bool // Options.Sockets
	// nameServers are those of the host's resolv.conf, which Shared mode cannot replace. The supervisor
	// answers for them.
	nameServers []netip.Addr

	redirects redirectListener
	names     nameTable
	servers   servers
	// hostServers are those outside the network namespace; Isolated only.
	hostServers servers
	published   publishedPorts
	chosen      sync.Map      // the ports that the command has bound by number
	copies      *socketCopies // nil where the caller's descriptors can be duplicated
	waiting     atomic.Int32

	mu       sync.Mutex
	open     map[io.Closer]bool // nil once closed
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
	if !canDuplicate() {
		n.copies = &socketCopies{sockets: map[uint64]*socketCopy{}}
	}
	n.datagrams = n.mode != Shared && n.copies == nil && o.LandlockCoversUnix
	n.servers = servers{newSocket: n.newSocket, all: n.mode == Isolated, since: time.Now(), own: map[uint64]bool{}}
	n.hostServers.newSocket = unix.Socket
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
		n.proxy = netip.AddrPortFrom(proxyAddress(), proxyPort)
	case Shared:
		defer n.releasePublished() // only afterwards, or the redirect listener could get one of these ports
		resolver, _ := os.ReadFile(resolverFile)
		n.nameServers = nameServersIn(string(resolver))
		return n.listenOnHost()
	}
	return nil
}

// Mode is what init needs to know. Only Isolated takes a network namespace, and a call to [Prepare].
func (n *Network) Mode() Mode { return n.mode }

// Env returns the proxy's and the resolver's variables as NAME=VALUE, or none in Open mode.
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

// Attach waits for init's [Prepare] on the other end of link, and starts serving.
func (n *Network) Attach(link *ipc.Conn) error {
	if n.mode != Isolated {
		return nil
	}
	n.link = link
	if err := n.attach(); err != nil {
		return fmt.Errorf("taking over the sandbox's network: %w", err)
	}
	n.servePublished()
	return nil
}

func (n *Network) attach() error {
	fds, err := n.receiveSockets()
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
			n.redirects.add(l.(*net.TCPListener))
		}
	}
	return nil
}

// Traps returns the system calls that the supervisor must answer.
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
	if n.config.OnServer != nil {
		traps = append(traps, notify.Trap{Nr: unix.SYS_BIND, Handle: n.noteBind}, notify.Trap{Nr: unix.SYS_LISTEN, Handle: n.noteListen})
	}
	if n.mode != Isolated || n.copies != nil {
		traps = append(traps, notify.Trap{Nr: unix.SYS_LISTEN, Handle: n.onListen})
	}
	if n.copies != nil {
		traps = append(traps, notify.Trap{Nr: unix.SYS_BIND, Handle: n.copies.beforeBind})
	}
	return traps
}

// Close ends every listener, and every connection that the Egress does not hold.
func (n *Network) Close() error {
	n.mu.Lock()
	open := n.open
	n.open = nil
	n.mu.Unlock()
	for c := range open {
		c.Close()
	}
	n.redirects.close()
	n.servers.close()
	n.hostServers.close()
	if n.copies != nil {
		n.copies.close()
	}
	return nil
}

// track registers c to be closed by Close. The returned function closes it sooner.
func (n *Network) track(c io.Closer) (release func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open == nil {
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
	if fresh && n.config.OnRefuse != nil {
		n.config.OnRefuse(what)
	}
	return unix.EACCES
}
