package mcp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"
)

// maxQueueDelay is how long the client's next message waits behind one that is being
// judged. Order is kept, but a call that waits for approval must not stop the rest.
const maxQueueDelay = 2 * time.Second

// upstream is the server's side of a proxy whose client is on standard input and output.
type upstream interface {
	// send delivers a document that holds these requests.
	send(doc value, requests []*request)
	// finish says that nothing more will be sent.
	finish()
	// wait returns once the server has ended, with an error if it failed.
	wait() error
}

// serveStdio relays between the client on in and a server, until one is gone.
func (c *conversation) serveStdio(ctx context.Context, in io.Reader, out *lineWriter, server upstream) error {
	go func() {
		c.readClient(ctx, in, out, server)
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

// readClient relays the client's messages, and returns when all have been handled.
func (c *conversation) readClient(ctx context.Context, in io.Reader, out *lineWriter, server upstream) {
	var handlers sync.WaitGroup
	for line, err := range lines(in) {
		if err != nil {
			out.write(failure(nil, codeInvalid, err.Error()))
			continue
		}
		turn, readNext := context.WithTimeout(context.Background(), maxQueueDelay)
		handlers.Go(func() {
			defer readNext()
			if doc, requests := c.fromClient(ctx, line, stdioClient{out, readNext}); doc != nil {
				server.send(doc, requests)
			}
		})
		<-turn.Done()
	}
	c.dropQuestions()
	handlers.Wait()
}

// stdioClient is the client while one of its messages is handled.
type stdioClient struct {
	out      *lineWriter
	readNext func()
}

func (s stdioClient) answer(m value) { s.out.write(m) }

func (s stdioClient) ask(m value) {
	s.out.write(m)
	s.readNext() // which may be the answer
}
