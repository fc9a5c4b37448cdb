package egress

import (
	"context"
	"net"
	"sync"
)

// TLS reads and writes one record of 16 KB at a time, and the system calls for
// that cost more than the cipher. So a download is read ahead in large pieces,
// and the records made from one piece go to the client together. Nothing is
// delayed: all that is held goes out before the proxy waits for the server.

const (
	// large is the size of a read or a write that is taken for part of a download.
	large     = 4 << 10
	batchSize = 256 << 10
	// maxBatches bounds the memory. Further downloads go a record at a time.
	maxBatches = 64
)

// batches lends out buffers.
type batches struct {
	mu   sync.Mutex
	lent int
	idle sync.Pool
}

// borrow returns an empty buffer, or nil if all are in use.
func (b *batches) borrow() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lent == maxBatches {
		return nil
	}
	b.lent++
	if buffer, ok := b.idle.Get().(*[batchSize]byte); ok {
		return buffer[:0]
	}
	return make([]byte, 0, batchSize)
}

func (b *batches) giveBack(buffer []byte) {
	if buffer != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.lent--
		b.idle.Put((*[batchSize]byte)(buffer[:batchSize]))
	}
}

// batchedClient is a client's connection, below TLS.
type batchedClient struct {
	*stream
	buffers *batches

	mu   sync.Mutex
	open bool
	held []byte // borrowed once a batch has a large write
	err  error
}

// batch holds writes back until end is called or a batchedServer is read. In
// between, the caller must wait for nothing else.
func (c *batchedClient) batch() (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.open = false
		c.flush()
	}
}

func (c *batchedClient) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.held)+len(b) > cap(c.held) {
		if c.flush(); c.open && len(b) >= large {
			c.held = c.buffers.borrow()
		}
	}
	switch {
	case c.err != nil:
		return 0, c.err
	case len(b) > cap(c.held):
		return c.stream.Write(b)
	}
	c.held = append(c.held, b...)
	return len(b), nil
}

func (c *batchedClient) flush() {
	if len(c.held) > 0 {
		_, c.err = c.stream.Write(c.held)
	}
	c.buffers.giveBack(c.held)
	c.held = nil
}

// dialFunc is the type of http.Transport.DialContext.
type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// servers makes the connections that dial returns batchedServers of c.
func (c *batchedClient) servers(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &batchedServer{Conn: conn, client: c}, nil
	}
}

// batchedServer is a connection, below TLS, whose replies go to client.
type batchedServer struct {
	net.Conn
	client *batchedClient

	mu     sync.Mutex // held while reading
	buffer []byte     // borrowed while unread is not empty
	unread []byte
	// flowing says that the last read was large, so that the next is likely to be.
	flowing bool
}

func (s *batchedServer) Read(b []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unread) == 0 {
		s.client.mu.Lock()
		s.client.flush()
		s.client.mu.Unlock()
		if s.flowing {
			s.buffer = s.client.buffers.borrow()
		}
		if s.buffer == nil {
			n, err = s.Conn.Read(b)
			s.flowing = n >= large
			return n, err
		}
		n, err = s.Conn.Read(s.buffer[:batchSize])
		if s.unread, s.flowing = s.buffer[:n], n >= large; n > 0 {
			err = nil // the next read meets it again
		}
	}
	n = copy(b, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		s.release()
	}
	return n, err
}

func (s *batchedServer) release() {
	s.client.buffers.giveBack(s.buffer)
	s.buffer, s.unread = nil, nil
}

func (s *batchedServer) Close() error {
	err := s.Conn.Close()
	go func() { // a read may be held up by the client
		s.mu.Lock()
		defer s.mu.Unlock()
		s.release()
	}()
	return err
}
