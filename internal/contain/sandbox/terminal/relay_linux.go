package terminal

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// recheckMillis is how often a background relay checks whether it may read the keyboard. No signal
// tells a running job that it is now in the foreground.
const recheckMillis = 50

// Relay copies between the user's terminal and the inner one.
type Relay struct {
	Settings Settings

	in, out int  // the user's terminal
	shared  bool // with the rest of a pipeline
	master  int
	wake    int // an eventfd that interrupts the loop's wait
	closing atomic.Bool
	done    chan struct{}

	mu          sync.Mutex
	saved       *unix.Termios // the user's modes, while ours are in force
	wanted      unix.Termios  // the inner modes, if shared
	typed       []byte        // keys for which the inner terminal had no room yet
	fedEOF      bool
	hungUp      bool
	drained     bool // nothing holds the inner terminal open
	interrupted bool
	buffer      [8192]byte
	output      outputFilter
	filtered    []byte
	asking
}

// Start takes over master and relays until Close. Each attempt to use the clipboard fails, and calls
// onClipboard if that is set.
func (r *Relay) Start(master int, onClipboard func()) error {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		unix.Close(master)
		return fmt.Errorf("relay the terminal: %w", err)
	}
	r.master, r.wake, r.done = master, wake, make(chan struct{})
	r.output.onClipboard = onClipboard
	r.Resize()
	if r.prompt != nil {
		r.prompt.attach(r)
	}
	go r.loop()
	return nil
}

// Resize copies the window's size, which makes the kernel signal the job inside.
func (r *Relay) Resize() {
	if size, err := unix.IoctlGetWinsize(r.out, unix.TIOCGWINSZ); err == nil {
		_ = unix.IoctlSetWinsize(r.master, unix.TIOCSWINSZ, size)
	}
}

// Pause shows pending output and restores the terminal while suspend runs. If taken is true the
// terminal was raw, so the rest of the caller's job saw no Ctrl-Z.
func (r *Relay) Pause(suspend func(taken bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopAsking()
	r.flush()
	taken := r.saved != nil && r.Controlling()
	r.restore()
	suspend(taken)
	r.Resize()
	r.acquire()
	r.feed()
}

// Close shows the remaining output and restores the terminal. It reports
// whether the last keys held a Ctrl-C that the caller's own job did not see.
func (r *Relay) Close() (interrupted bool) {
	if r.done == nil {
		return false
	}
	if r.prompt != nil {
		r.prompt.attach(nil)
	}
	r.closing.Store(true)
	r.wakeUp()
	<-r.done
	r.stopAsking()
	r.flush()
	r.restore()
	unix.Close(r.master)
	unix.Close(r.wake)
	return r.interrupted && r.Controlling()
}

func (r *Relay) wakeUp() { _, _ = unix.Write(r.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) }

// Controlling reports whether the user's terminal does job control for this process.
func (r *Relay) Controlling() bool {
	_, err := unix.IoctlGetUint32(r.in, unix.TIOCGPGRP)
	return err == nil
}

func (r *Relay) foreground() bool {
	group, err := unix.IoctlGetUint32(r.in, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

func (r *Relay) loop() {
	defer close(r.done)
	for {
		fds, timeout := r.pollSet()
		if _, err := unix.Poll(fds, timeout); err != nil && err != unix.EINTR {
			return
		}
		if fds[0].Revents != 0 {
			if _, _ = unix.Read(r.wake, make([]byte, 8)); r.closing.Load() {
				return
			}
		}
		r.mu.Lock()
		if fds[1].Revents&^unix.POLLOUT != 0 {
			r.show()
		}
		if fds[2].Revents != 0 && r.acquire() {
			r.readKeys()
		}
		r.feed()
		r.mu.Unlock()
	}
}

// pollSet returns the eventfd, the inner terminal and the keyboard. Poll skips a negative descriptor.
func (r *Relay) pollSet() (fds []unix.PollFd, timeout int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fds = []unix.PollFd{
		{Fd: int32(r.wake), Events: unix.POLLIN},
		{Fd: int32(r.master), Events: unix.POLLIN},
		{Fd: -1, Events: unix.POLLIN},
	}
	ours := !r.hungUp && r.acquire()
	if timeout = -1; r.attend() {
		timeout = recheckMillis
	}
	if len(r.held) >= mostHeld {
		fds[1].Fd = -1
	}
	if ours && r.prompt != nil && len(r.typed) < mostHeld { // a command that reads nothing must not keep the user from a question
		fds[2].Fd = int32(r.in)
	}
	switch {
	case r.drained:
		fds[1].Fd = -1
	case len(r.typed) > 0 && r.shared:
		return fds, recheckMillis // no event tells that the command has read its input
	case len(r.typed) > 0:
		fds[1].Events |= unix.POLLOUT
	case r.hungUp:
	case ours:
		fds[2].Fd = int32(r.in)
	default:
		return fds, recheckMillis
	}
	return fds, timeout
}

// acquire sets the user's terminal as the command needs it, and reports whether input should go to the command.
func (r *Relay) acquire() bool {
	if !r.foreground() {
		r.saved = nil // the shell has put its own modes in force
		return false
	}
	if r.saved != nil {
		return true
	}
	modes, err := unix.IoctlGetTermios(r.in, unix.TCGETS)
	if err != nil {
		r.hungUp = true
		return false
	}
	ours := raw(*modes)
	if r.shared {
		if readsLines(&r.wanted) {
			return readsLines(modes) // if not, a pager or a password prompt is reading
		}
		ours = withInputModes(*modes, r.wanted)
	}
	r.saved = modes
	r.readLines(modes)
	return unix.IoctlSetTermios(r.in, unix.TCSETS, &ours) == nil
}

// readLines collects what was typed ahead, while an end of file can still be
// told from a NUL, which is what a change of mode would turn it into.
func (r *Relay) readLines(modes *unix.Termios) {
	for modes.Lflag&unix.ICANON != 0 && r.readKeys() {
	}
}

func (r *Relay) restore() {
	if r.saved != nil && r.foreground() {
		_ = unix.IoctlSetTermios(r.in, unix.TCSETS, r.saved)
	}
	r.saved = nil
}

// readKeys queues input if there is any. It asks first because the descriptor
// blocks, and is shared with other programs that rely on that.
func (r *Relay) readKeys() bool {
	ready := []unix.PollFd{{Fd: int32(r.in), Events: unix.POLLIN}}
	if n, _ := unix.Poll(ready, 0); n <= 0 {
		return false
	}
	n, err := unix.Read(r.in, r.buffer[:])
	switch {
	case err == unix.EINTR || err == unix.EAGAIN:
		return false
	case err != nil || ready[0].Revents&unix.POLLHUP != 0:
		r.hungUp = true
		return false
	case n == 0:
		r.typed = append(r.typed, r.wanted.Cc[unix.VEOF])
	default:
		keys := r.route(r.buffer[:n])
		r.typed = append(r.typed, keys...)
		r.interrupted = bytes.IndexByte(keys, r.wanted.Cc[unix.VINTR]) >= 0
	}
	return true
}

// feed writes as many queued keys as the inner terminal can take. In EXTPROC mode it recognises an end
// of file only if that is read on its own.
func (r *Relay) feed() {
	for len(r.typed) > 0 {
		keys, end := r.typed, -1
		if r.shared && r.wanted.Lflag&unix.ICANON != 0 {
			end = bytes.IndexByte(keys, r.wanted.Cc[unix.VEOF])
		}
		if end >= 0 {
			keys = keys[:max(end, 1)]
		}
		if (end == 0 || r.fedEOF) && r.unread() {
			return
		}
		n, _ := unix.Write(r.master, keys)
		if n <= 0 {
			return
		}
		r.typed, r.fedEOF = r.typed[n:], end == 0
	}
}

// unread reports whether input waits in the inner terminal.
func (r *Relay) unread() bool {
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(r.master), unix.TIOCGPTPEER, unix.O_RDONLY|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return false
	}
	defer unix.Close(int(peer))
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(peer), Events: unix.POLLIN}}, 0)
	return n != 0
}

// flush shows what the inner terminal holds. The bound is far above its
// buffer, and stops a program that is still writing from holding us here.
func (r *Relay) flush() {
	for i := 0; i < 256 && r.show(); i++ {
	}
}

// show handles one packet from the inner terminal, and reports whether there was one.
func (r *Relay) show() bool {
	n, err := unix.Read(r.master, r.buffer[:])
	switch {
	case err == unix.EINTR:
		return true
	case n <= 0:
		r.drained = err != unix.EAGAIN
		return false
	case r.buffer[0] == unix.TIOCPKT_DATA:
		r.display(r.buffer[1:n])
	case r.buffer[0]&unix.TIOCPKT_IOCTL != 0 && r.shared:
		if modes, err := unix.IoctlGetTermios(r.master, unix.TCGETS); err == nil {
			r.wanted = *modes
			r.restore()
			r.acquire()
		}
	}
	return true
}

// display shows the command's output, or holds it while a question is on the screen.
func (r *Relay) display(output []byte) {
	if r.dialog != nil {
		r.held = append(r.held, output...)
		return
	}
	r.filtered = r.output.filter(r.filtered[:0], output)
	if r.prompt != nil {
		r.screen.follow(r.filtered)
		r.notice.covered = true
	}
	r.write(r.filtered)
}

// write drops the output if the user's terminal is gone, so that the command does not block.
func (r *Relay) write(data []byte) {
	for len(data) > 0 {
		switch n, err := unix.Write(r.out, data); err {
		case nil:
			data = data[n:]
		case unix.EAGAIN:
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(r.out), Events: unix.POLLOUT}}, -1)
		case unix.EINTR:
		default:
			return
		}
	}
}
