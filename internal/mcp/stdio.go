package mcp

import (
	"bufio"
	"bytes"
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
	go func() {
		var inHand sync.WaitGroup
		readLines(in, func(line value, err error) {
			if err != nil {
				out.write(failure(nil, codeInvalid, err.Error()))
				return
			}
			from := &stdioClient{out: out, released: make(chan struct{}, 1)}
			inHand.Go(func() {
				defer from.release()
				if doc, requests := c.fromClient(ctx, line, from); doc != nil {
					server.send(doc, requests)
				}
			})
			select {
			case <-from.released:
			case <-time.After(patience):
			}
		})
		c.dropQuestions()
		inHand.Wait()
		server.finish()
	}()
	err := server.wait()
	why := err
	if why == nil {
		why = errors.New("it has ended")
	}
	c.fail(c.openRequests(), why, out.write)
	return err
}

type stdioClient struct {
	out      *lineWriter
	released chan struct{}
}

func (s *stdioClient) answer(m value) { s.out.write(m) }

func (s *stdioClient) ask(m value) {
	s.out.write(m)
	s.release()
}

// release lets the next message be read.
func (s *stdioClient) release() {
	select {
	case s.released <- struct{}{}:
	default:
	}
}

// lineWriter writes whole messages, for several goroutines.
type lineWriter struct {
	mu sync.Mutex
	w  io.Writer
}

// write ignores a failure: a peer that is gone shows as the end of its output.
func (l *lineWriter) write(doc value) {
	line := append(append(make([]byte, 0, len(doc)+1), oneLine(doc)...), '\n')
	l.mu.Lock()
	defer l.mu.Unlock()
	l.w.Write(line)
}

// readLines calls each with every line of r that is not blank, or with
// errTooLarge in its place.
func readLines(r io.Reader, each func(value, error)) {
	in := bufio.NewReaderSize(r, 128<<10)
	for {
		line, err := readLine(in)
		if err == errTooLarge {
			each(nil, err)
			continue
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 {
			each(line, nil)
		}
		if err != nil {
			return
		}
	}
}

// readLine reads up to a line feed. It skips a line that is too large.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for size := 0; ; {
		part, err := in.ReadSlice('\n')
		if size += len(part); size <= MaxMessage {
			line = append(line, part...)
		}
		switch {
		case err == bufio.ErrBufferFull:
		case size > MaxMessage:
			return nil, errTooLarge
		default:
			return line, err
		}
	}
}
