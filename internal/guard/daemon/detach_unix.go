//go:build unix

package daemon

import "syscall"

// detached keeps the terminal's signals, and those for the hook's process
// group, from reaching the daemon.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
