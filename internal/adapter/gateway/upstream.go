package gateway

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/hop"
)

func newTransport() http.RoundTripper {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     90 * time.Second,
	}
}

// connectionError is a failure to reach the provider, or to read its reply.
type connectionError struct{ cause error }

func (e connectionError) Error() string {
	return "the connection to the provider failed: " + e.cause.Error()
}

// A model may think for a long time, and clients have their own timeouts. Those cannot fire while the
// gateway sends pings, so the limit is lower then.
const (
	maxSilence          = time.Hour
	maxSilenceWithPings = 10 * time.Minute
)

// connection is one request to the provider, and the body of its reply.
type connection struct {
	io.ReadCloser
	x      *exchange
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// await starts the timer that cancels a silent request.
func (c *connection) await() *time.Timer {
	timeout := maxSilence
	if c.x.out != nil && c.x.out.pings() {
		timeout = maxSilenceWithPings
	}
	return time.AfterFunc(timeout, func() { c.cancel(fmt.Errorf("it has sent nothing for %.0f minutes", timeout.Minutes())) })
}

func (c *connection) failure(err error) error {
	return connectionError{cmp.Or(context.Cause(c.ctx), err)}
}

func (c *connection) Read(p []byte) (int, error) {
	defer c.await().Stop()
	n, err := c.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = c.failure(err)
	}
	return n, err
}

func (c *connection) Close() error {
	defer c.cancel(nil)
	return c.ReadCloser.Close()
}

// outgoing returns the request for the provider, still with the client's body.
func (x *exchange) outgoing() *http.Request {
	r := x.r.Clone(x.r.Context())
	r.URL, r.RequestURI, r.Host, r.Close, r.Trailer = x.target, "", "", false, nil
	hop.DropHeaders(r.Header)
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return name == "Expect" || strings.HasPrefix(name, "X-Cordon-") })
	if r.Header["User-Agent"] == nil {
		r.Header.Set("User-Agent", "") // or Go would add its own
	}
	if r.ContentLength == 0 {
		r.Body = http.NoBody
	}
	return r
}

// post sends the provider a body that is not compressed.
func (x *exchange) post(body []byte, retried bool) (*http.Response, error) {
	r := x.outgoing()
	setBody(r, body)
	if retried {
		r.Header.Del("Idempotency-Key") // it would fetch the same reply
	}
	if accepted := r.Header.Get("Accept-Encoding"); strings.Contains(accepted, "gzip") {
		r.Header.Set("Accept-Encoding", "gzip")
	} else if accepted != "" {
		r.Header.Set("Accept-Encoding", "identity")
	}
	return x.spend(r)
}

func setBody(r *http.Request, body []byte) {
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, int64(len(body)), nil
	if len(body) > 0 {
		r.Body, _ = r.GetBody()
	}
	r.Header.Del("Content-Encoding")
}

func (x *exchange) roundTrip(r *http.Request) (*http.Response, error) {
	c := &connection{x: x}
	c.ctx, c.cancel = context.WithCancelCause(r.Context())
	defer c.await().Stop()
	response, err := x.upstream.RoundTrip(r.WithContext(c.ctx))
	if err != nil {
		defer c.cancel(nil)
		return nil, c.failure(err)
	}
	c.ReadCloser, response.Body = response.Body, c
	return response, nil
}

// pass copies a reply that cannot hold a tool call to the client.
func (x *exchange) pass(response *http.Response) {
	x.copyHeader(response)
	x.w.WriteHeader(response.StatusCode)
	buffer := make([]byte, 16<<10)
	for {
		n, err := response.Body.Read(buffer)
		x.w.Write(buffer[:n])
		if err == io.EOF {
			return
		} else if err != nil {
			panic(http.ErrAbortHandler) // so that a cut reply does not look complete
		}
		http.NewResponseController(x.w).Flush()
	}
}

func (x *exchange) copyHeader(response *http.Response) {
	h := x.w.Header()
	clear(h)
	h["Content-Type"] = nil // or Go would guess one
	maps.Copy(h, response.Header)
	hop.DropHeaders(h)
	h.Del("Alt-Svc") // it would send the client around the gateway
}
