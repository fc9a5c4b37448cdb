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
	usesContent     // reads or changes the content, but is no plain open
)

// pathCall is a system call that takes a path, with the positions of its arguments.
type pathCall struct {
	nr       int
	kind     callKind
	path     int // follows the dirfd, if any; flags or a mode come next
	to       int // the second path of a link
	flags    int // the argument that may hold AT_SYMLINK_NOFOLLOW, or 0
	noFollow bool
}

func callsOf(kinds ...callKind) (calls []pathCall) {
	for _, call := range append(archPathCalls(), []pathCall{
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
	dir, flags := unix.AT_FDCWD, 0
	if call.path > 0 {
		dir = c.Int(0)
	}
	if !call.follows(c) {
		flags = unix.O_NOFOLLOW
	}
	fd, err := notify.OpenPathAs(c.Pid, dir, path, flags)
	if err != nil {
		return target{}, false
	}
	defer unix.Close(fd)
	return targetOfLink("/proc/self/fd/" + strconv.Itoa(fd))
}

// targetOfLink follows one of /proc's links to an open file.
func targetOfLink(link string) (t target, ok bool) {
	path, err := os.Readlink(link)
	t.path = strings.TrimSuffix(path, " (deleted)")
	ok = err == nil && unix.Stat(link, &t.stat) == nil
	return t, ok
}

// replyWithStruct answers a call by copying a kernel structure to the caller.
func replyWithStruct(c *notify.Call, arg int, structure any, err error) notify.Reply {
	var data []byte
	if err == nil {
		data, err = binary.Append(nil, binary.NativeEndian, structure)
	}
	if err == nil {
		err = c.Write(c.Args[arg], data)
	}
	return notify.Result(err)
}
