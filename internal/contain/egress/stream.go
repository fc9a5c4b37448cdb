package egress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"time"
)

// stream is a connection with bytes that were read but not yet passed on.
type stream struct {
	net.Conn
	pending []byte
}

func hijack(w http.ResponseWriter) (*stream, error) {
	conn, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	early, _ := buffer.Peek(buffer.Reader.Buffered())
	return &stream{conn, slices.Clone(early)}, nil
}

func (s *stream) Read(b []byte) (int, error) {
	if len(s.pending) == 0 {
		return s.Conn.Read(b)
	}
	n := copy(b, s.pending)
	s.pending = s.pending[n:]
	return n, nil
}

func (s *stream) CloseWrite() error { return closeWrite(s.Conn) }

func closeWrite(c io.Closer) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

// copyHalf copies one direction of a connection, and then half-closes it.
func copyHalf(to, from io.ReadWriteCloser) {
	if _, err := io.Copy(to, from); err == nil {
		closeWrite(to)
	} else {
		to.Close()
		from.Close()
	}
}

// fill adds one read to pending.
func (s *stream) fill() error {
	s.pending = slices.Grow(s.pending, 4096)
	n, err := s.Conn.Read(s.pending[len(s.pending):cap(s.pending)])
	s.pending = s.pending[:len(s.pending)+n]
	return err
}

type protocol int

const (
	opaque protocol = iota
	plainHTTP
	secure
)

// sniffWithin is sniff with a limit on the wait for the first bytes.
func (s *stream) sniffWithin(limit time.Duration, port int) protocol {
	s.SetReadDeadline(time.Now().Add(limit))
	defer s.SetReadDeadline(time.Time{})
	return s.sniff(port)
}

// sniff waits for the client's first bytes and detects their protocol. A line of text that pauses
// before it is recognisable as HTTP counts as opaque.
func (s *stream) sniff(port int) protocol {
	for len(s.pending) == 0 || len(s.pending) == 1 && s.pending[0] == 0x16 {
		if s.fill() != nil {
			return opaque
		}
	}
	// On other ports, a binary protocol's length field may look like a TLS record, so check two bytes.
	if first := s.pending[0]; first == 0x16 && s.pending[1] == 3 || port == 443 && first >= 0x14 && first <= 0x17 {
		return secure
	}
	s.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
	defer s.SetReadDeadline(time.Time{})
	var first firstLine
	for seen := 0; ; {
		first.scan(s.pending[seen:])
		if first.isHTTP {
			return plainHTTP
		}
		if seen = len(s.pending); first.ended || seen > maxHeaderBytes || s.fill() != nil {
			return opaque
		}
	}
}

// firstLine finds out whether a web server could take a stream for a request.
type firstLine struct {
	begun, ended, isHTTP bool
	last                 [6]byte
}

func (f *firstLine) scan(data []byte) {
	for _, c := range data {
		switch {
		case f.ended || f.isHTTP:
			return
		case !f.begun && (c == ' ' || c >= '\t' && c <= '\r'):
		case c == '\n' || c == 0 || !f.begun && (c < ' ' || c > '~'):
			f.ended = true
		default:
			f.begun = true
			copy(f.last[:], f.last[1:])
			f.last[5] = c
			f.isHTTP = f.last[0] <= ' ' && bytes.EqualFold(f.last[1:], []byte("HTTP/"))
		}
	}
}

// serverName reads a TLS ClientHello, leaving it pending.
func (s *stream) serverName() (name string, ok bool) {
	s.SetReadDeadline(time.Now().Add(headerTimeout))
	defer s.SetReadDeadline(time.Time{})
	tls.Server(&peeker{stream: s}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, ok = hello.ServerName, true
		return nil, errors.ErrUnsupported
	}}).Handshake()
	return name, ok
}

// peeker reads a stream without consuming it, and discards writes.
type peeker struct {
	*stream
	seen int
}

func (e *peeker) Read(b []byte) (int, error) {
	if e.seen == len(e.pending) {
		if err := e.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(b, e.pending[e.seen:])
	e.seen += n
	return n, nil
}

func (*peeker) Write(b []byte) (int, error) { return len(b), nil }
