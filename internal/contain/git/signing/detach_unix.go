//go:build unix

package signing

import (
	"os/exec"
	"syscall"
)

// detach gives cmd a session with no terminal, which ends as a whole if cmd is cancelled.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
