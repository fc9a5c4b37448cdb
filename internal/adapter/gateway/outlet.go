package gateway

import (
	"net/http"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// outlet writes a stream to the client. It ignores errors, since a client that
// hangs up also ends the request's context. Events that came together leave
// together: whoever is about to wait for anything calls flush.
type outlet struct {
	w     http.ResponseWriter
	ping  string
	every time.Duration
	// afterCut is true while the last event lacks its end.
	afterCut bool

	mu    sync.Mutex
	timer *time.Timer // nil until something is held back
	ended bool
}

func (o *outlet) send(frames ...*frame) {
	for _, f := range frames {
		if o.afterCut {
			o.write([]byte("\n\n"))
		}
		o.write(f.bytes())
		o.afterCut = f.Truncated && !f.doc.Changed()
	}
}

func (o *outlet) write(data []byte) {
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

// keepAlive fills every silence from now on, so that no timeout takes a held
// call for a dead connection.
func (o *outlet) keepAlive() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.timer == nil {
		o.timer = time.AfterFunc(o.every, func() { o.write([]byte(o.ping)) })
	}
}

// pings reports whether keepAlive has been called.
func (o *outlet) pings() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.timer != nil
}

func (o *outlet) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended = true; o.timer != nil {
		o.timer.Stop()
	}
}

// indexes numbers the parts of a reply as the client gets them: without gaps,
// over all the times that the model is asked.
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
