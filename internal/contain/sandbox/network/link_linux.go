package network

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A link joins the supervisor to init. Only a process inside a network namespace
// can make a socket in it, but anyone may then use that socket. A request is the
// three arguments of socket; a reply is an error number and descriptors.
type link struct {
	mu   sync.Mutex // pairs a request with its reply
	conn *net.UnixConn
}

type socketRequest struct{ Family, Kind, Protocol int32 }

func newLink(f *os.File) (*link, error) {
	if f == nil {
		return nil, errors.New("no socket was passed")
	}
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, errors.New("not a Unix socket")
	}
	return &link{conn: unixConn}, nil
}

func (l *link) send(errno unix.Errno, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	_, _, err := l.conn.WriteMsgUnix([]byte{byte(errno)}, rights, nil)
	return err
}

// receive returns at least one descriptor, or an error.
func (l *link) receive() ([]int, error) {
	const maxDescriptors = 4
	errno, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4*maxDescriptors))
	_, size, _, _, err := l.conn.ReadMsgUnix(errno, control)
	if err != nil {
		return nil, err
	}
	if errno[0] != 0 {
		return nil, unix.Errno(errno[0])
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("init sent no socket")
	}
	return unix.ParseUnixRights(&messages[0])
}

// socket has init make a socket.
func (l *link) socket(family, kind, protocol int) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := binary.Write(l.conn, binary.NativeEndian, socketRequest{int32(family), int32(kind), int32(protocol)}); err != nil {
		return -1, err
	}
	fds, err := l.receive()
	if err != nil {
		return -1, err
	}
	return fds[0], nil
}

// serveSockets is init's side of socket.
func (l *link) serveSockets() {
	defer l.conn.Close()
	var r socketRequest
	for binary.Read(l.conn, binary.NativeEndian, &r) == nil {
		fd, err := unix.Socket(int(r.Family), int(r.Kind)|unix.SOCK_CLOEXEC, int(r.Protocol))
		if errno, failed := errors.AsType[unix.Errno](err); failed {
			err = l.send(errno)
		} else {
			err = l.send(0, fd)
			unix.Close(fd)
		}
		if err != nil {
			return
		}
	}
}

func closeAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}
