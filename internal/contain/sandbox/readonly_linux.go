package sandbox

import (
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// readOnlyRootTraps answer access(W_OK) and statfs as the host would, for workspace trees that are
// mounted read-only although the broker writes in them. The answers grant nothing.
func readOnlyRootTraps(readOnlyRoots []tree) []notify.Trap {
	if len(readOnlyRoots) == 0 {
		return nil
	}
	describe := func(c *notify.Call, t target, found bool) notify.Reply {
		if tree := enclosing(readOnlyRoots, t.path); found && tree != nil {
			var st unix.Statfs_t
			if !t.isOnHost() { // it has been removed, or is hidden
				t.path = tree.path
			}
			return replyWithStruct(c, 1, &st, unix.Statfs(t.path, &st))
		}
		return notify.Continue()
	}
	traps := []notify.Trap{{Nr: unix.SYS_FSTATFS, Quick: true, Handle: func(c *notify.Call) notify.Reply {
		t, found := targetOfLink(c.Proc("fd/" + strconv.Itoa(c.Int(0))))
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
			case !found || enclosing(readOnlyRoots, t.path) == nil || !t.isOnHost():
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
