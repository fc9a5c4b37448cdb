package files

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

// A place is an entry of a folder that was reached from a tree's descriptor,
// through no symbolic link. It holds only during one job.
type place struct {
	dir     int // -1 if git was only told that it had made the folder
	ownsDir bool
	entry   string
	slash   bool
	path    string
	exists  bool
	stat    unix.Stat_t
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

// entries returns the names in the folder at p.
func (p *place) entries() []string {
	fd, err := unix.Openat(p.dir, p.entry, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), p.path)
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return names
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

// enter returns the place at abs, which lies in t.
func (t tree) enter(abs string) (p *place, err error) {
	p = &place{dir: t.fd, entry: ".", path: abs}
	dir := ""
	if abs != t.path {
		dir, p.entry = path.Split(abs[len(t.path)+1:])
	}
	if p.ownsDir = dir != ""; p.ownsDir {
		if p.dir, err = openPath(t.fd, dir, unix.O_DIRECTORY, unix.RESOLVE_BENEATH); err != nil {
			return nil, err
		}
	}
	if err := p.refresh(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *place) close() {
	if p.ownsDir {
		unix.Close(p.dir)
	}
}

// isSeenAs reports whether the caller's view of p agrees with the supervisor's.
func (p *place) isSeenAs(exists bool, st *unix.Stat_t) bool {
	return exists == p.exists && (!exists || sameInode(st, &p.stat))
}

func (p *place) refresh() error {
	err := unix.Fstatat(p.dir, p.entry, &p.stat, unix.AT_SYMLINK_NOFOLLOW)
	if p.exists = err == nil; err == unix.ENOENT {
		return nil
	}
	return err
}

// reach runs job on the place at abs, which must lie in the roots or beside the workspace.
func (b *Broker) reach(abs string, job func(*place) error) error {
	if err := b.takeTurn(); err != nil {
		return err
	}
	t, inRoots := treeOf(b.roots, abs)
	if !inRoots && !b.beside.has(abs) {
		return unix.EACCES
	} else if !inRoots {
		t = b.beside
	}
	p, err := t.enter(abs)
	if err == nil {
		defer p.close()
		return job(p)
	} else if !inRoots && err == unix.ENOENT || b.isBelowHeldDeletion(abs) {
		return job(&place{dir: -1, entry: path.Base(abs), path: abs})
	}
	return err
}

// visit runs job on the place that s proposes, if the caller sees there what the
// supervisor sees. Otherwise the sandbox has mounted something over it to hide it.
func (b *Broker) visit(s *sight, job func(*place) error) error {
	if s.place != nil {
		return job(s.place)
	} else if s.tooDeep {
		return rules.TooDeep(s.path)
	}
	if s.open && s.stat.Nlink > 0 && strings.HasSuffix(s.path, deleted) {
		names := b.namesOf(&s.stat)
		if len(names) == 0 {
			return &rules.Refusal{Path: s.path, Why: "has no name left but outside the workspace"}
		}
		s.path = names[0]
	}
	return b.reach(s.path, func(p *place) error {
		seen, isSeen := s.stat, s.exists
		for tries := 0; !p.isSeenAs(isSeen, &seen); tries++ {
			if s.open && !p.exists {
				return unix.ENOENT
			} else if s.open || tries == 3 {
				return &rules.Refusal{Path: s.path, Why: "hidden from the sandbox"}
			}
			// Or the user has just saved the file.
			isSeen = b.view.lstat(s.path, &seen) == nil
			if err := p.refresh(); err != nil {
				return err
			}
		}
		p.slash = s.slash
		return job(p)
	})
}

// read returns the content of the regular file at p, up to limit bytes.
func (p *place) read(limit int64) ([]byte, error) {
	if !p.exists || !p.kind().IsRegular() {
		return nil, unix.EACCES
	}
	fd, err := unix.Openat(p.dir, p.entry, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return readAll(fd, p.path, limit)
}

func readAll(fd int, abs string, limit int64) ([]byte, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	} else if st.Size > limit {
		return nil, &rules.Refusal{Path: abs, Why: "too large to be checked"}
	}
	content := make([]byte, st.Size)
	n, err := unix.Pread(fd, content, 0)
	return content[:max(n, 0)], err
}

// replace puts at p, in one step and with renameat2's flags, what create makes
// under a temporary name in the same folder.
func (p *place) replace(flags uint, create func(temp string) error) error {
	temp := ".cordon-" + rand.Text()
	err := create(temp)
	if err == nil {
		err = unix.Renameat2(p.dir, temp, p.dir, p.entry, flags)
	}
	if err != nil {
		_ = unix.Unlinkat(p.dir, temp, 0) // it may never have been made
		return err
	}
	return p.refresh()
}

// install puts a new file at p, which the sandbox has never had open, and has fill write it.
func (p *place) install(n creation, flags uint, fill func(*os.File) error) error {
	return p.replace(flags, func(temp string) error {
		syscall.ForkLock.RLock() // see handOver
		defer syscall.ForkLock.RUnlock()
		fd, err := n.open(p.dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
		if err != nil {
			return err
		}
		f := os.NewFile(uintptr(fd), p.path)
		return errors.Join(fill(f), f.Close())
	})
}

func writing(content []byte) func(*os.File) error {
	return func(f *os.File) error {
		_, err := f.Write(content)
		return err
	}
}
