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
// first that does not pass it on answers. A handler that blocks stalls no other,
// and Serve does not wait for it. The filter must have been installed with
// WAIT_KILLABLE_RECV, or a signal could make a call take effect twice.
func Serve(listener *os.File, traps []Trap) error {
	conn, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	byNumber := map[int][]Trap{}
	for _, t := range traps {
		byNumber[t.Nr] = append(byNumber[t.Nr], t)
	}
	for {
		c, err := receive(conn)
		if c == nil {
			return err
		}
		go func() { c.send(decide(c, byNumber[c.Nr])) }()
	}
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

func decide(c *Call, traps []Trap) Reply {
	if len(traps) == 0 {
		return Errno(unix.ENOSYS) // the filter and the traps disagree
	}
	for _, t := range traps {
		if t.matches(c) {
			if r := t.Handle(c); r.kind != passOn {
				return r
			}
		}
	}
	return Continue()
}

func (c *Call) send(r Reply) {
	resp := response{id: c.id}
	switch r.kind {
	case success:
		resp.value = r.value
	case passOn:
		resp.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case failure:
		resp.errno = -int32(cmp.Or(r.errno, unix.EPERM))
	case handOver:
		fd, err := c.handOver(r.file, r.closeOnExec)
		if r.closed != nil {
			r.closed()
		}
		if err != nil {
			c.send(Result(err)) // such as EMFILE
			return
		}
		resp.value = int64(fd)
	}
	// This fails only if the caller is gone.
	_, _ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&resp))
}

// handOver installs f in the caller and closes it here. The kernel could answer
// in the same step, but the caller might then write a program, close it and get
// ETXTBSY from running it, because this copy was still open.
func (c *Call) handOver(f *os.File, closeOnExec bool) (int, error) {
	defer f.Close()
	conn, err := f.SyscallConn()
	if err != nil {
		return 0, err
	}
	add := addFD{id: c.id}
	if closeOnExec {
		add.dstOptions = unix.O_CLOEXEC
	}
	var installed int
	closed := conn.Control(func(fd uintptr) {
		add.src = uint32(fd)
		installed, err = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	})
	return installed, errors.Join(closed, err)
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
