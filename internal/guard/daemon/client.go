package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
)

// SocketVariable names the socket of a server that someone else looks after.
// If it is set, hooks use that socket alone and never start a daemon.
const SocketVariable = "CORDON_SOCKET"

// InSandbox reports whether this process runs under "cordon run", whose supervisor is its server.
func InSandbox() bool { return os.Getenv(SocketVariable) != "" }

// Client is the Handler for a hook or a proxy. It sends requests to the supervisor
// whose sandbox it is in, or to the server that the user has connected to, or else
// to the user's daemon, which it starts if need be.
type Client struct {
	Dirs config.Dirs
	// Environ gives the environment for a new daemon. Nil passes on this process's.
	Environ func() []string
}

// Inspect returns one decision for each event of req, or an error.
func (c Client) Inspect(ctx context.Context, req guard.Request) (reply guard.Reply, err error) {
	var server config.Server
	if !InSandbox() { // where the user's files are out of reach
		if server, err = c.Dirs.Server(); err != nil {
			return guard.Reply{}, err
		}
	}
	if req.Missed = c.hasMissed(req.Session); server.URL != "" {
		reply, err = c.inspectAt(ctx, server, req)
	} else {
		reply, err = c.inspectHere(ctx, req)
	}
	if err == nil && req.Missed && req.HasUserPrompt() {
		c.clearMissed(req.Session)
	}
	return reply, err
}

func (c Client) inspectHere(ctx context.Context, req guard.Request) (guard.Reply, error) {
	self, err := thisProgram()
	if err != nil {
		return guard.Reply{}, err
	}
	req.Deadline, _ = ctx.Deadline()
	message, err := appendLine(nil, question{Protocol: protocol, Op: opInspect, Built: self.info.ModTime()})
	if err == nil {
		message, err = appendLine(message, req)
	}
	if err != nil {
		return guard.Reply{}, err
	}
	if len(message) > guard.MaxRequest {
		return guard.Reply{}, guard.ErrTooLarge
	}
	a, err := c.deliver(ctx, self, message)
	switch {
	case err != nil:
		return guard.Reply{}, err
	case a.Error != "":
		return guard.Reply{}, errors.New(a.Error)
	case a.Reply == nil || len(a.Reply.Decisions) != len(req.Events):
		return guard.Reply{}, errors.New("the daemon's reply is incomplete")
	}
	return *a.Reply, nil
}

// deliver tries again when a daemon retires or dies. That can record an event
// twice, which is harmless. It gives up early on an event that kills daemons.
func (c Client) deliver(ctx context.Context, self program, message []byte) (answer, error) {
	const maxHangUps = 3
	for hangUps := 0; ; {
		conn, err := c.connect(ctx, self)
		if err != nil {
			return answer{}, err
		}
		a, err := ask(ctx, conn, message)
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
	case InSandbox():
		return nil, fmt.Errorf("%s: %w", SocketVariable, err)
	}
	return c.start(ctx, self)
}

// ask is an exchange with a server of this user's. It closes conn.
func ask(ctx context.Context, conn net.Conn, message []byte) (answer, error) {
	defer conn.Close()
	if _, err := checkPeer(conn); err != nil {
		return answer{}, err
	}
	return exchange(ctx, conn, message)
}

// exchange sends message and reads the answer. If ctx ends first, it closes conn.
func exchange(ctx context.Context, conn net.Conn, message []byte) (a answer, err error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// A server may answer and hang up before it has read everything, so a failed
	// write shows only as a missing answer.
	conn.Write(message)
	err = json.NewDecoder(heartbeatReader{conn, ctx}).Decode(&a)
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

// heartbeatReader reads a server's answer, and counts each piece as a heartbeat.
type heartbeatReader struct {
	io.Reader
	ctx context.Context
}

func (r heartbeatReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		guard.Heartbeat(r.ctx)
	}
	return n, err
}
