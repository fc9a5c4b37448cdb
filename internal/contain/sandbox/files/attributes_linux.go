package files

import (
	"cmp"
	"encoding/binary"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// An attrChange changes a file's mode, owner, times or extended attributes.
type attrChange struct {
	// apply gets an O_PATH descriptor of the file, even if it is a symbolic link.
	apply func(fd int, st *unix.Stat_t) error
	// applyOpen, if set, does the same to a regular file that is open.
	applyOpen func(fd int) error
	// newMode, if set, gives the mode that the file will have.
	newMode  func(old uint32) uint32
	onlyMode bool
	// isNoop, if set, reports that the change would do nothing, so a shared file need not be copied.
	isNoop func(st *unix.Stat_t) bool
}

// changeAttr answers a call that Landlock does not cover, and so never passes it on to the kernel.
func (b *Broker) changeAttr(c *notify.Call, n pathArg, a attrChange) notify.Reply {
	if r, ok := b.changeOpenFileAttr(c, n, a); ok {
		return r
	}
	n.existing = true
	s, err := b.resolve(c, n)
	if err != nil {
		return notify.Result(err)
	}
	defer s.close()
	switch nameless := s.isUnlinked() || strings.HasPrefix(s.path, "pipe:") || strings.HasPrefix(s.path, "socket:"); {
	case !nameless && b.inRoots(s.path):
		return b.result(b.withEntry(s, func(p *dirEntry) error { return b.changeAttrInRoots(p, a) }))
	case !s.exists:
		return notify.Errno(unix.ENOENT)
	case s.slash && !kindOf(s.stat.Mode).IsDir():
		return notify.Errno(unix.ENOTDIR)
	case !nameless && !b.isDirect(s) && !b.view.onPrivateMount(c, s.fd):
		return b.result(&rules.Refusal{Path: s.path, Why: "outside the workspace"})
	}
	// Outside the roots the caller can rename freely, so act on the descriptor that was checked.
	if err = a.apply(s.fd, &s.stat); err == unix.EROFS {
		b.reportRefusal(&rules.Refusal{Path: s.path, Why: "is on a read-only mount of the sandbox"})
	}
	return b.result(err)
}

func (b *Broker) changeAttrInRoots(p *dirEntry, a attrChange) (err error) {
	switch {
	case !p.exists && b.protected[p.path].temporaryFile() != nil:
		return nil // it is about to be renamed over a protected file
	case !p.exists:
		err = unix.ENOENT
	case p.slash && !p.kind().IsDir():
		err = unix.ENOTDIR
	default:
		err = b.checkAttrChange(p, a)
	}
	if err == nil && b.isShared(p) {
		if a.isNoop != nil && a.isNoop(&p.stat) {
			return nil
		}
		err = p.unshare()
	}
	if err != nil {
		return err
	}
	return p.withPathFD(a.apply)
}

func (b *Broker) checkAttrChange(p *dirEntry, a attrChange) error {
	old := p.stat.Mode & 0o7777
	mode := old
	if a.newMode != nil {
		mode = a.newMode(old)
	}
	switch f := b.protected[p.path]; {
	case mode&^old&setID != 0 && !p.kind().IsDir():
		return refuseSetID(p)
	case f != nil && f.isNewFolder && p.kind().IsDir() && mode&0o500 == 0o500: // the next run must be able to search it
		return nil
	case a.onlyMode:
		return b.rules.Chmod(p.path, mode^old)
	}
	return cmp.Or(b.rules.Modify(p.path), b.rules.Chmod(p.path, mode^old))
}

const setID = unix.S_ISUID | unix.S_ISGID

func refuseSetID(p *dirEntry) error {
	return &rules.Refusal{Path: p.path, Why: whySetID}
}

func (b *Broker) chmod(c *notify.Call, n pathArg, arg uint64) notify.Reply {
	mode := uint32(arg) & 0o7777
	return b.changeAttr(c, n, attrChange{
		apply: func(fd int, st *unix.Stat_t) error {
			if kindOf(st.Mode) == os.ModeSymlink {
				return unix.EOPNOTSUPP
			}
			return unix.Chmod(procPath(fd), mode)
		},
		applyOpen: func(fd int) error { return unix.Fchmod(fd, mode) },
		newMode:   func(uint32) uint32 { return mode }, onlyMode: true,
		isNoop: func(st *unix.Stat_t) bool { return st.Mode&0o7777 == mode },
	})
}

// chown takes the owner and the group from argument i on.
func (b *Broker) chown(c *notify.Call, n pathArg, i int) notify.Reply {
	owner, group := c.Int(i), c.Int(i+1)
	return b.changeAttr(c, n, attrChange{
		apply: func(fd int, _ *unix.Stat_t) error {
			err := unix.Fchownat(fd, "", owner, group, unix.AT_EMPTY_PATH)
			if err == unix.EPERM && os.Geteuid() == 0 {
				abs, _ := pathOf(fd)
				b.reportRefusal(&rules.Refusal{Path: abs, Why: "root has no privileges in the sandbox, and so cannot change a file's owner"})
			}
			return err
		},
		applyOpen: func(fd int) error { return unix.Fchown(fd, owner, group) },
		isNoop: func(st *unix.Stat_t) bool {
			return (owner == -1 || uint32(owner) == st.Uid) && (group == -1 || uint32(group) == st.Gid)
		},
	})
}

func (b *Broker) truncate(c *notify.Call) notify.Reply {
	n := cwd(c, 0).following()
	n.existing = true
	return b.change(c, n, func(p *dirEntry) error {
		err := b.changeAttrInRoots(p, attrChange{apply: func(pathFD int, st *unix.Stat_t) error {
			if kind := kindOf(st.Mode); !kind.IsRegular() && !kind.IsDir() {
				return unix.EINVAL
			}
			// By descriptor, since truncate itself would wait for a lease.
			fd, err := unix.Open(procPath(pathFD), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
			if err != nil {
				return err
			}
			defer unix.Close(fd)
			return unix.Ftruncate(fd, int64(c.Args[1]))
		}})
		return b.made(p, 0, err)
	})
}

// A timeFormat is how a call gives its two times. Its value is the unit of the fraction, in nanoseconds.
type timeFormat int64

const (
	wholeSeconds timeFormat = 0
	timespec     timeFormat = 1
	timeval      timeFormat = 1000
)

func (b *Broker) utimes(c *notify.Call, n pathArg, addr uint64, format timeFormat) notify.Reply {
	n.isFD = n.addr == 0 && n.dirfd != unix.AT_FDCWD
	var times []unix.Timespec // nil means now
	if addr != 0 {
		buf := make([]byte, 32)
		if format == wholeSeconds {
			buf = buf[:16]
		}
		if err := c.Read(addr, buf); err != nil {
			return notify.Result(err)
		}
		for one := range slices.Chunk(buf, len(buf)/2) {
			seconds, fraction := int64(binary.NativeEndian.Uint64(one)), int64(binary.NativeEndian.Uint64(one[len(one)-8:]))
			if format == timeval && (fraction < 0 || fraction >= 1e6) {
				return notify.Errno(unix.EINVAL)
			}
			times = append(times, unix.Timespec{Sec: seconds, Nsec: fraction * int64(format)})
		}
	}
	return b.changeAttr(c, n, attrChange{
		apply:     func(fd int, _ *unix.Stat_t) error { return setTimes(fd, times) },
		applyOpen: func(fd int) error { return setTimes(fd, times) },
	})
}

func setTimes(fd int, times []unix.Timespec) error {
	return unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH)
}

func (b *Broker) setxattr(c *notify.Call, n pathArg) notify.Reply {
	const maxValue = 1 << 16
	if c.Args[3] > maxValue {
		return notify.Errno(unix.E2BIG)
	}
	value := make([]byte, c.Args[3])
	key, err := c.String(c.Args[1])
	if err == nil {
		err = c.Read(c.Args[2], value)
	}
	if err != nil {
		return notify.Result(err)
	}
	return b.changeAttr(c, n, attrChange{
		apply: func(fd int, _ *unix.Stat_t) error { return unix.Setxattr(procPath(fd), key, value, c.Int(4)) },
		newMode: func(old uint32) uint32 {
			if key != "system.posix_acl_access" || len(value) < 8 {
				return old
			}
			// An access ACL changes the mode too. The owner's permissions follow a version and a tag.
			return old&^0o700 | uint32(value[6]&7)<<6
		},
	})
}

func (b *Broker) removexattr(c *notify.Call, n pathArg) notify.Reply {
	key, err := c.String(c.Args[1])
	if err != nil {
		return notify.Result(err)
	}
	return b.changeAttr(c, n, attrChange{apply: func(fd int, _ *unix.Stat_t) error { return unix.Removexattr(procPath(fd), key) }})
}
