package files

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A walk resolves a path step by step for the caller. The kernel cannot do it alone: it would resolve
// /proc/self to the supervisor, and absolute links from the wrong root.
type walk struct {
	call *notify.Call
	pathArg
	fd        int    // O_PATH
	entry     string // in the folder fd; "" if fd is the file itself
	slash     bool   // the path ended in one
	links     int
	inOwnProc bool // fd is in the caller's folder of the supervisor's /proc
}

func (w *walk) run() error {
	if err := w.restart(w.text); err != nil || w.text == "" {
		return err
	}
	todo := w.text
	// Most folders take one call.
	if dir, last := path.Split(strings.TrimRight(todo, "/")); dir != "" {
		resolve := w.resolve
		if path.IsAbs(dir) {
			resolve |= unix.RESOLVE_IN_ROOT
		}
		fd, err := openPath(w.fd, dir, unix.O_DIRECTORY, resolve)
		if err == nil {
			w.moveTo(fd)
			todo = todo[strings.LastIndex(todo, last):]
		} else if err != unix.ELOOP && err != unix.EAGAIN {
			return err
		}
	}
	for todo != "" {
		entry, rest, slash := strings.Cut(strings.TrimLeft(todo, "/"), "/")
		if entry == "" {
			break
		}
		last := strings.Trim(rest, "/") == ""
		w.slash = last && slash
		target, err := w.step(entry, last)
		if err != nil || w.entry != "" {
			return err
		}
		if todo = rest; target != "" && slash {
			todo = target + "/" + rest
		} else if target != "" {
			todo = target
		}
	}
	return nil
}

// restart goes to where the path text starts.
func (w *walk) restart(text string) error {
	link := w.start()
	switch absolute := path.IsAbs(text); {
	case absolute && w.resolve&unix.RESOLVE_BENEATH != 0:
		return unix.EXDEV
	case absolute && w.resolve&unix.RESOLVE_IN_ROOT == 0:
		link = "root"
	}
	fd, err := unix.Open(w.call.Proc(link), pathFlags, 0)
	if err == unix.ENOENT {
		return unix.EBADF
	} else if err != nil {
		return err
	}
	w.moveTo(fd)
	w.inOwnProc = false
	return nil
}

func (w *walk) moveTo(fd int) {
	if w.fd >= 0 {
		unix.Close(w.fd)
	}
	w.fd = fd
}

func (w *walk) enter(dir int, entry string, flags int) error {
	fd, err := unix.Openat(dir, entry, pathFlags|flags, 0)
	if err == nil {
		w.moveTo(fd)
	}
	return err
}

// step passes one entry. For a symbolic link it returns the target, to be walked next.
func (w *walk) step(entry string, last bool) (target string, err error) {
	if entry == "." || entry == ".." {
		if last && !w.existing {
			return "", unix.EINVAL
		}
		return "", w.dots(entry)
	}
	if last && !w.follow && !(w.slash && w.existing) {
		w.entry = entry
		return "", nil
	}
	if !last && w.isOwnProc(entry) {
		w.inOwnProc = true
		return "", w.enter(unix.AT_FDCWD, w.call.Proc(""), 0)
	}
	if target, err = readlink(w.fd, entry); err != nil && last {
		w.entry = entry
		return "", nil
	} else if err != nil {
		return "", w.enter(w.fd, entry, unix.O_NOFOLLOW|unix.O_DIRECTORY)
	}
	const maxLinks = 40
	if w.links++; w.links > maxLinks || w.resolve&unix.RESOLVE_NO_SYMLINKS != 0 {
		return "", unix.ELOOP
	}
	if w.inOwnProc {
		return "", w.jump(entry)
	}
	if path.IsAbs(target) {
		err = w.restart(target)
	}
	return target, err
}

// jump follows a link such as /proc/self/fd/1, which leads to a file, not a path.
func (w *walk) jump(entry string) error {
	if w.resolve&(unix.RESOLVE_NO_MAGICLINKS|unix.RESOLVE_BENEATH|unix.RESOLVE_IN_ROOT|unix.RESOLVE_NO_XDEV) != 0 {
		return unix.ELOOP
	}
	w.inOwnProc = false
	return w.enter(w.fd, entry, 0)
}

func (w *walk) dots(entry string) error {
	if entry == ".." && w.inOwnProc {
		return unix.EACCES // it would lead into the supervisor's view
	}
	if entry == ".." && w.resolve&(unix.RESOLVE_BENEATH|unix.RESOLVE_IN_ROOT) != 0 {
		start := walk{call: w.call, pathArg: w.pathArg, fd: -1}
		if err := start.restart(""); err != nil {
			return err
		}
		defer unix.Close(start.fd)
		if atStart := sameFile(start.fd, w.fd); atStart && w.resolve&unix.RESOLVE_BENEATH != 0 {
			return unix.EXDEV
		} else if atStart {
			return nil
		}
	}
	return w.enter(w.fd, entry, unix.O_DIRECTORY)
}

// isOwnProc reports whether entry is the caller's folder at the top of a /proc.
func (w *walk) isOwnProc(entry string) bool {
	named := entry == "self" || entry == "thread-self"
	if !named && (entry[0] < '1' || entry[0] > '9') || w.inOwnProc || w.resolve != 0 {
		return false
	}
	var fs unix.Statfs_t
	if unix.Fstatfs(w.fd, &fs) != nil || fs.Type != unix.PROC_SUPER_MAGIC {
		return false
	}
	numbers, _ := w.call.Status("NStgid")
	return named || slices.Contains(strings.Fields(numbers), entry)
}
