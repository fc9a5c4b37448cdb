package egress

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/host"
)

// pipedProxy allows *.example. Each server is a pipe that answers every read
// with an empty page, so that the tests can run on a make-believe clock.
func pipedProxy(t *testing.T) *Proxy {
	p, err := New(Config{
		Rules: func() []Rule {
			return []Rule{{Host: host.Pattern{Address: host.Address{Name: "example"}, Wildcard: true}}}
		},
		Lookup: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
		},
		Dial: func(context.Context, netip.AddrPort) (net.Conn, error) {
			return pipeTo(func(c net.Conn) {
				for _, err := c.Read(make([]byte, 4096)); err == nil; _, err = c.Read(make([]byte, 4096)) {
					io.WriteString(c, "HTTP/1.1 204 No Content\r\n\r\n")
				}
			}), nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func pipeTo(serve func(net.Conn)) net.Conn {
	near, far := net.Pipe()
	go serve(far)
	return near
}

// ask sends text and returns all that is said until the connection ends.
func ask(c net.Conn, text string) string {
	defer c.Close()
	go io.WriteString(c, text)
	c.SetReadDeadline(time.Now().Add(time.Hour))
	said, _ := io.ReadAll(c)
	return string(said)
}

const lastRequest = "GET http://a.example/ HTTP/1.1\r\nHost: a.example\r\nConnection: close\r\n\r\n"

func TestConnectionsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pipedProxy(t)
		var held net.Conn
		for range maxConnections {
			held = pipeTo(p.ServeProxy)
		}
		synctest.Wait()
		if said := ask(pipeTo(p.ServeProxy), lastRequest); !strings.Contains(said, "503 Cordon blocked this request: 2048 connections are open") {
			t.Errorf("past the limit: %q", said)
		}
		held.Close()
		synctest.Wait()
		if said := ask(pipeTo(p.ServeProxy), lastRequest); !strings.Contains(said, " 204 ") {
			t.Errorf("after one has ended: %q", said)
		}
	})
}

func TestStalledClientsAreDropped(t *testing.T) {
	for name, c := range map[string]struct {
		sent, want string
		after      time.Duration
	}{
		"silent":          {"", "", headerTimeout},
		"half a header":   {"GET http://a.example/ HTTP/1.1\r\nHo", "", headerTimeout},
		"idle":            {"GET http://a.example/ HTTP/1.1\r\nHost: a.example\r\n\r\n", " 204 ", idleTimeout},
		"half a greeting": {"CONNECT a.example:443 HTTP/1.1\r\nHost: a.example\r\n\r\n\x16\x03\x01\x02\x00\x01", " 200 ", 2 * headerTimeout},
		"huge header":     {"GET http://a.example/ HTTP/1.1\r\nX: " + strings.Repeat("a", 2*maxHeaderBytes), " 431 ", time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			if said := ask(pipeTo(pipedProxy(t).ServeProxy), c.sent); !strings.Contains(said, c.want) || time.Since(start) > c.after {
				t.Errorf("%s: got %q after %v", name, said, time.Since(start))
			}
		})
	}
}

func TestOneClientKeepsFewServers(t *testing.T) {
	out := pipedProxy(t).newCarrier(nil)
	for i := range 3 * maxRoutes {
		if out.transport(route{scheme: "http", to: host.Address{Name: fmt.Sprint(i, ".example"), Port: 80}}); len(out.transports) > maxRoutes {
			t.Fatalf("%d routes are kept", len(out.transports))
		}
	}
}
