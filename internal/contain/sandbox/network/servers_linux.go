package network

import (
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// servers tells the sandbox's listening sockets from the host's. The kernel
// says which sockets listen where; each has a cookie that is never used again.
type servers struct {
	newSocket func(family, kind, protocol int) (int, error)
	all       bool      // the network namespace holds only the sandbox's sockets
	since     time.Time // when the sandbox started

	mu     sync.Mutex
	own    map[uint64]bool // by cookie
	pruned int             // len(own) after the last pruning
	diag   *diag
	closed bool
}

// listen makes s one of the sandbox's servers.
func (t *servers) listen(s socket, backlog int) error {
	cookie, err := unix.GetsockoptUint64(s.fd, unix.SOL_SOCKET, unix.SO_COOKIE)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.own) > 2*t.pruned+1024 {
		t.prune()
	}
	if err := unix.Listen(s.fd, backlog); err != nil {
		return err
	}
	t.own[cookie] = true
	return nil
}

// prune forgets the servers that have closed.
func (t *servers) prune() {
	alive := map[uint64]bool{}
	err := t.each(func(l listener) {
		if t.own[l.cookie] {
			alive[l.cookie] = true
		}
	}, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6)
	if err == nil {
		t.own = alive
	}
	t.pruned = len(t.own)
}

// find reports whose listeners match.
func (t *servers) find(match func(listener) bool, families ...int) (own, foreign bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	err = t.each(func(l listener) {
		if match(l) {
			mine := t.all || t.own[l.cookie]
			own, foreign = own || mine, foreign || !mine
		}
	}, families...)
	return own, foreign, err
}

// atPort reports whose TCP listeners overlap with an address.
func (t *servers) atPort(at netip.AddrPort) (own, foreign bool, err error) {
	return t.find(func(l listener) bool { return l.overlaps(at) }, unix.AF_INET, unix.AF_INET6)
}

// atFile reports whose Unix listeners are bound to a file. The kernel names a
// listener's file by its filesystem and the low half of its inode number.
func (t *servers) atFile(st *unix.Statx_t, mountinfo string) (own, foreign bool, err error) {
	at := func(device uint64) (bool, bool, error) {
		id := fileID{device, uint64(uint32(st.Ino))}
		return t.find(func(l listener) bool { return l.file == id }, unix.AF_UNIX)
	}
	device := unix.Mkdev(st.Dev_major, st.Dev_minor)
	exact := st.Ino>>32 == 0
	if own, foreign, err = at(device); err == nil && !own && !foreign {
		// On btrfs and overlayfs, stat gives another device than the filesystem's.
		if filesystem := mountDevice(mountinfo, st.Mnt_id); filesystem != 0 && filesystem != device {
			own, foreign, err = at(filesystem)
			exact = false
		}
	}
	// If that ID is ambiguous, a file that is older than the sandbox cannot be the sandbox's own.
	const clockTick = 20 * time.Millisecond
	created := time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
	if !exact && st.Mask&unix.STATX_BTIME != 0 && created.Before(t.since.Add(-clockTick)) {
		own = false
	}
	return own, foreign, err
}

// mountDevice returns the device of a mount's filesystem, or 0.
func mountDevice(mountinfo string, mount uint64) uint64 {
	table, _ := os.ReadFile(mountinfo)
	for line := range strings.Lines(string(table)) {
		if rest, ok := strings.CutPrefix(line, strconv.FormatUint(mount, 10)+" "); ok {
			var parent, major, minor uint32
			if _, err := fmt.Sscanf(rest, "%d %d:%d", &parent, &major, &minor); err == nil {
				return unix.Mkdev(major, minor)
			}
		}
	}
	return 0
}

func (t *servers) each(visit func(listener), families ...int) error {
	if t.closed {
		return os.ErrClosed
	}
	if t.diag == nil {
		fd, err := t.newSocket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
		if err != nil {
			return err
		}
		t.diag = &diag{fd: fd}
	}
	for _, family := range families {
		if err := t.diag.listeners(family, visit); err != nil {
			t.dropDiag() // it may hold the rest of this answer
			return err
		}
	}
	return nil
}

func (t *servers) dropDiag() {
	if t.diag != nil {
		unix.Close(t.diag.fd)
		t.diag = nil
	}
}

func (t *servers) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.dropDiag()
}
