package files

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// legacyTraps are the older forms of the calls, which arm64 never had.
func (b *Broker) legacyTraps() []notify.Trap {
	return []notify.Trap{
		b.onOpen(unix.SYS_OPEN, 1, func(c call) reply { return b.open(c, cwd(c, 0), c.Int(1), c.Args[2]) }),
		b.watching(unix.SYS_DUP2, b.duplicate),
		b.on(unix.SYS_CREAT, func(c call) reply { return b.open(c, cwd(c, 0), unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, c.Args[1]) }),
		b.on(unix.SYS_MKDIR, func(c call) reply { return b.mkdir(c, cwd(c, 0), c.Args[1]) }),
		b.on(unix.SYS_MKNOD, func(c call) reply { return b.mkfile(c, cwd(c, 0), c.Args[1]) }),
		b.on(unix.SYS_UNLINK, func(c call) reply { return b.unlink(c, cwd(c, 0), 0) }),
		b.on(unix.SYS_RMDIR, func(c call) reply { return b.unlink(c, cwd(c, 0), unix.AT_REMOVEDIR) }),
		b.on(unix.SYS_SYMLINK, func(c call) reply { return b.symlink(c, c.Args[0], cwd(c, 1)) }),
		b.on(unix.SYS_LINK, func(c call) reply { return b.link(c, cwd(c, 0), cwd(c, 1), 0) }),
		b.on(unix.SYS_RENAME, func(c call) reply { return b.rename(c, cwd(c, 0), cwd(c, 1), 0) }),
		b.on(unix.SYS_CHMOD, func(c call) reply { return b.chmod(c, cwd(c, 0).following(), c.Args[1]) }),
		b.on(unix.SYS_CHOWN, func(c call) reply { return b.chown(c, cwd(c, 0).following(), 1) }),
		b.on(unix.SYS_LCHOWN, func(c call) reply { return b.chown(c, cwd(c, 0), 1) }),
		b.on(unix.SYS_UTIME, func(c call) reply { return b.utimes(c, cwd(c, 0).following(), c.Args[1], wholeSeconds) }),
		b.on(unix.SYS_UTIMES, func(c call) reply { return b.utimes(c, cwd(c, 0).following(), c.Args[1], timeval) }),
		b.on(unix.SYS_FUTIMESAT, func(c call) reply { return b.utimes(c, at(c, 0).following(), c.Args[2], timeval) }),
	}
}

func (b *Broker) legacyReadTraps() []notify.Trap {
	return []notify.Trap{b.onRead(unix.SYS_OPEN, 1, func(c call) pathArg { return cwd(c, 0) })}
}
