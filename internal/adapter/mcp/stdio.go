package mcp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"
)

// patience is how long the client's next message waits behind one that is being
// judged. Order is kept, but a call that waits for approval must not stop the rest.
const patience = 2 * time.Second

// upstream is a server, as a client on standard input and output needs it.
type upstream interface {
	// send delivers a document that holds these requests.
	send(doc value, requests []*request)
	// finish says that nothing more will be sent.
	finish()
	// wait returns once the server has nothing more to say, with the cause if that is a fault.
	wait() error
}

// serveStdio relays between the client on in and a server, until one is gone.
func (c *conversation) serveStdio(ctx context.Context, in io.Reader, out *lineWriter, server upstream) error {
	var (
		lines   = newLineReader(in)
		readers sync.WaitGroup
		read    func()
	)
	// One goroutine reads and relays, until a message holds it up and another takes over.
	read = func() {
		for line, err := range lines.all {
			if err != nil {
				out.write(failure(nil, codeInvalid, err.Error()))
				continue
			}
			from := &stdioClient{out: out, readOn: func() { readers.Go(read) }}
			timer := time.AfterFunc(patience, from.release)
			if doc, requests := c.fromClient(ctx, line, from); doc != nil {
				server.send(doc, requests)
			}
			if timer.Stop(); !from.keep() {
				return
			}
		}
		c.dropQuestions()
	}
	go func() {
		readers.Go(read)
		readers.Wait()
		server.finish()
	}()
	err := server.wait()
	told := make(chan struct{})
	go func() {
		defer close(told)
		c.fail(c.openRequests(), cmp.Or(err, errors.New("it has ended")), out.write)
	}()
	select {
	case <-told:
	case <-time.After(exitGrace): // the client does not read
	}
	return err
}

// stdioClient is the client, for the length of one of its messages.
type stdioClient struct {
	out    *lineWriter
	readOn func()
	// settled is done once it is known who reads the next message.
	settled sync.Once
}

func (s *stdioClient) answer(m value) { s.out.write(m) }

func (s *stdioClient) ask(m value) {
	s.out.write(m)
	s.release()
}

// release has another goroutine read the next message.
func (s *stdioClient) release() { s.settled.Do(s.readOn) }

// keep reports whether the next message is still the caller's to read.
func (s *stdioClient) keep() (kept bool) {
	s.settled.Do(func() { kept = true })
	return kept
}
