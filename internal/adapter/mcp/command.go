package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/base/hop"
)

// exitGrace is how long a server has to exit before the next, stronger signal.
const exitGrace = 3 * time.Second

// ServeCommand starts a server and relays between it and the client on in and out. It returns when the
// server has ended, with an error if it failed.
func (p *Proxy) ServeCommand(ctx context.Context, in io.Reader, out io.Writer, cmd *exec.Cmd) error {
	s := &process{conversation: p.newConversation(), cmd: cmd, client: &lineWriter{w: out}, drained: make(chan struct{})}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	if err := s.start(); err != nil {
		return fmt.Errorf("cannot start the server: %w", err)
	}
	go s.relay(ctx)
	return s.serveStdio(ctx, in, s.client, s)
}

// process is a server on standard input and output.
type process struct {
	*conversation
	cmd *exec.Cmd
	// stop ends the process.
	ctx  context.Context
	stop context.CancelCauseFunc

	stdin          io.Closer
	stdout         *os.File
	server, client *lineWriter
	// drained is closed at the end of stdout. busy is set while a line is being handled.
	drained  chan struct{}
	busy     atomic.Bool
	finished atomic.Bool
}

func (s *process) start() error {
	stdin, err := s.cmd.StdinPipe()
	if err != nil {
		return err
	}
	// With StdoutPipe, Wait would discard the server's last output.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	s.stdin, s.stdout, s.server = stdin, stdout, &lineWriter{w: stdin}
	s.cmd.Stdout, s.cmd.Stderr, s.cmd.WaitDelay = theirs, s.Log, time.Second
	if err := s.cmd.Start(); err != nil {
		stdout.Close()
		return err
	}
	return nil
}

func (s *process) relay(ctx context.Context) {
	defer close(s.drained)
	refuse := s.async(s.write)
	for line, err := range lines(s.stdout) {
		s.busy.Store(true)
		if err != nil { // there is no telling which request it answers
			s.fail(s.openRequests(), err, s.client.write)
		} else if doc := s.fromServer(ctx, line, refuse); doc != nil {
			s.client.write(doc)
		}
		s.busy.Store(false)
	}
}

var errStalled = errors.New("it has stopped reading its input")

func (s *process) write(doc value) {
	defer time.AfterFunc(cmp.Or(s.writeTimeout, hop.WriteTimeout), func() { s.stop(errStalled) }).Stop()
	s.server.write(doc)
}

func (s *process) send(doc value, _ []*request) { s.write(doc) }

// finish closes the server's input, and stops the server if it does not exit.
func (s *process) finish() {
	s.finished.Store(true)
	s.stdin.Close()
	go func() {
		s.awaitAnswers(s.ctx)
		if sleep(s.ctx, exitGrace) {
			s.stop(nil)
		}
	}()
}

func (s *process) wait() error {
	defer s.stdout.Close()
	exited := make(chan error, 1)
	go func() { exited <- s.cmd.Wait() }()
	var err error
	select {
	case err = <-exited:
	case <-s.ctx.Done():
		if s.terminate(exited); context.Cause(s.ctx) == errStalled {
			err = errStalled
		}
	case <-s.drained:
		select {
		case err = <-exited:
		case <-time.After(time.Second):
			s.terminate(exited)
			if !s.finished.Load() {
				err = errors.New("it closed its output")
			}
		}
	}
	s.drain()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("the server ended: %w", err)
	}
	return nil
}

func (s *process) terminate(exited <-chan error) {
	s.stdin.Close()
	s.cmd.Process.Signal(syscall.SIGTERM)
	defer time.AfterFunc(exitGrace, func() { s.cmd.Process.Kill() }).Stop()
	<-exited
}

// drain waits for what the server wrote before it exited. The pipe need not
// end, since a child of the server may still hold it.
func (s *process) drain() {
	const quiet = 200 * time.Millisecond
	for end := time.Now().Add(decideTimeout); time.Now().Before(end); {
		select {
		case <-s.drained:
			return
		case <-time.After(quiet):
			if !s.busy.Load() {
				return
			}
		}
	}
}

// awaitAnswers waits a while for the open requests, after the client has finished.
func (c *conversation) awaitAnswers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, decideTimeout)
	defer cancel()
	for _, r := range c.openRequests() {
		if r.method != "subscriptions/listen" { // which never ends
			select {
			case <-r.ctx.Done():
			case <-ctx.Done():
			}
		}
	}
}

// sleep reports whether all of d has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
