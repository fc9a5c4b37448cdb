package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

// LinkFrom lets the sandbox make hard links in the roots to the files of these
// package stores, which it must see at the same paths. Call it before serving the traps.
func (b *Broker) LinkFrom(stores ...string) {
	for _, path := range stores {
		if t, err := openTree(path); err == nil && t.path != "/" { // else the sandbox copies
			b.stores = append(b.stores, t)
		}
	}
}

// linkFromStore links dst to the host's own file, if that is what the caller
// sees at s. It is safe because a shared file is copied before any change.
func (b *Broker) linkFromStore(s *resolvedPath, dst *dirEntry) error {
	store, ok := treeOf(b.stores, s.path)
	if !ok || s.tooDeep {
		return unix.EXDEV
	} else if dst.exists {
		return unix.EEXIST
	} else if b.rules.Create(dst.path, 0) != nil {
		return unix.EXDEV // the caller then copies it, and the content is checked
	}
	fd, err := openPath(store.fd, "."+s.path[len(store.path):], unix.O_NOFOLLOW, unix.RESOLVE_BENEATH)
	if err != nil {
		return unix.EXDEV
	}
	defer unix.Close(fd)
	// An overlay gives the file another device, and once it is changed another mode, size or time.
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || !kindOf(st.Mode).IsRegular() || st.Mode&setID != 0 ||
		st.Ino != s.stat.Ino || st.Mode != s.stat.Mode || st.Size != s.stat.Size || st.Mtim != s.stat.Mtim {
		return unix.EXDEV
	}
	return b.made(dst, 0, unix.Linkat(unix.AT_FDCWD, procPath(fd), dst.dir, dst.nameWithSlash(), unix.AT_SYMLINK_FOLLOW))
}

// hardLinks holds, by inode number, the paths of the files that have several
// names in the roots. It is only a cache: each path is checked before use.
type hardLinks struct {
	names    map[uint64][]string
	searched bool
}

func (l *hardLinks) add(inode uint64, paths ...string) {
	if l.names == nil {
		l.names = map[uint64][]string{}
	}
	for _, path := range paths {
		if !slices.Contains(l.names[inode], path) {
			l.names[inode] = append(l.names[inode], path)
		}
	}
}

// isShared reports whether the file at p has a name under which the sandbox may
// not change it: in a package store, another project, or a protected path.
func (b *Broker) isShared(p *dirEntry) bool {
	if p.stat.Nlink < 2 || !p.kind().IsRegular() {
		return false
	}
	names := b.namesOf(&p.stat)
	return len(names) < int(p.stat.Nlink) || slices.ContainsFunc(names, func(path string) bool { return b.rules.Modify(path) != nil })
}

// namesOf returns the paths of a file in the roots. It searches them the first
// time that names are missing, and again when one that it knew has moved.
func (b *Broker) namesOf(st *unix.Stat_t) []string {
	for searched := false; ; searched = true {
		known := b.links.names[st.Ino]
		names := slices.DeleteFunc(slices.Clone(known), func(path string) bool {
			return b.withEntryAt(path, func(p *dirEntry) error {
				if !p.exists || !sameInode(&p.stat, st) {
					return unix.ENOENT
				}
				return nil
			}) != nil
		})
		if len(names) >= int(st.Nlink) || searched || b.links.searched && len(names) == len(known) {
			return names
		}
		b.links.search(b.roots, st.Ino)
	}
}

// search walks the roots, reading inode numbers from the folder entries. It records the inode wanted
// even if that has only one name there.
func (l *hardLinks) search(roots []tree, wanted uint64) {
	*l = hardLinks{searched: true}
	first, buf := map[uint64][2]string{}, make([]byte, 64<<10)
	for _, t := range roots {
		top := t.top()
		for todo := []string{t.path[len(top):]}; len(todo) > 0; {
			dir := todo[len(todo)-1]
			todo = todo[:len(todo)-1]
			fd, err := unix.Openat2(t.fd, "."+dir, &unix.OpenHow{
				Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
			})
			if err != nil {
				continue // its files then count as shared
			}
			prefix := top + dir + "/"
			eachEntry(fd, buf, func(inode uint64, kind byte, name string) {
				if kind == unix.DT_DIR {
					todo = append(todo, dir+"/"+name)
				} else if inode == wanted {
					l.add(inode, prefix+name)
				} else if other, ok := first[inode]; ok {
					if l.names[inode] == nil {
						l.add(inode, other[0]+other[1])
					}
					l.names[inode] = append(l.names[inode], prefix+name)
				} else {
					first[inode] = [2]string{prefix, name}
				}
			})
			unix.Close(fd)
		}
	}
}

// eachEntry lists a folder with the inode numbers that package os leaves out.
func eachEntry(dir int, buf []byte, f func(inode uint64, kind byte, name string)) {
	const lengthOffset, kindOffset, nameOffset = 16, 18, 19 // in struct linux_dirent64
	for n, _ := unix.Getdents(dir, buf); n > 0; n, _ = unix.Getdents(dir, buf) {
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthOffset:]):] {
			if name, _, _ := bytes.Cut(rest[nameOffset:], []byte{0}); string(name) != "." && string(name) != ".." {
				f(binary.NativeEndian.Uint64(rest), rest[kindOffset], string(name))
			}
		}
	}
}

// unshare replaces the file at p with a copy that has no other name.
func (p *dirEntry) unshare() error {
	fd, err := p.openForReading()
	if err == nil {
		original, st := os.NewFile(uintptr(fd), p.path), p.stat
		defer original.Close()
		err = p.install(fileMode{mode: 0o600, exact: true}, 0, func(clone *os.File) error {
			_, err := io.Copy(clone, original)
			copyAttributes(fd, int(clone.Fd()))
			_ = clone.Chown(-1, int(st.Gid)) // only to a group of the user's
			return errors.Join(err, unix.Fchmod(int(clone.Fd()), st.Mode&0o777), setTimes(int(clone.Fd()), []unix.Timespec{st.Atim, st.Mtim}))
		})
	}
	if err != nil {
		return &rules.Refusal{Path: p.path, Why: "has a hard link outside the workspace, and could not be copied first: " + err.Error()}
	}
	return nil
}

// copyAttributes copies the extended attributes that the user may set, ACLs among them.
func copyAttributes(from, to int) {
	const maxSize = 64 << 10
	if size, _ := unix.Flistxattr(from, nil); size <= 0 {
		return
	}
	buf := make([]byte, maxSize)
	size, _ := unix.Flistxattr(from, buf)
	for key := range strings.SplitSeq(string(buf[:max(size, 0)]), "\x00") {
		if size, err := unix.Fgetxattr(from, key, buf); err == nil {
			_ = unix.Fsetxattr(to, key, buf[:size], 0)
		}
	}
}
