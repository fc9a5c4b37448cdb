package sandbox

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/notify"
)

// sealedTraps answer "may I write this?" for workspace trees that are mounted
// read-only though the broker writes in them. The answer grants nothing.
func sealedTraps(sealed []tree) []notify.Trap {
	var traps []notify.Trap
	for _, call := range pathCalls() {
		if call.kind != checksAccess || len(sealed) == 0 {
			continue
		}
		traps = append(traps, notify.Trap{Nr: call.nr, Arg: call.path + 1, Mask: unix.W_OK, Handle: func(c *notify.Call) notify.Reply {
			if path, ok := hostPath(c, call); ok && around(sealed, path) != nil {
				return notify.Result(unix.Access(path, uint32(c.Int(call.path+1))))
			}
			return notify.Continue()
		}})
	}
	return traps
}

// hostPath resolves a call's path as the caller would, if the host has the same file there.
func hostPath(c *notify.Call, call pathCall) (string, bool) {
	path, err := c.String(c.Args[call.path])
	if err != nil {
		return "", false
	}
	if !strings.HasPrefix(path, "/") {
		from := "cwd"
		if call.path > 0 && c.Int(0) != unix.AT_FDCWD {
			from = "fd/" + strconv.Itoa(c.Int(0))
		}
		dir, err := os.Readlink(c.Proc(from))
		if err != nil {
			return "", false
		}
		path = strings.TrimSuffix(dir+"/"+path, "/")
	}
	root, err := unix.Open(c.Proc("root"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", false
	}
	defer unix.Close(root)
	fd, err := unix.Openat2(root, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err != nil {
		return "", false
	}
	defer unix.Close(fd)
	var inside, outside unix.Stat_t
	path, err = os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	return path, err == nil && unix.Fstat(fd, &inside) == nil && unix.Stat(path, &outside) == nil &&
		inside.Dev == outside.Dev && inside.Ino == outside.Ino
}
