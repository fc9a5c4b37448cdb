package network

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
)

// Only a process inside a network namespace can create a socket in it, but anyone may then
// use that socket. So the supervisor asks init for them. A request's body is the three
// arguments of socket(2), and a reply has an errno or descriptors.

// newSocket creates a socket in the sandbox's network namespace.
func (n *Network) newSocket(family, kind, protocol int) (int, error) {
	if n.mode != Isolated {
		return unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	}
	n.requesting.Lock()
	defer n.requesting.Unlock()
	request, _ := binary.Append(nil, binary.NativeEndian, []int32{int32(family), int32(kind), int32(protocol)})
	if err := n.link.Send(ipc.Message{Body: request}); err != nil {
		return -1, err
	}
	fds, err := n.receiveSockets()
	if err != nil {
		return -1, err
	}
	return fds[0], nil
}

// receiveSockets returns at least one descriptor, or an error.
func (n *Network) receiveSockets() ([]int, error) {
	switch m, err := n.link.Receive(); {
	case err != nil:
		return nil, err
	case m.Value != 0:
		return nil, unix.Errno(m.Value)
	case len(m.FDs) == 0:
		return nil, errors.New("init sent no socket")
	default:
		return m.FDs, nil
	}
}

// serveSockets is init's side of newSocket.
func serveSockets(link *ipc.Conn) {
	defer link.Close()
	for {
		m, err := link.Receive()
		if err != nil {
			return
		}
		arg := func(i int) int { return int(int32(binary.NativeEndian.Uint32(m.Body[4*i:]))) }
		if fd, failed := unix.Socket(arg(0), arg(1)|unix.SOCK_CLOEXEC, arg(2)); failed != nil {
			err = link.Send(ipc.Message{Value: uint32(failed.(unix.Errno))})
		} else {
			err = link.Send(ipc.Message{FDs: []int{fd}})
			unix.Close(fd)
		}
		if err != nil {
			return
		}
	}
}
