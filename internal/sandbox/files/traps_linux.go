package files

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/notify"
)

type (
	call  = *notify.Call
	reply = notify.Reply
)

// cwd names the path in argument i.
func cwd(c call, i int) name { return name{dirfd: unix.AT_FDCWD, addr: c.Args[i]} }

// at names the folder descriptor in argument i and the path that follows it.
func at(c call, i int) name { return name{dirfd: c.Int(i), addr: c.Args[i+1]} }

// descriptor names the open file in the first argument.
func descriptor(c call) name { return name{dirfd: c.Int(0), isFD: true} }

func (n name) following() name {
	n.follow = true
	return n
}

// flagged gives handle the name at the first argument, under the AT_ flags in argument i.
func flagged(i int, handle func(call, name) reply) func(call) reply {
	return func(c call) reply {
		n, flags := at(c, 0), c.Int(i)
		if flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
			return notify.Errno(unix.EINVAL)
		}
		n.follow, n.orEmpty = flags&unix.AT_SYMLINK_NOFOLLOW == 0, flags&unix.AT_EMPTY_PATH != 0
		return handle(c, n)
	}
}

func on(nr int, handle func(call) reply) notify.Trap { return notify.Trap{Nr: nr, Handle: handle} }

// Traps returns the calls that b must answer.
func (b *Broker) Traps() []notify.Trap {
	// Programs fall back to the older calls, as they must on most kernels.
	absent := func(call) reply { return notify.Errno(unix.ENOSYS) }
	return append(b.legacyTraps(),
		notify.Trap{Nr: unix.SYS_OPENAT, Arg: 2, Mask: changingFlags, Handle: func(c call) reply { return b.open(c, at(c, 0), c.Int(2), c.Args[3]) }},
		on(unix.SYS_OPENAT2, b.openat2),
		on(unix.SYS_MKDIRAT, func(c call) reply { return b.mkdir(c, at(c, 0), c.Args[2]) }),
		on(unix.SYS_MKNODAT, func(c call) reply { return b.mkfile(c, at(c, 0), c.Args[2]) }),
		on(unix.SYS_UNLINKAT, func(c call) reply { return b.unlink(c, at(c, 0), c.Int(2)) }),
		on(unix.SYS_SYMLINKAT, func(c call) reply { return b.symlink(c, c.Args[0], at(c, 1)) }),
		on(unix.SYS_LINKAT, func(c call) reply { return b.link(c, at(c, 0), at(c, 2), c.Int(4)) }),
		on(unix.SYS_RENAMEAT, func(c call) reply { return b.rename(c, at(c, 0), at(c, 2), 0) }),
		on(unix.SYS_RENAMEAT2, func(c call) reply { return b.rename(c, at(c, 0), at(c, 2), uint(uint32(c.Args[4]))) }),
		on(unix.SYS_TRUNCATE, b.truncate),
		on(unix.SYS_BIND, b.bind),

		on(unix.SYS_FCHMOD, func(c call) reply { return b.chmod(c, descriptor(c), c.Args[1]) }),
		on(unix.SYS_FCHMODAT, func(c call) reply { return b.chmod(c, at(c, 0).following(), c.Args[2]) }),
		on(unix.SYS_FCHMODAT2, flagged(3, func(c call, n name) reply { return b.chmod(c, n, c.Args[2]) })),
		on(unix.SYS_FCHOWN, func(c call) reply { return b.chown(c, descriptor(c), 1) }),
		on(unix.SYS_FCHOWNAT, flagged(4, func(c call, n name) reply { return b.chown(c, n, 2) })),
		on(unix.SYS_UTIMENSAT, flagged(3, func(c call, n name) reply { return b.utimes(c, n, c.Args[2], timespec) })),
		on(unix.SYS_SETXATTR, func(c call) reply { return b.setxattr(c, cwd(c, 0).following()) }),
		on(unix.SYS_LSETXATTR, func(c call) reply { return b.setxattr(c, cwd(c, 0)) }),
		on(unix.SYS_FSETXATTR, func(c call) reply { return b.setxattr(c, descriptor(c)) }),
		on(unix.SYS_REMOVEXATTR, func(c call) reply { return b.removexattr(c, cwd(c, 0).following()) }),
		on(unix.SYS_LREMOVEXATTR, func(c call) reply { return b.removexattr(c, cwd(c, 0)) }),
		on(unix.SYS_FREMOVEXATTR, func(c call) reply { return b.removexattr(c, descriptor(c)) }),
		on(unix.SYS_SETXATTRAT, absent),
		on(unix.SYS_REMOVEXATTRAT, absent),
	)
}
