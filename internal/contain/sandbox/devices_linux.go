package sandbox

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// maxSharedObjects bounds the descriptors that a sandbox can make the supervisor hold.
const maxSharedObjects = 512

// privateDevices emulates a private /dev/shm and /dev/pts in the fallback tier. The host's also hold
// the files of the user's other programs, so Landlock grants neither, and refuses any call that these
// traps pass on.
type privateDevices struct {
	mu     sync.Mutex
	shared map[string]int // memory files by name, as shm_open and sem_open use them
}

func (s *privateDevices) traps() []notify.Trap {
	traps := []notify.Trap{{Nr: unix.SYS_IOCTL, Arg: 1, Values: []uint32{unix.TIOCGPTPEER}, Handle: openPeer}}
	for _, call := range callsOf(opens, links, unlinks) {
		trap := notify.Trap{Nr: call.nr, Quick: true, Handle: func(c *notify.Call) notify.Reply { return s.answer(c, call) }}
		if call.kind == opens {
			trap.Arg, trap.Mask = call.path+1, unix.O_WRONLY|unix.O_RDWR|unix.O_CREAT
		}
		traps = append(traps, trap)
	}
	return traps
}

func (s *privateDevices) answer(c *notify.Call, call pathCall) notify.Reply {
	path, _ := c.String(c.Args[call.path])
	if index, ok := entryOf("/dev/pts/", path); ok && call.kind == opens && index != "ptmx" {
		return openTerminal(c, index, c.Int(call.path+1))
	}
	name, ok := entryOf("/dev/shm/", path)
	if !ok {
		return notify.Continue()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	fd, exists := s.shared[name]
	switch {
	case call.kind == opens:
		return s.open(name, c.Int(call.path+1))
	case !exists:
		return notify.Errno(unix.ENOENT)
	case call.kind == unlinks:
		delete(s.shared, name)
		return notify.Result(unix.Close(fd))
	}
	to, _ := c.String(c.Args[call.to])
	if name, ok = entryOf("/dev/shm/", to); !ok {
		return notify.Errno(unix.EXDEV)
	}
	return notify.Result(s.create(name, func() (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }))
}

func entryOf(dir, path string) (string, bool) {
	name, ok := strings.CutPrefix(path, dir)
	return name, ok && strings.Trim(name, ".") != "" && !strings.Contains(name, "/")
}

func (s *privateDevices) open(name string, flags int) notify.Reply {
	if flags&unix.O_CREAT != 0 {
		err := s.create(name, func() (int, error) { return unix.MemfdCreate("shm", unix.MFD_CLOEXEC) })
		if err != nil && (err != unix.EEXIST || flags&unix.O_EXCL != 0) {
			return notify.Result(err)
		}
	}
	fd, exists := s.shared[name]
	if !exists {
		return notify.Errno(unix.ENOENT)
	}
	return reopen(fd, flags)
}

func (s *privateDevices) create(name string, open func() (int, error)) error {
	if _, exists := s.shared[name]; exists {
		return unix.EEXIST
	}
	if s.shared == nil || len(s.shared) >= maxSharedObjects {
		return unix.ENOSPC
	}
	fd, err := open()
	if err == nil {
		s.shared[name] = fd
	}
	return err
}

func (s *privateDevices) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fd := range s.shared {
		unix.Close(fd)
	}
	s.shared = nil
}

// openPeer answers TIOCGPTPEER, by which openpty gets a master's other end.
func openPeer(c *notify.Call) notify.Reply {
	return openTerminal(c, terminalIndex(c, strconv.Itoa(c.Int(0))), c.Int(2))
}

// openTerminal opens /dev/pts/index for a caller that holds its master. It opens the device with
// O_PATH before checking, since the index could be reused for another terminal in between.
func openTerminal(c *notify.Call, index string, flags int) notify.Reply {
	pathFD, err := unix.Open("/dev/pts/"+index, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return notify.Continue()
	}
	defer unix.Close(pathFD)
	fds, _ := os.ReadDir(c.Proc("fdinfo"))
	for _, fd := range fds {
		if index != "" && terminalIndex(c, fd.Name()) == index && c.Valid() {
			return reopen(pathFD, flags)
		}
	}
	return notify.Continue()
}

// terminalIndex returns the pty's index if the caller's descriptor fd is a master, or "".
func terminalIndex(c *notify.Call, fd string) string {
	_, rest, _ := strings.Cut(readKernelFile(c.Proc("fdinfo/"+fd)), "\ntty-index:\t")
	index, _, _ := strings.Cut(rest, "\n")
	return index
}

func reopen(fd, flags int) notify.Reply {
	const kept = unix.O_ACCMODE | unix.O_TRUNC | unix.O_APPEND | unix.O_NONBLOCK
	again, err := unix.Open("/proc/self/fd/"+strconv.Itoa(fd), flags&kept|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return notify.Result(err)
	}
	return notify.File(os.NewFile(uintptr(again), "reopened"), flags&unix.O_CLOEXEC != 0)
}
