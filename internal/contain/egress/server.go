package egress

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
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
	ctx, end := context.WithCancel(context.Background())
	defer end()
	var hijacked atomic.Bool
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				if hijacked.Load() {
					end()
				}
			}()
			handle(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateHijacked:
				hijacked.Store(true)
			case http.StateClosed:
				end()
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
	server.Serve(&oneConn{conn: conn, ended: ctx.Done()})
}

// oneConn is a listener that accepts one connection and then waits for it to end.
type oneConn struct {
	conn     net.Conn
	accepted bool
	ended    <-chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.ended
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error { return nil }

func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
