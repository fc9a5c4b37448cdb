// Package notify lets the supervisor answer system calls that a seccomp filter
// sends it by user notification.
//
// The caller's other threads can rewrite its memory and swap its descriptors at
// any moment. A handler must therefore copy each argument once and then act on
// its own copy. It may pass a call on only if the kernel's other rules refuse
// whatever the arguments could turn into, or if it decided by registers alone.
package notify

import (
	"errors"
	"os"
	"slices"
	"syscall"
)

// A Trap names a system call and the function that answers it.
type Trap struct {
	Nr int
	// Arg is the argument that Mask and Values look at.
	Arg int
	// Mask, if set, traps the call only when Args[Arg]&Mask != 0.
	Mask uint64
	// Unless, if set, traps the call only when Args[Arg]&Unless == 0. It excludes Mask and Values.
	Unless uint32
	// Values, if set, traps the call only when the low 32 bits of Args[Arg] are
	// one of these. Serve checks again, so a filter may send more than it must.
	Values []uint32
	// Handle may block, and may run on several goroutines at once, unless Quick is set.
	Handle func(*Call) Reply
	// Quick promises that Handle never waits for the sandbox. It then runs on the receiving thread, which
	// is [Unprivileged], and other calls wait for it.
	Quick bool
}

// Matches reports whether t is for a call with this number and these arguments.
func (t Trap) Matches(nr int, args [6]uint64) bool {
	arg := args[t.Arg]
	return nr == t.Nr && uint32(arg)&t.Unless == 0 && (t.Mask == 0 || arg&t.Mask != 0) &&
		(len(t.Values) == 0 || slices.Contains(t.Values, uint32(arg)))
}

// A Call is one system call, whose thread waits for the answer.
type Call struct {
	Pid  int // the calling thread, as the supervisor's PID namespace numbers it
	Nr   int
	Args [6]uint64

	id       uint64
	listener syscall.RawConn
	// receiving is set while the call is on the thread that received it.
	receiving bool
	// The string that was last copied, which the next trap is likely to want too.
	textAddr uint64
	text     string
}

// Int returns argument i as the kernel reads a C int: its low 32 bits, signed.
func (c *Call) Int(i int) int { return int(int32(c.Args[i])) }

// A Reply answers a Call. The zero Reply refuses it with EPERM.
type Reply struct {
	kind        replyKind
	value       int64
	errno       syscall.Errno
	file        *os.File
	closeOnExec bool
	later       func() Reply
}

type replyKind int

const (
	failure replyKind = iota
	success
	passOn
	handOver
	postponed
)

// Value makes the call return v without running.
func Value(v int64) Reply { return Reply{kind: success, value: v} }

// Errno makes the call fail without running.
func Errno(e syscall.Errno) Reply { return Reply{errno: e} }

// IsErrno reports whether r makes the call fail with e.
func (r Reply) IsErrno(e syscall.Errno) bool { return r.kind == failure && r.errno == e }

// Continue passes the call to the next trap, and after the last to the kernel,
// which reads the arguments afresh.
func Continue() Reply { return Reply{kind: passOn} }

// File makes the call return a new descriptor for f. Serve closes f.
func File(f *os.File, closeOnExec bool) Reply {
	return Reply{kind: handOver, file: f, closeOnExec: closeOnExec}
}

// Later has f answer the call, on a goroutine of its own where it may block.
func Later(f func() Reply) Reply { return Reply{kind: postponed, later: f} }

// Result makes the call return 0 if err is nil, and otherwise fail with the
// error number inside err, or with EPERM if there is none.
func Result(err error) Reply {
	if err == nil {
		return Value(0)
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return Errno(errno)
}
