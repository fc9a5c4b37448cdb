package undo

import (
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// fastPath reads below a folder with few system calls, from any number of goroutines. It follows no
// link and changes no mode. Where it fails, as on an unreadable folder or a very long path,
// untrustedDir does the work.
type fastPath struct{ top *os.File }

// open leaves the time of access alone where it may, which spares the disk a write for each file.
func (s fastPath) open(p string, flags uint64) (int, error) {
	how := unix.OpenHow{
		Flags:   flags | unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC | unix.O_NOATIME,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	}
	fd, err := unix.Openat2(int(s.top.Fd()), p, &how)
	if err == unix.EPERM { // it is another user's
		how.Flags &^= unix.O_NOATIME
		return unix.Openat2(int(s.top.Fd()), p, &how)
	}
	return fd, err
}

var nameBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// list is untrustedDir.list, for a folder of at most limit names.
func (s fastPath) list(p string, limit int) ([]entry, bool) {
	fd, err := s.open(p, unix.O_DIRECTORY)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	buffer := nameBuffers.Get().(*[32 << 10]byte)
	defer nameBuffers.Put(buffer)
	names := make([]string, 0, 32)
	for {
		n, err := unix.Getdents(fd, buffer[:])
		if err != nil || len(names) > limit {
			return nil, false
		} else if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	names = sortedSet(names)
	entries := make([]entry, len(names))
	for i, name := range names {
		var st unix.Stat_t
		if unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return nil, false
		}
		entries[i].path = child(p, name)
		entries[i].setStat(&st)
	}
	return entries, true
}

// file opens the regular file that e describes, if it is still as described.
func (s fastPath) file(e *entry) (*os.File, bool) {
	fd, err := s.open(e.path, 0)
	if err != nil {
		return nil, false
	}
	var st unix.Stat_t
	var now entry
	if unix.Fstat(fd, &st) == nil {
		if now.setStat(&st); now.stamp == e.stamp && now.mode == e.mode {
			return os.NewFile(uintptr(fd), e.path), true
		}
	}
	unix.Close(fd)
	return nil, false
}

// setStat agrees with setInfo.
func (e *entry) setStat(st *unix.Stat_t) {
	e.uid, e.gid, e.stamp = st.Uid, st.Gid, stamp{st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()}
	e.mode = fs.FileMode(st.Mode & 0o777)
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		e.mode |= fs.ModeDir
	case unix.S_IFLNK:
		e.mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		e.mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		e.mode |= fs.ModeSocket
	case unix.S_IFBLK:
		e.mode |= fs.ModeDevice
	case unix.S_IFCHR:
		e.mode |= fs.ModeDevice | fs.ModeCharDevice
	}
	for bit, mode := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if st.Mode&(unix.S_ISVTX<<bit) != 0 {
			e.mode |= mode
		}
	}
}
