package network

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/host"
)

// These tests make no connection: addresses are only arguments.

type listEgress struct{ dialled host.Address }

func (*listEgress) ServeProxy(net.Conn)                       {}
func (g *listEgress) ServeDirect(_ net.Conn, to host.Address) { g.dialled = to }
func (*listEgress) Ports(name string) []int {
	if name == "192.0.2.7" || strings.HasSuffix(name, ".ok.example") {
		return []int{5432}
	}
	return nil
}

func unattached(mode Mode, g Egress) *Network {
	return &Network{mode: mode, config: Config{Egress: g}, reported: map[string]bool{}}
}

func TestRoute(t *testing.T) {
	for _, c := range []struct {
		mode    Mode
		to      string
		allowed bool
	}{
		{Isolated, "192.0.2.7:5432", true},
		{Isolated, "192.0.2.7:22", false},
		{Isolated, "169.254.169.254:80", false},
		{Isolated, "[2001:db8::1]:443", false},
		{Shared, "192.0.2.7:5432", true},
		{Shared, "192.0.2.7:53", false},
		{Shared, "10.0.0.1:443", false},
		{Shared, "[fe80::1]:443", false},
	} {
		g := &listEgress{}
		n := unattached(c.mode, g)
		serve, err := n.route(netip.MustParseAddrPort(c.to))
		if !c.allowed {
			if err != unix.EACCES || len(n.reported) != 1 {
				t.Errorf("%v: got %v, reported %v", c, err, n.reported)
			}
		} else if serve(nil); g.dialled.String() != c.to {
			t.Errorf("%v: the egress got %v", c, g.dialled)
		}
	}
}

func query(name string, kind dnsmessage.Type) []byte {
	m := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}}}
	packed, _ := m.Pack()
	return packed
}

func TestAnswer(t *testing.T) {
	n := unattached(Isolated, &listEgress{})
	for _, c := range []struct {
		name string
		kind dnsmessage.Type
		want string
	}{
		{"a.ok.example.", dnsmessage.TypeA, "RCodeSuccess 127.77.1.1"},
		{"b.ok.example.", dnsmessage.TypeA, "RCodeSuccess 127.77.1.2"},
		{"A.Ok.example.", dnsmessage.TypeA, "RCodeSuccess 127.77.1.1"},
		{"a.ok.example.", dnsmessage.TypeAAAA, "RCodeSuccess"},
		{"a.ok.example.", dnsmessage.TypeTXT, "RCodeSuccess"},
		{"app.localhost.", dnsmessage.TypeA, "RCodeSuccess 127.0.0.1"},
		{"other.example.", dnsmessage.TypeA, "RCodeNameError"},
		{"192.0.2.7.", dnsmessage.TypeA, "RCodeNameError"},
		{"\x1b.ok.example.", dnsmessage.TypeA, "RCodeNameError"},
		{".", dnsmessage.TypeNS, "RCodeNameError"},
	} {
		var m dnsmessage.Message
		if err := m.Unpack(n.answer(query(c.name, c.kind))); err != nil {
			t.Fatal(err)
		}
		got := m.RCode.String()
		for _, a := range m.Answers {
			got += " " + netip.AddrFrom4(a.Body.(*dnsmessage.AResource).A).String()
		}
		if got != c.want {
			t.Errorf("%q %v = %s, want %s", c.name, c.kind, got, c.want)
		}
	}
}

func TestNamesAreBounded(t *testing.T) {
	n := unattached(Isolated, &listEgress{})
	for i := range maxNames {
		name := fmt.Sprintf("n%d.ok.example", i)
		a, _ := n.resolve(name)
		if owner, _ := n.names.at(a); owner != name || a == proxyAddress() {
			t.Fatalf("%s got %s, which stands for %q", name, a, owner)
		}
	}
	if _, code := n.resolve("more.ok.example"); code != dnsmessage.RCodeServerFailure {
		t.Errorf("one name too many gave %v", code)
	}
	if _, code := n.resolve("n0.ok.example"); code != dnsmessage.RCodeSuccess || len(n.names.owners) != maxNames {
		t.Errorf("a known name gave %v, among %d", code, len(n.names.owners))
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(query("a.ok.example.", dnsmessage.TypeA))
	f.Add(query("other.example.", dnsmessage.TypeA))
	f.Fuzz(func(t *testing.T, q []byte) {
		reply := unattached(Isolated, &listEgress{}).answer(q)
		if reply == nil {
			return
		}
		var m dnsmessage.Message
		if err := m.Unpack(reply); err != nil || !m.Response || !slices.Equal(reply[:2], q[:2]) || len(reply) > 512 {
			t.Fatalf("bad reply %x: %v", reply, err)
		}
		for _, a := range m.Answers {
			if ip := netip.AddrFrom4(a.Body.(*dnsmessage.AResource).A); !ip.IsLoopback() {
				t.Fatalf("%v leads to %v", a.Header.Name, ip)
			}
		}
	})
}

func TestOverlaps(t *testing.T) {
	for _, c := range []struct {
		listener     string
		v6Only, want bool
		at           string
	}{
		{"127.0.0.1:80", false, true, "127.0.0.1:80"},
		{"127.0.0.1:80", false, false, "127.0.0.1:81"},
		{"127.0.0.1:80", false, false, "127.0.0.2:80"},
		{"127.0.0.1:80", false, true, "[::]:80"},
		{"0.0.0.0:80", false, true, "127.0.0.2:80"},
		{"0.0.0.0:80", false, false, "[::1]:80"},
		{"[::]:80", false, true, "127.0.0.1:80"},
		{"[::]:80", true, false, "127.0.0.1:80"},
		{"[::]:80", true, true, "[::1]:80"},
	} {
		l := listener{at: netip.MustParseAddrPort(c.listener), v6Only: c.v6Only}
		if got := l.overlaps(netip.MustParseAddrPort(c.at)); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func BenchmarkWhoListens(b *testing.B) {
	table := servers{newSocket: unix.Socket}
	defer table.close()
	for b.Loop() {
		if _, _, err := table.atPort(netip.AddrPortFrom(loopback4(), 1)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestNameServers(t *testing.T) {
	got := nameServersIn("# nameserver 192.0.2.1\r\nnameserver\t192.0.2.2 # first\r\nnameserver fe80::1%eth0\nnameserver\nnameserver name\nsearch 192.0.2.3")
	if want := "[127.0.0.1 192.0.2.2 fe80::1]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}

func TestPlainLookups(t *testing.T) {
	got := withPlainLookups([]byte("passwd: files\n hosts : resolve [!UNAVAIL=return] dns\n"))
	if want := "hosts: files dns\npasswd: files\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
