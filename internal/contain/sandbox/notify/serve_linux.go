package notify

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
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
// the filter is gone, or a call comes after listener was closed. Of several traps
// for one call, the first that does not pass it on answers. A handler that may
// block stalls no other, and Serve does not wait for it. The filter must have been
// installed with WAIT_KILLABLE_RECV, or a signal could make a call take effect twice.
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
				c.receiving = true
				c.send(c.decide(traps))
			} else {
				c.send(Errno(unix.ENOSYS)) // the filter and the traps disagree
			}
		}
	})
}

// receiveCanWait reports whether the ioctl that receives a call wakes when the
// last process exits. Before Linux 6.11 only poll does.
var receiveCanWait = sync.OnceValue(func() bool {
	var name unix.Utsname
	var major, minor int
	if unix.Uname(&name) == nil {
		fmt.Sscanf(unix.ByteSliceToString(name.Release[:]), "%d.%d", &major, &minor)
	}
	return major > 6 || major == 6 && minor >= 11
})

// receive waits for a call. It returns nil, nil when no more can come.
func receive(conn syscall.RawConn) (*Call, error) {
	for mustPoll := !receiveCanWait(); ; mustPoll = true {
		if mustPoll {
			if more, err := awaitCall(conn); !more {
				return nil, err
			}
		}
		var r request
		switch _, err := ioctl(conn, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&r)); err {
		case nil:
			return &Call{Pid: int(r.pid), Nr: int(r.nr), Args: r.args, id: r.id, listener: conn}, nil
		case unix.ENOENT, os.ErrClosed: // the end, or a signal withdrew the call
		default:
			return nil, fmt.Errorf("receiving a system call: %w", err)
		}
	}
}

// awaitCall waits until a call has come or none can, and reports which.
func awaitCall(conn syscall.RawConn) (more bool, err error) {
	const noticeCloseMillis = 250
	var fds [1]unix.PollFd
	for fds[0].Revents == 0 {
		if conn.Control(func(fd uintptr) {
			fds[0] = unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
			_, err = unix.Poll(fds[:], noticeCloseMillis)
		}) != nil {
			return false, nil
		}
		if err != nil && err != unix.EINTR {
			return false, fmt.Errorf("waiting for a system call: %w", err)
		}
		fds[0].Revents &= unix.POLLIN | unix.POLLHUP
	}
	return fds[0].Revents&unix.POLLIN != 0, nil
}

// decide tries the traps in order, each on the kind of thread that it needs.
func (c *Call) decide(traps []Trap) Reply {
	for i, t := range traps {
		var r Reply
		switch {
		case !t.Matches(c.Nr, c.Args):
			continue
		case t.Quick == c.receiving:
			r = t.Handle(c)
		case c.receiving:
			return Later(func() Reply { return c.decide(traps[i:]) })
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
	case postponed:
		c.receiving = false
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

func (c *Call) addFD(add addFD, closeOnExec bool) (int, error) {
	if add.id = c.id; closeOnExec {
		add.dstOptions = unix.O_CLOEXEC
	}
	if c.receiving {
		defer shareProcessor(c.Pid)()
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
