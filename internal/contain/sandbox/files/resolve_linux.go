package files

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A pathArg is how a system call refers to a file.
type pathArg struct {
	dirfd   int
	addr    uint64 // of the path in the caller's memory
	text    string // the path, if it has been copied already
	isFD    bool   // no path: the file is dirfd itself
	orEmpty bool   // AT_EMPTY_PATH
	follow  bool   // a final symbolic link
	// existing marks a call that acts on a file, not on an entry of a folder.
	// A final slash then follows a link too.
	existing bool
	onlyRead bool
	resolve  uint64 // openat2's flags
	// replaced is set for the destination of a rename without flags.
	replaced bool
}

// A resolvedPath is where a pathArg leads in the caller's view of the files. It is not trusted, since
// the caller may have raced with the lookup. Any change is checked and made on a dirEntry, which is
// opened from the roots.
type resolvedPath struct {
	path   string
	slash  bool // the name ended in one
	exists bool
	stat   unix.Stat_t
	// One of these holds the file: an O_PATH descriptor, or the entry if that is already open.
	fd    int
	entry *dirEntry
	// open marks a file that was reached by a descriptor, and may have no name.
	open bool
	// tooDeep marks a path longer than PATH_MAX. path is then that of a folder above.
	tooDeep bool
}

func (s *resolvedPath) close() {
	if s.fd >= 0 {
		unix.Close(s.fd)
	}
	if s.entry != nil {
		s.entry.close()
	}
}

// isUnlinked reports whether s is an open file that has no name left, and so
// matters to nobody else.
func (s *resolvedPath) isUnlinked() bool {
	return s.open && s.stat.Nlink == 0
}

// A view is the files as the sandbox sees them. Nothing inside can change its root.
type view struct {
	isOpen  bool
	root    int
	private map[uint64]bool // by mount ID, whether the mount is the sandbox's own
}

func (v *view) open(c *notify.Call) (err error) {
	if v.isOpen {
		return nil
	}
	if v.root, err = unix.Open(c.Proc("root"), pathFlags, 0); err != nil {
		return err
	}
	if v.isOpen = true; !c.Valid() {
		v.close()
		return unix.ESRCH
	}
	return nil
}

func (v *view) close() {
	if v.isOpen {
		unix.Close(v.root)
	}
	*v = view{}
}

func (v *view) lstat(abs string, st *unix.Stat_t) error {
	return unix.Fstatat(v.root, abs[1:], st, unix.AT_SYMLINK_NOFOLLOW)
}

// deleted is what the kernel adds to the path of an open file whose name is gone.
const deleted = " (deleted)"

const pathFlags = unix.O_PATH | unix.O_CLOEXEC

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func pathOf(fd int) (string, error) { return readlink(unix.AT_FDCWD, procPath(fd)) }

func readlink(dir int, entry string) (string, error) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, entry, buf[:])
	if err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}

// openPath opens with O_PATH and without following any symbolic link.
func openPath(dir int, rel string, flags, resolve uint64) (int, error) {
	how := unix.OpenHow{Flags: pathFlags | flags, Resolve: resolve | unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(dir, rel, &how)
}

// resolve finds where n leads.
func (b *Broker) resolve(c *notify.Call, n pathArg) (s *resolvedPath, err error) {
	if n.text == "" && !n.isFD {
		if n.text, err = c.String(n.addr); err != nil {
			return nil, err
		}
		if n.text == "" && !n.orEmpty {
			return nil, unix.ENOENT
		}
	}
	if err := b.view.open(c); err != nil {
		return nil, err
	}
	if abs, ok := n.cleanAbs(c); ok {
		if !n.onlyRead {
			s = b.resolveInRoots(abs, n.follow)
		}
		if s != nil {
			return s, nil
		}
		s = b.resolveNoLinks(abs, n.follow)
	}
	if s == nil {
		if s, err = resolveStepwise(c, n); err != nil {
			return nil, err
		}
	}
	if s.exists = s.fd >= 0; s.exists {
		if err := unix.Fstat(s.fd, &s.stat); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

// cleanAbs makes n absolute, if it is a clean path, as most are.
func (n pathArg) cleanAbs(c *notify.Call) (abs string, ok bool) {
	abs = strings.TrimPrefix(n.text, "./")
	if n.resolve != 0 || abs == "" || abs == "." || abs[0] == '/' && n.text[0] != '/' {
		return "", false
	}
	if abs[0] != '/' {
		dir, err := readlink(unix.AT_FDCWD, c.Proc(n.start()))
		if err != nil || !path.IsAbs(dir) || strings.HasSuffix(dir, deleted) {
			return "", false
		}
		abs = dir + "/" + abs
	}
	return abs, path.Clean(abs) == abs
}

// resolveInRoots is the fast path: it opens the entry at abs directly. It returns nil if there is a
// symbolic link on the way, or if the caller sees something else there.
func (b *Broker) resolveInRoots(abs string, follow bool) *resolvedPath {
	t, ok := treeOf(b.roots, abs)
	if !ok || b.lock() != nil {
		return nil
	}
	p, err := t.entryAt(abs)
	if err != nil {
		return nil
	}
	s := &resolvedPath{path: abs, fd: -1, entry: p}
	err = b.view.lstat(abs, &s.stat)
	s.exists = err == nil
	if !s.exists && err != unix.ENOENT || !p.isSeenAs(s.exists, &s.stat) || follow && p.exists && p.kind() == os.ModeSymlink {
		s.close()
		return nil
	}
	return s
}

// resolveNoLinks resolves abs in one call, and returns nil if there is a symbolic link on the way.
func (b *Broker) resolveNoLinks(abs string, follow bool) *resolvedPath {
	var flags uint64
	if !follow {
		flags = unix.O_NOFOLLOW
	}
	fd, err := openPath(b.view.root, abs, flags, unix.RESOLVE_IN_ROOT)
	if err != nil && err != unix.ENOENT && !b.isBelowHeldDeletion(abs) {
		return nil
	}
	return &resolvedPath{path: abs, fd: fd}
}

// start names the link in the caller's /proc folder from which a relative path starts.
func (n pathArg) start() string {
	if n.dirfd == unix.AT_FDCWD && !n.isFD {
		return "cwd"
	}
	return "fd/" + strconv.Itoa(n.dirfd)
}

func resolveStepwise(c *notify.Call, n pathArg) (*resolvedPath, error) {
	w := walk{call: c, pathArg: n, fd: -1}
	err := w.run()
	s := &resolvedPath{slash: w.slash, fd: w.fd, open: w.entry == ""}
	if err == nil {
		s.path, s.tooDeep, err = nearestPath(w.fd)
	}
	if err == nil && !c.Valid() {
		err = unix.ESRCH
	}
	if err != nil {
		s.close()
		return nil, err
	}
	if w.entry == "" {
		return s, nil
	}
	defer unix.Close(w.fd)
	s.path = path.Join(s.path, w.entry)
	if s.fd, err = openPath(w.fd, w.entry, unix.O_NOFOLLOW, 0); err != nil && err != unix.ENOENT {
		return nil, err
	}
	return s, nil
}

// nearestPath returns the path of fd or, if that is too long, of the nearest folder above it.
func nearestPath(fd int) (abs string, tooDeep bool, err error) {
	for abs, err = pathOf(fd); err == unix.ENAMETOOLONG; abs, err = pathOf(fd) {
		parent, err := unix.Openat(fd, "..", pathFlags, 0)
		if tooDeep {
			unix.Close(fd)
		}
		if err != nil {
			return "", false, unix.ENAMETOOLONG
		}
		fd, tooDeep = parent, true
	}
	if tooDeep {
		unix.Close(fd)
	}
	return abs, tooDeep, err
}
