package network

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// canDuplicate reports whether pidfd_getfd works. Docker's default profile refuses it.
func canDuplicate() bool {
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return false
	}
	defer unix.Close(self)
	fd, err := unix.PidfdGetfd(self, self, 0)
	if err == nil {
		unix.Close(fd)
	}
	return err == nil
}

// socketCopies is the workaround where pidfd_getfd is refused. The supervisor creates every socket
// itself and keeps a copy, but only until the socket connects or listens: a copy would keep it open
// after the command has closed it.
type socketCopies struct {
	mu      sync.Mutex
	sockets map[uint64]*socketCopy // by inode; nil once closed
	swept   int                    // len(sockets) after the last sweep
	timer   *time.Timer
}

type socketCopy struct {
	fd      int // -1 once it listens
	creator int
	made    time.Time
}

// errListening means that a socket's copy was dropped because it is listening.
var errListening = errors.New("the socket is listening")

const (
	maxKept       = 4096
	sweepInterval = time.Second
)

func (k *socketCopies) keep(fd, creator int) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.sockets) >= min(2*k.swept+256, maxKept) {
		k.sweepAll()
	}
	if k.sockets == nil || len(k.sockets) >= maxKept {
		return unix.ENFILE
	}
	kept, err := duplicate(fd)
	if err != nil {
		return err
	}
	k.sockets[inodeOf(fd)] = &socketCopy{fd: kept, creator: creator, made: time.Now()}
	if k.timer == nil {
		k.timer = time.AfterFunc(sweepInterval, k.tick)
	}
	return nil
}

func inodeOf(fd int) uint64 {
	_, id, _ := statFile(fd)
	return id.inode
}

// duplicate finds the copy of the socket in the call's first argument.
func (k *socketCopies) duplicate(c *notify.Call) (int, error) {
	var st unix.Stat_t
	switch err := unix.Stat(c.Proc("fd/"+strconv.Itoa(c.Int(0))), &st); {
	case err == unix.ENOENT || !c.Valid():
		return -1, unix.EBADF
	case err != nil:
		return -1, err
	case st.Mode&unix.S_IFMT != unix.S_IFSOCK:
		return -1, unix.ENOTSOCK
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.sockets[st.Ino]
	if s == nil {
		return -1, unix.EISCONN // by connect, accept or socketpair
	}
	if s.fd < 0 {
		return -1, errListening
	}
	return duplicate(s.fd)
}

func (k *socketCopies) afterListen(s socket) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if kept := k.sockets[inodeOf(s.fd)]; kept != nil && kept.fd >= 0 {
		unix.Close(kept.fd)
		kept.fd = -1
	}
}

func (k *socketCopies) afterConnect(s socket, err error) {
	if s.isTCP() {
		k.dropOnceConnected(inodeOf(s.fd), time.Millisecond)
	} else if s.family == unix.AF_UNIX && err == nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.drop(inodeOf(s.fd))
	}
}

func (k *socketCopies) dropOnceConnected(inode uint64, wait time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.sockets[inode]
	if s == nil || s.fd < 0 {
		return
	}
	switch tcpState(s.fd) {
	case stateClosed: // it may try again
	case stateConnecting:
		time.AfterFunc(wait, func() { k.dropOnceConnected(inode, min(2*wait, sweepInterval)) })
	default:
		k.drop(inode)
	}
}

// beforeBind frees an address that only a copy still holds. Programs find a free
// port by binding one, closing it and binding it again.
func (k *socketCopies) beforeBind(c *notify.Call) notify.Reply {
	address, err := addressOf(c)
	if err != nil {
		return notify.Continue()
	}
	wanted, _ := address.ip(address.family())
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sweep(func(s *socketCopy) bool {
		bound, _ := unix.Getsockname(s.fd)
		if named, ok := bound.(*unix.SockaddrUnix); ok {
			return address.family() == unix.AF_UNIX && len(named.Name) > 1
		}
		return wanted.Port() != 0 && addrPort(bound).Port() == wanted.Port()
	})
	return notify.Continue()
}

func (k *socketCopies) tick() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.sweepAll(); len(k.sockets) > 0 {
		k.timer.Reset(sweepInterval)
	} else {
		k.timer = nil
	}
}

func (k *socketCopies) sweepAll() {
	const minAge = 250 * time.Millisecond // the caller may not have received a newer socket yet
	k.sweep(func(s *socketCopy) bool { return time.Since(s.made) > minAge })
	k.swept = len(k.sockets)
}

// sweep drops those of the chosen sockets that the command has closed.
func (k *socketCopies) sweep(chosen func(*socketCopy) bool) {
	unseen, creators := map[uint64]bool{}, map[string]bool{}
	for inode, s := range k.sockets {
		if chosen(s) {
			unseen[inode], creators[strconv.Itoa(s.creator)] = true, true
		}
	}
	for creator := range creators {
		removeOpenIn(unseen, creator)
	}
	for queue := []string{"self"}; len(queue) > 0 && len(unseen) > 0; queue = queue[1:] {
		for _, child := range children(queue[0]) {
			removeOpenIn(unseen, child)
			queue = append(queue, child)
		}
	}
	for inode := range unseen {
		k.drop(inode)
	}
}

func removeOpenIn(inodes map[uint64]bool, pid string) {
	folder := "/proc/" + pid + "/fd/"
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		target, _ := os.Readlink(folder + entry.Name())
		var inode uint64
		if _, err := fmt.Sscanf(target, "socket:[%d]", &inode); err == nil {
			delete(inodes, inode)
		}
	}
}

func children(pid string) (pids []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(text))...)
	}
	return pids
}

func (k *socketCopies) drop(inode uint64) {
	if s := k.sockets[inode]; s != nil && s.fd >= 0 {
		unix.Close(s.fd)
	}
	delete(k.sockets, inode)
}

func (k *socketCopies) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for inode := range k.sockets {
		k.drop(inode)
	}
	k.sockets = nil
}
