package files

import (
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A fileMode holds the permissions that a new file is to get.
type fileMode struct {
	mode, umask uint32
	// exact overrides the umask and the folder's default ACL.
	exact bool
}

// modeOf gives a new file the permissions of another.
func modeOf(st *unix.Stat_t) fileMode { return fileMode{mode: st.Mode & 0o777, exact: true} }

// umasks reads the callers' umasks. Nothing tells when one changes, so each is
// read each time, but from a file that is kept open.
type umasks struct{ status map[int]int }

func (u *umasks) modeFor(c *notify.Call, mode uint64) (fileMode, error) {
	const mostKept = 64
	n := fileMode{mode: uint32(mode) & 0o7777}
	var err error
	if fd, ok := u.status[c.Pid]; ok {
		// The descriptor stays with its thread, so this fails if the ID has been reused.
		if n.umask, err = parseUmask(notify.ReadStatus(fd, "Umask")); err == nil {
			return n, nil
		}
	}
	if err != nil || len(u.status) == mostKept || u.status == nil {
		u.close()
		u.status = map[int]int{}
	}
	fd, err := unix.Open(c.Proc("status"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return n, err
	}
	u.status[c.Pid] = fd
	n.umask, err = parseUmask(notify.ReadStatus(fd, "Umask"))
	return n, err
}

func (u *umasks) close() {
	for _, fd := range u.status {
		unix.Close(fd)
	}
	u.status = nil
}

func parseUmask(text string, err error) (uint32, error) {
	if err != nil {
		return 0, err
	}
	umask, err := strconv.ParseUint(text, 8, 32)
	return uint32(umask), err
}

// ownUmask is read from /proc, because the system call can only swap it.
var ownUmask = sync.OnceValue(func() uint32 {
	umask, err := parseUmask(notify.StatusOf(os.Getpid(), "Umask"))
	if err != nil {
		return 0o777
	}
	return umask
})

// modeIn returns the mode with which to create a file in dir, and whether a chmod must follow. The
// kernel applies the supervisor's umask, not the caller's, and neither in a folder with a default ACL.
func (n fileMode) modeIn(dir int) (mode uint32, mustChmod bool) {
	if n.exact {
		return n.mode, true
	}
	if n.mode&^n.umask == n.mode&^ownUmask() {
		return n.mode, false
	}
	if size, err := unix.Getxattr(procPath(dir), "system.posix_acl_default", nil); err == nil && size > 0 {
		return n.mode, false
	}
	return n.mode &^ n.umask, n.mode&^n.umask&ownUmask() != 0
}

// open makes a file at entry in dir, and opens it.
func (n fileMode) open(dir int, entry string, flags int) (int, error) {
	mode, mustChmod := n.modeIn(dir)
	fd, err := unix.Openat(dir, entry, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NOCTTY, mode)
	if err == nil && mustChmod {
		_ = unix.Fchmod(fd, mode) // some file systems have no modes
	}
	return fd, err
}

// make calls create to put something other than a regular file at p.
func (n fileMode) make(p *dirEntry, create func(mode uint32) error) error {
	mode, mustChmod := n.modeIn(p.dir)
	if err := create(mode); err != nil || !mustChmod {
		return err
	}
	return p.withPathFD(func(fd int, st *unix.Stat_t) error { return unix.Chmod(procPath(fd), st.Mode&0o7000|mode&0o777) })
}

// withPathFD calls f with an O_PATH descriptor of what is at p, even if that is a symbolic link.
func (p *dirEntry) withPathFD(f func(fd int, st *unix.Stat_t) error) error {
	fd, err := unix.Openat(p.dir, p.name, pathFlags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	return f(fd, &st)
}
