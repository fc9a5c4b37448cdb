package guard

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A client must be able to tell a call that waits for a person from a server that hangs.
// So a waiting Guard sends a heartbeat, which servers pass on as a space before their
// answer. That also detects a client that has left, and keeps a load balancer from
// closing the connection.
const heartbeatEvery = time.Second

type heartbeatKey struct{}

// Heartbeat tells whoever made ctx that the call still waits for an approval.
func Heartbeat(ctx context.Context) {
	if f, ok := ctx.Value(heartbeatKey{}).(func()); ok {
		f()
	}
}

// WithIdleTimeout returns a context that ends when timeout passes without a heartbeat.
func WithIdleTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("gave up after %v", timeout)) })
	return context.WithValue(ctx, heartbeatKey{}, func() { timer.Reset(timeout) }), func() {
		timer.Stop()
		cancel(nil)
	}
}

// WithHeartbeat returns a context for a Handler. While that waits for an approval,
// send is called about once a second, and the context ends if it fails.
func WithHeartbeat(ctx context.Context, send func() error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var one sync.Mutex
	return context.WithValue(ctx, heartbeatKey{}, func() {
		one.Lock()
		defer one.Unlock()
		if send() != nil {
			cancel()
		}
	}), cancel
}
