package files

import (
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/notify"
)

// mknod makes a folder or an empty file of any other kind.
func (b *Broker) mknod(c *notify.Call, n name, kind fs.FileMode, mode uint64) notify.Reply {
	s, ok := b.sightInRoots(c, n)
	if !ok {
		return notify.Continue()
	}
	defer s.close()
	created, err := creating(c, mode)
	if err != nil || kind == fs.ModeDevice {
		return notify.Errno(unix.EPERM)
	}
	return notify.Result(b.at(s, func(p *place) error {
		if p.exists {
			return unix.EEXIST
		}
		err := b.rules.Create(p.path, kind)
		if err != nil && !(kind.IsDir() && b.hasTwinFolder(p)) {
			return err
		}
		if kind.IsDir() {
			err = unix.Mkdirat(p.dir, p.entry, created.mode)
		} else {
			err = unix.Mknodat(p.dir, p.spelled(), uint32(mode)&unix.S_IFMT|created.mode, 0)
		}
		if err != nil {
			return err
		}
		b.rules.Changed(p.path, kind)
		return created.restore(p.dir, p.entry)
	}))
}

func (b *Broker) mkdir(c *notify.Call, n name, mode uint64) notify.Reply {
	return b.mknod(c, n, fs.ModeDir, mode)
}

// mkfile makes a FIFO, a socket's file or an empty file.
func (b *Broker) mkfile(c *notify.Call, n name, mode uint64) notify.Reply {
	if kind := kindOf(uint32(mode)); kind != fs.ModeDir && kind != fs.ModeSymlink {
		return b.mknod(c, n, kind, mode)
	}
	return notify.Errno(unix.EINVAL)
}

func (b *Broker) hasTwinFolder(p *place) (has bool) {
	twin, ok := b.rules.Twin(p.path)
	return ok && b.reach(twin, func(t *place) error {
		has = t.exists && t.kind().IsDir()
		return nil
	}) == nil && has
}

func (b *Broker) symlink(c *notify.Call, targetAddr uint64, n name) notify.Reply {
	target, err := c.String(targetAddr)
	if err != nil {
		return notify.Continue()
	}
	return b.change(c, n, func(p *place) error {
		if p.exists {
			return unix.EEXIST
		}
		if err := b.rules.Symlink(p.path, target); err != nil {
			return err
		}
		return b.made(p, fs.ModeSymlink, unix.Symlinkat(target, p.dir, p.spelled()))
	})
}

// made records a new entry, unless making it failed with err.
func (b *Broker) made(p *place, kind fs.FileMode, err error) error {
	if err == nil {
		b.rules.Changed(p.path, kind)
	}
	return err
}

func (b *Broker) unlink(c *notify.Call, n name, flags int) notify.Reply {
	return b.change(c, n, func(p *place) error {
		switch {
		case !p.exists:
			return unix.ENOENT
		// Programs try one call and then the other, which is no attempt on a protected file.
		case p.kind().IsDir() && flags == 0:
			return unix.EISDIR
		case !p.kind().IsDir() && flags == unix.AT_REMOVEDIR:
			return unix.ENOTDIR
		}
		if err := b.rules.Remove(p.path); err != nil && p.hasEntries() {
			return unix.ENOTEMPTY // how programs learn where to stop pruning empty folders
		} else if err != nil {
			return err
		}
		return unix.Unlinkat(p.dir, p.spelled(), flags)
	})
}

// between looks up two names and runs job if both lie in the roots. If only one
// does, they are on different devices as far as the caller can tell, so that it
// copies the files one by one, and each is judged.
func (b *Broker) between(c *notify.Call, from, to name, job func(src *sight, dst *place) error) notify.Reply {
	src, err := look(c, from)
	if err != nil {
		return notify.Continue()
	}
	defer src.close()
	dst, err := look(c, to)
	if err != nil {
		return notify.Continue()
	}
	defer dst.close()
	_, srcInside := b.rootOf(src.path)
	_, dstInside := b.rootOf(dst.path)
	switch {
	case srcInside != dstInside:
		return notify.Errno(unix.EXDEV)
	case !srcInside:
		return notify.Continue()
	}
	return notify.Result(b.at(dst, func(p *place) error { return job(src, p) }))
}

func (b *Broker) link(c *notify.Call, from, to name, flags int) notify.Reply {
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return notify.Errno(unix.EINVAL)
	}
	from.existing, from.follow, from.orEmpty = true, flags&unix.AT_SYMLINK_FOLLOW != 0, flags&unix.AT_EMPTY_PATH != 0
	return b.between(c, from, to, func(s *sight, dst *place) error {
		link := func(dir int, entry string, flags int, kind fs.FileMode) error {
			if dst.exists {
				return unix.EEXIST
			}
			if err := b.rules.Create(dst.path, kind); err != nil {
				return err
			}
			return b.made(dst, kind, unix.Linkat(dir, entry, dst.dir, dst.spelled(), flags))
		}
		if s.isUnlinked() { // the kernel allows it only for O_TMPFILE
			return link(unix.AT_FDCWD, procPath(s.fd), unix.AT_SYMLINK_FOLLOW, 0)
		}
		return b.visit(s, func(src *place) error {
			if !src.exists {
				return unix.ENOENT
			}
			// Under its second name the file could be written.
			if err := b.rules.Modify(src.path); err != nil {
				return err
			}
			return link(src.dir, src.entry, 0, src.kind())
		})
	})
}

func (b *Broker) rename(c *notify.Call, from, to name, flags uint) notify.Reply {
	return b.between(c, from, to, func(s *sight, dst *place) error {
		return b.visit(s, func(src *place) error {
			exchange := flags == unix.RENAME_EXCHANGE
			switch {
			case flags != 0 && flags != unix.RENAME_NOREPLACE && !exchange: // a whiteout is a device
				return unix.EINVAL
			case !src.exists, exchange && !dst.exists:
				return unix.ENOENT
			case flags == unix.RENAME_NOREPLACE && dst.exists:
				return unix.EEXIST
			case !exchange && src.kind().IsRegular() && b.rules.Checked(dst.path):
				return b.renameChecked(src, dst, flags)
			}
			return b.move(src, dst, flags)
		})
	})
}

func (b *Broker) move(src, dst *place, flags uint) error {
	done, err := b.rules.Move(src.path, dst.path, src.kind())
	back := func() {}
	if err == nil && flags == unix.RENAME_EXCHANGE {
		back, err = b.rules.Move(dst.path, src.path, dst.kind())
	}
	if err == nil {
		err = unix.Renameat2(src.dir, src.spelled(), dst.dir, dst.spelled(), flags)
	}
	if err == nil {
		done()
		back()
	}
	return err
}
