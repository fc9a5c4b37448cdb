package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/guard/config"
)

// ErrNotRunning is the error for a question to a daemon that does not run.
var ErrNotRunning = errors.New("the daemon is not running")

func socketPath(d config.Dirs) string { return filepath.Join(d.State, "daemon.sock") }

// lifeLock is held by the daemon while it lives. The kernel releases it, so it
// is never stale.
func lifeLock(d config.Dirs) *flock.Flock { return flock.New(filepath.Join(d.State, "daemon.lock")) }

// start returns a connection to a new daemon. Of many hooks that arrive at once,
// one starts it and the others wait.
func (c Client) start(ctx context.Context, self program) (net.Conn, error) {
	if err := c.Dirs.MakeState(); err != nil {
		return nil, fmt.Errorf("cannot start the daemon: %w", err)
	}
	turn := flock.New(filepath.Join(c.Dirs.State, "start.lock"))
	defer turn.Close()
	var exited <-chan error
	for delay := time.Millisecond; ; delay = min(delay*5/4, 50*time.Millisecond) {
		myTurn, err := turn.TryLock()
		if conn, err := dial(ctx, socketPath(c.Dirs)); err == nil {
			return conn, nil
		}
		if myTurn && exited == nil {
			exited, err = c.spawn(self)
		}
		select {
		case err = <-exited:
			exited = nil // without an error it served, and has already been retired
		default:
		}
		if err := cmp.Or(err, pause(ctx, delay)); err != nil {
			return nil, fmt.Errorf("cannot start the daemon: %w", err)
		}
	}
}

// spawn starts a daemon. If it ends, the channel gives its last words.
func (c Client) spawn(self program) (<-chan error, error) {
	path := filepath.Join(c.Dirs.State, "daemon.log")
	if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 {
		os.Remove(path)
	}
	log, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	offset, _ := log.Seek(0, io.SeekEnd)

	cmd := exec.Command(self.path, "daemon", "serve", "--config", c.Dirs.Config, "--state", c.Dirs.State)
	cmd.Dir = string(filepath.Separator)
	cmd.Stderr = log // a pipe of the hook's would keep the agent waiting
	var fault strings.Builder
	cmd.Stdout = &fault // on a full disk, the log cannot say so
	cmd.SysProcAttr = detached()
	if c.Environ != nil {
		cmd.Env = c.Environ()
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		if text, _ := os.ReadFile(path); err != nil && int64(len(text)) > offset {
			fault.Write(text[offset:]) // as of a crash
		}
		if line, _, _ := strings.Cut(fault.String(), "\n"); err != nil && line != "" {
			err = errors.New(line)
		}
		exited <- err
	}()
	return exited, nil
}

const controlTimeout = 3 * time.Second

// control sends op to the daemon, and also says which process that is.
func (c Client) control(ctx context.Context, op operation) (answer, peer, error) {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	conn, err := dial(ctx, socketPath(c.Dirs))
	if err != nil {
		return answer{}, peer{}, ErrNotRunning
	}
	defer conn.Close()
	who, err := checkPeer(conn)
	if err != nil {
		return answer{}, who, err
	}
	message, _ := appendLine(nil, question{Protocol: protocol, Op: op})
	a, err := exchange(ctx, conn, message)
	return a, who, err
}

// Status describes the daemon, without starting one.
func (c Client) Status(ctx context.Context) (Status, error) {
	a, _, err := c.control(ctx, opStatus)
	switch {
	case a.Status != nil:
		return *a.Status, nil
	case errors.Is(err, ErrNotRunning):
		return Status{}, err
	}
	return Status{}, errors.New(`the daemon does not answer: end it with "cordon daemon stop"`)
}

// Stop ends the daemon and waits until it is gone. One that hangs is killed,
// which loses nothing that it has acknowledged.
func (c Client) Stop(ctx context.Context) error {
	_, who, err := c.control(ctx, opStop)
	if errors.Is(err, ErrNotRunning) || err == nil && c.gone(ctx, who) {
		return err
	}
	if who.pid > 0 {
		if process, err := os.FindProcess(who.pid); err == nil {
			process.Kill()
		}
	}
	if !c.gone(ctx, who) {
		return fmt.Errorf("the daemon does not stop: end the process that holds %s", lifeLock(c.Dirs).Path())
	}
	return nil
}

// gone waits until the daemon old has ended, or another has taken its place.
func (c Client) gone(ctx context.Context, old peer) bool {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout+time.Second)
	defer cancel()
	lock := lifeLock(c.Dirs)
	defer lock.Close()
	for pause(ctx, 5*time.Millisecond) == nil {
		if free, err := lock.TryLock(); free || errors.Is(err, fs.ErrNotExist) {
			return true
		}
		if conn, err := dial(ctx, socketPath(c.Dirs)); err == nil {
			now, err := checkPeer(conn)
			conn.Close()
			if err == nil && now != old {
				return true
			}
		}
	}
	return false
}
