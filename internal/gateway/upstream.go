package gateway

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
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

// connectionError is a failure to reach the provider, or to hear it out.
type connectionError struct{ cause error }

func (e connectionError) Error() string {
	return "the connection to the provider failed: " + e.cause.Error()
}

// connection marks the errors of reading a reply.
type connection struct{ io.ReadCloser }

func (c connection) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = connectionError{err}
	}
	return n, err
}

// outgoing returns the request for the provider, as yet with the client's body.
func (x *exchange) outgoing() *http.Request {
	r := x.r.Clone(x.r.Context())
	r.URL, r.RequestURI, r.Host, r.Close, r.Trailer = x.target, "", "", false, nil
	dropHopHeaders(r.Header)
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return name == "Expect" || strings.HasPrefix(name, "X-Cordon-") })
	if r.Header["User-Agent"] == nil {
		r.Header.Set("User-Agent", "") // or Go would add its own
	}
	if r.ContentLength == 0 {
		r.Body = http.NoBody
	}
	return r
}

// ask sends the provider a body that is not compressed.
func (x *exchange) ask(body []byte, again bool) (*http.Response, error) {
	r := x.outgoing()
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, int64(len(body)), nil
	if len(body) > 0 {
		r.Body, _ = r.GetBody()
	}
	r.Header.Del("Content-Encoding")
	if again {
		r.Header.Del("Idempotency-Key") // it would fetch the same reply
	}
	if accepted := r.Header.Get("Accept-Encoding"); strings.Contains(accepted, "gzip") {
		r.Header.Set("Accept-Encoding", "gzip")
	} else if accepted != "" {
		r.Header.Set("Accept-Encoding", "identity")
	}
	return x.roundTrip(r)
}

func (x *exchange) roundTrip(r *http.Request) (*http.Response, error) {
	response, err := x.upstream.RoundTrip(r)
	if err != nil {
		return nil, connectionError{err}
	}
	response.Body = connection{response.Body}
	return response, nil
}

// pass hands the client a reply that can hold no call, as it is.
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
	dropHopHeaders(h)
	h.Del("Alt-Svc") // it would send the client around the gateway
}

func dropHopHeaders(h http.Header) {
	for name := range strings.SplitSeq(strings.Join(h["Connection"], ","), ",") {
		h.Del(strings.TrimSpace(name))
	}
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer", "Transfer-Encoding", "Upgrade"} {
		h.Del(name)
	}
}

var errCoding = errors.New("its content coding is none of gzip, deflate and zstd")

// decompress undoes a body's coding. Closing the result leaves body open.
func decompress(body io.Reader, h http.Header) (io.ReadCloser, error) {
	switch strings.ToLower(strings.Join(h["Content-Encoding"], ",")) {
	case "", "identity":
		return io.NopCloser(body), nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	case "zstd":
		decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBody))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, errCoding
}

type tooLarge int

func (limit tooLarge) Error() string { return fmt.Sprintf("it is larger than %d MiB", limit>>20) }

// limited fails where io.LimitReader would make a long body look like a short one.
type limited struct {
	io.Reader
	read, limit int
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if l.read += n; l.read > l.limit {
		return 0, tooLarge(l.limit)
	}
	return n, err
}

func readAll(body io.Reader, expected int64) ([]byte, error) {
	const trusted = 4 << 20 // a client's word for its length is not worth more memory
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(expected, 0), trusted)+bytes.MinRead))
	_, err := buffer.ReadFrom(&limited{Reader: body, limit: maxBody})
	return buffer.Bytes(), err
}

func (x *exchange) readRequest() ([]byte, error) {
	var body []byte
	plain, err := decompress(x.r.Body, x.r.Header)
	if err == nil {
		defer plain.Close()
		if err = tooLarge(maxBody); x.r.ContentLength <= maxBody {
			body, err = readAll(plain, x.r.ContentLength)
		}
	}
	status := http.StatusBadRequest
	switch err {
	case nil:
		return bytes.TrimPrefix(body, []byte(byteOrderMark)), nil
	case errCoding:
		status = http.StatusUnsupportedMediaType
	case tooLarge(maxBody):
		status = http.StatusRequestEntityTooLarge
	}
	return nil, refusal{status, "the request cannot be read: " + err.Error()}
}
