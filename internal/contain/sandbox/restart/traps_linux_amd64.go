package restart

import (
	"encoding/binary"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// Values in the kernel's struct sigaction.
const sigIgnore, saRestart = 1, 0x10000000

// watchedSignals are those that come again and again while a program works.
// Each one costs every Go program a trapped call at its start. SIGINT, SIGTERM
// and the like are left out: nearly every program handles them, and only to end.
func watchedSignals() []uint32 {
	const glibcRTMin, muslRTMin = 34, 35
	return []uint32{
		uint32(unix.SIGCHLD), uint32(unix.SIGALRM), uint32(unix.SIGVTALRM), uint32(unix.SIGPROF),
		uint32(unix.SIGUSR1), uint32(unix.SIGUSR2), uint32(unix.SIGIO), uint32(unix.SIGWINCH),
		glibcRTMin, muslRTMin,
	}
}

// Protect takes all of a sandbox's traps, and adds those that restarting needs. It assumes that of the
// trapped calls only open and connect can block. The tracer's thread runs only while some process is
// traced.
func Protect(traps []notify.Trap) []notify.Trap {
	t := &tracer{tracees: map[int]*tracee{}}
	t.traps = slices.Concat(traps, []notify.Trap{
		{Nr: unix.SYS_RT_SIGACTION, Values: watchedSignals(), Handle: t.onSigaction},
		{Nr: unix.SYS_PTRACE, Values: []uint32{unix.PTRACE_TRACEME, unix.PTRACE_ATTACH, unix.PTRACE_SEIZE}, Handle: t.onPtrace},
	})
	for i, trap := range traps {
		if trap.Nr == unix.SYS_CONNECT {
			t.traps[i].Handle = t.watchConnect(trap.Handle)
		}
	}
	return t.traps
}

func (t *tracer) onSigaction(c *notify.Call) notify.Reply {
	var action [16]byte // the start of the kernel's struct sigaction
	if c.Read(c.Args[1], action[:]) != nil {
		return notify.Continue()
	}
	handler, flags := binary.NativeEndian.Uint64(action[:]), binary.NativeEndian.Uint64(action[8:])
	if handler > sigIgnore && flags&saRestart == 0 {
		t.do(func() { t.seizeProcess(c) })
	}
	return notify.Continue()
}

// onPtrace makes way for a debugger inside, since a thread has only one tracer.
// The kernel still decides whether the debugger may attach.
func (t *tracer) onPtrace(c *notify.Call) notify.Reply {
	target := c.Int(1)
	if c.Int(0) == unix.PTRACE_TRACEME {
		target = innerID(c.Pid)
	}
	var tid int
	var released <-chan struct{}
	t.do(func() { tid, released = t.yield(target) })
	switch tid {
	case 0:
	case c.Pid:
		// The caller can stop only on its way out of this call, so make it repeat the call.
		return notify.Errno(restartAlways)
	default:
		select {
		case <-released:
		case <-time.After(time.Second): // it is in a wait that only a fatal signal ends
		}
	}
	return notify.Continue()
}

// watchConnect notes whether a thread's connect really blocked until a signal
// came. Only the supervisor, which makes the connection, can tell.
func (t *tracer) watchConnect(connect func(*notify.Call) notify.Reply) func(*notify.Call) notify.Reply {
	return func(c *notify.Call) notify.Reply {
		reply := connect(c)
		t.mu.Lock()
		defer t.mu.Unlock()
		if thread := t.tracees[c.Pid]; thread != nil {
			thread.connectBlocked = reply.IsErrno(notify.ErrRestart)
		}
		return reply
	}
}
