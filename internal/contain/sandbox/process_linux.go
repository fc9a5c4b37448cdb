package sandbox

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
	"github.com/cordon/cordon/internal/contain/sandbox/terminal"
)

// Process is a running sandbox.
type Process struct {
	tier              Tier
	init              int
	link, networkLink *ipc.Conn
	limiter           *limiter

	network     *network.Network
	devices     privateDevices
	paths       grantedPaths
	listener    *os.File
	serveFailed chan error

	terminal   *terminal.Relay // nil without one
	signals    chan os.Signal
	suspending bool // a SIGTSTP was forwarded, and the command has not stopped yet
}

func forwardedSignals() []os.Signal {
	return []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGALRM, unix.SIGABRT, unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH}
}

// Kill ends everything inside. It may be called at any time, from any goroutine.
func (p *Process) Kill() { p.link.CloseWrite() }

// Wait relays signals, the terminal and job control until the command ends. On
// return everything inside is dead and the terminal is as it was. Call it once.
func (p *Process) Wait() (Status, error) {
	last := p.relay()
	reap(p.init)
	status := statusOf(unix.WaitStatus(last.Value))
	var err error
	if last.Kind == failed {
		status, err = statusOf(unix.WaitStatus(unix.SIGKILL)), failureIn(last)
		if p.tier == Fallback {
			killOrphans()
		}
	}
	select {
	case broken := <-p.serveFailed:
		err = errors.Join(err, broken)
	default:
	}
	if interrupted := p.release(); interrupted && status.Signal == unix.SIGINT {
		signalOwnJob(unix.SIGINT) // a calling script stops only if it gets the Ctrl-C too
	}
	return status, err
}

func statusOf(w unix.WaitStatus) Status {
	if w.Signaled() {
		return Status{Code: 128 + int(w.Signal()), Signal: w.Signal()}
	}
	return Status{Code: w.ExitStatus()}
}

// relay forwards signals and job control until init sends its last message, and returns that.
func (p *Process) relay() message {
	messages := make(chan message)
	go func() {
		for m := (message{Kind: stopped}); m.Kind == stopped; messages <- m {
			var err error
			if m, err = p.link.Receive(); err != nil {
				m = failureMessage(errors.New("the sandbox's init was killed"))
			}
		}
	}()
	for {
		select {
		case sig := <-p.signals:
			p.forward(sig.(unix.Signal))
		case m := <-messages:
			if m.Kind != stopped {
				return m
			}
			p.suspend()
		}
	}
}

func (p *Process) forward(sig unix.Signal) {
	to := signalGroup
	switch sig {
	case unix.SIGWINCH:
		if p.terminal != nil {
			p.terminal.Resize()
			return
		}
	case unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGHUP, unix.SIGALRM, unix.SIGABRT:
		to = signalChild
	case unix.SIGTSTP:
		p.suspending = true
	}
	_ = p.link.Send(message{Kind: to, Value: uint32(sig)}) // fails only when the command is ending
}

// suspend stops this process because the command has stopped, until a shell resumes it. Without job
// control it does nothing, or a command could stop the clock of its own time limit.
func (p *Process) suspend() {
	if !p.suspending && (p.terminal == nil || !p.terminal.Controlling()) {
		return
	}
	stop := func(wholeJob bool) {
		if wholeJob {
			signalOwnJob(unix.SIGTSTP)
		}
		raise(unix.SIGTSTP)
	}
	if p.suspending = false; p.terminal != nil {
		p.terminal.Pause(stop)
	} else {
		stop(false)
	}
	// Resuming sent us a SIGCONT too, unless the kernel would not stop an orphaned job.
	p.forward(unix.SIGCONT)
}

// abortStart cleans up after a start that failed.
func (p *Process) abortStart() {
	if p.init != 0 {
		p.Kill()
		p.listener.Close() // or init could wait in a trapped call
		reap(p.init)
	}
	p.release()
}

// release frees the supervisor's side, and reports whether Ctrl-C was the last key.
func (p *Process) release() (interrupted bool) {
	if p.terminal != nil {
		interrupted = p.terminal.Close()
	}
	signal.Stop(p.signals)
	p.limiter.close()
	p.listener.Close()
	p.network.Close()
	p.devices.close()
	p.link.Close()
	p.networkLink.Close()
	return interrupted
}

// Exit ends this process as the command ended, so that a calling shell sees no
// difference. It leaves no core dump, which would hold the supervisor's secrets.
func (s Status) Exit() {
	if s.Signal != 0 {
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
		raise(s.Signal)
		os.Exit(128 + int(s.Signal)) // PID 1 of a container survives its own signals
	}
	os.Exit(s.Code)
}

// raise returns sig its default effect on this process, before it returns.
func raise(sig unix.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const byDefault = 0
	withHandler(sig, byDefault, func() { _ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) })
}

// signalOwnJob signals the rest of our process group, as the user's terminal
// would have done had it not been raw.
func signalOwnJob(sig unix.Signal) {
	const ignore = 1
	withHandler(sig, ignore, func() { _ = unix.Kill(0, sig) })
}

// withHandler swaps out Go's handler, which os/signal cannot remove, while f runs.
func withHandler(sig unix.Signal, handler uintptr, f func()) {
	type sigaction struct{ handler, flags, restorer, mask uintptr }
	var old sigaction
	swap := func(set, get *sigaction) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
			uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(get)), unsafe.Sizeof(old.mask), 0, 0)
	}
	swap(&sigaction{handler: handler}, &old)
	defer swap(&old, nil)
	f()
}
