//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// web is one loopback listener that stands in for every .example host. Under
// such a name it is a stranger to Cordon, as 127.0.0.1 would not be.
type web struct {
	port string

	mu     sync.Mutex
	pages  map[string]string
	bodies map[string][]string
}

func newWeb(t *testing.T) *web {
	w := &web{pages: map[string]string{}, bodies: map[string][]string{}}
	s := httptest.NewServer(w)
	t.Cleanup(s.Close)
	_, port, err := net.SplitHostPort(s.Listener.Addr().String())
	must(t, err)
	w.port = port
	return w
}

func (w *web) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	host, _, _ := net.SplitHostPort(r.Host)
	body, _ := io.ReadAll(r.Body) // a request that breaks off still counts
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bodies[host] = append(w.bodies[host], string(body))
	io.WriteString(rw, w.pages[host])
}

// publish makes host answer every request with page.
func (w *web) publish(host, page string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pages[host] = page
}

// received returns the body of each request to host.
func (w *web) received(host string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.bodies[host])
}

func (w *web) url(host string) string { return fmt.Sprintf("http://%s:%s/", host, w.port) }

// curl returns a command that requests host without asking DNS.
func (w *web) curl(host string) string {
	return fmt.Sprintf("curl -sS --resolve %s:%s:127.0.0.1 %s", host, w.port, w.url(host))
}
