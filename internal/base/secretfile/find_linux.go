package secretfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/safefile"
)

// Find returns the secret files below top, sorted by path. It follows no link to
// a folder, and costs one listing of each folder and a bounded number of reads.
func (c *Catalogue) Find(top string) ([]Found, error) {
	s := &search{selective: true, kind: func(dir *folder, name string, isDir bool, _ uint64) Kind {
		kind, path := Ordinary, func() string { return dir.child(name).path() }
		if !isDir {
			kind = kindOfName(name)
			if dir.inToolFolder {
				kind = max(kind, kindOfPath(path()))
			}
			if isGitConfigName(name) && isGitDir(dir.path()) {
				kind = GitConfig
			}
		}
		return c.kind(name, kind, path)
	}}
	found, err := s.run(top)
	for _, file := range append(s.likelyKeyFiles(), c.Suspects...) {
		if safefile.Within(file, top) && c.kind(filepath.Base(file), Suspect, func() string { return file }) == Suspect {
			found = append(found, Found{file, Suspect})
		}
	}
	return slices.DeleteFunc(sorted(found), func(f Found) bool { return f.Kind == Suspect && !IsSecret(f.Path) }), err
}

func sorted(found []Found) []Found {
	slices.SortFunc(found, func(a, b Found) int { return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind)) })
	return slices.Compact(found)
}

// A key can have any name, but to read every file would take many times as long
// as the search. People put keys in small folders near the top.
const (
	maxGuesses         = 1000
	maxGuessesInFolder = 100
	maxGuessDepth      = 3
)

func (s *search) likelyKeyFiles() (paths []string) {
	if len(s.guessed) > maxGuesses {
		slices.SortFunc(s.guessed, func(a, b *folder) int {
			return cmp.Or(a.depth-b.depth, a.length-b.length, strings.Compare(a.name, b.name))
		})
	}
	for _, guess := range s.guessed[:min(len(s.guessed), maxGuesses)] {
		paths = append(paths, guess.path())
	}
	return paths
}

// FindNames returns every hard link below top to those of files that have more than one. It skips no folder.
func FindNames(top string, files []fs.FileInfo) ([]Found, error) {
	devices := map[uint64]uint64{} // by inode
	for _, info := range files {
		if stat := info.Sys().(*syscall.Stat_t); !info.IsDir() && stat.Nlink > 1 {
			devices[stat.Ino] = stat.Dev
		}
	}
	if len(devices) == 0 {
		return nil, nil
	}
	s := &search{kind: func(dir *folder, name string, isDir bool, inode uint64) Kind {
		var stat unix.Stat_t
		if device, ok := devices[inode]; !ok || isDir || unix.Lstat(dir.child(name).path(), &stat) == nil && stat.Dev != device {
			return Ordinary
		}
		return Whole
	}}
	found, err := s.run(top)
	return sorted(found), err
}

// A classifier gives the kind of a folder's entry. It must not retain name.
type classifier func(dir *folder, name string, isDir bool, inode uint64) Kind

func (s *search) run(top string) ([]Found, error) {
	s.helpers = make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)-1)
	root := &folder{name: top, length: len(top)}
	if fd, ok := s.open(unix.AT_FDCWD, root); ok {
		s.walk(fd, root, newBuffer(), 0)
	}
	s.running.Wait()
	return s.found, s.err
}

type search struct {
	// selective skips packages and git's data, and guesses where keys may be.
	selective bool
	kind      classifier
	helpers   chan struct{} // limits the goroutines
	running   sync.WaitGroup

	mu      sync.Mutex
	found   []Found
	guessed []*folder
	err     error
}

// folder is an entry whose path is built only when it is needed.
type folder struct {
	parent *folder
	name   string
	length int // of its path
	depth  int
	// inToolFolder is set at and below a folder that [isToolFolder].
	inToolFolder bool
}

func (f *folder) child(name string) *folder {
	return &folder{f, name, f.length + 1 + len(name), f.depth + 1, f.inToolFolder || isToolFolder(name)}
}

func (f *folder) path() string {
	path := bytes.Repeat([]byte{'/'}, f.length)
	for ; f != nil; f = f.parent {
		copy(path[f.length-len(f.name):], f.name)
	}
	return string(path)
}

func newBuffer() []byte { return make([]byte, 32<<10) }

// walk searches an open folder and closes it. held counts the descriptors that its callers have open.
func (s *search) walk(fd int, dir *folder, buffer []byte, held int) {
	const maxHeld = 100
	for {
		children := s.list(fd, dir, buffer)
		if len(children) > 1 && held == maxHeld {
			s.add(dir, Unsearched)
			children = nil
		}
		if len(children) == 0 {
			unix.Close(fd)
			return
		}
		for _, child := range children[1:] {
			if childFD, ok := s.open(fd, child); ok {
				s.descend(childFD, child, buffer, held+1)
			}
		}
		// One child takes its parent's place, so that a chain of any depth needs one descriptor.
		next, ok := s.open(fd, children[0])
		if unix.Close(fd); !ok {
			return
		}
		fd, dir = next, children[0]
	}
}

func (s *search) descend(fd int, dir *folder, buffer []byte, held int) {
	select {
	case s.helpers <- struct{}{}:
		s.running.Go(func() {
			s.walk(fd, dir, newBuffer(), held)
			<-s.helpers
		})
	default:
		s.walk(fd, dir, buffer, held)
	}
}

func (s *search) open(parent int, dir *folder) (fd int, ok bool) {
	fd, err := unix.Openat(parent, dir.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	s.failed(dir, err)
	return fd, err == nil
}

// list classifies the entries of a folder, and returns those to search next.
func (s *search) list(fd int, dir *folder, buffer []byte) (children []*folder) {
	const sizeAt, typeAt, nameAt = 16, 18, 19 // in struct linux_dirent64, which starts with the inode
	var guesses []*folder
	hasHead := false
	for {
		n, err := unix.Getdents(fd, buffer)
		if s.failed(dir, err); n <= 0 {
			break
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[sizeAt:]):] {
			name := unsafe.String(&rest[nameAt], bytes.IndexByte(rest[nameAt:], 0)) // valid until the buffer is filled again
			if name == "." || name == ".." {
				continue
			}
			isDir := rest[typeAt] == unix.DT_DIR
			if rest[typeAt] == unix.DT_UNKNOWN {
				var stat unix.Stat_t
				s.failed(dir, unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW))
				isDir = stat.Mode&unix.S_IFMT == unix.S_IFDIR
			}
			if kind := s.kind(dir, name, isDir, binary.NativeEndian.Uint64(rest)); kind != Ordinary {
				s.add(dir.child(name), kind)
			} else if isDir && !(s.selective && IsSkipped(name)) {
				children = append(children, dir.child(strings.Clone(name)))
			} else if !isDir && s.selective {
				hasHead = hasHead || name == "HEAD"
				if private, ok := strings.CutSuffix(name, ".pub"); ok && private != "" {
					guesses = append(guesses, dir.child(strings.Clone(private)))
				} else if dir.depth <= maxGuessDepth && len(guesses) <= maxGuessesInFolder && mayBeKey(name) {
					guesses = append(guesses, dir.child(strings.Clone(name)))
				}
			}
		}
	}
	if hasHead && slices.ContainsFunc(children, func(f *folder) bool { return f.name == "objects" }) {
		return slices.DeleteFunc(children, func(f *folder) bool { return isGitData(f.name) })
	}
	if len(guesses) > 0 && len(guesses) <= maxGuessesInFolder && dir.length < maxPath {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.guessed = append(s.guessed, guesses...)
	}
	return children
}

// failed notes a folder that cannot be searched: a command might have closed it, to open it again in a later run.
func (s *search) failed(dir *folder, err error) {
	switch err {
	case nil, unix.ENOENT, unix.ENOTDIR: // it has just been removed or replaced
	case unix.EACCES, unix.EPERM:
		s.add(dir, Unsearched)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err = errors.Join(s.err, fmt.Errorf("%s: %w", dir.path(), err))
	}
}

// add reports an entry, or the nearest folder above it that can be named.
func (s *search) add(entry *folder, kind Kind) {
	for entry.length > maxPath && entry.parent != nil {
		entry, kind = entry.parent, Unsearched
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found = append(s.found, Found{entry.path(), kind})
}
