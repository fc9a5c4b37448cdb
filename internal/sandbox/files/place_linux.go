package files

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/files/rules"
)

// A place is an entry of a folder that was reached from a tree's descriptor,
// through no symbolic link. It holds only during one job.
type place struct {
	dir    int
	entry  string
	slash  bool
	path   string
	exists bool
	stat   unix.Stat_t
}

// spelled returns the entry with the caller's final slash, for calls that
// follow no link on its account.
func (p *place) spelled() string {
	if p.slash {
		return p.entry + "/"
	}
	return p.entry
}

func (p *place) kind() fs.FileMode { return kindOf(p.stat.Mode) }

func (p *place) hasEntries() bool {
	fd, err := unix.Openat(p.dir, p.entry, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	dir := os.NewFile(uintptr(fd), p.path)
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}

func kindOf(mode uint32) fs.FileMode {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG, 0:
		return 0
	case unix.S_IFDIR:
		return fs.ModeDir
	case unix.S_IFLNK:
		return fs.ModeSymlink
	case unix.S_IFIFO:
		return fs.ModeNamedPipe
	case unix.S_IFSOCK:
		return fs.ModeSocket
	}
	return fs.ModeDevice
}

func sameInode(a, b *unix.Stat_t) bool { return a.Dev == b.Dev && a.Ino == b.Ino }

func sameFile(a, b int) bool {
	var statA, statB unix.Stat_t
	return unix.Fstat(a, &statA) == nil && unix.Fstat(b, &statB) == nil && sameInode(&statA, &statB)
}

// reach runs job on the place at abs, which lies in t.
func (t tree) reach(abs string, job func(*place) error) (err error) {
	p := &place{entry: ".", path: abs}
	dir := "."
	if abs != t.path {
		dir, p.entry = path.Split("." + strings.TrimPrefix(abs, t.path))
	}
	if p.dir, err = openPath(t.fd, dir, unix.O_DIRECTORY, unix.RESOLVE_BENEATH); err != nil {
		return err
	}
	defer unix.Close(p.dir)
	err = unix.Fstatat(p.dir, p.entry, &p.stat, unix.AT_SYMLINK_NOFOLLOW)
	if p.exists = err == nil; err != nil && err != unix.ENOENT {
		return err
	}
	return job(p)
}

// reach runs job on the place at abs, which must lie in the roots.
func (b *Broker) reach(abs string, job func(*place) error) error {
	t, ok := b.rootOf(abs)
	if !ok {
		return unix.EACCES
	}
	return t.reach(abs, job)
}

// visit runs job on the place that s proposes, if the caller sees there what the
// supervisor sees. Otherwise the sandbox has mounted something over it to hide it.
func (b *Broker) visit(s *sight, job func(*place) error) error {
	// The folder may have moved since it was sighted.
	abs, err := pathOf(s.fd)
	if err != nil {
		return err
	}
	abs = path.Join(abs, s.entry)
	return b.reach(abs, func(p *place) error {
		var seen unix.Stat_t
		err := unix.Fstatat(s.fd, s.entry, &seen, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH)
		switch {
		case err == nil && p.exists && sameInode(&seen, &p.stat):
		case err == unix.ENOENT && !p.exists && sameFile(s.fd, p.dir):
		case s.entry == "" && !p.exists:
			return unix.ENOENT
		default:
			return &rules.Refusal{Path: abs, Why: "hidden from the sandbox"}
		}
		p.slash = s.slash
		return job(p)
	})
}

// isUnlinked reports whether s is an open file that has no name left, and so
// matters to nobody else.
func (s *sight) isUnlinked() bool {
	var st unix.Stat_t
	return s.entry == "" && unix.Fstat(s.fd, &st) == nil && st.Nlink == 0 && kindOf(st.Mode).IsRegular()
}
