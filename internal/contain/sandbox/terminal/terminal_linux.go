// Package terminal gives a sandbox a pseudo-terminal of its own and relays it
// to the user's, of which the sandbox never holds a descriptor.
//
// A command that reads from the terminal and whose output goes to no pipe has
// the terminal to itself: the user's is made raw, and the inner one edits lines
// and raises signals. In a pipeline other programs share the user's terminal,
// so it keeps doing both, and follows the modes that the command asks for.
//
// A relay also puts the supervisor's questions to the user (see [Prompt]). They
// open only on a key that it keeps from the command, whose output is then held
// back and which gets no keys until they close.
package terminal

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Settings describe the inner terminal to the process that opens it.
type Settings struct {
	// Streams says which of the standard streams are the terminal.
	Streams [3]bool
	Modes   unix.Termios
	Size    unix.Winsize
}

// Open creates the inner terminal and makes it the controlling terminal of the
// caller, who must lead a session.
func (s *Settings) Open() (master, slave int, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	if master, err = unix.Open("/dev/ptmx", flags, 0); err != nil {
		return -1, -1, fmt.Errorf("open /dev/ptmx: %w", err)
	}
	if err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return -1, -1, fmt.Errorf("unlock the terminal: %w", err)
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return -1, -1, fmt.Errorf("open the terminal: %w", errno)
	}
	slave = int(peer)
	for _, err := range []error{
		unix.IoctlSetTermios(slave, unix.TCSETS, &s.Modes),
		unix.IoctlSetWinsize(slave, unix.TIOCSWINSZ, &s.Size),
		// In packet mode the master learns when the modes change.
		unix.IoctlSetPointerInt(master, unix.TIOCPKT, 1),
		unix.SetNonblock(master, true),
		unix.IoctlSetInt(slave, unix.TIOCSCTTY, 0),
	} {
		if err != nil {
			return -1, -1, fmt.Errorf("set up the terminal: %w", err)
		}
	}
	return master, slave, nil
}

// Find returns a relay for the terminal among the standard streams, or nil if
// there is none. It changes nothing until [Relay.Start].
func Find(streams [3]*os.File) *Relay {
	r := &Relay{in: -1}
	piped := false
	for i, f := range streams {
		if f == nil {
			continue
		}
		fd := int(f.Fd())
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err != nil {
			piped = piped || isPipe(f)
			continue
		}
		r.Settings.Streams[i] = true
		if r.in < 0 {
			r.in, r.Settings.Modes = fd, *modes
		}
		if i < 2 || !r.Settings.Streams[1] {
			r.out = fd
		}
	}
	if r.in < 0 {
		return nil
	}
	if size, err := unix.IoctlGetWinsize(r.out, unix.TIOCGWINSZ); err == nil {
		r.Settings.Size = *size
	}
	r.shared = piped || !r.Settings.Streams[0]
	if !r.foreground() || r.shared && !readsLines(&r.Settings.Modes) {
		// These modes are a prompt's or a pager's, and not meant for the command.
		r.Settings.Modes.Lflag |= unix.ICANON | unix.ECHO | unix.ISIG | unix.IEXTEN
		r.Settings.Modes.Iflag |= unix.ICRNL
	}
	if r.shared {
		r.Settings.Modes.Lflag |= unix.EXTPROC // lines arrive edited and echoed
		r.Settings.Modes.Oflag &^= unix.OPOST
	}
	r.wanted = r.Settings.Modes
	return r
}

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
}

// readsLines is true of a terminal that no program has taken over.
func readsLines(modes *unix.Termios) bool {
	return modes.Lflag&(unix.ICANON|unix.ECHO) == unix.ICANON|unix.ECHO
}

func raw(modes unix.Termios) unix.Termios {
	modes.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	modes.Oflag &^= unix.OPOST
	modes.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
	return modes
}

// withInputModes copies the command's input modes to the user's terminal. The signal keys stay the
// user's own, since they reach programs outside.
func withInputModes(modes, wanted unix.Termios) unix.Termios {
	const local = unix.ICANON | unix.ECHO | unix.ECHONL | unix.ISIG | unix.IEXTEN
	const input = unix.ICRNL | unix.INLCR | unix.IGNCR | unix.IXON
	modes.Lflag = modes.Lflag&^local | wanted.Lflag&local
	modes.Iflag = modes.Iflag&^input | wanted.Iflag&input
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
	return modes
}
