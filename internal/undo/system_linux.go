package undo

import (
	"io/fs"
	"os"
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

// bornBefore reports whether a file is known to have been created before t.
func bornBefore(dir *os.Root, name string, t time.Time) bool {
	var st unix.Statx_t
	err := inFolder(dir, func(fd int) error { return unix.Statx(fd, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st) })
	return err == nil && st.Mask&unix.STATX_BTIME != 0 && st.Btime.Sec != 0 && time.Unix(st.Btime.Sec, int64(st.Btime.Nsec)).Before(t)
}

func makeFIFO(dir *os.Root, name string) error {
	return inFolder(dir, func(fd int) error { return unix.Mkfifoat(fd, name, 0o600) })
}

// flush puts files of one file system on disk: one by one if they are few, so
// as not to wait for what other programs wrote.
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
