package files

import (
	"cmp"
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

// A dirEntry is a name in a folder that was opened from a tree's descriptor, through no symbolic link.
// It is valid only during one call.
type dirEntry struct {
	dir     int // -1 if git was only told that it had made the folder
	ownsDir bool
	name    string
	slash   bool
	path    string
	exists  bool
	stat    unix.Stat_t
}

// nameWithSlash returns the name with the caller's final slash, for calls in which that slash follows no link.
func (p *dirEntry) nameWithSlash() string {
	if p.slash {
		return p.name + "/"
	}
	return p.name
}

func (p *dirEntry) kind() fs.FileMode { return kindOf(p.stat.Mode) }

// entries returns the names in the folder at p.
func (p *dirEntry) entries() []string {
	fd, err := unix.Openat(p.dir, p.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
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

// top returns the path of t's descriptor.
func (t tree) top() string { return cmp.Or(t.parent, t.path) }

// entryAt opens the entry at abs, which lies in t.
func (t tree) entryAt(abs string) (p *dirEntry, err error) {
	p = &dirEntry{dir: t.fd, name: ".", path: abs}
	dir := ""
	if top := t.top(); abs != top {
		dir, p.name = path.Split(strings.TrimPrefix(abs[len(top):], "/"))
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

func (p *dirEntry) close() {
	if p.ownsDir {
		unix.Close(p.dir)
	}
}

// isSeenAs reports whether the caller's view of p agrees with the supervisor's.
func (p *dirEntry) isSeenAs(exists bool, st *unix.Stat_t) bool {
	return exists == p.exists && (!exists || sameInode(st, &p.stat))
}

func (p *dirEntry) refresh() error {
	err := unix.Fstatat(p.dir, p.name, &p.stat, unix.AT_SYMLINK_NOFOLLOW)
	if p.exists = err == nil; err == unix.ENOENT {
		return nil
	}
	return err
}

// withEntryAt runs job on the entry at abs, which must lie in the roots or in the checkout around the workspace.
func (b *Broker) withEntryAt(abs string, job func(*dirEntry) error) error {
	if err := b.lock(); err != nil {
		return err
	}
	t, inRoots := treeOf(b.roots, abs)
	if !inRoots && !b.outerCheckout.has(abs) {
		return unix.EACCES
	} else if !inRoots {
		t = b.outerCheckout
	}
	p, err := t.entryAt(abs)
	if err == nil {
		defer p.close()
		return job(p)
	} else if !inRoots && err == unix.ENOENT || b.isBelowHeldDeletion(abs) {
		return job(&dirEntry{dir: -1, name: path.Base(abs), path: abs})
	}
	return err
}

// withEntry runs job on the entry that s names, if the caller sees the same file there as the
// supervisor. If not, a mount is hiding that file from the sandbox.
func (b *Broker) withEntry(s *resolvedPath, job func(*dirEntry) error) error {
	if s.entry != nil {
		return job(s.entry)
	} else if s.tooDeep {
		return rules.TooDeep(s.path)
	}
	if s.open && s.stat.Nlink > 0 && strings.HasSuffix(s.path, deleted) {
		names := b.namesOf(&s.stat)
		if len(names) == 0 {
			return &rules.Refusal{Path: s.path, Why: "was deleted here, and its remaining hard links are outside the workspace"}
		}
		s.path = names[0]
	}
	return b.withEntryAt(s.path, func(p *dirEntry) error {
		seen, isSeen := s.stat, s.exists
		for tries := 0; !p.isSeenAs(isSeen, &seen); tries++ {
			if s.open && !p.exists {
				return unix.ENOENT
			} else if s.open || tries == 3 {
				return &rules.Refusal{Path: s.path, Why: whyHidden}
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

func (p *dirEntry) openForReading() (int, error) {
	return unix.Openat(p.dir, p.name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

// read returns the content of the regular file at p, up to limit bytes.
func (p *dirEntry) read(limit int64) ([]byte, error) {
	if !p.exists || !p.kind().IsRegular() {
		return nil, unix.EACCES
	}
	fd, err := p.openForReading()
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

// replace has create make a file under a temporary name in the same folder, and renames that to p with
// renameat2's flags.
func (p *dirEntry) replace(flags uint, create func(temp string) error) error {
	temp := ".cordon-" + rand.Text()
	err := create(temp)
	if err == nil {
		err = unix.Renameat2(p.dir, temp, p.dir, p.name, flags)
	}
	if err != nil {
		_ = unix.Unlinkat(p.dir, temp, 0) // it may never have been made
		return err
	}
	return p.refresh()
}

// install puts a new file at p, which the sandbox has never had open, and has fill write it.
func (p *dirEntry) install(n fileMode, flags uint, fill func(*os.File) error) error {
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
