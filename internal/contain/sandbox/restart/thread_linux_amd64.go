package restart

import (
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ownTracees makes a wait see what the calling thread traces, and not the
// supervisor's children, even if this thread started them.
const ownTracees = unix.WCLONE | unix.WNOTHREAD

// wakeSignal ends the thread's wait when there is a job. Go catches it and does nothing.
const wakeSignal = unix.Signal(63)

// A thread makes the ptrace calls, which the kernel takes only from the thread
// that attached. It is held for as long as it traces anything.
type thread struct {
	mu      sync.Mutex
	jobs    []func()
	running bool
	id      int // 0 until it can be woken
}

// do runs job on the thread, which passes what it sees of its tracees to onEvent.
func (t *thread) do(job func(), onEvent func(tid int, status unix.WaitStatus)) {
	done := make(chan struct{})
	t.mu.Lock()
	t.jobs = append(t.jobs, func() { job(); close(done) })
	if !t.running {
		t.running = true
		go t.run(onEvent)
	}
	t.mu.Unlock()
	for {
		t.wake()
		select {
		case <-done:
			return
		case <-time.After(time.Millisecond): // the signal may have come just before the wait
		}
	}
}

func (t *thread) wake() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.id != 0 && len(t.jobs) > 0 {
		_ = unix.Tgkill(unix.Getpid(), t.id, wakeSignal)
	}
}

func (t *thread) run(onEvent func(int, unix.WaitStatus)) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer allowWaking()()
	for idle := false; ; {
		t.mu.Lock()
		jobs := t.jobs
		t.jobs, t.id = nil, unix.Gettid()
		if idle && len(jobs) == 0 {
			t.running, t.id = false, 0
			t.mu.Unlock()
			return
		}
		t.mu.Unlock()
		for _, job := range jobs {
			job()
		}
		var status unix.WaitStatus
		tid, err := unix.Wait4(-1, &status, ownTracees, nil)
		if err == nil {
			onEvent(tid, status)
		}
		idle = err != nil && err != unix.EINTR
	}
}

// allowWaking makes wakeSignal interrupt the calling thread's waits. Go's
// handler has SA_RESTART, and our parent may have left the signal blocked.
func allowWaking() (restoreMask func()) {
	var action struct{ handler, flags, restorer, mask uint64 }
	at := unsafe.Pointer(&action)
	if _, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(wakeSignal), 0, uintptr(at), 8, 0, 0); errno == 0 {
		action.flags &^= saRestart
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(wakeSignal), uintptr(at), 0, 8, 0, 0)
	}
	var wake, before unix.Sigset_t
	wake.Val[0] = 1 << (wakeSignal - 1)
	_ = unix.PthreadSigmask(unix.SIG_UNBLOCK, &wake, &before)
	return func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }
}

// isOurTracee reports whether the calling thread still traces tid.
func isOurTracee(tid int) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, tid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|ownTracees, nil) == nil
}
