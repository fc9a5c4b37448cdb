package network_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

func TestProxy(t *testing.T) {
	each(t, restricted, func(t *testing.T, s setting) {
		b := s.start(t)
		if got := b.do("dial", "tcp", b.do("proxy")); !strings.HasSuffix(got, "proxy") {
			t.Errorf("the proxy said %q", got)
		}
		need(t, "curl")
		b.want("proxy", "run", "curl", "-sS", "http://any.example/")
		b.wantReports()
	})
}

func TestProxyTurnsAwayTheHost(t *testing.T) {
	b := fallback.start(t)
	proxy := b.do("proxy")
	outside(t).want("", "dial", "tcp", proxy)
	if got := b.do("dial", "tcp", proxy); !strings.HasSuffix(got, "proxy") {
		t.Errorf("inside, the proxy said %q", got)
	}
}

func TestHostLoopbackIsOutOfReach(t *testing.T) {
	for tool, command := range map[string]string{
		"curl":    "curl -sS --http0.9 telnet://127.0.0.1:%d </dev/null",
		"bash":    "cat </dev/tcp/127.0.0.1/%d",
		"python3": `python3 -c 'import socket; print(socket.create_connection(("::ffff:127.0.0.1", %d)).recv(9).decode())'`,
		"node":    `node -e 'net.connect(%d, "0.0.0.0").pipe(process.stdout)'`,
	} {
		t.Run(tool, func(t *testing.T) {
			need(t, tool)
			need(t, "bash")
			at, visits := hostServer(t, "tcp", "127.0.0.1:0")
			run := []any{"run", "bash", "-c", fmt.Sprintf(command, portOf(at))}
			each(t, restricted, func(t *testing.T, s setting) { s.start(t).wantFailure(run...) })
			if visits.Load() != 0 {
				t.Error("the host's server was reached")
			}
			outside(t).want("host", run...)
			each(t, open, func(t *testing.T, s setting) { s.start(t).want("host", run...) })
		})
	}
}

func TestHostPorts(t *testing.T) {
	each(t, restricted, func(t *testing.T, s setting) {
		granted, visits := hostServer(t, "tcp", "127.0.0.1:0")
		other, _ := hostServer(t, "tcp", "127.0.0.1:0")
		b := s.start(t, func(spec *sandbox.Spec) { spec.Network.HostPorts = func() []int { return []int{portOf(granted)} } })
		b.want(granted, "dial", "tcp", granted)
		b.want("ok", "tcp", "blocking", granted)
		if hasIPv6() {
			b.want(granted, "dial", "tcp6", fmt.Sprint("[::1]:", portOf(granted)))
		}
		if visits.Load() != 0 {
			t.Error("a connection went round the egress")
		}
		if s == full {
			b.want("ECONNREFUSED", "dial", "tcp", other)
			return
		}
		b.want("EACCES", "dial", "tcp", other)
		b.want("EACCES", "dial", "tcp", other)
		b.wantReports(fmt.Sprint("the host's port ", portOf(other)))
	})
}

func TestOwnServers(t *testing.T) {
	each(t, all, func(t *testing.T, s setting) {
		b := s.start(t)
		pairs := [][2]string{{"127.0.0.1", "127.0.0.1"}, {"0.0.0.0", "127.0.0.1"}, {"0.0.0.0", "0.0.0.0"}, {"127.0.0.1", "localhost"}}
		if hasIPv6() {
			pairs = append(pairs, [2]string{"[::1]", "[::1]"}, [2]string{"[::]", "[::1]"}, [2]string{"[::]", "127.0.0.1"})
		}
		for _, p := range pairs {
			at := b.do("serve", "tcp", p[0]+":0")
			b.want("own", "dial", "tcp", fmt.Sprint(p[1], ":", portOf(at)))
		}
		b.wantReports()
	})
}

func TestClosedServerIsForgotten(t *testing.T) {
	b := fallback.start(t)
	at := b.do("serve", "tcp", fmt.Sprint("127.0.0.1:", freePort()))
	b.want("own", "dial", "tcp", at)
	b.want("ok", "stop", at)
	b.want("ECONNREFUSED", "dial", "tcp", at)
	hostServer(t, "tcp", at)
	b.want("EACCES", "dial", "tcp", at)
}

func TestWildcardServerIsTiedToLoopback(t *testing.T) {
	b, control := fallback.start(t), outside(t)
	b.want("lo", "device", b.do("serve", "tcp4", "0.0.0.0:0"))
	control.want("", "device", control.do("serve", "tcp4", "0.0.0.0:0"))
}

func TestHostServersPortCannotBeShared(t *testing.T) {
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	l := must(config.Listen(context.Background(), "tcp", "127.0.0.1:0"))
	defer l.Close()
	fallback.start(t).want("EADDRINUSE", "tcp", "share", l.Addr())
	outside(t).want("ok", "tcp", "share", l.Addr())
}

func TestSendsCannotConnect(t *testing.T) {
	at, visits := hostServer(t, "tcp", "127.0.0.1:0")
	each(t, restricted, func(t *testing.T, s setting) {
		b := s.start(t)
		b.want("ENOTSUP", "tcp", "sendto", at)
		b.want("ENOTSUP", "tcp", "sendmsg", at)
		b.wantReports("TCP Fast Open")
		if s == fallback {
			b.want("ENOTSUP", "tcp", "deferred", at)
			b.want("EACCES", "tcp", "options", at)
		}
	})
	if visits.Load() != 0 {
		t.Error("the host's server was reached")
	}
	control := outside(t)
	for _, trick := range []string{"sendto", "sendmsg", "deferred", "options"} {
		control.want("ok", "tcp", trick, at)
	}
}

// wantDatagram fails unless a datagram arrives at c, or with want false, unless none came before one of its own.
func wantDatagram(t *testing.T, c net.PacketConn, want bool) {
	t.Helper()
	if !want {
		must(c.WriteTo([]byte("marker"), c.LocalAddr()))
	}
	c.SetDeadline(time.Now().Add(patience))
	text := make([]byte, 16)
	if n, _, err := c.ReadFrom(text); err != nil || (string(text[:n]) == "inside") != want {
		t.Errorf("%v got %q, %v", c.LocalAddr(), text[:n], err)
	}
}

func TestUDP(t *testing.T) {
	server := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer server.Close()
	each(t, all, func(t *testing.T, s setting) {
		b := s.start(t)
		b.do("send", "udp", server.LocalAddr())
		wantDatagram(t, server, s.open)
		if s == fallback {
			b.wantReports("UDP and DNS")
		}
	})
}

func TestExoticSockets(t *testing.T) {
	each(t, all, func(t *testing.T, s setting) {
		b := s.start(t)
		for _, family := range []int{unix.AF_VSOCK, unix.AF_PACKET, unix.AF_ALG, unix.AF_BLUETOOTH, unix.AF_SMC} {
			b.want("EAFNOSUPPORT", "socket", family, unix.SOCK_STREAM, 0)
		}
		b.want("EPROTONOSUPPORT", "socket", unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP)
		b.want("EPROTONOSUPPORT", "socket", unix.AF_INET, unix.SOCK_SEQPACKET, unix.IPPROTO_SCTP)
		b.want("EPROTONOSUPPORT", "socket", unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_KOBJECT_UEVENT)
		b.want("EACCES", "socket", unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP)
		b.want("EACCES", "socket", unix.AF_INET, unix.SOCK_PACKET, 0)
		b.want("ok", "socket", unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE)
		b.want("ok", "pair", unix.SOCK_SEQPACKET)
	})
	outside(t).want("ok", "socket", unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_KOBJECT_UEVENT)
}

func TestNames(t *testing.T) {
	b := full.start(t)
	b.allow("db.example", 5432)
	b.want("db.example:5432", "dial", "tcp", "DB.example:5432")
	b.want("EACCES", "dial", "tcp", "db.example:22")
	b.wantReports("db.example:22")
	if got := b.do("dial", "tcp", "later.example:22"); !strings.Contains(got, "no such host") {
		t.Errorf("a name that is not allowed gave %q", got)
	}

	b.allow("later.example", 22)
	b.allow("db.example", 22, 5432)
	b.want("later.example:22", "dial", "tcp", "later.example:22")
	b.want("db.example:22", "dial", "tcp", "db.example:22")

	// An allowed port is still free for a server inside, on every address.
	for _, port := range []string{":5432", ":22"} {
		b.want("0.0.0.0"+port, "serve", "tcp4", "0.0.0.0"+port)
		b.want("own", "dial", "tcp", "127.0.0.1"+port)
		b.want("db.example"+port, "dial", "tcp", "db.example"+port)
	}
}

func TestProgramsThatIgnoreTheProxy(t *testing.T) {
	for tool, command := range map[string]string{
		"curl":    "curl -sS --noproxy '*' http://web.example/",
		"bash":    "RES_OPTIONS=use-vc bash -c 'tail -n1 </dev/tcp/web.example/80'", // DNS over TCP
		"python3": `python3 -c 'from socket import *; a = getaddrinfo("web.example", 80, AF_INET, flags=AI_ADDRCONFIG)[0][4]; print(create_connection(a).recv(99).split()[-1].decode())'`,
		"node":    `node -e 'fetch("http://web.example/").then(r => r.text()).then(console.log)'`,
		"c-ares":  `node -e 'dns.resolve4("web.example", (e, a) => http.get({host: a[0], agent: false}, r => r.pipe(process.stdout)))'`,
	} {
		t.Run(tool, func(t *testing.T) {
			need(t, strings.Replace(tool, "c-ares", "node", 1))
			need(t, "bash")
			each(t, restricted, func(t *testing.T, s setting) {
				if tool == "c-ares" && s != full {
					return // it needs UDP
				}
				b := s.start(t)
				b.wantFailure("run", "bash", "-c", command)
				b.allow("web.example", 80)
				b.want("web.example:80", "run", "bash", "-c", command)
				b.wantReports()
			})
		})
	}
}

func TestPublish(t *testing.T) {
	each(t, restricted, func(t *testing.T, s setting) {
		v4, v6 := freePort(), freePort()
		b, host := s.start(t, func(spec *sandbox.Spec) { spec.Network.Publish = []int{v4, v6} }), outside(t)
		at := fmt.Sprint("127.0.0.1:", v4)
		if s == full {
			host.want("ECONNRESET", "dial", "tcp", at)
		}
		b.want(at, "serve", "tcp", at)
		host.want("own", "dial", "tcp", at)
		if hasIPv6() {
			b.do("serve", "tcp", fmt.Sprint("[::1]:", v6))
			host.want("own", "dial", "tcp", fmt.Sprint("[::1]:", v6))
			if s == full {
				host.want("own", "dial", "tcp", fmt.Sprint("127.0.0.1:", v6))
			}
		}
	})
}

func TestBadConfig(t *testing.T) {
	at, _ := hostServer(t, "tcp", "127.0.0.1:0")
	for _, namespaces := range []bool{true, false} {
		_, err := network.New(network.Options{Namespaces: namespaces, Config: &network.Config{Egress: &egress{}, Publish: []int{portOf(at)}}})
		if !errors.Is(err, unix.EADDRINUSE) || !strings.Contains(err.Error(), fmt.Sprint("publish port ", portOf(at))) {
			t.Errorf("a port in use gave %v", err)
		}
	}
	for want, o := range map[string]network.Options{
		"needs an egress": {Config: &network.Config{}},
		"port 70000":      {Config: &network.Config{Egress: &egress{}, HostPorts: func() []int { return []int{70000} }}},
		"both published":  {Config: &network.Config{Egress: &egress{}, HostPorts: func() []int { return []int{80} }, Publish: []int{80}}},
		"non-socket":      {Sockets: []string{t.TempDir()}},
	} {
		if _, err := network.New(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAddressSwap(t *testing.T) {
	swap := func(b *box) string {
		hosts, _ := hostServer(t, "tcp", fmt.Sprint("127.0.0.2:", freePort()))
		// One byte apart, so that a torn read is still one of the two.
		return b.do("race", "memory", b.do("serve", "tcp", fmt.Sprint("127.0.0.1:", portOf(hosts))), hosts)
	}
	if got := swap(fallback.start(t)); got != "own=true host=false" {
		t.Errorf("inside: %s", got)
	}
	if got := swap(outside(t)); got != "own=true host=true" {
		t.Errorf("outside: %s", got)
	}
}

// A full backlog makes connect wait, with no traffic to anyone else.
const waitingScript = `
import errno, select, signal, socket, struct, sys, threading
family = getattr(socket, sys.argv[1])
def server(name, backlog):
	s = socket.socket(family)
	s.bind(("127.0.0.1", 0) if family == socket.AF_INET else sys.argv[2] + name)
	s.listen(backlog)
	return s
def dial(to, blocking=True):
	s = socket.socket(family)
	s.setblocking(blocking)
	return s, errno.errorcode.get(s.connect_ex(to.getsockname()), "ok")
busy, idle = server("/busy", 0), server("/idle", 9)
first = dial(busy)
print(dial(busy, False)[1])

timed = socket.socket(family)
timed.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 100000))
print(errno.errorcode[timed.connect_ex(busy.getsockname())], timed.getsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, 16) != bytes(16))
timed.close()

def ring(*_): raise TimeoutError
signal.signal(signal.SIGALRM, ring)
try:
	signal.setitimer(signal.ITIMER_REAL, 0.1)
	dial(busy)
except TimeoutError: print("interrupted")

results = []
waiter = threading.Thread(target=lambda: results.append(dial(busy)[1]))
waiter.start()
waiter.join(0.1)
quick = dial(idle, False)[0]
select.select([], [quick], [])
print(waiter.is_alive(), quick.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
while waiter.is_alive():
	if select.select([busy], [], [], 0.05)[0]: busy.accept()
print(results)

peer = idle.accept()[0]
quick.close()
print(peer.recv(1))
`

var starters = map[string]func(testing.TB) *box{
	"outside":  outside,
	"full":     func(t testing.TB) *box { return full.start(t) },
	"fallback": func(t testing.TB) *box { return fallback.start(t) },
}

func TestConnectWaitsAsUsual(t *testing.T) {
	need(t, "python3")
	var checks sync.WaitGroup // all at once, since TCP takes a second to try a full backlog again
	for family, busy := range map[string]string{"AF_INET": "EINPROGRESS", "AF_UNIX": "EAGAIN"} {
		want := fmt.Sprintf("%s\n%[1]s True\ninterrupted\nTrue 0\n['ok']\nb''", busy)
		for name, start := range starters {
			checks.Go(func() {
				t.Run(family+"/"+name, func(t *testing.T) {
					b := start(t)
					if got := b.python(waitingScript, family, b.temp); got != want {
						t.Errorf("got\n%s\nwant\n%s", got, want)
					}
				})
			})
		}
	}
	checks.Wait()
}

func TestPortIsFreeAfterClose(t *testing.T) {
	need(t, "python3")
	each(t, restricted, func(t *testing.T, s setting) {
		got := s.start(t).python(`
import socket, sys
a = socket.socket(); a.bind(("127.0.0.1", int(sys.argv[1]))); at = a.getsockname(); a.close()
b = socket.socket(); b.bind(at); b.listen(); b.listen(9)
print(socket.create_connection(at).getpeername() == at)`, freePort())
		if got != "True" {
			t.Error(got)
		}
	})
}

func TestManyShortLivedSockets(t *testing.T) {
	b := fallback.start(t)
	first := b.do("serve", "tcp", "127.0.0.1:0")
	need(t, "python3")
	got := b.python(`
import socket
for _ in range(1500):
	socket.create_server(("127.0.0.1", 0)).close()
for _ in range(5000):
	socket.socket().close()
print("done")`)
	if got != "done" {
		t.Error(got)
	}
	b.want("own", "dial", "tcp", first) // not forgotten along with the others
}

func BenchmarkConnect(b *testing.B) {
	for name, start := range starters {
		for _, network := range []string{"tcp", "unix"} {
			b.Run(name+"/"+network, func(b *testing.B) {
				box := start(b)
				at := box.do("serve", network, map[string]string{"tcp": "127.0.0.1:0", "unix": box.temp + "/s"}[network])
				b.ResetTimer()
				box.want("ok", "repeat", b.N, "dial", network, at)
			})
		}
	}
}
