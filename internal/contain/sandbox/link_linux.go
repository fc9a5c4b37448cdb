package sandbox

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// kind names a message between the supervisor and init.
type kind uint32

const (
	// From the supervisor. The end of the stream means "kill everything".
	sendPlan    kind = iota // with the plan
	proceed                 // the command may start
	signalChild             // value: a signal for the command alone
	signalGroup             // value: a signal for the foreground job
	cover                   // with a mount, and a pipe that takes the error

	// From init.
	confined // with the seccomp listener, and the pty's master if there is one
	started
	failed  // with a failure
	stopped // the command was suspended
	exited  // value: the wait status; nothing else is left inside
	exiting // value: the wait status; the rest dies with init
)

type message struct {
	kind  kind
	value uint32
	body  []byte
	fds   []int
}

const headerSize = 12

// link is one end of the stream socket between the supervisor and init.
type link struct {
	file    *os.File
	sending sync.Mutex
}

func socketPair(socketType int) (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, socketType|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return os.NewFile(uintptr(fds[0]), "link"), os.NewFile(uintptr(fds[1]), "link"), nil
}

// use runs call, again if it is interrupted, while the socket is sure to be open.
func (l *link) use(call func(fd int) error) error {
	raw, err := l.file.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) {
		for err = unix.EINTR; err == unix.EINTR; {
			err = call(int(fd))
		}
	})
	return errors.Join(closed, err)
}

func (l *link) send(m message) error {
	data := make([]byte, 0, headerSize+len(m.body))
	for _, word := range []uint32{uint32(m.kind), m.value, uint32(len(m.body))} {
		data = binary.NativeEndian.AppendUint32(data, word)
	}
	data = append(data, m.body...)
	var rights []byte
	if len(m.fds) > 0 {
		rights = unix.UnixRights(m.fds...)
	}
	l.sending.Lock()
	defer l.sending.Unlock()
	return l.use(func(fd int) error {
		for len(data) > 0 {
			n, err := unix.SendmsgN(fd, data, rights, nil, unix.MSG_NOSIGNAL)
			if err != nil {
				return err
			}
			data, rights = data[n:], nil
		}
		return nil
	})
}

func (l *link) receive() (message, error) {
	header, rights := make([]byte, headerSize), make([]byte, unix.CmsgSpace(2*4))
	var n, rightsLen int
	err := l.use(func(fd int) (err error) {
		n, rightsLen, _, _, err = unix.Recvmsg(fd, header, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	if err == nil {
		_, err = io.ReadFull(l.file, header[n:])
	}
	if err != nil {
		return message{}, err
	}
	word := func(i int) uint32 { return binary.NativeEndian.Uint32(header[4*i:]) }
	m := message{kind: kind(word(0)), value: word(1), body: make([]byte, word(2))}
	if controls, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(controls) > 0 {
		m.fds, _ = unix.ParseUnixRights(&controls[0])
	}
	_, err = io.ReadFull(l.file, m.body)
	return m, err
}

// hangUp ends the outgoing half.
func (l *link) hangUp() {
	_ = l.use(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
}

// failure is an error of init's, in a form that keeps its type on the way out.
type failure struct {
	Text string
	Fix  string        // set for an unavailableError
	Exec syscall.Errno // set for an ExecError
}

func failureMessage(err error) message {
	f := failure{Text: err.Error()}
	if e, ok := errors.AsType[*unavailableError](err); ok {
		f = failure{Text: e.cause, Fix: e.fix}
	} else if e, ok := errors.AsType[*ExecError](err); ok {
		f.Text = e.Name
		errors.As(e.Err, &f.Exec)
	}
	body, _ := json.Marshal(f) // strings and a number cannot fail
	return message{kind: failed, body: body}
}

func (m message) failure() error {
	var f failure
	switch err := json.Unmarshal(m.body, &f); {
	case err != nil:
		return err
	case f.Fix != "":
		return &unavailableError{f.Text, f.Fix}
	case f.Exec != 0:
		return &ExecError{Name: f.Text, Err: f.Exec}
	}
	return errors.New(f.Text)
}
