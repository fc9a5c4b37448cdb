package throttle

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestEachSenderHasItsOwnRate(t *testing.T) {
	now := time.Now()
	l := &Limiter{Rate: Rate{Of: "calls", PerSecond: 10, Burst: 30}, Now: func() time.Time { return now }}
	taken := func(sender string) (n int) {
		for ; n < 100; n++ {
			if checked, err := l.Check(sender), l.Take(sender); checked != err {
				t.Fatalf("Check says %v, and Take %v", checked, err)
			} else if err != nil {
				break
			}
		}
		return n
	}
	for _, step := range []struct {
		after  time.Duration
		sender string
		want   int
	}{{0, "noisy", 30}, {0, "noisy", 0}, {0, "quiet", 30}, {time.Second / 2, "noisy", 5}, {time.Hour, "noisy", 30}} {
		now = now.Add(step.after)
		if got := taken(step.sender); got != step.want {
			t.Errorf("%+v: took %d", step, got)
		}
	}
	if err, ok := errors.AsType[Exceeded](l.Take("noisy")); !ok || !strings.HasPrefix(err.Error(), "more than 10 calls a second") {
		t.Errorf("the refusal: %v", err)
	}
}

func TestACrowdNeitherFillsMemoryNorFreesANoisySender(t *testing.T) {
	now := time.Now()
	l := &Limiter{Rate: Rate{PerSecond: 1, Burst: 1}, Now: func() time.Time { return now }}
	l.Take("noisy")
	for i := range 4 * maxSenders {
		if err := l.Take(strconv.Itoa(i)); err != nil {
			t.Fatalf("sender %d: %v", i, err)
		}
		if i%1000 == 0 && l.Take("noisy") == nil {
			t.Fatalf("after %d others, the noisy sender was let in", i)
		}
	}
	if _, kept := l.buckets.Get(strconv.Itoa(2*maxSenders - 1)); kept {
		t.Errorf("more than %d senders are remembered", 2*maxSenders)
	}
}

func TestPeer(t *testing.T) {
	for from, want := range map[string]string{
		"192.0.2.1:80":              "192.0.2.1",
		"[::ffff:192.0.2.1]:81":     "192.0.2.1",
		"[2001:db8:1:2:3:4:5:6]:80": "2001:db8:1:2::/64",
		"@":                         "@",
	} {
		if got := Peer(&http.Request{RemoteAddr: from}); got != want {
			t.Errorf("%s is %s, want %s", from, got, want)
		}
	}
}

func TestAConnectionPastTheLimitIsRefused(t *testing.T) {
	certified := httptest.NewUnstartedServer(nil)
	certified.EnableHTTP2 = true
	certified.StartTLS()
	certified.Close()
	for scheme, config := range map[string]*tls.Config{"http": nil, "https": certified.TLS} {
		t.Run(scheme, func(t *testing.T) {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			closed := make(chan struct{}, 3)
			server := &http.Server{
				Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.Proto) }),
				ConnState: func(_ net.Conn, state http.ConnState) {
					if state == http.StateClosed {
						closed <- struct{}{}
					}
				},
			}
			go server.Serve(Listener(l, 2, config))
			defer server.Close()
			served := map[string]string{"http": "HTTP/1.1", "https": "HTTP/2.0"}[scheme]
			connect := func(status int, want string) *http.Client {
				t.Helper()
				client := &http.Client{Transport: certified.Client().Transport.(*http.Transport).Clone()}
				resp, err := client.Post(scheme+"://"+l.Addr().String(), "text/plain", strings.NewReader(strings.Repeat("x", 32<<10)))
				if err != nil {
					t.Fatal(err)
				}
				defer resp.Body.Close()
				if body, _ := io.ReadAll(resp.Body); resp.StatusCode != status || !strings.Contains(string(body), want) {
					t.Fatalf("got %s %q, want %d %q", resp.Status, body, status, want)
				}
				return client
			}
			first := connect(http.StatusOK, served)
			connect(http.StatusOK, served)
			connect(http.StatusServiceUnavailable, "2 connections open, which is its limit")
			first.CloseIdleConnections()
			<-closed
			connect(http.StatusOK, served)
		})
	}
}
