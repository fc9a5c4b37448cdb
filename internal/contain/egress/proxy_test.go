package egress_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
)

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s%s %s\n", r.Method, r.Host, r.URL.RequestURI(), body)
	r.Header.Write(w)
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want it to hold %q", got, want)
		}
	}
}

func lacks(t *testing.T, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			t.Errorf("got %q, want no %q", got, text)
		}
	}
}

func dial(t testing.TB, address string) *net.TCPConn {
	conn := lab.Must(net.Dial("tcp", address))
	conn.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

// direct connects as a program that ignores the proxy does.
func direct(t testing.TB, w *lab.World, to string) *net.TCPConn {
	return dial(t, lab.Listen(t, func(c net.Conn) { w.ServeDirect(c, lab.Must(host.Parse(to))) }))
}

func talk(conn io.ReadWriter, text string) string {
	io.WriteString(conn, text)
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func get(name string) string {
	return "GET / HTTP/1.1\r\nHost: " + name + "\r\nConnection: close\r\n\r\n"
}

func secure(w *lab.World, conn net.Conn, name string) *tls.Conn {
	return tls.Client(conn, &tls.Config{RootCAs: w.TLS.RootCAs, ServerName: name})
}

func TestAllowlist(t *testing.T) {
	w := lab.New(t, egress.Config{Rules: lab.Allow("a.example", "*.wild.example", "tls.example:443")}, echo)
	for _, url := range []string{"http://a.example/", "https://a.example/", "https://A.Example./", "https://x.y.wild.example/", "https://tls.example/"} {
		contains(t, w.Passes("POST "+url+" hello"), "hello")
	}
	w.Seen()
	for url, remedy := range map[string]string{
		"http://b.example/": "b.example", "https://b.example/": "b.example", "https://a.example:8443/": "a.example:8443",
		"https://wild.example/": "wild.example", "https://a.example.b.example/": "a.example.b.example", "http://tls.example/": "tls.example",
		"http://a.example@b.example/": "b.example", "http://" + lab.Public + "/": lab.Public,
	} {
		contains(t, w.Refuses(egress.RuleUnknownHost, "GET "+url), "cordon allow "+remedy)
	}
	contains(t, w.Refuses(egress.RuleClosedPort, "GET http://0x7f.1/"), "cordon allow --host-port 80")
	if lookups, dialled := w.Seen(); len(lookups)+len(dialled) > 0 {
		t.Errorf("refused hosts caused the lookups %v and the connections %v", lookups, dialled)
	}
}

func TestRemedyLiftsBlockAndRecheckCuts(t *testing.T) {
	var granted atomic.Value
	granted.Store([]string{})
	w := lab.New(t, egress.Config{Rules: func() ([]egress.Rule, error) { return lab.Allow(granted.Load().([]string)...)() }},
		func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
	w.Port(5432, func(c net.Conn) { io.Copy(c, c) })
	contains(t, talk(direct(t, w, "db.example:5432"), "\x00hi"), "Cordon blocked db.example:5432")
	granted.Store([]string{w.Blocks()[0].Grants[0].Value, "a.example"})

	conn := direct(t, w, "db.example:5432")
	stream := lab.Must(w.Client.Get("http://a.example/"))
	defer stream.Body.Close()
	for range 2 {
		conn.Write([]byte{0})
		lab.Must(conn.Read(make([]byte, 1)))
		w.Recheck()
	}
	granted.Store([]string{})
	w.Recheck()
	if _, err := conn.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("reading a revoked tunnel: %v", err)
	}
	if _, err := io.ReadAll(stream.Body); err != io.ErrUnexpectedEOF {
		t.Errorf("reading a revoked reply: %v", err)
	}
}

func TestInternalAddresses(t *testing.T) {
	const public, private, metadata = 0, 1, 2
	for address, class := range map[string]int{
		lab.Public: public, "2001:db8::1": public, "64:ff9b::cb00:7107": public,
		"127.0.0.1": private, "0.0.0.0": private, "10.1.2.3": private, "100.64.0.1": private, "::1": private, "fd12::1": private,
		"::ffff:192.168.0.1": private, "64:ff9b::a00:1": private, "2002:a00:1::": private,
		"169.254.169.254": metadata, "fe80::1": metadata, "100.100.100.200": metadata, "fd00:ec2::254": metadata, "64:ff9b::a9fe:a9fe": metadata,
	} {
		t.Run(address, func(t *testing.T) {
			ip := netip.MustParseAddr(address)
			for named, rules := range [][]string{{"*.a.example"}, {"x.a.example"}, {"*.a.example", "[" + address + "]"}} {
				w := lab.New(t, egress.Config{Rules: lab.Allow(rules...),
					Lookup: func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{ip}, nil }}, echo)
				if named >= class {
					w.Passes("GET http://x.a.example/")
				} else {
					w.Refuses(egress.RulePrivate, "GET http://x.a.example/")
					w.Refuses(egress.RulePrivate, "GET https://x.a.example/")
				}
				if _, dialled := w.Seen(); len(dialled) > 0 != (named >= class) {
					t.Errorf("rules %v: dialled %v", rules, dialled)
				}
			}
		})
	}
}

func TestDialsWhatItChecked(t *testing.T) {
	w := lab.New(t, egress.Config{
		Rules: lab.Allow("*.a.example"), Resolve: map[string]netip.Addr{"Mapped.a.example": netip.MustParseAddr("10.9.9.9")},
		Lookup: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr(lab.Public)}, nil
		}}, echo)
	w.Passes("GET https://X.a.example./")
	w.Passes("GET https://mapped.a.example/")
	lookups, dialled := w.Seen()
	if !slices.Equal(lookups, []string{"x.a.example"}) || !slices.Equal(dialled, []string{lab.Public + ":443", "10.9.9.9:443"}) {
		t.Errorf("looked up %v and dialled %v", lookups, dialled)
	}
}

func TestOneServerManyNames(t *testing.T) {
	w := lab.New(t, egress.Config{Rules: lab.Allow("a.example")}, echo)
	contains(t, talk(secure(w, direct(t, w, "a.example:443"), "a.example"), get("a.example")), "200 OK")
	contains(t, talk(secure(w, direct(t, w, "a.example:443"), "b.example"), get("b.example")), "403 Cordon blocked", `TLS asks for "b.example"`)
	contains(t, talk(secure(w, direct(t, w, "b.example:443"), "b.example"), get("b.example")), "403 Cordon blocked", "cordon allow b.example")

	kept := "GET /first HTTP/1.1\r\nHost: a.example\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"
	for _, conn := range []net.Conn{direct(t, w, "a.example:80"), dial(t, w.Address)} {
		if conn.RemoteAddr().String() == w.Address {
			io.WriteString(conn, "CONNECT a.example:80 HTTP/1.1\r\n\r\n")
		}
		contains(t, talk(conn, kept+get("b.example")), "GET a.example/first", "403 Cordon blocked")
	}
	lacks(t, talk(direct(t, w, "a.example:80"), "\r\n"+get("b.example")), "200 OK")
}

func TestOtherProtocols(t *testing.T) {
	w := lab.New(t, egress.Config{Rules: lab.Allow("a.example:22"), HostPorts: func() []int { return []int{22} }}, echo)
	w.Port(22, func(c net.Conn) {
		io.WriteString(c, "hello\n")
		all, _ := io.ReadAll(c)
		c.Write(all)
	})
	for _, to := range []string{"a.example:22", "127.0.0.1:22"} {
		for _, text := range []string{"SSH-2.0-x\r\nGET / HTTP/1.1\r\n", "no line end", "\x00\x01"} {
			conn := direct(t, w, to)
			reader := bufio.NewReader(conn)
			contains(t, lab.Must(reader.ReadString('\n')), "hello")
			io.WriteString(conn, text)
			conn.CloseWrite()
			if got := lab.Must(io.ReadAll(reader)); string(got) != text {
				t.Errorf("%s echoed %q as %q", to, text, got)
			}
		}
	}
	contains(t, talk(direct(t, w, "127.0.0.1:23"), ""), "cordon allow --host-port 23")
}

func TestWebSocketToAllowedHost(t *testing.T) {
	w := lab.New(t, egress.Config{Rules: lab.Allow("a.example")}, func(w http.ResponseWriter, r *http.Request) {
		conn, buffer, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		io.CopyN(conn, buffer, 5)
	})
	contains(t, talk(direct(t, w, "a.example:80"), "GET / HTTP/1.1\r\nHost: a.example\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nframe"), "101", "frame")
}

func limited(methods []string, paths ...string) func() ([]egress.Rule, error) {
	return func() ([]egress.Rule, error) {
		return []egress.Rule{{Host: lab.Hosts("a.example")[0], Methods: methods, Paths: paths}}, nil
	}
}

func TestMethodsAndPaths(t *testing.T) {
	w := lab.New(t, egress.Config{Rules: limited([]string{"get"}, "/docs/**", "/v1/*/x*.json")}, echo)
	const site = "https://a.example"
	for _, path := range []string{"/docs", "/docs/a/b?q=1", "/docs/a%2Fb", "/docs/100%25", "/v1/a/xy.json"} {
		w.Passes("GET " + site + path)
	}
	contains(t, w.Passes("GET "+site+"/admin/..//docs/./a"), "a.example/docs/a ")
	lacks(t, w.Passes("GET "+site+"/docs", "X-HTTP-Method-Override: DELETE", "X-Original-URL: /admin"), "DELETE", "admin")
	for _, path := range []string{"/", "/docsx", "/docs/../admin", "/v1/a/b/x.json", "/v1/a%2Fb/x.json", "/v1%2Fa/x.json", "/admin?/docs/"} {
		w.Refuses(egress.RuleRequest, "GET "+site+path)
	}
	for _, path := range []string{"/docs/%2e%2e/admin", "/docs/..%2Fadmin", "/docs/..;/admin", "/docs/%252e%252e/admin", "/docs/..%5Cadmin", "/docs/%00", "/docs/%c0%ae"} {
		w.Refuses(egress.RuleMalformed, "GET "+site+path)
	}
	w.Refuses(egress.RuleRequest, "POST "+site+"/docs/a data")
	w.Refuses(egress.RuleMismatch, "GET "+site+"/docs", "Host: b.example")
}

func TestHTTP2OnlyClient(t *testing.T) {
	w := lab.New(t, egress.Config{Rules: limited(nil, "/ok")}, func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.Proto) })
	transport := &http.Transport{Protocols: new(http.Protocols), DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
		conn := tls.Client(direct(t, w, "a.example:443"), &tls.Config{RootCAs: w.TLS.RootCAs, ServerName: "a.example", NextProtos: []string{"h2"}})
		return conn, conn.Handshake()
	}}
	transport.Protocols.SetHTTP2(true)
	w.Client.Transport = transport
	contains(t, w.Passes("POST https://a.example/ok body"), "HTTP/2")
	w.Refuses(egress.RuleRequest, "GET https://a.example/other")
}

func TestNarrowed(t *testing.T) {
	var narrowed atomic.Bool
	w := lab.New(t, egress.Config{
		Rules: lab.Allow("a.example", "approved.example", "registry.example"), Model: lab.Hosts("model.example"),
		Registries: func() []string { return []string{"https://registry.example"} },
		Narrowed:   func(to host.Address) bool { return narrowed.Load() && to.Name != "approved.example" },
	}, echo)
	w.Passes("POST https://a.example/ data")
	w.Passes("PUT https://registry.example/p data")
	narrowed.Store(true)
	w.Recheck()
	w.Client.CloseIdleConnections()
	contains(t, w.Refuses(egress.RuleNarrowed, "GET https://a.example/"), "approval", "cordon allow --send a.example")
	w.Refuses(egress.RuleRegistry, "PUT https://registry.example/p data")
	for _, request := range []string{"POST https://model.example/ data", "POST https://approved.example/ data", "GET https://registry.example/p"} {
		w.Passes(request)
	}
}

func TestPorts(t *testing.T) {
	var asked int
	w := lab.New(t, egress.Config{Rules: lab.Allow("a.example", "a.example:22", "*.db.example:5432"),
		Registries: func() []string { asked++; return []string{"https://registry.example:8443/x"} }}, echo)
	for name, want := range map[string][]int{"A.example.": {22, 80, 443}, "x.db.example": {5432}, "registry.example": {8443}, "b.example": nil, "a b": nil} {
		if got := w.Ports(name); !slices.Equal(got, want) {
			t.Errorf("Ports(%q) = %v, want %v", name, got, want)
		}
	}
	if lookups, _ := w.Seen(); asked != 2 || lookups != nil {
		t.Errorf("asked for the registries %d times, want 2; looked up %v", asked, lookups)
	}
}

func TestNetworkErrorIsNoBlock(t *testing.T) {
	w := lab.New(t, egress.Config{Open: true}, echo)
	w.Passes("GET https://any.example/")
	for _, url := range []string{"http://a.example:81/", "https://a.example:81/"} {
		_, told := w.Do("GET " + url)
		contains(t, told, "Network error")
		lacks(t, told, "blocked")
	}
}

func TestCloseEndsConnections(t *testing.T) {
	w := lab.New(t, egress.Config{Rules: lab.Allow("a.example")}, echo)
	conn := secure(w, direct(t, w, "a.example:443"), "a.example")
	if err := conn.Handshake(); err != nil {
		t.Fatal(err)
	}
	w.Close()
	lacks(t, talk(conn, get("a.example"))+talk(direct(t, w, "a.example:80"), get("a.example")), "200")
}

func TestUpstreamProxy(t *testing.T) {
	password := newSecret("")
	var w *lab.World
	asked := make(chan string, 10)
	company := lab.New(t, egress.Config{Open: true}, echo)
	w = lab.New(t, egress.Config{
		Rules: lab.Allow("a.example", "inside.example", "*.wild.example"),
		Environ: []string{"HTTPS_PROXY=http://me:" + password + "@proxy.example:3128", "http_proxy=me:" + password + "@proxy.example:3128",
			"NO_PROXY=inside.example", "SSL_CERT_FILE=" + company.Dir + "/company.pem"},
		Lookup: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
		},
	}, echo)
	w.Port(3128, func(c net.Conn) {
		r := lab.Must(http.ReadRequest(bufio.NewReader(c)))
		asked <- r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		if r.Method == "CONNECT" {
			io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")
			company.ServeDirect(c, lab.Must(host.Parse(r.Host)))
		} else {
			io.WriteString(c, "HTTP/1.0 404 Not Found\r\n\r\nyou sent "+r.Header.Get("Proxy-Authorization"))
		}
	})
	login := basic("me:" + password)
	w.Passes("GET https://a.example/")
	contains(t, <-asked, "CONNECT a.example:443 "+login)
	page := w.Passes("GET http://a.example/p")
	contains(t, <-asked, "GET http://a.example/p "+login)
	contains(t, page, "you sent Basic ***")
	w.Passes("GET https://inside.example/")
	w.Refuses(egress.RuleUnknownHost, "GET https://b.example/")
	w.Refuses(egress.RulePrivate, "GET https://x.wild.example/")
	w.Refuses(egress.RulePrivate, "GET http://x.wild.example/")
	if len(asked) > 0 {
		t.Errorf("the upstream proxy was also asked %q", <-asked)
	}

	_, err := egress.New(egress.Config{Environ: []string{"HTTPS_PROXY=ftp://me:" + password + "@proxy.example"}})
	contains(t, fmt.Sprint(err), "HTTPS_PROXY")
	lacks(t, fmt.Sprint(err), password)
}

func BenchmarkDownload(b *testing.B) {
	payload := []byte(strings.Repeat("some text, as in a reply from a model 0123456789\n", 8<<20/49))
	key := credential("brokered.example")
	w := lab.New(b, egress.Config{Credentials: []egress.Credential{key}, Rules: func() ([]egress.Rule, error) {
		return append(lab.Must(limited([]string{"GET"})()), lab.Must(lab.Allow("tunnel.example", "brokered.example")())...), nil
	}}, func(w http.ResponseWriter, _ *http.Request) { w.Write(payload) })
	for _, c := range [][2]string{{"direct", "tunnel"}, {"tunnel", "tunnel"}, {"inspected", "a"}, {"masked", "brokered"}} {
		b.Run(c[0], func(b *testing.B) {
			client := w.Client
			if c[0] == "direct" {
				client = w.Direct()
			}
			b.SetBytes(int64(len(payload)))
			for b.Loop() {
				response := lab.Must(client.Get("https://" + c[1] + ".example/"))
				if n := lab.Must(io.Copy(io.Discard, response.Body)); n != int64(len(payload)) {
					b.Fatalf("read %d bytes", n)
				}
			}
		})
	}
}
