package network

import (
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/notify"
)

const (
	// maxWaiting bounds the supervisor's threads: each blocking connect holds one.
	maxWaiting = 2048
	// errRestart is the kernel's ERESTARTSYS. On its way to the signal handler it
	// becomes EINTR or a new call, as SA_RESTART says.
	errRestart = unix.Errno(512)
)

// await runs connect as the caller's socket asks. A blocking one waits in short
// spells, since no signal wakes the caller before it has an answer, and nothing
// wakes the supervisor when the caller dies.
func (n *Network) await(c *notify.Call, s socket, connect func() error) error {
	flags, err := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	defer n.waiting.Add(-1)
	if n.waiting.Add(1) > maxWaiting {
		return unix.EAGAIN
	}
	if flags&unix.O_NONBLOCK != 0 || s.kind == unix.SOCK_DGRAM {
		return connect()
	}
	timeout, err := unix.GetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO)
	if err != nil {
		return err
	}
	defer unix.SetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, timeout)
	spell := unix.NsecToTimeval(int64(20 * time.Millisecond))
	if err := unix.SetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &spell); err != nil {
		return err
	}
	unfinished := unix.EINPROGRESS
	if s.family == unix.AF_UNIX {
		unfinished = unix.EAGAIN
	}
	signals := signalWatch{call: c}
	for start, limit := time.Now(), time.Duration(timeout.Nano()); ; {
		switch err := connect(); {
		case err != unfinished && err != unix.EALREADY && err != unix.EINTR:
			return err
		case limit > 0 && time.Since(start) >= limit, !c.Valid():
			return unfinished
		case signals.due():
			if limit > 0 {
				return unix.EINTR // a call with a timeout is never restarted
			}
			return errRestart
		}
	}
}

// A signalWatch tells when a waiting thread has a signal to handle.
type signalWatch struct {
	call   *notify.Call
	shared uint64 // pending for the whole process at the last look
}

func (w *signalWatch) due() bool {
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
	process, err := w.call.Process()
	return err == nil && process == w.call.Pid
}

func (w *signalWatch) set(field string) uint64 {
	text, _ := w.call.Status(field)
	set, _ := strconv.ParseUint(text, 16, 64)
	return set
}
