package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/guard"
)

// ioTimeout bounds how long a stalled client can hold a connection.
const ioTimeout = 30 * time.Second

// Server answers hooks of the same user. Only Handler is required.
type Server struct {
	Handler guard.Handler
	// Retire, if set, is called when a client asks the server to stop or turns
	// out to be an upgrade. It should end Serve. Without it, clients cannot.
	Retire func()

	program  program
	started  time.Time
	load     *load
	lastUsed atomic.Int64 // in Unix nanoseconds
}

// Serve answers on l until ctx ends. It then closes l, and returns once the
// requests in hand are answered.
func (s *Server) Serve(ctx context.Context, l net.Listener) (err error) {
	defer l.Close()
	defer context.AfterFunc(ctx, func() { l.Close() })()
	if s.program, err = thisProgram(); err != nil {
		return err
	}
	s.started, s.load = time.Now(), newLoad()
	var inHand sync.WaitGroup
	defer inHand.Wait()
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			inHand.Go(func() {
				defer conn.Close()
				if _, err := checkPeer(conn); err == nil {
					s.serve(ctx, conn)
				}
			})
		case errors.Is(err, net.ErrClosed):
			return nil
		default:
			time.Sleep(10 * time.Millisecond) // out of descriptors, until some connection ends
		}
	}
}

// serve answers the one request of a connection.
func (s *Server) serve(serving context.Context, conn net.Conn) {
	conn.SetDeadline(time.Now().Add(ioTimeout))
	in, err := s.load.take(conn)
	if err != nil {
		json.NewEncoder(conn).Encode(answer{Error: err.Error()})
		return
	}
	defer in.release()
	// A request in hand is answered, but not after a wait for an approval.
	ctx, cancel := guard.WithHeartbeat(context.WithoutCancel(serving), func() error {
		conn.SetDeadline(time.Now().Add(ioTimeout))
		_, err := io.WriteString(conn, " ")
		return errors.Join(err, serving.Err())
	})
	defer cancel()
	a, err := s.answer(ctx, in)
	if err != nil {
		a = answer{Error: err.Error()}
	}
	conn.SetDeadline(time.Now().Add(ioTimeout))
	json.NewEncoder(conn).Encode(a) // a client that gets no answer fails closed
}

func (s *Server) answer(ctx context.Context, in *share) (_ answer, err error) {
	defer guard.RecoverAs(&err)
	var q question
	if err := in.decode(&q); err != nil {
		return answer{}, err
	}
	switch {
	case q.Op == opStatus:
		return answer{Status: &Status{PID: os.Getpid(), Program: s.program.path, Started: s.started}}, nil
	case s.Retire != nil && (q.Op == opStop || s.program.outdated(q)):
		s.Retire()
		return answer{Retiring: true}, nil
	case q.Op != opInspect || q.Protocol != protocol:
		return answer{}, fmt.Errorf("this server does not offer %q in protocol %d", q.Op, q.Protocol)
	}
	s.lastUsed.Store(time.Now().UnixNano())
	var req guard.Request
	if err := in.decode(&req); err != nil {
		return answer{}, err
	}
	if err := s.load.admit(req.Session); err != nil {
		return answer{}, err
	}
	reply, err := s.Handler.Inspect(ctx, req)
	return answer{Reply: &reply}, err
}
