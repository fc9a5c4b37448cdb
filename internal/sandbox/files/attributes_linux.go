package files

import (
	"encoding/binary"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/files/rules"
	"github.com/cordon/cordon/internal/sandbox/notify"
)

// An alteration changes a file's attributes.
type alteration struct {
	// apply gets a path that leads to the file and no further, even if it is a symbolic link.
	apply func(file string, st *unix.Stat_t) error
	// judge replaces rules.Modify, if set.
	judge func(p *place) error
}

// alter answers a call that Landlock does not cover, and so never passes it on.
func (b *Broker) alter(c *notify.Call, n name, a alteration) notify.Reply {
	n.existing = true
	s, err := look(c, n)
	if err != nil {
		return notify.Result(err)
	}
	defer s.close()
	if _, ok := b.rootOf(s.path); ok && !s.isUnlinked() {
		return notify.Result(b.at(s, func(p *place) error { return b.alterInRoots(p, a) }))
	}
	// Outside the roots the caller renames as it likes, so hold on to the file itself.
	if s.entry != "" {
		flags := uint64(unix.O_NOFOLLOW)
		if s.slash {
			flags |= unix.O_DIRECTORY
		}
		fd, err := openPath(s.fd, s.entry, flags, 0)
		if err != nil {
			return notify.Result(err)
		}
		s.close()
		s.fd, s.entry = fd, ""
	}
	nameless := s.isUnlinked() || strings.HasPrefix(s.path, "pipe:") || strings.HasPrefix(s.path, "socket:")
	private := nameless || b.onPrivateMount(c, s.fd)
	return notify.Result(b.do(func() error {
		if !private && !b.isDirect(s.fd) {
			return &rules.Refusal{Path: s.path, Why: "outside the workspace"}
		}
		return withPath(s.fd, "", a.apply)
	}))
}

func (b *Broker) alterInRoots(p *place, a alteration) (err error) {
	switch {
	case !p.exists:
		err = unix.ENOENT
	case p.slash && !p.kind().IsDir():
		err = unix.ENOTDIR
	case a.judge != nil:
		err = a.judge(p)
	default:
		err = b.rules.Modify(p.path)
	}
	if err != nil {
		return err
	}
	return withPath(p.dir, p.entry, a.apply)
}

// isDirect reports whether the file fd can be reached from a Direct tree.
func (b *Broker) isDirect(fd int) bool {
	seen, err := pathOf(fd)
	var st unix.Stat_t
	if err != nil || unix.Fstat(fd, &st) != nil {
		return false
	}
	for _, t := range b.direct {
		// The sandbox may show a tree elsewhere, as it does the temp folder at /tmp.
		for rest, more := seen, true; more; _, rest, more = strings.Cut(rest, "/") {
			if t.holds(rest, &st) {
				return true
			}
		}
		if t.holds("", &st) {
			return true
		}
	}
	return false
}

func (t tree) holds(rel string, want *unix.Stat_t) bool {
	var st unix.Stat_t
	if rel == "" {
		return unix.Fstat(t.fd, &st) == nil && sameInode(&st, want)
	}
	if path.IsAbs(rel) {
		return false
	}
	fd, err := openPath(t.fd, rel, unix.O_NOFOLLOW, unix.RESOLVE_BENEATH)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Fstat(fd, &st) == nil && sameInode(&st, want)
}

// onPrivateMount reports whether fd is on a file system that the sandbox made
// for itself and that the host does not have, such as its /dev/shm or a cache's overlay.
func (b *Broker) onPrivateMount(c *notify.Call, fd int) bool {
	var st unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st) != nil || st.Mask&unix.STATX_MNT_ID == 0 {
		return false
	}
	if known, ok := b.private.Load(st.Mnt_id); ok {
		return known.(bool)
	}
	inside, errInside := os.ReadFile(c.Proc("mountinfo"))
	host, errHost := os.ReadFile("/proc/self/mountinfo")
	if errInside != nil || errHost != nil || !c.Valid() {
		return false
	}
	private := isPrivateMount(strconv.FormatUint(st.Mnt_id, 10), string(inside), string(host))
	b.private.Store(st.Mnt_id, private)
	return private
}

func isPrivateMount(id, inside, host string) bool {
	const device = 2 // the field of a mountinfo line
	for line := range strings.Lines(inside) {
		fields := strings.Fields(line)
		if end := slices.Index(fields, "-"); end > device && end+1 < len(fields) && fields[0] == id {
			return slices.Contains([]string{"tmpfs", "overlay", "devpts"}, fields[end+1]) && !strings.Contains(host, " "+fields[device]+" ")
		}
	}
	return false
}

func (b *Broker) chmod(c *notify.Call, n name, arg uint64) notify.Reply {
	mode := uint32(arg) & 0o7777
	return b.alter(c, n, alteration{
		apply: func(file string, st *unix.Stat_t) error {
			if kindOf(st.Mode) == os.ModeSymlink {
				return unix.EOPNOTSUPP
			}
			return unix.Chmod(file, mode)
		},
		judge: func(p *place) error {
			if mode&^p.stat.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 && !p.kind().IsDir() {
				return &rules.Refusal{Path: p.path, Why: "would run with your rights for whoever starts it"}
			}
			return b.rules.Chmod(p.path, mode^p.stat.Mode&0o7777)
		},
	})
}

// chown takes the owner and the group from argument i on.
func (b *Broker) chown(c *notify.Call, n name, i int) notify.Reply {
	return b.alter(c, n, alteration{apply: func(file string, _ *unix.Stat_t) error { return unix.Chown(file, c.Int(i), c.Int(i+1)) }})
}

func (b *Broker) truncate(c *notify.Call) notify.Reply {
	n := cwd(c, 0).following()
	n.existing = true
	return b.change(c, n, func(p *place) error {
		err := b.alterInRoots(p, alteration{apply: func(file string, st *unix.Stat_t) error {
			if kind := kindOf(st.Mode); !kind.IsRegular() && !kind.IsDir() {
				return unix.EINVAL
			}
			// By descriptor, since truncate itself would wait for a lease.
			fd, err := unix.Open(file, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
			if err != nil {
				return err
			}
			defer unix.Close(fd)
			return unix.Ftruncate(fd, int64(c.Args[1]))
		}})
		return b.made(p, 0, err)
	})
}

// A timeFormat is how a call gives its two times, in nanoseconds for each unit
// of the fraction that follows the seconds.
type timeFormat int64

const (
	wholeSeconds timeFormat = 0
	timespec     timeFormat = 1
	timeval      timeFormat = 1000
)

func (b *Broker) utimes(c *notify.Call, n name, addr uint64, format timeFormat) notify.Reply {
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
	return b.alter(c, n, alteration{apply: func(file string, _ *unix.Stat_t) error {
		return unix.UtimesNanoAt(unix.AT_FDCWD, file, times, 0)
	}})
}

func (b *Broker) setxattr(c *notify.Call, n name) notify.Reply {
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
	return b.alter(c, n, alteration{
		apply: func(file string, _ *unix.Stat_t) error { return unix.Setxattr(file, key, value, c.Int(4)) },
		judge: func(p *place) error {
			if err := b.rules.Modify(p.path); err != nil || key != "system.posix_acl_access" || len(value) < 8 {
				return err
			}
			// Such a list changes the mode too. After a version and a tag come the owner's rights.
			return b.rules.Chmod(p.path, (uint32(value[6])<<6^p.stat.Mode)&0o700)
		},
	})
}

func (b *Broker) removexattr(c *notify.Call, n name) notify.Reply {
	key, err := c.String(c.Args[1])
	if err != nil {
		return notify.Result(err)
	}
	return b.alter(c, n, alteration{apply: func(file string, _ *unix.Stat_t) error { return unix.Removexattr(file, key) }})
}
