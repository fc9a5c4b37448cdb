package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// bind gives a Unix socket a path in the roots. Other addresses are passed on.
func (b *Broker) bind(c *notify.Call) notify.Reply {
	const familySize = 2
	var buf [unix.SizeofSockaddrUnix]byte
	size := c.Int(2)
	if size <= familySize || size > len(buf) || c.Read(c.Args[1], buf[:size]) != nil || binary.NativeEndian.Uint16(buf[:]) != unix.AF_UNIX {
		return notify.Continue()
	}
	text, _, _ := bytes.Cut(buf[familySize:size], []byte{0})
	if len(text) == 0 {
		return notify.Continue() // abstract
	}
	return b.withSight(c, name{dirfd: unix.AT_FDCWD, text: string(text)}, func(s *sight) notify.Reply { return b.bindSighted(c, s, string(text)) })
}

func (b *Broker) bindSighted(c *notify.Call, s *sight, asked string) notify.Reply {
	created, err := b.umasks.creation(c, 0o777)
	if err != nil {
		return notify.Result(err)
	}
	socket, err := b.socketOf(c)
	if err != nil {
		return notify.Result(err)
	}
	defer socket.Close()
	return b.result(b.visit(s, func(p *place) error { return b.bindAt(p, b.addressFor(p, asked), socket, created) }))
}

// addressFor returns a path to p that fits in an address and, where possible,
// that the caller can use too: programs dial what getsockname tells them. The
// sandbox cannot change where it leads during this job.
func (b *Broker) addressFor(p *place, asked string) string {
	if len(p.path) < len(unix.RawSockaddrUnix{}.Path) {
		return p.path
	}
	asked = strings.TrimPrefix(asked, "./")
	if dir, ok := strings.CutSuffix(p.path, "/"+asked); ok && unix.Unshare(unix.CLONE_FS) == nil {
		enter := func(d *place) error {
			return d.pinned(func(fd int, _ *unix.Stat_t) error { return unix.Fchdir(fd) })
		}
		if b.reach(dir, enter) == nil {
			return asked
		}
	}
	return procPath(p.dir) + "/" + p.entry
}

func (b *Broker) bindAt(p *place, path string, socket *os.File, created creation) error {
	if p.exists {
		return unix.EADDRINUSE
	}
	if err := b.rules.Create(p.path, fs.ModeSocket); err != nil {
		return err
	}
	conn, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	if closed := conn.Control(func(fd uintptr) { err = unix.Bind(int(fd), &unix.SockaddrUnix{Name: path}) }); closed != nil || err != nil {
		return errors.Join(closed, err)
	}
	return p.pinned(func(fd int, _ *unix.Stat_t) error { return unix.Chmod(procPath(fd), created.mode&^created.umask) })
}
