// Package throttle refuses, at once and with a reason, what comes too fast or too
// many at a time. Nothing here makes a caller wait.
package throttle

import (
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/cordon/cordon/internal/base/lru"
)

// Rate is a limit on how often something may happen.
type Rate struct {
	Of        string // what is counted, in the plural: "requests from one client"
	PerSecond int
	Burst     int // how many may come at once after a quiet time
}

// Exceeded is the error for going past a Rate.
type Exceeded struct{ Rate }

func (e Exceeded) Error() string {
	return fmt.Sprintf("more than %d %s a second: try again in a moment", e.PerSecond, e.Of)
}

// Limiter applies a Rate to each sender separately, so a noisy one does not affect the others. Use the
// key "" for one shared limit. It is safe for concurrent use, and its memory is bounded.
type Limiter struct {
	Rate
	// Now is the clock. Nil means time.Now.
	Now func() time.Time

	mu      sync.Mutex
	buckets *lru.Cache[string, *rate.Limiter]
}

// maxSenders is how many senders are remembered for certain. One that is forgotten
// has a whole burst again.
const maxSenders = 16384

// Take counts one for sender, or returns Exceeded and counts nothing.
func (l *Limiter) Take(sender string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.bucket(sender).AllowN(l.now(), 1) {
		return Exceeded{l.Rate}
	}
	return nil
}

// Check returns what Take would, and counts nothing. It is for a limit on failures.
func (l *Limiter) Check(sender string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bucket(sender).TokensAt(l.now()) < 1 {
		return Exceeded{l.Rate}
	}
	return nil
}

func (l *Limiter) now() time.Time {
	if l.Now != nil {
		return l.Now()
	}
	return time.Now()
}

func (l *Limiter) bucket(sender string) *rate.Limiter {
	if l.buckets == nil {
		l.buckets = lru.New[string, *rate.Limiter](maxSenders)
	}
	return l.buckets.GetOrPut(sender, rate.NewLimiter(rate.Limit(l.PerSecond), l.Burst))
}

// Peer names the machine that r came from, as a sender: by its IPv4 address or,
// since one machine can have a whole IPv6 network, by its /64.
func Peer(r *http.Request) string {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return r.RemoteAddr
	}
	address := from.Addr().Unmap()
	if address.Is4() {
		return address.String()
	}
	network, _ := address.Prefix(64)
	return network.String()
}
