package notify

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's struct seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd.
type (
	request struct {
		id         uint64
		pid, flags uint32
		nr         int32
		arch       uint32
		ip         uint64
		args       [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
	addFD struct {
		id                          uint64
		flags, src, dst, dstOptions uint32
	}
)

// Serve answers the calls that arrive on listener, until the last process under
// the filter is gone or listener is closed. Of several traps for one call, the
// first that does not pass it on answers. A handler that may block stalls no
// other, and Serve does not wait for it. The filter must have been installed
// with WAIT_KILLABLE_RECV, or a signal could make a call take effect twice.
func Serve(listener *os.File, traps []Trap) error {
	conn, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	byNumber := map[int][]Trap{}
	for _, t := range traps {
		byNumber[t.Nr] = append(byNumber[t.Nr], t)
	}
	// From Linux 6.6, caller and supervisor can take turns on one processor,
	// which spares each call two wake-ups of another.
	_ = conn.Control(func(fd uintptr) {
		_ = unix.IoctlSetInt(int(fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	})
	return Unprivileged(func() error {
		for {
			c, err := receive(conn)
			if c == nil {
				return err
			}
			if traps := byNumber[c.Nr]; len(traps) > 0 {
				c.send(c.decide(traps, true))
			} else {
				c.send(Errno(unix.ENOSYS)) // the filter and the traps disagree
			}
		}
	})
}

// receive waits for a call. It returns nil, nil when no more can come.
func receive(conn syscall.RawConn) (*Call, error) {
	const noticeCloseMillis = 250
	for {
		// Older kernels never wake the ioctl when the last process exits.
		var fds [1]unix.PollFd
		var err error
		if conn.Control(func(fd uintptr) {
			fds[0] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
			_, err = unix.Poll(fds[:], noticeCloseMillis)
		}) != nil {
			return nil, nil
		}
		if fds[0].Revents&unix.POLLIN != 0 {
			var r request
			if _, err = ioctl(conn, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&r)); err == nil {
				return &Call{Pid: int(r.pid), Nr: int(r.nr), Args: r.args, id: r.id, listener: conn}, nil
			}
		} else if fds[0].Revents&unix.POLLHUP != 0 {
			return nil, nil
		}
		// ENOENT: a signal withdrew the call before it was received.
		if err != nil && err != unix.EINTR && err != unix.ENOENT && err != os.ErrClosed {
			return nil, fmt.Errorf("receiving a system call: %w", err)
		}
	}
}

// decide asks the traps in turn, each on the kind of thread that it needs.
func (c *Call) decide(traps []Trap, receiving bool) Reply {
	for i, t := range traps {
		var r Reply
		switch {
		case !t.matches(c):
			continue
		case t.Quick == receiving:
			r = t.Handle(c)
		case receiving:
			return Later(func() Reply { return c.decide(traps[i:], false) })
		default:
			if err := Unprivileged(func() error { r = t.Handle(c); return nil }); err != nil {
				return Result(err)
			}
		}
		if r.kind != passOn {
			return r
		}
	}
	return Continue()
}

func (c *Call) send(r Reply) {
	resp := response{id: c.id}
	switch r.kind {
	case answered:
		return
	case postponed:
		go func() { c.send(r.later()) }()
		return
	case success:
		resp.value = r.value
	case passOn:
		resp.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case failure:
		resp.errno = -int32(cmp.Or(r.errno, unix.EPERM))
	case handOver:
		c.send(c.handOver(r.file, r.closeOnExec))
		return
	}
	// This fails only if the caller is gone.
	_, _ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&resp))
}

func (c *Call) handOver(f *os.File, closeOnExec bool) Reply {
	defer f.Close()
	conn, err := f.SyscallConn()
	if err != nil {
		return Result(err)
	}
	var installed int
	closed := conn.Control(func(fd uintptr) { installed, err = c.Install(int(fd), closeOnExec) })
	if err := errors.Join(closed, err); err != nil {
		return Result(err) // such as EMFILE
	}
	return Value(int64(installed))
}

// Install gives the caller a duplicate of fd, and returns its number there.
// The call still waits for its answer.
func (c *Call) Install(fd int, closeOnExec bool) (int, error) {
	return c.addFD(addFD{src: uint32(fd)}, closeOnExec)
}

// InstallAt is Install at a given number, whatever the caller has there.
func (c *Call) InstallAt(fd, number int, closeOnExec bool) (int, error) {
	return c.addFD(addFD{flags: unix.SECCOMP_ADDFD_FLAG_SETFD, src: uint32(fd), dst: uint32(number)}, closeOnExec)
}

// Return is Install and the answer in one step, so the caller runs on while fd
// is still open here. It is for Quick handlers, whose thread no signal interrupts.
func (c *Call) Return(fd int, closeOnExec bool) (Reply, error) {
	if _, err := c.addFD(addFD{flags: unix.SECCOMP_ADDFD_FLAG_SEND, src: uint32(fd)}, closeOnExec); err != nil {
		return Result(err), err
	}
	return Reply{kind: answered}, nil
}

func (c *Call) addFD(add addFD, closeOnExec bool) (int, error) {
	if add.id = c.id; closeOnExec {
		add.dstOptions = unix.O_CLOEXEC
	}
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
}

// ioctl tries again when interrupted: the Go runtime signals its own threads.
func ioctl(conn syscall.RawConn, op uintptr, arg unsafe.Pointer) (int, error) {
	var result uintptr
	errno := unix.EINTR
	for errno == unix.EINTR {
		if conn.Control(func(fd uintptr) { result, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, op, uintptr(arg)) }) != nil {
			return 0, os.ErrClosed
		}
	}
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}
