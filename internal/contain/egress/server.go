package egress

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxHeaderBytes = 128 << 10
	headerTimeout  = 2 * time.Minute
	idleTimeout    = 10 * time.Minute // between two requests
)

// serveHTTP serves the requests of one connection and returns when it has ended.
func (p *Proxy) serveHTTP(conn net.Conn, handle http.HandlerFunc) {
	defer conn.Close()
	listener := &oneConn{conn: conn, ended: make(chan struct{})}
	var hijacked atomic.Bool
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				if hijacked.Load() {
					listener.Close()
				}
			}()
			handle(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateHijacked:
				hijacked.Store(true)
			case http.StateClosed:
				listener.Close()
			}
		},
		BaseContext:       func(net.Listener) context.Context { return p.ctx },
		Protocols:         new(http.Protocols),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.New(io.Discard, "", 0), // the terminal is the agent's
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Serve(listener)
}

// oneConn is a listener that accepts one connection and then waits to be closed.
type oneConn struct {
	conn     net.Conn
	accepted bool
	ended    chan struct{}
	once     sync.Once
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.ended
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error {
	l.once.Do(func() { close(l.ended) })
	return nil
}

func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
