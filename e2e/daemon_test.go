//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
)

// daemon speaks to the daemon that this machine's hooks started.
func (m *machine) daemon() daemon.Client {
	return daemon.Client{Dirs: config.Dirs{Config: m.cordonHome, State: filepath.Join(m.cordonHome, "state")}}
}

func (m *machine) stopDaemon() {
	// The test's own context has ended by the time of its clean-up.
	if err := m.daemon().Stop(context.Background()); err != nil && !errors.Is(err, daemon.ErrNotRunning) {
		m.t.Error(err)
	}
}

// killDaemon gives the daemon no chance to save anything, and waits until it
// no longer answers.
func (m *machine) killDaemon() error {
	ctx, cancel := context.WithTimeout(m.t.Context(), timeLimit)
	defer cancel()
	status, err := m.daemon().Status(ctx)
	if err != nil {
		return err
	}
	if status.PID <= 1 {
		return fmt.Errorf("the daemon gives its process id as %d", status.PID)
	}
	if err := syscall.Kill(status.PID, syscall.SIGKILL); err != nil {
		return err
	}
	for !errors.Is(err, daemon.ErrNotRunning) {
		time.Sleep(10 * time.Millisecond)
		_, err = m.daemon().Status(ctx)
	}
	return ctx.Err()
}
