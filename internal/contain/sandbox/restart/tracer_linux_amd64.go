package restart

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A tracer follows the traced threads of one sandbox. Its methods run on its own thread, except the trap handlers.
type tracer struct {
	traps  []notify.Trap
	thread thread
	// debugged are the threads that debuggers last asked for, by innerID. They are not seized again, which
	// could happen between the trap and the debugger's attach.
	debugged []int

	mu      sync.Mutex
	tracees map[int]*tracee
}

type tracee struct {
	connectBlocked bool          // in the last connect that the supervisor received
	innerID        int           // read when a debugger first asks
	write          *partialWrite // under way
	released       chan struct{} // if set, detach at the next stop, and close this
}

func (t *tracer) do(job func()) { t.thread.do(job, t.onEvent) }

// seizeProcess starts to trace the caller's threads, which disturbs none of them.
func (t *tracer) seizeProcess(c *notify.Call) {
	if !t.seize(c.Pid, c.Valid) {
		return // it is traced already, by us or a debugger, or ptrace is refused
	}
	// A thread that is not yet seized may start another.
	for more := true; more; {
		more = false
		threads, _ := os.ReadDir(procPath(c.Pid, "task"))
		for _, entry := range threads {
			tid, _ := strconv.Atoi(entry.Name())
			sibling := func() bool { return unix.Access(procPath(c.Pid, "task/"+entry.Name()), unix.F_OK) == nil && c.Valid() }
			more = tid != c.Pid && t.seize(tid, sibling) || more
		}
	}
}

// seize traces a thread. Its ID may have been reused, so it keeps the thread only if stillMeant confirms it.
func (t *tracer) seize(tid int, stillMeant func() bool) bool {
	// The child of a vfork is not followed: it does little but execute a program.
	const options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACESYSGOOD
	if len(t.debugged) > 0 && slices.Contains(t.debugged, innerID(tid)) || ptrace(unix.PTRACE_SEIZE, tid, options) != nil {
		return false
	}
	t.forget(tid)
	if t.track(tid); stillMeant() {
		return true
	}
	t.release(tid)
	return false
}

// yield starts to detach from the thread with that innerID. It returns the thread, or 0 if it is not
// traced, and a channel that is closed once it is detached.
func (t *tracer) yield(inner int) (tid int, released <-chan struct{}) {
	const remembered = 256
	t.debugged = append(t.debugged[max(len(t.debugged)-remembered, 0):], inner)
	for tid, thread := range t.tracees { // no other thread changes the map
		if thread.innerID == 0 {
			thread.innerID = innerID(tid)
		}
		if thread.innerID == inner && t.release(tid) {
			return tid, thread.released
		}
	}
	return 0, nil
}

// release interrupts a thread, since only a stopped one can be detached.
func (t *tracer) release(tid int) bool {
	if ptrace(unix.PTRACE_INTERRUPT, tid, 0) != nil {
		t.forget(tid)
		return false
	}
	if thread := t.track(tid); thread.released == nil {
		thread.released = make(chan struct{})
	}
	return true
}

// onEvent lets a thread go on from a stop as it would have done untraced.
func (t *tracer) onEvent(tid int, status unix.WaitStatus) {
	if !status.Stopped() {
		t.forget(tid)
		return
	}
	thread := t.track(tid)
	// At an exec the registers are another thread's, which has taken this one's number.
	if thread.write != nil && (status>>16 == unix.PTRACE_EVENT_EXEC || thread.write.finish(tid, status.StopSignal())) {
		thread.write = nil
	}
	leaving := thread.released != nil
	request, deliver := unix.PTRACE_CONT, unix.Signal(0)
	switch event := int(status >> 16); event {
	case 0:
		if sig := status.StopSignal(); sig != syscallStop {
			deliver = sig
			t.correctResult(tid, sig)
		}
	case unix.PTRACE_EVENT_STOP:
		if status.StopSignal() != unix.SIGTRAP {
			request = unix.PTRACE_LISTEN // job control stopped it, and only SIGCONT may resume it
		} else if leaving {
			t.correctResult(tid, 0)
		}
	case unix.PTRACE_EVENT_EXEC:
		leaving = true // its handlers are gone
		if former, err := unix.PtraceGetEventMsg(tid); err == nil && int(former) != tid {
			t.forget(int(former))
		}
	default:
		// The parent could ask to debug its child before the child's first stop is seen.
		if child, err := unix.PtraceGetEventMsg(tid); err == nil && isOurTracee(int(child)) {
			t.track(int(child))
		}
	}
	if thread.write != nil {
		request = unix.PTRACE_SYSCALL
	} else if leaving {
		request = unix.PTRACE_DETACH
		defer t.forget(tid)
	}
	_ = ptrace(request, tid, uintptr(deliver)) // fails only if it was killed
}

func (t *tracer) track(tid int) *tracee {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tracees[tid] == nil {
		t.tracees[tid] = &tracee{}
	}
	return t.tracees[tid]
}

func (t *tracer) forget(tid int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if thread := t.tracees[tid]; thread != nil && thread.released != nil {
		close(thread.released)
	}
	delete(t.tracees, tid)
}

// innerID returns a thread's ID in the sandbox's PID namespace, or 0.
func innerID(tid int) int {
	ids, _ := notify.StatusOf(tid, "NSpid")
	id, _ := strconv.Atoi(ids[strings.LastIndexByte(ids, '\t')+1:])
	return id
}

func procPath(tid int, name string) string { return "/proc/" + strconv.Itoa(tid) + "/" + name }

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
