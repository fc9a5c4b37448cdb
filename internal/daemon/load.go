package daemon

import (
	"fmt"
	"io"
	"sync/atomic"
)

// What a Server has in hand at once. A sandbox can reach its supervisor's socket,
// and must not be able to use up that process's memory or descriptors.
const (
	maxConnections = 1024
	maxBytesInHand = 8 * MaxRequest
)

var errBusy = fmt.Errorf("more than %d requests or %d MiB are being decided at once: try again in a moment", maxConnections, maxBytesInHand>>20)

type load struct{ connections, bytes atomic.Int64 }

// share is one connection's part of a load. It counts what is read through it.
type share struct {
	load *load
	conn io.Reader
	read int64
}

// take counts conn until its share is released.
func (l *load) take(conn io.Reader) (*share, error) {
	if l.connections.Add(1) > maxConnections {
		l.connections.Add(-1)
		return nil, errBusy
	}
	return &share{load: l, conn: conn}, nil
}

func (s *share) Read(b []byte) (int, error) {
	n, err := s.conn.Read(b)
	if s.read += int64(n); s.load.bytes.Add(int64(n)) > maxBytesInHand {
		return 0, errBusy
	}
	return n, err
}

func (s *share) release() {
	s.load.connections.Add(-1)
	s.load.bytes.Add(-s.read)
}
