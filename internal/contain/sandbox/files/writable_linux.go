package files

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// changeOpenFileAttr is the fast path for a file that the caller has open for writing: archivers make
// up to three such calls a file. The broker or Landlock allowed that open, so the file need not be
// resolved and checked again.
func (b *Broker) changeOpenFileAttr(c *notify.Call, n pathArg, a attrChange) (r notify.Reply, ok bool) {
	if !n.isFD || a.applyOpen == nil {
		return r, false
	}
	fd, err := b.pidfds.descriptor(c.Pid, n.dirfd)
	if err != nil {
		return r, false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE != unix.O_WRONLY && flags&unix.O_ACCMODE != unix.O_RDWR ||
		unix.Fstat(fd, &st) != nil || !kindOf(st.Mode).IsRegular() || st.Nlink > 1 ||
		a.newMode != nil && a.newMode(st.Mode&0o7777)&setID != 0 || slices.Contains(b.streams, inode{st.Dev, st.Ino}) {
		return r, false
	}
	// A failure is left to the slow path, which explains it.
	return notify.Value(0), a.applyOpen(fd) == nil
}

type inode struct{ device, number uint64 }

func inodesOf(files []*os.File) (inodes []inode) {
	for _, f := range files {
		if info, err := f.Stat(); err == nil {
			st := info.Sys().(*syscall.Stat_t)
			inodes = append(inodes, inode{st.Dev, st.Ino})
		}
	}
	return inodes
}

// A pidfdCache holds a pidfd for the last thread whose descriptor was needed.
type pidfdCache struct{ tid, pidfd int }

// descriptor duplicates the thread's fd. Some container profiles refuse that.
func (c *pidfdCache) descriptor(tid, fd int) (int, error) {
	if c.tid != tid {
		c.close()
		const pidfdThread = unix.O_EXCL // Linux 6.9; before it, only a process's first thread has a pidfd
		pidfd, err := unix.PidfdOpen(tid, pidfdThread)
		if err == unix.EINVAL {
			pidfd, err = unix.PidfdOpen(tid, 0)
		}
		if err != nil {
			return -1, err
		}
		c.tid, c.pidfd = tid, pidfd
	}
	dup, err := unix.PidfdGetfd(c.pidfd, fd, 0)
	if err == unix.ESRCH { // the thread ID has been reused
		c.close()
	}
	return dup, err
}

func (c *pidfdCache) close() {
	if c.tid != 0 {
		unix.Close(c.pidfd)
	}
	c.tid = 0
}
