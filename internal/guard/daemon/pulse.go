package daemon

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// A call that waits for a person must be told from a server that hangs. So the
// Guard sends a pulse while it waits, which servers pass on as a space before
// their answer. That also shows them a client that has left, and keeps a load
// balancer from closing the connection.
const pulseEvery = time.Second

type pulseKey struct{}

func pulse(ctx context.Context) {
	if f, ok := ctx.Value(pulseKey{}).(func()); ok {
		f()
	}
}

// Patiently returns a context that ends after patience, not counting the time in
// which a Handler reports that it waits for an approval.
func Patiently(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(patience, func() { cancel(fmt.Errorf("gave up after %v", patience)) })
	return context.WithValue(ctx, pulseKey{}, func() { timer.Reset(patience) }), func() {
		timer.Stop()
		cancel(nil)
	}
}

// WithPulse returns a context for a Handler. While that waits for an approval,
// send is called about once a second, and the context ends if it fails.
func WithPulse(ctx context.Context, send func() error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var one sync.Mutex
	return context.WithValue(ctx, pulseKey{}, func() {
		one.Lock()
		defer one.Unlock()
		if send() != nil {
			cancel()
		}
	}), cancel
}

// pulseReader reads a server's answer, and takes each piece for a pulse.
type pulseReader struct {
	io.Reader
	ctx context.Context
}

func (r pulseReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		pulse(r.ctx)
	}
	return n, err
}
