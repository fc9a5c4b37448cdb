package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/safefile"

	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow bounds the decoder's memory. It is the limit for HTTP in RFC 9659.
const maxZstdWindow = 8 << 20

var errCoding = errors.New("its content coding is none of gzip, deflate and zstd")

// decompress decodes a body's Content-Encoding.
func (x *exchange) decompress(body io.Reader, h http.Header) (io.Reader, error) {
	if hop.Coding(h) == "zstd" {
		// With a concurrency of 1 it starts no goroutine, and need not be closed.
		return zstd.NewReader(x.hold(body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	plain, err := hop.Decompress(body, hop.Coding(h))
	if err == errors.ErrUnsupported {
		return nil, errCoding
	}
	return plain, err
}

type tooLarge int

func (limit tooLarge) Error() string { return fmt.Sprintf("it is larger than %d MiB", limit>>20) }

// limited returns an error past its limit, where io.LimitReader would truncate silently.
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

// hold applies the limits on a body that is read into memory.
func (x *exchange) hold(body io.Reader) io.Reader {
	return x.memory.Count(&limited{Reader: body, limit: maxBody})
}

func (x *exchange) readRequest() ([]byte, error) {
	var body []byte
	plain, err := x.decompress(x.r.Body, x.r.Header)
	if err == nil {
		if err = tooLarge(maxBody); x.r.ContentLength <= maxBody {
			body, err = io.ReadAll(x.hold(plain))
		}
	}
	if err == nil {
		body, err = safefile.UTF8(body)
	}
	status := http.StatusBadRequest
	switch _, full := err.(hop.Full); {
	case err == nil:
		return body, nil
	case full:
		return nil, busy(err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refusal{http.StatusRequestTimeout, "the request came too slowly"}
	case err == errCoding:
		status = http.StatusUnsupportedMediaType
	case err == tooLarge(maxBody):
		status = http.StatusRequestEntityTooLarge
	}
	return nil, refusal{status, "the request cannot be read: " + err.Error()}
}
