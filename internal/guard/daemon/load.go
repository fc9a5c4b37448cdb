package daemon

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/store"
)

// What a Server has in hand at once. A sandbox can reach its supervisor's socket,
// and must not be able to use up that process's memory or descriptors.
const (
	maxConnections = 1024
	maxBytesInHand = 8 * guard.MaxRequest
)

// How often a Server may be asked. A session that is past its own rate takes nothing
// of the rate of all, which holds a sender that makes up sessions.
var (
	sessionRate = throttle.Rate{Of: "requests of one session", PerSecond: 5_000, Burst: 20_000}
	serverRate  = throttle.Rate{Of: "requests", PerSecond: 20_000, Burst: 80_000}
)

var errBusy = fmt.Errorf("more than %d requests or %d MiB are being decided at once: try again in a moment", maxConnections, maxBytesInHand>>20)

type load struct {
	connections, bytes atomic.Int64
	bySession, ofAll   throttle.Limiter
}

func newLoad() *load {
	return &load{bySession: throttle.Limiter{Rate: sessionRate}, ofAll: throttle.Limiter{Rate: serverRate}}
}

// admit counts a request of session against the rates.
func (l *load) admit(session string) error {
	if err := store.CheckName("a session's ID", session); err != nil { // the limiter keeps the name
		return err
	}
	if err := l.bySession.Take(session); err != nil {
		return err
	}
	return l.ofAll.Take("")
}

// share is one connection's part of a load. It counts what is read through it.
type share struct {
	load    *load
	conn    io.Reader
	decoder *jsontext.Decoder
	read    int64
}

// take counts conn until its share is released.
func (l *load) take(conn io.Reader) (*share, error) {
	if l.connections.Add(1) > maxConnections {
		l.connections.Add(-1)
		return nil, errBusy
	}
	s := &share{load: l, conn: conn}
	// What an agent wrote must reach the firewall as it is, however odd.
	s.decoder = jsontext.NewDecoder(bufio.NewReader(s), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s, nil
}

func (s *share) Read(b []byte) (int, error) {
	if s.read >= guard.MaxRequest {
		return 0, guard.ErrTooLarge
	}
	n, err := s.conn.Read(b[:min(int64(len(b)), guard.MaxRequest-s.read)])
	if s.read += int64(n); s.load.bytes.Add(int64(n)) > maxBytesInHand {
		return 0, errBusy
	}
	return n, err
}

// decode reads the next value.
func (s *share) decode(into any) error {
	err := json.UnmarshalDecode(s.decoder, into)
	for _, limit := range []error{guard.ErrTooLarge, errBusy} {
		if errors.Is(err, limit) {
			return limit
		}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err // its place would quote the event's keys
	}
	if err != nil {
		return fmt.Errorf("unreadable request: %w", err)
	}
	return nil
}

func (s *share) release() {
	s.load.connections.Add(-1)
	s.load.bytes.Add(-s.read)
}
