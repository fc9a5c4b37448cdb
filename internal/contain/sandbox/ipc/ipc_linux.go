// Package ipc carries messages and file descriptors between the supervisor and a sandbox's init.
package ipc

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Kind tells the messages of one connection apart.
type Kind uint32

// A Message carries up to four descriptors. Send leaves them open, and the receiver must close its copies.
type Message struct {
	Kind  Kind
	Value uint32
	Body  []byte
	FDs   []int
}

const headerSize, maxFDs = 12, 4

// Conn is one end of a stream socket pair. Several goroutines may send at once.
type Conn struct {
	file    *os.File
	sending sync.Mutex
}

// Pair returns a connection, and the other end for a child process to inherit.
func Pair() (*Conn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return Open(fds[0]), os.NewFile(uintptr(fds[1]), "ipc"), nil
}

// Open takes over one end of a pair.
func Open(fd int) *Conn { return &Conn{file: os.NewFile(uintptr(fd), "ipc")} }

// withFD runs call while the socket is sure to be open, and retries on EINTR.
func (c *Conn) withFD(call func(fd int) error) error {
	raw, err := c.file.SyscallConn()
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

// Send writes m. It fails, without SIGPIPE, if the other end is closed.
func (c *Conn) Send(m Message) error {
	data, _ := binary.Append(nil, binary.NativeEndian, []uint32{uint32(m.Kind), m.Value, uint32(len(m.Body))})
	data = append(data, m.Body...)
	var rights []byte
	if len(m.FDs) > 0 {
		rights = unix.UnixRights(m.FDs...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.withFD(func(fd int) error {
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

// Receive waits for a message. Descriptors for which this process has no room are missing from it.
func (c *Conn) Receive() (Message, error) {
	header, rights := make([]byte, headerSize), make([]byte, unix.CmsgSpace(4*maxFDs))
	var n, rightsLen int
	err := c.withFD(func(fd int) (err error) {
		n, rightsLen, _, _, err = unix.Recvmsg(fd, header, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	if err == nil {
		_, err = io.ReadFull(c.file, header[n:])
	}
	if err != nil {
		return Message{}, err
	}
	word := func(i int) uint32 { return binary.NativeEndian.Uint32(header[4*i:]) }
	m := Message{Kind: Kind(word(0)), Value: word(1), Body: make([]byte, word(2))}
	if controls, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(controls) > 0 {
		m.FDs, _ = unix.ParseUnixRights(&controls[0])
	}
	_, err = io.ReadFull(c.file, m.Body)
	return m, err
}

// CloseWrite makes the other end read EOF.
func (c *Conn) CloseWrite() {
	_ = c.withFD(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
}

// Close closes c, which may be nil.
func (c *Conn) Close() error {
	if c == nil {
		return nil
	}
	return c.file.Close()
}
