package sandbox

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// sealedTraps answer "may I write this?" and "is this file system read-only?"
// as the host would, for workspace trees that are mounted read-only though the
// broker writes in them. The answers grant nothing.
func sealedTraps(sealed []tree) []notify.Trap {
	if len(sealed) == 0 {
		return nil
	}
	describe := func(c *notify.Call, t target, found bool) notify.Reply {
		if tree := around(sealed, t.path); found && tree != nil {
			var st unix.Statfs_t
			if !t.isOnHost() { // it has been removed, or is hidden
				t.path = tree.path
			}
			return fill(c, 1, &st, unix.Statfs(t.path, &st))
		}
		return notify.Continue()
	}
	traps := []notify.Trap{{Nr: unix.SYS_FSTATFS, Quick: true, Handle: func(c *notify.Call) notify.Reply {
		t, found := targetBehind(c.Proc("fd/" + strconv.Itoa(c.Int(0))))
		return describe(c, t, found)
	}}}
	for _, call := range callsOf(statsFileSystem) {
		traps = append(traps, notify.Trap{Nr: call.nr, Quick: true, Handle: func(c *notify.Call) notify.Reply {
			t, found := call.target(c)
			return describe(c, t, found)
		}})
	}
	for _, call := range callsOf(checksAccess) {
		traps = append(traps, notify.Trap{Nr: call.nr, Arg: call.path + 1, Mask: unix.W_OK, Quick: true, Handle: func(c *notify.Call) notify.Reply {
			t, found := call.target(c)
			switch {
			case !found || around(sealed, t.path) == nil || !t.isOnHost():
				return notify.Continue()
			case t.stat.Mode&unix.S_IFMT == unix.S_IFLNK:
				return notify.Value(0)
			}
			return notify.Result(unix.Access(t.path, uint32(c.Int(call.path+1))))
		}})
	}
	return traps
}

// isOnHost reports whether the host has the same file at the same path.
func (t target) isOnHost() bool {
	var host unix.Stat_t
	return unix.Lstat(t.path, &host) == nil && host.Dev == t.stat.Dev && host.Ino == t.stat.Ino
}
