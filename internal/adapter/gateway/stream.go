package gateway

import (
	"net/http"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// streamWriter writes events to the client. It ignores errors, since a client that hangs up also
// cancels the request's context.
type streamWriter struct {
	w      http.ResponseWriter
	encode func(*frame) []byte
	ping   string
	every  time.Duration
	// afterTruncated is true if the last event sent had no closing blank line.
	afterTruncated bool
	// While holding is true, events collect in held and only pings go out.
	holding bool
	held    []byte

	mu    sync.Mutex
	timer *time.Timer // nil until something is held back
	ended bool
}

func (o *streamWriter) send(frames ...*frame) {
	for _, f := range frames {
		if o.afterTruncated {
			o.emit([]byte("\n\n"))
		}
		o.emit(o.encode(f))
		o.afterTruncated = f.Truncated && !f.doc.Changed()
	}
}

func (o *streamWriter) emit(data []byte) {
	if o.holding {
		o.held = append(o.held, data...)
	} else {
		o.write(data)
	}
}

// discard forgets the events that are held.
func (o *streamWriter) discard() { o.held, o.afterTruncated = nil, false }

// release sends the events that are held.
func (o *streamWriter) release() { o.write(o.held) }

func (o *streamWriter) write(data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return
	}
	o.w.Write(data)
	http.NewResponseController(o.w).Flush()
	if o.timer != nil {
		o.timer.Reset(o.every)
	}
}

// keepAlive starts sending pings during silences, so that the client does not time out while a call is held.
func (o *streamWriter) keepAlive() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.timer == nil {
		o.timer = time.AfterFunc(o.every, func() { o.write([]byte(o.ping)) })
	}
}

// pings reports whether keepAlive has been called.
func (o *streamWriter) pings() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.timer != nil
}

func (o *streamWriter) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended = true; o.timer != nil {
		o.timer.Stop()
	}
}

// indexes renumbers the parts of a reply for the client, without gaps across removed calls and retries.
type indexes struct {
	next  int
	given map[int]int // by the index in the model's current reply
}

func (x *indexes) renumber(index *tree.Node) {
	theirs := index.Int(-1)
	if theirs < 0 {
		return
	}
	if _, ok := x.given[theirs]; !ok {
		if x.given == nil {
			x.given = map[int]int{}
		}
		x.given[theirs] = x.take()
	}
	index.SetInt(x.given[theirs])
}

func (x *indexes) take() int {
	x.next++
	return x.next - 1
}
