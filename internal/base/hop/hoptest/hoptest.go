// Package hoptest serves HTTP over pipes, so that tests of stalled peers can run
// on the clock of testing/synctest.
package hoptest

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"
)

// Listener accepts the pipes that its Dial makes.
type Listener struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

// Listen returns a Listener that is closed when the test ends.
func Listen(t testing.TB) *Listener {
	l := &Listener{conns: make(chan net.Conn), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	t.Cleanup(l.close)
	return l
}

// Serve returns a Listener on which handler answers.
func Serve(t testing.TB, handler http.HandlerFunc) *Listener {
	l, server := Listen(t), &http.Server{Handler: handler}
	go server.Serve(l)
	t.Cleanup(func() { server.Close() })
	return l
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.close()
	return nil
}

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

// Dial returns a client's end of a new connection.
func (l *Listener) Dial() net.Conn {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
	case <-l.closed:
		far.Close()
	}
	return near
}

// Transport leads every request to l.
func (l *Listener) Transport() *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return l.Dial(), nil }}
}

// Ask sends text, and returns all that is said until the connection ends or a day has passed.
func Ask(c net.Conn, text string) string {
	defer c.Close()
	go io.WriteString(c, text)
	c.SetReadDeadline(time.Now().Add(24 * time.Hour))
	said, _ := io.ReadAll(c)
	return string(said)
}
