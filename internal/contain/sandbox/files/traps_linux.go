package files

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

type (
	call  = *notify.Call
	reply = notify.Reply
)

// cwd names the path in argument i.
func cwd(c call, i int) pathArg { return pathArg{dirfd: unix.AT_FDCWD, addr: c.Args[i]} }

// at names the folder descriptor in argument i and the path that follows it.
func at(c call, i int) pathArg { return pathArg{dirfd: c.Int(i), addr: c.Args[i+1]} }

// descriptor names the open file in the first argument.
func descriptor(c call) pathArg { return pathArg{dirfd: c.Int(0), isFD: true} }

func (n pathArg) following() pathArg {
	n.follow = true
	return n
}

// flagged gives handle the name at the first argument, under the AT_ flags in argument i.
func flagged(i int, handle func(call, pathArg) reply) func(call) reply {
	return func(c call) reply {
		n, flags := at(c, 0), c.Int(i)
		if flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
			return notify.Errno(unix.EINVAL)
		}
		n.follow, n.orEmpty = flags&unix.AT_SYMLINK_NOFOLLOW == 0, flags&unix.AT_EMPTY_PATH != 0
		return handle(c, n)
	}
}

func (b *Broker) on(nr int, handle func(call) reply) notify.Trap {
	return notify.Trap{Nr: nr, Handle: b.serially(handle), Quick: true}
}

// onOpen returns a trap for the opens that can change a file. Their flags are in argument i.
func (b *Broker) onOpen(nr, i int, handle func(call) reply) notify.Trap {
	t := b.on(nr, handle)
	t.Arg, t.Mask = i, changingFlags
	return t
}

// Traps returns the calls that b must answer for one sandbox, which inherits streams.
func (b *Broker) Traps(streams ...*os.File) []notify.Trap {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.view.close()
	b.streams = inodesOf(streams)
	// Programs fall back to the older calls, as they must on most kernels.
	absent := func(call) reply { return notify.Errno(unix.ENOSYS) }
	traps := b.legacyTraps()
	if b.filter.MayBeSecret != nil || b.trapsReads {
		traps = append(append(traps, b.legacyReadTraps()...), b.onRead(unix.SYS_OPENAT, 2, func(c call) pathArg { return at(c, 0) }))
	}
	return append(traps,
		b.onOpen(unix.SYS_OPENAT, 2, func(c call) reply { return b.open(c, at(c, 0), c.Int(2), c.Args[3]) }),
		b.on(unix.SYS_OPENAT2, b.openat2),
		b.on(unix.SYS_MKDIRAT, func(c call) reply { return b.mkdir(c, at(c, 0), c.Args[2]) }),
		b.on(unix.SYS_MKNODAT, func(c call) reply { return b.mkfile(c, at(c, 0), c.Args[2]) }),
		b.on(unix.SYS_UNLINKAT, func(c call) reply { return b.unlink(c, at(c, 0), c.Int(2)) }),
		b.on(unix.SYS_SYMLINKAT, func(c call) reply { return b.symlink(c, c.Args[0], at(c, 1)) }),
		b.on(unix.SYS_LINKAT, func(c call) reply { return b.link(c, at(c, 0), at(c, 2), c.Int(4)) }),
		b.on(unix.SYS_RENAMEAT, func(c call) reply { return b.rename(c, at(c, 0), at(c, 2), 0) }),
		b.on(unix.SYS_RENAMEAT2, func(c call) reply { return b.rename(c, at(c, 0), at(c, 2), uint(uint32(c.Args[4]))) }),
		b.on(unix.SYS_TRUNCATE, b.truncate),
		b.on(unix.SYS_BIND, b.bind),

		b.watching(unix.SYS_CLOSE, b.close),
		b.watching(unix.SYS_DUP, b.duplicate),
		b.watching(unix.SYS_DUP3, b.duplicate),
		b.watching(unix.SYS_FCNTL, b.duplicate),
		// A new program must find what its shell has just written.
		b.on(unix.SYS_EXECVE, func(call) reply { return notify.Continue() }),

		b.on(unix.SYS_FCHMOD, func(c call) reply { return b.chmod(c, descriptor(c), c.Args[1]) }),
		b.on(unix.SYS_FCHMODAT, func(c call) reply { return b.chmod(c, at(c, 0).following(), c.Args[2]) }),
		b.on(unix.SYS_FCHMODAT2, flagged(3, func(c call, n pathArg) reply { return b.chmod(c, n, c.Args[2]) })),
		b.on(unix.SYS_FCHOWN, func(c call) reply { return b.chown(c, descriptor(c), 1) }),
		b.on(unix.SYS_FCHOWNAT, flagged(4, func(c call, n pathArg) reply { return b.chown(c, n, 2) })),
		b.on(unix.SYS_UTIMENSAT, flagged(3, func(c call, n pathArg) reply { return b.utimes(c, n, c.Args[2], timespec) })),
		b.on(unix.SYS_SETXATTR, func(c call) reply { return b.setxattr(c, cwd(c, 0).following()) }),
		b.on(unix.SYS_LSETXATTR, func(c call) reply { return b.setxattr(c, cwd(c, 0)) }),
		b.on(unix.SYS_FSETXATTR, func(c call) reply { return b.setxattr(c, descriptor(c)) }),
		b.on(unix.SYS_REMOVEXATTR, func(c call) reply { return b.removexattr(c, cwd(c, 0).following()) }),
		b.on(unix.SYS_LREMOVEXATTR, func(c call) reply { return b.removexattr(c, cwd(c, 0)) }),
		b.on(unix.SYS_FREMOVEXATTR, func(c call) reply { return b.removexattr(c, descriptor(c)) }),
		b.on(unix.SYS_SETXATTRAT, absent),
		b.on(unix.SYS_REMOVEXATTRAT, absent),
	)
}
