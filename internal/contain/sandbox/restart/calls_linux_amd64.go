package restart

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// The results by which an interrupted call tells the kernel what to do next.
const (
	restartIfAsked     = notify.ErrRestart // ERESTARTSYS: EINTR if a handler lacks SA_RESTART
	restartAlways      = unix.Errno(513)   // ERESTARTNOINTR
	restartIfUnhandled = unix.Errno(514)   // ERESTARTNOHAND: EINTR if any handler runs
)

// errnoResult returns e as it appears in the result register.
func errnoResult(e unix.Errno) uint64 { return -uint64(e) }

// A call is the system call that a stopped thread is returning from.
type call struct {
	tid, nr int
	args    [6]uint64
}

// correctResult fixes the result of a call that was interrupted only because of the sandbox. The
// thread has stopped for sig, or to be detached if sig is 0.
func (t *tracer) correctResult(tid int, sig unix.Signal) {
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &regs) != nil {
		return
	}
	// Outside a system call the number is -1, which nothing below matches.
	c := call{tid, int(regs.Orig_rax), [6]uint64{regs.Rdi, regs.Rsi, regs.Rdx, regs.R10, regs.R8, regs.R9}}
	result := unix.Errno(-regs.Rax)
	switch {
	case result == restartIfAsked && slices.ContainsFunc(t.traps, c.trappedBy) && !t.blocks(c):
		result = restartAlways
	case result == unix.EINTR && c.waitsWithoutLimit():
		result = restartIfUnhandled
	default:
		if sig != 0 && t.track(tid).released == nil {
			t.track(tid).write = resumeWrite(tid, sig, regs)
		}
		return
	}
	regs.Rax = errnoResult(result)
	_ = unix.PtraceSetRegs(tid, &regs) // fails only if it was killed
}

func (c call) trappedBy(trap notify.Trap) bool { return trap.Matches(c.nr, c.args) }

// waitsWithoutLimit reports whether c waits with no timeout, and fails with EINTR whenever it is
// woken, which a traced thread is even by a signal that it ignores. Calls with a timeout are left to
// fail: restarted, they would wait too long.
func (c call) waitsWithoutLimit() bool {
	switch c.nr {
	case unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT:
		return int32(c.args[3]) < 0
	case unix.SYS_EPOLL_PWAIT2, unix.SYS_SEMTIMEDOP:
		return c.args[3] == 0
	case unix.SYS_RT_SIGTIMEDWAIT:
		return c.args[2] == 0
	case unix.SYS_IO_GETEVENTS:
		return c.args[4] == 0
	}
	return c.nr == unix.SYS_SEMOP
}

// blocks reports whether a signal could have ended a trapped call outside too.
func (t *tracer) blocks(c call) bool {
	switch c.nr {
	case unix.SYS_CONNECT:
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.tracees[c.tid].connectBlocked
	case unix.SYS_CREAT:
		return c.openBlocks(unix.AT_FDCWD, c.args[0], unix.O_WRONLY)
	case unix.SYS_OPEN:
		return c.openBlocks(unix.AT_FDCWD, c.args[0], c.args[1])
	case unix.SYS_OPENAT:
		return c.openBlocks(int32(c.args[0]), c.args[1], c.args[2])
	case unix.SYS_OPENAT2:
		return c.openBlocks(int32(c.args[0]), c.args[1], unix.O_WRONLY) // its flags are in memory
	}
	return false
}

// openBlocks reports whether an open waits for the other end of a FIFO. None of
// the devices that a sandbox may open makes it wait.
func (c call) openBlocks(dir int32, pathAddress, flags uint64) bool {
	if flags&(unix.O_NONBLOCK|unix.O_RDWR|unix.O_EXCL) != 0 {
		return false
	}
	fd, err := notify.OpenPathAs(c.tid, int(dir), c.readPath(pathAddress), 0)
	if err != nil {
		// If the thread's files are closed to us, an EINTR is better than a wait that no signal ends.
		return unix.Access(procPath(c.tid, "root"), unix.F_OK) != nil
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO
}

// readPath reads a path from the thread's memory, or returns "".
func (c call) readPath(address uint64) string {
	var buf [unix.PathMax]byte
	n, _ := unix.ProcessVMReadv(c.tid, []unix.Iovec{{Base: &buf[0], Len: unix.PathMax}},
		[]unix.RemoteIovec{{Base: uintptr(address), Len: unix.PathMax}}, 0) // it stops at an unmapped page
	path, _, _ := bytes.Cut(buf[:max(n, 0)], []byte{0})
	return string(path)
}
