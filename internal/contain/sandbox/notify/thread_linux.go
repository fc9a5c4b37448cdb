package notify

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Unprivileged runs f on a new thread that can do no more to a file than the
// sandbox's user, even in a supervisor run by root. The thread takes no signals.
// Goroutines that f starts are ordinary.
func Unprivileged(f func() error) error {
	done := make(chan error, 1)
	GoOnOwnThread(func() {
		if err := dropPrivileges(); err != nil {
			done <- fmt.Errorf("preparing a thread to act for the sandbox: %w", err)
			return
		}
		done <- f()
	})
	return <-done
}

// GoOnOwnThread runs f on a thread that exits when f returns. It never uses the main thread, which
// cannot exit and whose credentials represent the process.
func GoOnOwnThread(f func()) {
	taken := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			GoOnOwnThread(f)
			runtime.UnlockOSThread()
			close(taken)
			return
		}
		close(taken)
		f()
	}()
	<-taken
}

// shareProcessor keeps this thread, which must be locked, and a waiting caller on
// one processor until release is called. To install a descriptor each must wake
// the other, and the kernel would do that on an idle processor. In a virtual
// machine, that takes longer than all the rest of an open.
func shareProcessor(caller int) (release func()) {
	var cpu uint32
	var own, theirs, shared unix.CPUSet
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	shared.Set(int(cpu))
	if errno != 0 || unix.SchedGetaffinity(0, &own) != nil || unix.SchedGetaffinity(caller, &theirs) != nil ||
		!theirs.IsSet(int(cpu)) || unix.SchedSetaffinity(caller, &shared) != nil {
		return func() {}
	}
	// These fail only if the caller is gone, or the processors are.
	_ = unix.SchedSetaffinity(0, &shared)
	return func() {
		_ = unix.SchedSetaffinity(caller, &theirs)
		_ = unix.SchedSetaffinity(0, &own)
	}
}

func dropPrivileges() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var had, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &had[0]); err != nil {
		return err
	}
	// Root needs this one to read the calls of a process that is not dumpable.
	kept[0].Permitted = had[0].Permitted & (1 << unix.CAP_SYS_PTRACE)
	kept[0].Effective = kept[0].Permitted
	if err := unix.Capset(&header, &kept[0]); err != nil {
		return err
	}
	var blocked unix.Sigset_t
	for i := range blocked.Val {
		blocked.Val[i] = ^blocked.Val[i]
	}
	for _, fault := range []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE} { // how Go panics
		blocked.Val[0] &^= 1 << (fault - 1)
	}
	return unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, nil)
}
