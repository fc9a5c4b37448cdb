package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/hop/hoptest"
	"github.com/cordon/cordon/internal/guard/store"
)

func TestRateIsLimitedForEachCaller(t *testing.T) {
	caller, now := "noisy", time.Now()
	r := newRig(t, Options{Caller: func(context.Context) string { return caller }})
	r.requests.Now = func() time.Time { return now }
	asked := r.canned("{}")
	for range requestRate.Burst - 1 {
		must(t, r.requests.Take(caller))
	}
	want(t, "the last of a burst", r.post("/v1/messages", "{}").Code, http.StatusOK)
	got := r.post("/v1/messages", "{}")
	wantIn(t, fmt.Sprint(got.Code, got.Header(), got.Body), "429", "Retry-After:[1]", "rate_limit_error", "more than 5000 requests")
	want(t, "requests sent on", len(*asked), 1)
	want(t, "records of the refusal", len(r.log(store.Undecided)), 0)
	caller = "quiet"
	want(t, "another caller", r.post("/v1/messages", "{}").Code, http.StatusOK)
	caller, now = "noisy", now.Add(time.Second)
	want(t, "a second later", r.post("/v1/messages", "{}").Code, http.StatusOK)
}

func TestBufferedBodiesAreLimited(t *testing.T) {
	r := newRig(t, Options{})
	r.memories.Put("", &hop.Memory{Limit: 1 << 20})
	send := func() int {
		return r.post("/v1/messages", compress(t, "zstd", "{}"+strings.Repeat(" ", 600<<10)), "Content-Encoding", "zstd").Code
	}
	meanwhile := 0
	r.transport = roundTripper(func(*http.Request) (*http.Response, error) {
		if meanwhile == 0 {
			meanwhile = -1
			meanwhile = send()
		}
		return replyOf(strings.NewReader("{}")), nil
	})
	want(t, "the first", send(), http.StatusOK)
	want(t, "one beside it", meanwhile, http.StatusTooManyRequests)
	want(t, "one after it", send(), http.StatusOK)
}

// piped returns a gateway's listener, and a channel that gets a value when the
// provider, which sends first and then stalls, is hung up on.
func piped(t *testing.T, first string) (*hoptest.Listener, <-chan struct{}) {
	hungUp := make(chan struct{}, 1)
	g := newGateway(t, newGuard(t), "http://provider.example", Options{KeepAlive: time.Minute})
	g.transport = hoptest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		if first != "" {
			io.WriteString(w, first)
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
		hungUp <- struct{}{}
	}).Transport()
	return hoptest.Serve(t, g.ServeHTTP), hungUp
}

const (
	pipedRequest = "POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}"
	someWords    = `{"choices":[{"delta":{"content":"Hello"}}]}`
)

func TestSilentProviderIsGivenUp(t *testing.T) {
	for name, tt := range map[string]struct {
		first, want string
		after       time.Duration
	}{
		"before its reply":     {"", "sent nothing for 60 minutes", maxSilence},
		"after some words":     {events(someWords), "Hello", maxSilence},
		"while a call is held": {events(`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"bash"}}]}}]}`), chat{}.ping(), maxSilenceWithPings},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, hungUp := piped(t, tt.first)
			start := time.Now()
			said := hoptest.Ask(l.Dial(), pipedRequest)
			<-hungUp
			wantIn(t, said, tt.want)
			wantNotIn(t, said, "bash", "\r\n0\r\n\r\n") // which would end a whole stream
			want(t, name, time.Since(start), tt.after)
		})
	}
}

func TestClientThatDoesNotReadIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, hungUp := piped(t, events(someWords))
		start := time.Now()
		io.WriteString(l.Dial(), pipedRequest)
		<-hungUp
		want(t, "the wait", time.Since(start), hop.WriteTimeout)
	})
}
