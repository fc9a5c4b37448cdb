package sandbox

import (
	"encoding/binary"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

type callKind int

const (
	opens callKind = iota
	links
	unlinks
	checksAccess
	stats           // the next argument takes a struct stat
	statsExtended   // statx
	statsFileSystem // the next argument takes a struct statfs
	usesContent     // in another way than opens
)

// pathCall is a system call that takes a path, with the places of its arguments.
type pathCall struct {
	nr       int
	kind     callKind
	path     int // after the folder's descriptor, if any; flags or a mode come next
	to       int // the second path of a link
	flags    int // those that may hold AT_SYMLINK_NOFOLLOW; 0 if there are none
	noFollow bool
}

// pathCalls are the calls that open, link or unlink a name.
func pathCalls() []pathCall { return callsOf(opens, links, unlinks) }

func callsOf(kinds ...callKind) (calls []pathCall) {
	for _, call := range append(ownPathCalls(), []pathCall{
		{nr: unix.SYS_OPENAT, kind: opens, path: 1},
		{nr: unix.SYS_LINKAT, kind: links, path: 1, to: 3},
		{nr: unix.SYS_UNLINKAT, kind: unlinks, path: 1},
		{nr: unix.SYS_FACCESSAT, kind: checksAccess, path: 1},
		{nr: unix.SYS_FACCESSAT2, kind: checksAccess, path: 1, flags: 3},
		{nr: unix.SYS_STATX, kind: statsExtended, path: 1, flags: 2},
		{nr: unix.SYS_STATFS, kind: statsFileSystem},
		{nr: unix.SYS_OPENAT2, kind: usesContent, path: 1},
		{nr: unix.SYS_TRUNCATE, kind: usesContent},
		{nr: unix.SYS_EXECVE, kind: usesContent},
		{nr: unix.SYS_EXECVEAT, kind: usesContent, path: 1, flags: 4},
	}...) {
		if slices.Contains(kinds, call.kind) {
			calls = append(calls, call)
		}
	}
	return calls
}

// follows reports whether the call follows a link at the end of its path.
func (call pathCall) follows(c *notify.Call) bool {
	switch {
	case call.kind == opens:
		return c.Int(call.path+1)&unix.O_NOFOLLOW == 0
	case call.flags > 0:
		return c.Int(call.flags)&unix.AT_SYMLINK_NOFOLLOW == 0
	}
	return !call.noFollow
}

// target is a file as a caller in the sandbox sees it.
type target struct {
	path string
	stat unix.Stat_t
}

// target resolves the call's path as the caller would.
func (call pathCall) target(c *notify.Call) (target, bool) {
	path, err := c.String(c.Args[call.path])
	if err != nil || path == "" {
		return target{}, false
	}
	if !strings.HasPrefix(path, "/") {
		from := "cwd"
		if call.path > 0 && c.Int(0) != unix.AT_FDCWD {
			from = "fd/" + strconv.Itoa(c.Int(0))
		}
		dir, err := os.Readlink(c.Proc(from))
		if err != nil {
			return target{}, false
		}
		path = dir + "/" + path
	}
	root, err := unix.Open(c.Proc("root"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return target{}, false
	}
	defer unix.Close(root)
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	if !call.follows(c) {
		how.Flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat2(root, path, &how)
	for try := 0; err == unix.EAGAIN && try < 100; try++ { // a rename anywhere disturbs ".."
		fd, err = unix.Openat2(root, path, &how)
	}
	if err != nil {
		return target{}, false
	}
	defer unix.Close(fd)
	return targetBehind("/proc/self/fd/" + strconv.Itoa(fd))
}

// targetBehind follows one of /proc's links to an open file.
func targetBehind(link string) (t target, ok bool) {
	path, err := os.Readlink(link)
	t.path = strings.TrimSuffix(path, " (deleted)")
	ok = err == nil && unix.Stat(link, &t.stat) == nil
	return t, ok
}

// fill answers a call by copying a kernel structure to the caller.
func fill(c *notify.Call, arg int, structure any, err error) notify.Reply {
	var data []byte
	if err == nil {
		data, err = binary.Append(nil, binary.NativeEndian, structure)
	}
	if err == nil {
		err = c.Write(c.Args[arg], data)
	}
	return notify.Result(err)
}
