// Package ipc carries messages and file descriptors between the supervisor and a sandbox's init.
package ipc

import (
	"encoding/binary"
	"io"
	"net"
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

// Conn is one end of a stream socket pair. Several goroutines may send at once. It waits in Go's
// poller: a blocking read would hold one of the scheduler's processors, and so delay the first trapped
// calls by 10 ms.
type Conn struct {
	socket  *net.UnixConn
	sending sync.Mutex
}

// Pair returns a connection, and the other end for a child process to inherit.
func Pair() (*Conn, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, err := Open(fds[0])
	if err != nil {
		unix.Close(fds[1])
		return nil, nil, err
	}
	return ours, os.NewFile(uintptr(fds[1]), "ipc"), nil
}

// Open takes over one end of a pair.
func Open(fd int) (*Conn, error) {
	f := os.NewFile(uintptr(fd), "ipc")
	defer f.Close()
	socket, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return &Conn{socket: socket.(*net.UnixConn)}, nil
}

// Send writes m.
func (c *Conn) Send(m Message) error {
	data, _ := binary.Append(nil, binary.NativeEndian, []uint32{uint32(m.Kind), m.Value, uint32(len(m.Body))})
	data = append(data, m.Body...)
	var rights []byte
	if len(m.FDs) > 0 {
		rights = unix.UnixRights(m.FDs...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	n, _, err := c.socket.WriteMsgUnix(data, rights, nil)
	if err == nil && n < len(data) {
		_, err = c.socket.Write(data[n:])
	}
	return err
}

// Receive waits for a message. Descriptors for which this process has no room are missing from it.
func (c *Conn) Receive() (Message, error) {
	header, rights := make([]byte, headerSize), make([]byte, unix.CmsgSpace(4*maxFDs))
	n, rightsLen, _, _, err := c.socket.ReadMsgUnix(header, rights)
	if err == nil {
		_, err = io.ReadFull(c.socket, header[n:])
	}
	if err != nil {
		return Message{}, err
	}
	word := func(i int) uint32 { return binary.NativeEndian.Uint32(header[4*i:]) }
	m := Message{Kind: Kind(word(0)), Value: word(1), Body: make([]byte, word(2))}
	if controls, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(controls) > 0 {
		m.FDs, _ = unix.ParseUnixRights(&controls[0])
	}
	_, err = io.ReadFull(c.socket, m.Body)
	return m, err
}

// CloseWrite makes the other end read EOF.
func (c *Conn) CloseWrite() { _ = c.socket.CloseWrite() }

// Close closes c, which may be nil.
func (c *Conn) Close() error {
	if c == nil {
		return nil
	}
	return c.socket.Close()
}
