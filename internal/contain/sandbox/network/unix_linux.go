package network

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A fileID names a file for as long as someone holds it open.
type fileID struct{ device, inode uint64 }

func statFile(fd int) (st unix.Statx_t, id fileID, err error) {
	err = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_BTIME|unix.STATX_MNT_ID, &st)
	return st, fileID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino}, err
}

// grant allows the socket that is now at path, whatever is put there later.
func (n *Network) grant(path string) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	n.track(os.NewFile(uintptr(fd), path))
	st, id, err := statFile(fd)
	if err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return unix.ENOTSOCK
	}
	n.granted[id] = true
	return nil
}

func (n *Network) connectUnix(c *notify.Call, s socket, address rawAddress) error {
	if address.family() != unix.AF_UNIX || len(address) == 2 || len(address) > unix.SizeofSockaddrUnix {
		return unix.EINVAL
	}
	if s.kind != unix.SOCK_STREAM && s.kind != unix.SOCK_SEQPACKET {
		return n.refuse("Unix datagram sockets")
	}
	name := address[2:]
	if name[0] == 0 {
		return n.runConnect(c, s, func() error {
			if err := n.checkAbstract(string(name), s.kind); err != nil {
				return err
			}
			return s.connectRaw(address)
		})
	}
	path, _, _ := bytes.Cut(name, []byte{0})
	file, err := openAsCaller(c, string(path))
	if err != nil {
		return err
	}
	defer unix.Close(file)
	if err := n.checkSocketFile(c, file, string(path)); err != nil {
		return err
	}
	// Connect by descriptor, so that the file that was checked is the one dialled.
	byFD := &unix.SockaddrUnix{Name: "/proc/self/fd/" + strconv.Itoa(file)}
	return n.runConnect(c, s, func() error { return unix.Connect(s.fd, byFD) })
}

func (n *Network) checkAbstract(name string, kind int) error {
	if n.mode == Isolated {
		return nil // each network namespace has its own abstract names
	}
	// Sockets of different kinds can have the same name.
	own, foreign, err := n.servers.find(func(l listener) bool { return l.name == name && l.kind == kind }, unix.AF_UNIX)
	switch {
	case err != nil:
		return n.refuse("the Unix socket %+q, since the kernel does not say who listens there (%v)", "@"+name[1:], err)
	case foreign:
		return n.refuse("the host's Unix socket %+q", "@"+name[1:])
	case !own:
		return unix.ECONNREFUSED
	}
	return nil
}

func (n *Network) checkSocketFile(c *notify.Call, file int, path string) error {
	st, id, err := statFile(file)
	if err != nil || n.granted[id] {
		return err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return unix.ECONNREFUSED
	}
	own, foreign, err := n.servers.atFile(&st, c.Proc("mountinfo"))
	switch {
	case err != nil:
		return n.refuse("the Unix socket %+q, since the kernel does not say who listens there (%v)", path, err)
	case own && !foreign:
		return nil
	case isLibcService(path):
		return unix.EACCES
	case foreign || n.mode == Isolated && hostListensAt(&st, c.Proc("mountinfo")):
		return n.refuse("the host's Unix socket %+q", path)
	}
	// Programs take this to mean that a socket file is stale and can be replaced.
	return unix.ECONNREFUSED
}

// hostListensAt tells a host's socket from a stale file. It affects only what is reported.
func hostListensAt(st *unix.Statx_t, mountinfo string) bool {
	host := servers{newSocket: unix.Socket}
	defer host.close()
	_, foreign, _ := host.atFile(st, mountinfo)
	return foreign
}

// isLibcService reports whether the C library tries path in every program, and works without it.
func isLibcService(path string) bool {
	for _, folder := range []string{"/run/nscd/", "/run/systemd/userdb/", "/run/systemd/resolve/", "/lib/sss/pipes/"} {
		if strings.HasPrefix(strings.TrimPrefix(path, "/var"), folder) {
			return true
		}
	}
	return false
}

// openAsCaller returns an O_PATH descriptor for path as the caller sees it.
func openAsCaller(c *notify.Call, path string) (int, error) {
	dir := unix.AT_FDCWD
	// Programs use these to get round the limit of 108 bytes in an address.
	for _, folder := range []string{"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"} {
		if rest, ok := strings.CutPrefix(path, folder); ok {
			number, rest, _ := strings.Cut(rest, "/")
			if fd, err := strconv.ParseUint(number, 10, 31); err == nil {
				dir, path = int(fd), strings.TrimLeft(rest, "/")
			}
		}
	}
	file, err := notify.OpenPathAs(c.Pid, dir, path, 0)
	if err == nil && !c.Valid() {
		unix.Close(file)
		return -1, unix.ESRCH
	}
	return file, err
}
