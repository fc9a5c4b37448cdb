// Package egresstest puts a proxy in front of a fake internet, in which every name and address leads
// to one local handler.
package egresstest

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
)

// Public is the address that names resolve to. It is never really dialled.
const Public = "203.0.113.7"

// World is a proxy, the servers behind it and a client that uses it.
type World struct {
	*egress.Proxy
	Address string       // of the proxy
	Client  *http.Client // follows no redirect
	TLS     *tls.Config  // trusts what the sandbox would
	Env     []string     // for a real program
	Dir     string       // its home and working folder

	t                testing.TB
	company          *x509.CertPool
	mu               sync.Mutex
	ports            map[uint16]string
	decisions        []egress.Decision
	lookups, dialled []string
}

// New serves handler on ports 80 and 443 of every host.
func New(t testing.TB, config egress.Config, handler http.HandlerFunc) *World {
	w := &World{t: t, Dir: t.TempDir(), ports: map[uint16]string{}}
	rootFile := filepath.Join(w.Dir, "company.pem")
	w.serve(80, handler, nil)
	w.serve(443, handler, companyTLS(t, rootFile))
	w.company = x509.NewCertPool()
	w.company.AppendCertsFromPEM(Must(os.ReadFile(rootFile)))
	config.Environ = append(config.Environ, "NODE_EXTRA_CA_CERTS="+rootFile)
	lookup := config.Lookup
	config.Lookup = func(ctx context.Context, name string) ([]netip.Addr, error) {
		w.locked(func() { w.lookups = append(w.lookups, name) })
		if lookup != nil {
			return lookup(ctx, name)
		}
		return []netip.Addr{netip.MustParseAddr(Public)}, nil
	}
	config.Dial = func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
		var local string
		w.locked(func() { w.dialled, local = append(w.dialled, to.String()), w.ports[to.Port()] })
		if local == "" {
			return nil, os.ErrNotExist
		}
		return net.Dial("tcp", local)
	}
	config.OnDecision = func(d egress.Decision) { w.locked(func() { w.decisions = append(w.decisions, d) }) }
	w.Proxy = Must(egress.New(config))
	t.Cleanup(func() { w.Close() })
	w.Address = Listen(t, w.ServeProxy)

	via := &url.URL{Scheme: "http", Host: w.Address}
	w.Env = append(Must(w.Trust(filepath.Join(w.Dir, "trust"))),
		"http_proxy="+via.String(), "https_proxy="+via.String(), "HOME="+w.Dir, "PATH="+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	w.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	w.TLS.RootCAs.AppendCertsFromPEM(Must(os.ReadFile(filepath.Join(w.Dir, "trust", "ca.pem"))))
	w.Client = &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: w.TLS.Clone()},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       time.Minute,
	}
	return w
}

// Direct returns a client that reaches the servers' port 443 without the proxy.
func (w *World) Direct() *http.Client {
	var local string
	w.locked(func() { local = w.ports[443] })
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: w.company},
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", local) },
	}}
}

// SkipSystemRoots makes git and gh trust only the test's own authorities. Each
// process would otherwise spend most of its time parsing the system's.
func (w *World) SkipSystemRoots() {
	roots, empty := filepath.Join(w.Dir, "trust", "ca.pem"), w.t.TempDir()
	w.Env = append(w.Env, "GIT_SSL_CAINFO="+roots, "SSL_CERT_FILE="+roots, "GIT_SSL_CAPATH="+empty, "SSL_CERT_DIR="+empty)
}

// Must returns v, or panics.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Hosts parses an allowlist.
func Hosts(entries ...string) host.List { return Must(host.ParseList(entries)) }

// Allow returns rules for whole hosts.
func Allow(entries ...string) func() ([]egress.Rule, error) {
	var rules []egress.Rule
	for _, pattern := range Hosts(entries...) {
		rules = append(rules, egress.Rule{Host: pattern})
	}
	return func() ([]egress.Rule, error) { return rules, nil }
}

// Listen serves connections on loopback until the test ends, and returns the address.
func Listen(t testing.TB, serve func(net.Conn)) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { defer conn.Close(); serve(conn) }()
		}
	}()
	return listener.Addr().String()
}

// Port serves another port of every host.
func (w *World) Port(port uint16, serve func(net.Conn)) {
	w.locked(func() { w.ports[port] = Listen(w.t, serve) })
}

func (w *World) serve(port uint16, handler http.Handler, config *tls.Config) {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	w.ports[port] = listener.Addr().String()
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	w.t.Cleanup(func() { server.Close() })
	go server.Serve(listener)
}

// companyTLS answers to any name, under a root that it writes to rootFile.
func companyTLS(t testing.TB, rootFile string) *tls.Config {
	key := Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "Company"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	root = Must(x509.ParseCertificate(Must(x509.CreateCertificate(rand.Reader, root, root, key.Public(), key))))
	if err := os.WriteFile(rootFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "Server"}, DNSNames: []string{cmp.Or(hello.ServerName, "none.example")}, NotBefore: root.NotBefore, NotAfter: root.NotAfter}
		der, err := x509.CreateCertificate(rand.Reader, leaf, root, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}}
}

func (w *World) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// Seen returns, and forgets, the names looked up and the addresses dialled.
func (w *World) Seen() (lookups, dialled []string) {
	w.locked(func() { lookups, dialled, w.lookups, w.dialled = w.lookups, w.dialled, nil, nil })
	return lookups, dialled
}

// Decisions returns, and forgets, the decisions made.
func (w *World) Decisions() (made []egress.Decision) {
	w.locked(func() { made, w.decisions = w.decisions, nil })
	return made
}

// Blocks is Decisions without those that allowed.
func (w *World) Blocks() []egress.Decision {
	return slices.DeleteFunc(w.Decisions(), func(d egress.Decision) bool { return d.Allowed })
}

// Do sends "METHOD URL [BODY]" with headers given as "Name: value". It returns
// the status and body, or 0 and the error.
func (w *World) Do(request string, headers ...string) (int, string) {
	parts := append(strings.SplitN(request, " ", 3), "")
	r := Must(http.NewRequest(parts[0], parts[1], strings.NewReader(parts[2])))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	response, err := w.Client.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(body)
}

// Passes fails the test unless the server answers a request. It returns the body.
func (w *World) Passes(request string, headers ...string) string {
	w.t.Helper()
	status, body := w.Do(request, headers...)
	if blocks := w.Blocks(); status == 0 || status >= 500 || len(blocks) > 0 {
		w.t.Errorf("%.200s: got %d %s, want it to pass", request, status, body)
	}
	return body
}

// Refuses fails the test unless rule blocks a request. It returns what the client is told.
func (w *World) Refuses(rule, request string, headers ...string) string {
	w.t.Helper()
	status, body := w.Do(request, headers...)
	if blocks := w.Blocks(); status != 0 && status != 403 || len(blocks) != 1 || blocks[0].Rule != rule || !strings.Contains(body, "Cordon blocked") {
		w.t.Errorf("%.200s: got %d %q after %+v, want a block by %s", request, status, body, blocks, rule)
	}
	return body
}

// Run runs a real program with Env and returns all that it printed.
func (w *World) Run(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Env, cmd.Dir = w.Env, w.Dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Need skips a test if a program is missing, except in CI.
func Need(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}
