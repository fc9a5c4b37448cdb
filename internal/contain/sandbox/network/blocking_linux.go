package network

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// maxWaiting bounds the supervisor's threads: each blocking connect holds one.
const maxWaiting = 2048

// runConnect calls connect, blocking or not as the caller's socket is set. It blocks for a short
// interval at a time, since no signal wakes the caller before it has an answer, and nothing wakes the
// supervisor when the caller dies.
func (n *Network) runConnect(c *notify.Call, s socket, connect func() error) error {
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
	interval := unix.NsecToTimeval(int64(20 * time.Millisecond))
	if err := unix.SetsockoptTimeval(s.fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &interval); err != nil {
		return err
	}
	unfinished := unix.EINPROGRESS
	if s.family == unix.AF_UNIX {
		unfinished = unix.EAGAIN
	}
	signals := notify.SignalWatch{Call: c}
	for start, limit := time.Now(), time.Duration(timeout.Nano()); ; {
		switch err := connect(); {
		case err != unfinished && err != unix.EALREADY && err != unix.EINTR:
			return err
		case limit > 0 && time.Since(start) >= limit, !c.Valid():
			return unfinished
		case signals.Due():
			if limit > 0 {
				return unix.EINTR // a call with a timeout is never restarted
			}
			return notify.ErrRestart
		}
	}
}
