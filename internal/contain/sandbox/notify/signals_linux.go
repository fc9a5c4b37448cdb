package notify

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrRestart is the kernel's ERESTARTSYS: on the way to the signal's handler it
// becomes EINTR or a new attempt, as the caller's sigaction says.
const ErrRestart = unix.Errno(512)

// A SignalWatch tells when a waiting thread has a signal to handle.
type SignalWatch struct {
	Call   *Call
	shared uint64 // pending for the whole process at the last check
}

// Due reports whether a signal would have interrupted the wait in the kernel. Call it repeatedly.
func (w *SignalWatch) Due() bool {
	pid := w.Call.Pid
	blocked := SignalSet(pid, "SigBlk")
	if SignalSet(pid, "SigPnd")&^blocked != 0 {
		return true
	}
	// The kernel delivers a process's signal to its main thread if it can. A signal that went to another
	// thread is gone by the second check.
	before := w.shared
	w.shared = SignalSet(pid, "ShdPnd") &^ blocked
	if before&w.shared == 0 {
		return false
	}
	process, err := w.Call.Process()
	return err == nil && process == pid
}

// SignalSet returns a set of signals from a thread's /proc status, such as "SigBlk".
func SignalSet(pid int, field string) uint64 {
	text, _ := StatusOf(pid, field)
	set, _ := strconv.ParseUint(text, 16, 64)
	return set
}
