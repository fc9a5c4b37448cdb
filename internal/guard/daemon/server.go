package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// ioTimeout bounds how long a stalled client can hold a connection.
const ioTimeout = 30 * time.Second

// Handler decides requests, several at once. An error means "could not decide",
// and is shown to the user and the model.
type Handler interface {
	Inspect(context.Context, Request) (Reply, error)
}

// Server answers hooks of the same user. Only Handler is required.
type Server struct {
	Handler Handler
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

// serve answers one request after another, so that a proxy need not connect for each.
func (s *Server) serve(serving context.Context, conn net.Conn) {
	conn.SetDeadline(time.Now().Add(ioTimeout))
	in, err := s.load.take(conn)
	if err != nil {
		json.NewEncoder(conn).Encode(answer{Error: err.Error()})
		return
	}
	defer in.release()
	// A request in hand is answered, but not after a wait for an approval.
	ctx, cancel := WithPulse(context.WithoutCancel(serving), func() error {
		conn.SetDeadline(time.Now().Add(ioTimeout))
		_, err := io.WriteString(conn, " ")
		return errors.Join(err, serving.Err())
	})
	defer cancel()
	for {
		a, err := s.answer(ctx, in)
		if err != nil {
			a = answer{Error: err.Error()}
		}
		conn.SetDeadline(time.Now().Add(ioTimeout))
		// A client that gets no answer fails closed.
		if json.NewEncoder(conn).Encode(a) != nil || a.Reply == nil {
			return
		}
		keep := context.AfterFunc(serving, func() { conn.Close() })
		if more := in.awaitNext(); !keep() || !more {
			return
		}
		conn.SetDeadline(time.Now().Add(ioTimeout))
	}
}

func (s *Server) answer(ctx context.Context, in *share) (_ answer, err error) {
	defer recoverAs(&err)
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
	var req Request
	if err := in.decode(&req); err != nil {
		return answer{}, err
	}
	if err := s.load.admit(req.Session); err != nil {
		return answer{}, err
	}
	reply, err := s.Handler.Inspect(ctx, req)
	return answer{Reply: &reply}, err
}

// recoverAs turns a panic into an error. It must be deferred. Only the runtime's
// own messages are passed on, since any other value could quote an event.
func recoverAs(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	if _, ok := cause.(runtime.Error); !ok {
		cause = fmt.Sprintf("panic with a %T", cause)
	}
	*err = fmt.Errorf("a bug in Cordon: %v", cause)
	fmt.Fprintf(os.Stderr, "%v\n%s", *err, debug.Stack())
}
