package serve

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/internal/base/throttle"
)

// Limits that apply before authentication.
const (
	maxConnections = 16384
	maxHeaders     = 64 << 10
)

// rates are one replica's rate limits.
type rates struct {
	requests  throttle.Limiter // by client
	badTokens throttle.Limiter // by peer
	listings  throttle.Limiter // of all
	probes    throttle.Limiter // of all
}

func newRates() *rates {
	return &rates{
		requests:  throttle.Limiter{Rate: throttle.Rate{Of: "requests from one client", PerSecond: 20_000, Burst: 40_000}},
		badTokens: throttle.Limiter{Rate: throttle.Rate{Of: "unknown tokens from one address", PerSecond: 10, Burst: 100}},
		listings:  throttle.Limiter{Rate: throttle.Rate{Of: "readings of all tokens", PerSecond: 1, Burst: 1}},
		probes:    throttle.Limiter{Rate: throttle.Rate{Of: "probes of the store", PerSecond: 100, Burst: 200}},
	}
}

// Limits on one client's requests in progress at one replica, so that it cannot starve the others.
const (
	maxRequests = 2048
	maxBytes    = 1 << 30
)

var errOverQuota = errors.New("this client has more than 2048 requests or 1 GiB in progress at once: try again in a moment")

type quotas struct{ byClient sync.Map }

type quota struct{ requests, bytes atomic.Int64 }

// take counts r, and its body as that is read, until release is called.
func (qs *quotas) take(client string, r *http.Request) (release func(), ok bool) {
	known, _ := qs.byClient.LoadOrStore(client, new(quota))
	q := known.(*quota)
	if q.requests.Add(1) > maxRequests {
		q.requests.Add(-1)
		return nil, false
	}
	body := &countedBody{ReadCloser: r.Body, quota: q}
	if r.Body != http.NoBody {
		r.Body = body
	}
	return func() {
		q.requests.Add(-1)
		body.release()
	}, true
}

type countedBody struct {
	io.ReadCloser
	quota *quota

	mu       sync.Mutex
	read     int64
	released bool // a transport that passes the body on may still be reading
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.released {
		return n, err
	}
	if b.read += int64(n); b.quota.bytes.Add(int64(n)) > maxBytes {
		return n, errOverQuota
	}
	return n, err
}

func (b *countedBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.quota.bytes.Add(-b.read)
	b.released = true
}
