// Package hop holds what the egress proxy, the gateway and the MCP proxy all need
// in order to pass HTTP on.
package hop

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

// DropHeaders removes the headers that are about one connection.
func DropHeaders(h http.Header) {
	for name := range strings.SplitSeq(strings.Join(h["Connection"], ","), ",") {
		h.Del(strings.TrimSpace(name))
	}
	for _, name := range []string{"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer", "Transfer-Encoding", "Upgrade"} {
		h.Del(name)
	}
}

// Coding returns a body's content coding, in lower case, or "" if it has none.
func Coding(h http.Header) string {
	if coding := strings.ToLower(strings.Join(h["Content-Encoding"], ",")); coding != "identity" {
		return coding
	}
	return ""
}

// Decompress undoes gzip or deflate. Any other coding is errors.ErrUnsupported.
func Decompress(body io.Reader, coding string) (io.Reader, error) {
	switch coding {
	case "":
		return body, nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	}
	return nil, errors.ErrUnsupported
}

// WriteTimeout is how long one write to a client may block.
const WriteTimeout = 10 * time.Minute

// WithWriteTimeout wraps w so that the connection is closed if a write blocks for WriteTimeout. Time
// between writes does not count. The handler defers finish, which covers the server's own last writes.
func WithWriteTimeout(w http.ResponseWriter) (_ http.ResponseWriter, finish func()) {
	limited := timeoutWriter{w, http.NewResponseController(w)}
	return limited, func() { limited.limit() }
}

type timeoutWriter struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w timeoutWriter) Write(b []byte) (int, error) {
	defer w.limit()()
	return w.ResponseWriter.Write(b)
}

// FlushError is what http.ResponseController calls.
func (w timeoutWriter) FlushError() error {
	defer w.limit()()
	return w.control.Flush()
}

func (w timeoutWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// limit sets the deadline. It must be lifted after the write, since in HTTP/2 it also ends an idle stream.
func (w timeoutWriter) limit() (lift func()) {
	w.control.SetWriteDeadline(time.Now().Add(WriteTimeout))
	return func() { w.control.SetWriteDeadline(time.Time{}) }
}
