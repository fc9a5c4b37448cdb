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

// WriteTimeout is how long a client may leave a write of a reply untaken.
const WriteTimeout = 10 * time.Minute

// Impatient returns w, whose connection is closed if a write takes longer than
// WriteTimeout. The time between writes does not count. A handler defers finish,
// for what the server writes after it.
func Impatient(w http.ResponseWriter) (_ http.ResponseWriter, finish func()) {
	limited := impatient{w, http.NewResponseController(w)}
	return limited, func() { limited.limit() }
}

type impatient struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w impatient) Write(b []byte) (int, error) {
	defer w.limit()()
	return w.ResponseWriter.Write(b)
}

// FlushError is what http.ResponseController calls.
func (w impatient) FlushError() error {
	defer w.limit()()
	return w.control.Flush()
}

func (w impatient) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// limit must be lifted, since in HTTP/2 a deadline also ends a stream that is only quiet.
func (w impatient) limit() (lift func()) {
	w.control.SetWriteDeadline(time.Now().Add(WriteTimeout))
	return func() { w.control.SetWriteDeadline(time.Time{}) }
}
