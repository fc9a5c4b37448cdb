package undo

import (
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func stampOf(info fs.FileInfo) stamp {
	st := info.Sys().(*syscall.Stat_t)
	return stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()}
}

func owner(info fs.FileInfo) (uid, gid uint32) {
	st := info.Sys().(*syscall.Stat_t)
	return st.Uid, st.Gid
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

func inFolder(dir *os.Root, do func(fd int) error) error {
	f, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer f.Close()
	return do(int(f.Fd()))
}

// birthTime returns when a file was created, or zero if that is not known.
func birthTime(dir *os.Root, name string) time.Time {
	var st unix.Statx_t
	err := inFolder(dir, func(fd int) error { return unix.Statx(fd, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st) })
	if err != nil || st.Mask&unix.STATX_BTIME == 0 || st.Btime.Sec == 0 {
		return time.Time{}
	}
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}

// reflink is a variable for tests, since few file systems have it.
var reflink = func(to, from *os.File) error { return unix.IoctlFileClone(int(to.Fd()), int(from.Fd())) }

// freeSpace returns no limit if it cannot tell, so that the writes themselves fail.
func freeSpace(dir string) int64 {
	var st unix.Statfs_t
	if unix.Statfs(dir, &st) != nil || st.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(st.Bavail) * int64(st.Bsize)
}

// hidesMappedWrites reports whether a write through mmap may leave a file's times alone for good.
func hidesMappedWrites(dir string) bool {
	var st unix.Statfs_t
	return unix.Statfs(dir, &st) == nil && st.Type == unix.TMPFS_MAGIC
}

// tryLease asks for a read lease and gives it back. The kernel answers EAGAIN
// if any process, in any namespace, has the file open or mapped for writing.
func tryLease(f *os.File) error {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return err
}

// isRemote reports whether a lease on f says more about a server than about writers.
func isRemote(f *os.File) bool {
	var st unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &st) == nil && slices.Contains([]uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}, uint32(st.Type))
}

// isLocked finds the databases among the files that cannot be leased, such as another user's.
func isLocked(f *os.File) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// hasNoWriter is false if in doubt.
func hasNoWriter(f *os.File) bool {
	err := tryLease(f)
	return err == nil || (err == unix.EINVAL || isRemote(f)) && !isLocked(f)
}

// isInUse is false if in doubt.
func isInUse(f *os.File) bool { return tryLease(f) == unix.EAGAIN && !isRemote(f) || isLocked(f) }

func makeFIFO(dir *os.Root, name string) error {
	return inFolder(dir, func(fd int) error { return unix.Mkfifoat(fd, name, 0o600) })
}

// flush syncs files of one file system: one by one if they are few, so as not to wait for what other
// programs wrote.
func flush(paths []string) error {
	sync := (*os.File).Sync
	if len(paths) > 100 {
		paths, sync = paths[:1], func(f *os.File) error { return unix.Syncfs(int(f.Fd())) }
	}
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		err = sync(f)
		if f.Close(); err != nil {
			return err
		}
	}
	return nil
}
