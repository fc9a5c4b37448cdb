package restart

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// syscallStop is the signal of a stop on entering or leaving a system call.
const syscallStop = unix.SIGTRAP | 0x80

// A partialWrite is a write to a full pipe or socket that an ignored signal cut
// short, which happens only to a traced thread. Few programs would notice, so
// the thread is made to write the rest before the call returns.
type partialWrite struct {
	regs    unix.PtraceRegs // as the call would have returned
	entered bool
}

// resumeWrite makes the thread write the rest, if sig cut its write short. Otherwise it returns nil.
func resumeWrite(tid int, sig unix.Signal, regs unix.PtraceRegs) *partialWrite {
	written := regs.Rax
	if regs.Orig_rax != unix.SYS_WRITE && regs.Orig_rax != unix.SYS_SENDTO || int64(written) <= 0 || written >= regs.Rdx {
		return nil
	}
	// The write itself raises these two, and would do so again and again.
	if sig == unix.SIGPIPE || sig == unix.SIGXFSZ || !ignores(tid, sig) {
		return nil
	}
	rest := regs
	rest.Rsi, rest.Rdx, rest.Rax = regs.Rsi+written, regs.Rdx-written, errnoResult(restartAlways)
	_ = unix.PtraceSetRegs(tid, &rest) // fails only if it was killed
	return &partialWrite{regs: regs}
}

// finish is called at each later stop. Unless that is the entry into the second write, it restores the
// thread's registers, with the total written as the result.
func (w *partialWrite) finish(tid int, sig unix.Signal) (finished bool) {
	if sig == syscallStop && !w.entered {
		w.entered = true
		return false
	}
	var now unix.PtraceRegs
	if w.entered && unix.PtraceGetRegs(tid, &now) == nil && int64(now.Rax) > 0 {
		w.regs.Rax += now.Rax
	}
	_ = unix.PtraceSetRegs(tid, &w.regs)
	return true
}

func ignores(tid int, sig unix.Signal) bool {
	in := func(field string) bool { return notify.SignalSet(tid, field)&(1<<(sig-1)) != 0 }
	byDefault := sig == unix.SIGCHLD || sig == unix.SIGWINCH || sig == unix.SIGURG || sig == unix.SIGCONT
	return in("SigIgn") || byDefault && !in("SigCgt")
}
