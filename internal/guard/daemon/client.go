package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/cordon/cordon/internal/guard/config"
)

// SocketVariable names the socket of a server that someone else looks after.
// If it is set, hooks use that socket alone and never start a daemon.
const SocketVariable = "CORDON_SOCKET"

// Client is the Handler for a hook or a proxy. It sends requests to the supervisor
// whose sandbox it is in, or to the server that the user has connected to, or else
// to the user's daemon, which it starts if need be.
type Client struct {
	Dirs config.Dirs
	// Environ gives the environment for a new daemon. Nil passes on this process's.
	Environ func() []string
}

// Inspect returns one decision for each event of req, or an error.
func (c Client) Inspect(ctx context.Context, req Request) (reply Reply, err error) {
	if os.Getenv(SocketVariable) != "" { // in a sandbox, the state folder is out of reach
		return c.inspectHere(ctx, req)
	}
	server, err := c.Dirs.Server()
	if err != nil {
		return Reply{}, err
	}
	if req.Missed = c.hasGap(req.Session); server.URL != "" {
		reply, err = c.inspectAt(ctx, server, req)
	} else {
		reply, err = c.inspectHere(ctx, req)
	}
	if err == nil && req.Missed && req.hasUserPrompt() {
		c.closeGap(req.Session)
	}
	return reply, err
}

func (c Client) inspectHere(ctx context.Context, req Request) (Reply, error) {
	self, err := thisProgram()
	if err != nil {
		return Reply{}, err
	}
	req.Deadline, _ = ctx.Deadline()
	message, err := appendLine(nil, question{Protocol: protocol, Op: opInspect, Built: self.info.ModTime()})
	if err == nil {
		message, err = appendLine(message, req)
	}
	if err != nil {
		return Reply{}, err
	}
	if len(message) > MaxRequest {
		return Reply{}, ErrTooLarge
	}
	a, err := c.deliver(ctx, self, message)
	switch {
	case err != nil:
		return Reply{}, err
	case a.Error != "":
		return Reply{}, errors.New(a.Error)
	case a.Reply == nil || len(a.Reply.Decisions) != len(req.Events):
		return Reply{}, errors.New("the daemon's reply is incomplete")
	}
	return *a.Reply, nil
}

// deliver tries again when a daemon retires or dies. That can record an event
// twice, which is harmless. It gives up early on an event that kills daemons.
func (c Client) deliver(ctx context.Context, self program, message []byte) (answer, error) {
	if conn := idle.take(c.socket()); conn != nil {
		if a, err := c.ask(ctx, conn, message); err == nil && !a.Retiring {
			return a, nil
		} // or else the daemon has hung up meanwhile
	}
	const maxHangUps = 3
	for hangUps := 0; ; {
		conn, err := c.connect(ctx, self)
		if err != nil {
			return answer{}, err
		}
		a, err := c.ask(ctx, conn, message)
		if err == nil && !a.Retiring {
			return a, nil
		}
		if err != nil {
			if hangUps++; hangUps > maxHangUps {
				return answer{}, fmt.Errorf("no answer from the daemon: %w", err)
			}
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return answer{}, err
		}
	}
}

func (c Client) socket() string { return cmp.Or(os.Getenv(SocketVariable), socketPath(c.Dirs)) }

func (c Client) connect(ctx context.Context, self program) (net.Conn, error) {
	conn, err := dial(ctx, c.socket())
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil: // which says nothing about the daemon
		return nil, context.Cause(ctx)
	case os.Getenv(SocketVariable) != "":
		return nil, fmt.Errorf("%s: %w", SocketVariable, err)
	}
	return c.start(ctx, self)
}

// ask is an exchange with a server of this user's, after which conn is kept for the next request, or closed.
func (c Client) ask(ctx context.Context, conn net.Conn, message []byte) (a answer, err error) {
	if _, err = checkPeer(conn); err == nil {
		a, err = exchange(ctx, conn, message)
	}
	if err != nil || a.Reply == nil || ctx.Err() != nil || !idle.keep(c.socket(), conn) {
		conn.Close()
	}
	return a, err
}

// exchange sends message and reads the answer. If ctx ends first, it closes conn.
func exchange(ctx context.Context, conn net.Conn, message []byte) (a answer, err error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// A server may answer and hang up before it has read everything, so a failed
	// write shows only as a missing answer.
	conn.Write(message)
	err = json.NewDecoder(pulseReader{conn, ctx}).Decode(&a)
	return a, err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
