package daemon

import (
	"net"
	"sync"
)

// idle holds this process's connections between requests. Making one costs both
// sides about as much as judging a call does.
var idle idleConnections

const maxIdle = 4

type idleConnections struct {
	mu     sync.Mutex
	socket string // that all of conns lead to
	conns  []net.Conn
}

// take returns a connection that was good when it was last used, or nil.
func (c *idleConnections) take(socket string) (conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.conns) - 1; last >= 0 && socket == c.socket {
		conn, c.conns = c.conns[last], c.conns[:last]
	}
	return conn
}

// keep reports whether there was room for conn.
func (c *idleConnections) keep(socket string, conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if socket != c.socket {
		for _, other := range c.conns {
			other.Close()
		}
		c.socket, c.conns = socket, nil
	}
	if len(c.conns) == maxIdle {
		return false
	}
	c.conns = append(c.conns, conn)
	return true
}
