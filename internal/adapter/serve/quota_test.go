package serve

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/base/hop/hoptest"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

func TestQuotaIsEachClientsOwn(t *testing.T) {
	var qs quotas
	request := func() *http.Request { return httptest.NewRequest(http.MethodPost, "/", strings.NewReader("body")) }
	var release func()
	for range maxRequests {
		release, _ = qs.take("ann", request())
	}
	if _, ok := qs.take("ann", request()); ok {
		t.Error("a request over the limit was taken")
	}
	release()
	for client, want := range map[string]error{"ann": errOverQuota, "bob": nil} {
		r := request()
		if _, ok := qs.take(client, r); !ok {
			t.Fatalf("%s was refused", client)
		}
		if client == "ann" {
			r.Body.(*countedBody).quota.bytes.Add(maxBytes - 3)
		}
		if _, err := io.ReadAll(r.Body); err != want {
			t.Errorf("%s: got %v", client, err)
		}
	}
}

// stopClock makes time stand still for the rates, until pass is called.
func (r *replica) stopClock() (pass func(time.Duration)) {
	var passed atomic.Int64
	clock := func() time.Time { return time.Unix(1, passed.Load()) }
	r.rates.requests.Now, r.rates.badTokens.Now, r.rates.listings.Now, r.rates.probes.Now = clock, clock, clock, clock
	return func(d time.Duration) { passed.Add(int64(d)) }
}

func (r *replica) answers(status int, text, path, body string, headers ...string) {
	r.t.Helper()
	if got, answer := r.send(path, body, headers...); got != status || !strings.Contains(answer, text) {
		r.t.Fatalf("%s: got %d %s, want %d and %q", path, got, answer, status, text)
	}
}

func TestRateIsEachClientsOwn(t *testing.T) {
	r := start(t, newStore(t))
	pass, ann, bob := r.stopClock(), r.token("ann", store.Agent), r.token("bob", store.Agent)
	for range r.rates.requests.Burst - 1 {
		must(t, r.rates.requests.Take("ann"))
	}
	r.answers(200, `"allow"`, "/api/v1/inspect", listing, bearer(ann))
	r.answers(429, `20000 requests from one client a second: try again in a moment","verdict":"deny"`, "/api/v1/inspect", listing, bearer(ann))
	r.answers(429, "a second", "/v1/messages", "{}", tokenHeader+": "+ann)
	r.answers(200, `"allow"`, "/api/v1/inspect", listing, bearer(bob))
	pass(time.Millisecond)
	r.answers(200, `"allow"`, "/api/v1/inspect", listing, bearer(ann))
}

func TestUnknownTokensAreLimitedAndGoodOnesGoOn(t *testing.T) {
	r := start(t, newStore(t))
	pass, ann := r.stopClock(), r.token("ann", store.Agent)
	flood := func(tokens int) {
		for i := range tokens {
			r.answers(401, "token", []string{"/api/v1/whoami", "/console/api/status"}[i%2], "", bearer(store.NewToken()))
		}
	}
	const refusal = "more than 10 unknown tokens from one address a second"
	flood(r.rates.badTokens.Burst)
	r.answers(429, refusal, "/api/v1/whoami", "", bearer(store.NewToken()))
	r.answers(429, refusal, "/console/api/status", "", bearer("guess"))
	r.answers(200, "ann", "/api/v1/whoami", "", bearer(ann)) // which this replica has not seen before

	bob := r.token("bob", store.Agent)
	r.answers(429, refusal, "/api/v1/whoami", "", bearer(bob)) // the store was not asked again
	if holder, err := r.tokenOwner(&http.Request{RemoteAddr: "192.0.2.1:1"}, r.token("eve", store.Agent)); holder.Name != "eve" {
		t.Errorf("from another peer: %v", err)
	}
	pass(time.Second)
	flood(r.rates.badTokens.PerSecond)
	r.answers(429, refusal, "/api/v1/whoami", "", bearer(store.NewToken()))
	r.answers(200, "bob", "/api/v1/whoami", "", bearer(bob))

	must(t, r.Store.RevokeToken(t.Context(), "ann"))
	r.tokens.Clear() // as if the last check were long ago
	r.answers(401, "revoked", "/api/v1/whoami", "", bearer(ann))
}

func TestAFloodOfProbesGetsTheLastAnswer(t *testing.T) {
	r := start(t, newStore(t))
	pass := r.stopClock()
	for r.rates.probes.Take("") == nil {
	}
	must(t, r.Store.Close())
	r.answers(200, "ok", "/readyz", "")
	pass(time.Second / time.Duration(r.rates.probes.PerSecond))
	r.answers(503, "cannot be used", "/readyz", "")
	r.answers(503, "cannot be used", "/readyz", "")
}

func TestAConnectionPastTheLimitIsRefused(t *testing.T) {
	r := start(t, newStore(t), func(o *Options) { o.connections = 1 })
	stalled, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	must(t, err)
	r.answers(503, "which is its limit", "/api/v1/inspect", listing)
	stalled.Close()
	eventually(t, "the place is free", func() bool {
		status, _ := r.send("/api/v1/inspect", listing)
		return status == http.StatusOK
	})
}

func TestAStalledCallerIsHungUpOn(t *testing.T) {
	const health, post = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", "POST /api/v1/inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
	db, err := store.Open(newStore(t))
	must(t, err)
	defer db.Close()
	o := Options{Dirs: config.Dirs{Config: t.TempDir(), State: t.TempDir()}, Store: db, Key: make([]byte, 32), Tokenless: true, Log: slog.New(slog.DiscardHandler)}
	synctest.Test(t, func(t *testing.T) {
		s, err := New(t.Context(), o)
		must(t, err)
		l := hoptest.Listen(t)
		go s.Serve(t.Context(), l)
		for name, c := range map[string]struct {
			sent, told string
			held       time.Duration
		}{
			"silent":       {"", "", headerTimeout},
			"in headers":   {health[:30], "", headerTimeout},
			"in a body":    {fmt.Sprintf(post, len(listing), listing[:20]), `timeout","verdict":"deny"`, bodyTimeout},
			"idle":         {fmt.Sprintf(post, len(listing), listing), `"allow"`, idleTimeout},
			"long headers": {health[:len(health)-2] + "A: " + strings.Repeat("a", 2*maxHeaders), " 431 ", 0},
		} {
			start := time.Now()
			if told := hoptest.Ask(l.Dial(), c.sent); !strings.Contains(told, c.told) || time.Since(start).Truncate(time.Second) != c.held {
				t.Errorf("%s: held for %v, told %q", name, time.Since(start), told)
			}
		}
		for _, sent := range []string{health, fmt.Sprintf(post, len(listing), listing)} {
			conn := l.Dial()
			io.WriteString(conn, sent)
			time.Sleep(bodyTimeout + time.Second)
			if told := hoptest.Ask(conn, ""); told != "" {
				t.Errorf("an answer that was not read is still on offer: %q", told)
			}
		}
	})
}
