//go:build unix

package process

import (
	"os/exec"
	"syscall"
)

// Detach gives cmd a session with no terminal, which ends as a whole if cmd is cancelled.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
