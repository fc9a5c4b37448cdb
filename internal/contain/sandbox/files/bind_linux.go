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

// bind returns a Unix socket a path in the roots. Other addresses are passed on.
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
	return b.withResolved(c, pathArg{dirfd: unix.AT_FDCWD, text: string(text)}, func(s *resolvedPath) notify.Reply { return b.bindResolved(c, s, string(text)) })
}

func (b *Broker) bindResolved(c *notify.Call, s *resolvedPath, asked string) notify.Reply {
	created, err := b.umasks.modeFor(c, 0o777)
	if err != nil {
		return notify.Result(err)
	}
	socket, err := b.socketOf(c)
	if err != nil {
		return notify.Result(err)
	}
	defer socket.Close()
	return b.result(b.withEntry(s, func(p *dirEntry) error { return b.bindAt(p, b.addressFor(p, asked), socket, created) }))
}

// addressFor returns a path to p that fits in an address and, where possible,
// that the caller can use too: programs dial what getsockname tells them. The
// sandbox cannot change where it leads during this call.
func (b *Broker) addressFor(p *dirEntry, asked string) string {
	if len(p.path) < len(unix.RawSockaddrUnix{}.Path) {
		return p.path
	}
	asked = strings.TrimPrefix(asked, "./")
	if dir, ok := strings.CutSuffix(p.path, "/"+asked); ok && unix.Unshare(unix.CLONE_FS) == nil {
		enter := func(d *dirEntry) error {
			return d.withPathFD(func(fd int, _ *unix.Stat_t) error { return unix.Fchdir(fd) })
		}
		if b.withEntryAt(dir, enter) == nil {
			return asked
		}
	}
	return procPath(p.dir) + "/" + p.name
}

func (b *Broker) bindAt(p *dirEntry, path string, socket *os.File, created fileMode) error {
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
	return p.withPathFD(func(fd int, _ *unix.Stat_t) error { return unix.Chmod(procPath(fd), created.mode&^created.umask) })
}
