package egress

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/hop/hoptest"
	"github.com/cordon/cordon/internal/base/host"
)

// pipedProxy allows *.example. Each server is a pipe that answers every read
// with an empty page, so that the tests can run on a fake clock.
func pipedProxy(t *testing.T) *Proxy {
	p, err := New(Config{
		Rules: func() ([]Rule, error) {
			return []Rule{{Host: host.Pattern{Address: host.Address{Name: "example"}, Wildcard: true}}}, nil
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

const lastRequest = "GET http://a.example/ HTTP/1.1\r\nHost: a.example\r\nConnection: close\r\n\r\n"

func TestConnectionsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pipedProxy(t)
		var held net.Conn
		for range maxConnections {
			held = pipeTo(p.ServeProxy)
		}
		synctest.Wait()
		if said := hoptest.Ask(pipeTo(p.ServeProxy), lastRequest); !strings.Contains(said, "503 Cordon blocked this request: 2048 connections are open") {
			t.Errorf("past the limit: %q", said)
		}
		held.Close()
		synctest.Wait()
		if said := hoptest.Ask(pipeTo(p.ServeProxy), lastRequest); !strings.Contains(said, " 204 ") {
			t.Errorf("after one has ended: %q", said)
		}
	})
}

func TestRateIsLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pipedProxy(t)
		for range arrivalRate.Burst - 2 {
			p.checkRate()
		}
		const first, refused = "GET http://a.example/ HTTP/1.1\r\nHost: a.example\r\n\r\n", ": more than 10000 connections and requests a second"
		if said := hoptest.Ask(pipeTo(p.ServeProxy), first+lastRequest); !strings.Contains(said, " 204 ") || !strings.Contains(said, "503 Cordon blocked a.example"+refused) {
			t.Errorf("the last request of a burst, and the next: %q", said)
		}
		for p.checkRate() == nil {
		}
		if said := hoptest.Ask(pipeTo(p.ServeProxy), lastRequest); !strings.Contains(said, "503 Cordon blocked this request"+refused) {
			t.Errorf("a connection past the limit: %q", said)
		}
		time.Sleep(time.Second)
		if said := hoptest.Ask(pipeTo(p.ServeProxy), lastRequest); !strings.Contains(said, " 204 ") {
			t.Errorf("a second later: %q", said)
		}
	})
}

// readingScope reads each request's body, and has each reply held.
type readingScope struct{}

func (readingScope) Check(r *http.Request) (Permit, error) {
	_, err := io.ReadAll(r.Body)
	return Permit{Observe: func(http.Header, []byte) {}}, err
}

// readingProxy has a readingScope for a.example, where server answers.
func readingProxy(t *testing.T, server http.HandlerFunc) *Proxy {
	p, l := pipedProxy(t), hoptest.Serve(t, server)
	p.config.Dial = func(context.Context, netip.AddrPort) (net.Conn, error) { return l.Dial(), nil }
	p.config.Credentials = []Credential{{Secret: "a", Placeholder: "b", Hosts: host.List{{Address: host.Address{Name: "a.example"}}}, Scope: readingScope{}}}
	return p
}

func TestHeldRepliesAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := readingProxy(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Write(make([]byte, 600<<10))
		})
		p.memory.Limit = 1 << 20
		io.WriteString(pipeTo(p.ServeProxy), lastRequest) // and never reads
		synctest.Wait()
		if said := hoptest.Ask(pipeTo(p.ServeProxy), lastRequest); !strings.Contains(said, "503 Cordon blocked a.example: more than 1 MiB") {
			t.Errorf("past the limit: %.200q", said)
		}
		time.Sleep(hop.WriteTimeout + time.Second)
		if said := hoptest.Ask(pipeTo(p.ServeProxy), lastRequest); len(said) < 600<<10 {
			t.Errorf("once the stalled client is dropped: %.200q", said)
		}
	})
}

func TestOnlyABodyThatIsReadMustComeInTime(t *testing.T) {
	for name, want := range map[string]string{"a.example": " 403 ", "b.example": "got xy"} {
		synctest.Test(t, func(t *testing.T) {
			c := pipeTo(readingProxy(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintf(w, "got %s", body)
			}).ServeProxy)
			defer time.AfterFunc(2*headerTimeout, func() { io.WriteString(c, "y") }).Stop()
			if said := hoptest.Ask(c, "POST http://"+name+"/ HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 2\r\n\r\nx"); !strings.Contains(said, want) {
				t.Errorf("%s: %q", name, said)
			}
		})
	}
}

func TestSilentServerEndsWithItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan struct{})
		p := readingProxy(t, func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			close(ended)
		})
		hoptest.Ask(pipeTo(p.ServeProxy), lastRequest)
		<-ended
		if synctest.Wait(); p.connections.Load() != 0 {
			t.Error("the connection still counts")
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
			if said := hoptest.Ask(pipeTo(pipedProxy(t).ServeProxy), c.sent); !strings.Contains(said, c.want) || time.Since(start) > c.after {
				t.Errorf("%s: got %q after %v", name, said, time.Since(start))
			}
		})
	}
}

// A request line that pauses is first taken for another protocol, whose Host nobody checks.
func TestASlowRequestLineIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pipedProxy(t)
		var last Decision
		p.config.OnDecision = func(d Decision) { last = d }
		c := pipeTo(func(c net.Conn) { p.ServeDirect(c, host.Address{Name: "a.example", Port: 80}) })
		go io.Copy(io.Discard, c)
		io.WriteString(c, "GET /")
		time.Sleep(time.Second)
		io.WriteString(c, " HTTP/1.1\r\nHost: b.example\r\n\r\n")
		if synctest.Wait(); last.Rule != RuleMismatch || !strings.Contains(last.Reason, "too slowly") || p.connections.Load() != 0 {
			t.Errorf("got %+v, with %d connections", last, p.connections.Load())
		}
	})
}

func TestOneClientKeepsFewServers(t *testing.T) {
	out := pipedProxy(t).newConnPool(nil)
	for i := range 3 * maxRoutes {
		if out.transport(route{scheme: "http", to: host.Address{Name: fmt.Sprint(i, ".example"), Port: 80}}); len(out.transports) > maxRoutes {
			t.Fatalf("%d routes are kept", len(out.transports))
		}
	}
}
