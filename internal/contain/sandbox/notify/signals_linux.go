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
	shared uint64 // pending for the whole process at the last look
}

// Due reports whether a signal would have ended the wait in the kernel. Ask it again and again.
func (w *SignalWatch) Due() bool {
	blocked := w.set("SigBlk")
	if w.set("SigPnd")&^blocked != 0 {
		return true
	}
	// The kernel gives a process's signal to its main thread if it can. One
	// given to another thread is gone by the second look.
	before := w.shared
	w.shared = w.set("ShdPnd") &^ blocked
	if before&w.shared == 0 {
		return false
	}
	process, err := w.Call.Process()
	return err == nil && process == w.Call.Pid
}

func (w *SignalWatch) set(field string) uint64 {
	text, _ := w.Call.Status(field)
	set, _ := strconv.ParseUint(text, 16, 64)
	return set
}
