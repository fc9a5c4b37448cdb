package notify

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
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
// and Serve does not wait for it.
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
			if err = ioctl(conn, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&r)); err == nil {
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
		if err := c.handOver(r.file, r.closeOnExec); err != nil {
			c.send(Result(err)) // such as EMFILE
		}
		return
	}
	// Any other failure means that the caller is gone.
	for {
		if err := ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&resp)); err != unix.EINTR {
			return
		}
	}
}

// handOver installs f in the caller and answers with its number, in one step.
func (c *Call) handOver(f *os.File, closeOnExec bool) error {
	defer f.Close()
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	add := addFD{id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND}
	if closeOnExec {
		add.dstOptions = unix.O_CLOEXEC
	}
	// Interrupted, the ioctl leaves the call answered with 0 and no descriptor,
	// and the Go runtime signals its own threads.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, old unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		return err
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
	closed := conn.Control(func(fd uintptr) {
		add.src = uint32(fd)
		err = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	})
	return errors.Join(closed, err)
}

func ioctl(conn syscall.RawConn, op uintptr, arg unsafe.Pointer) error {
	var errno syscall.Errno
	if conn.Control(func(fd uintptr) { _, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, op, uintptr(arg)) }) != nil {
		return os.ErrClosed
	}
	if errno != 0 {
		return errno
	}
	return nil
}
