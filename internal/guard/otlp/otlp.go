// Package otlp exports spans to an OpenTelemetry collector over HTTP, as the standard
// OTEL_* variables say. It stands in for OpenTelemetry's SDK, whose exporter links gRPC,
// and whose initialisers would run on every hook call.
package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	maxQueue     = 2048
	maxBatch     = 512
	attempts     = 3
	flushTimeout = 3 * time.Second
)

// Span is one finished piece of work. Its text must be redacted.
type Span struct {
	Name string
	// Traceparent names its parent. Without one, it starts a trace.
	Traceparent string
	Start, End  time.Time
	Failed      bool
	// Attributes that are empty are left out.
	Attributes map[string]string
}

// Exporter sends spans in batches. It never holds up its caller: what a slow collector
// does not take is dropped, and reported.
type Exporter struct {
	config
	queue   chan message
	dropped atomic.Int64
}

// New returns nil unless the variables name an endpoint, or otlp as the exporter of traces.
func New(getenv func(string) string) (*Exporter, error) {
	if !environment(getenv).isOn() {
		return nil, nil
	}
	c, err := environment(getenv).config()
	if err != nil {
		return nil, err
	}
	return &Exporter{config: c, queue: make(chan message, maxQueue)}, nil
}

// Export queues s, if the sampler keeps it.
func (e *Exporter) Export(s Span) {
	p, hasParent := ParseTraceparent(s.Traceparent)
	parent := p.span[:]
	if !hasParent {
		parent = nil
		rand.Read(p.trace[:])
	}
	if !e.sampler.keeps(p, hasParent) {
		return
	}
	id := make([]byte, len(p.span))
	rand.Read(id)
	select {
	case e.queue <- s.message(p.trace[:], id, parent):
	default:
		e.dropped.Add(1)
	}
}

// Run sends spans until ctx ends, and then for a few seconds those that are left. It tells
// report of lost spans.
func (e *Exporter) Run(ctx context.Context, report func(error)) {
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTimeout, cancel) })
	var batch []message
	for tick := time.Tick(e.delay); ctx.Err() == nil || len(e.queue)+len(batch) > 0; {
		select {
		case span := <-e.queue:
			if batch = append(batch, span); len(batch) < maxBatch {
				continue
			}
		case <-tick:
		case <-ctx.Done():
			for len(batch) < maxBatch && len(e.queue) > 0 {
				batch = append(batch, <-e.queue)
			}
		}
		if err := e.send(sending, batch); err != nil {
			report(fmt.Errorf("%d spans were lost: %w", len(batch), err))
		}
		if n := e.dropped.Swap(0); n > 0 {
			report(fmt.Errorf("%d spans were lost: the queue was full", n))
		}
		batch = nil
	}
}

func (e *Exporter) send(ctx context.Context, spans []message) error {
	if len(spans) == 0 {
		return nil
	}
	body := e.encode(request(e.resource, spans))
	for n := 1; ; n++ {
		wait, err := e.post(ctx, body)
		if wait == 0 || n == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(max(wait, time.Duration(n)*time.Second)):
		}
	}
}

func (e *Exporter) encode(m message) []byte {
	var body []byte
	if e.json {
		body, _ = json.Marshal(m.object()) // it holds only strings and numbers
	} else {
		body = m.protobuf()
	}
	if !e.gzip {
		return body
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Write(body)
	w.Close()
	return packed.Bytes()
}

// post returns the least time to wait for another attempt, or 0 if there must be none.
func (e *Exporter) post(ctx context.Context, body []byte) (wait time.Duration, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	for name, value := range e.headers {
		req.Header.Set(name, value)
	}
	if req.Header.Set("Content-Type", "application/x-protobuf"); e.json {
		req.Header.Set("Content-Type", "application/json")
	}
	if e.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	response, err := e.client.Do(req)
	if err != nil {
		if quoting, ok := errors.AsType[*url.Error](err); ok { // the URL may hold a key
			err = quoting.Err
		}
		return time.Second, err
	}
	defer response.Body.Close()
	io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10))
	if response.StatusCode/100 == 2 {
		return 0, nil
	}
	if slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, response.StatusCode) {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		wait = time.Duration(min(max(seconds, 1), 60)) * time.Second
	}
	return wait, fmt.Errorf("the collector answered with status %d", response.StatusCode)
}
