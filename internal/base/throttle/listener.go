package throttle

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

// A refusal uses a file descriptor too. Past maxRefusals at once, connections are closed without an answer.
const (
	maxRefusals    = 128
	refusalTimeout = time.Second
)

// Listener returns l for an HTTP server that keeps at most limit connections open.
// A further one is answered with 503 and closed. With a config, all speak TLS.
func Listener(l net.Listener, limit int, config *tls.Config) net.Listener {
	return &listener{Listener: l, config: config, open: make(slots, limit), refusing: make(slots, maxRefusals)}
}

type listener struct {
	net.Listener
	config         *tls.Config
	open, refusing slots
}

type slots chan struct{}

func (s slots) take() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) release() { <-s }

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		switch {
		case err != nil:
			return nil, err
		case l.open.take():
			conn = &countedConn{conn, sync.OnceFunc(l.open.release)}
			if l.config != nil {
				conn = tls.Server(conn, l.config)
			}
			return conn, nil
		case l.refusing.take():
			go l.refuse(conn)
		default:
			conn.Close()
		}
	}
}

func (l *listener) refuse(conn net.Conn) {
	defer l.refusing.release()
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(refusalTimeout))
	if l.config != nil {
		config := l.config.Clone()
		config.NextProtos = nil // so that the client speaks HTTP/1.1
		conn = tls.Server(conn, config)
	}
	// Clients discard an answer that comes before their request.
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return
	}
	why := fmt.Sprintf("Cordon has %d connections open, which is its limit: try again in a moment\n", cap(l.open))
	fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\n"+
		"Content-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n\r\n%s", len(why), why)
	io.Copy(io.Discard, conn) // closing with a request unread would reset the connection, and lose the answer
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal of a request that it has not read to the end.
func (c *countedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
