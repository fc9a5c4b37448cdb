package files

import (
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

func (b *Broker) mkdir(c *notify.Call, n pathArg, mode uint64) notify.Reply {
	return b.change(c, n, func(p *dirEntry) error {
		if p.exists && (p.kind().IsDir() || !b.isDeletionHeld(p.path)) {
			return unix.EEXIST
		}
		if refusal := b.rules.Create(p.path, fs.ModeDir); refusal != nil {
			// An empty folder runs nothing, and what goes into it is checked in turn.
			switch g := b.asProtectedChange(c, p.path, refusal); {
			case g != nil && g.rule == rules.HeldUnlessKnown && !p.exists && p.dir >= 0:
				b.protectedAt(p.path, g).isNewFolder = true
			case g != nil && g.checksOut:
				return nil // the files that git puts there will be proposals, which need no folder
			default:
				return refusal
			}
		}
		created, err := b.umasks.modeFor(c, mode)
		if err != nil {
			return err
		}
		return b.made(p, fs.ModeDir, created.make(p, func(mode uint32) error { return unix.Mkdirat(p.dir, p.name, mode) }))
	})
}

// mkfile makes a FIFO, a socket's file or an empty file.
func (b *Broker) mkfile(c *notify.Call, n pathArg, mode uint64) notify.Reply {
	kind := kindOf(uint32(mode))
	if kind == fs.ModeDir || kind == fs.ModeSymlink {
		return notify.Continue() // for the kernel's own error
	}
	return b.change(c, n, func(p *dirEntry) error {
		switch {
		case p.exists:
			return unix.EEXIST
		case kind == fs.ModeDevice:
			return unix.EPERM
		case mode&setID != 0:
			return refuseSetID(p)
		}
		if err := b.rules.Create(p.path, kind); err != nil {
			return err
		}
		created, err := b.umasks.modeFor(c, mode)
		if err != nil {
			return err
		}
		return b.made(p, kind, created.make(p, func(bits uint32) error {
			return unix.Mknodat(p.dir, p.nameWithSlash(), uint32(mode)&unix.S_IFMT|bits, 0)
		}))
	})
}

func (b *Broker) symlink(c *notify.Call, targetAddr uint64, n pathArg) notify.Reply {
	target, err := c.String(targetAddr)
	if err != nil || target == "" {
		return notify.Continue()
	}
	return b.change(c, n, func(p *dirEntry) error {
		if p.exists && !b.isDeletionHeld(p.path) {
			return unix.EEXIST
		}
		refusal := b.rules.Symlink(p.path, target)
		if refusal == nil {
			return b.made(p, fs.ModeSymlink, unix.Symlinkat(target, p.dir, p.nameWithSlash()))
		}
		if g := b.asProtectedChange(c, p.path, refusal); g != nil {
			return b.submitNow(c, p, g, history.Version{Kind: history.Symlink, Content: []byte(target)}, fileMode{})
		}
		return refusal
	})
}

// made records a new entry, unless making it failed with err.
func (b *Broker) made(p *dirEntry, kind fs.FileMode, err error) error {
	if err == nil {
		b.rules.Changed(p.path, kind)
	}
	return err
}

func (b *Broker) unlink(c *notify.Call, n pathArg, flags int) notify.Reply {
	if flags&^unix.AT_REMOVEDIR != 0 {
		return notify.Errno(unix.EINVAL)
	}
	return b.withResolved(c, n, func(s *resolvedPath) notify.Reply { return b.unlinkResolved(c, s, flags) })
}

func (b *Broker) unlinkResolved(c *notify.Call, s *resolvedPath, flags int) notify.Reply {
	if flags == 0 && b.isHiddenFromCheckout(c, s) {
		refusal := &rules.Refusal{Path: s.path, Why: "a hidden secret file, which git's checkout leaves as it is"}
		printToCaller(c, refusal.Error())
		b.reportRefusal(refusal)
		return notify.Value(0)
	}
	return b.result(b.withEntry(s, func(p *dirEntry) error {
		switch {
		case !p.exists:
			return b.removeAbsent(c, p)
		// Programs try unlink and then rmdir, which should not be reported as a refusal.
		case p.kind().IsDir() && flags == 0:
			return unix.EISDIR
		case !p.kind().IsDir() && (flags == unix.AT_REMOVEDIR || p.slash):
			return unix.ENOTDIR
		}
		if p.kind().IsDir() {
			return b.rmdir(c, p)
		}
		if g := b.asProtectedChange(c, p.path, b.rules.Modify(p.path)); g != nil {
			return b.removeProtected(c, p, g)
		}
		if err := b.rules.Remove(p.path); err != nil {
			return err
		}
		return unix.Unlinkat(p.dir, p.name, 0)
	}))
}

func (b *Broker) rmdir(c *notify.Call, p *dirEntry) error {
	if refusal := b.rules.Remove(p.path); refusal != nil {
		switch g, isEmpty := b.asProtectedChange(c, p.path, refusal), len(p.entries()) == 0; {
		case isEmpty && g != nil && g.rule == rules.HeldUnlessKnown:
		case g != nil && g.checksOut && b.holdsOnlyDeleted(p): // git may want a file in its place
			b.protectedAt(p.path, g).isEmptiedFolder = true
			return nil
		case !isEmpty: // how programs learn where to stop pruning empty folders
			return unix.ENOTEMPTY
		default:
			return refusal
		}
	}
	return unix.Unlinkat(p.dir, p.nameWithSlash(), unix.AT_REMOVEDIR)
}

// changeTwo resolves the two paths of a link or rename, and runs job if the second lies in the roots.
//
// If only one does, they are on different devices as far as the caller can tell,
// so that it copies the files one by one, and each is checked.
func (b *Broker) changeTwo(c *notify.Call, from, to pathArg, job func(src *resolvedPath, dst *dirEntry) error) notify.Reply {
	src, err := b.resolve(c, from)
	if err != nil {
		return unresolved(err)
	}
	defer src.close()
	if from.existing && !src.exists { // the kernel finds the source of a link before it looks at the rest
		return notify.Errno(unix.ENOENT)
	} else if from.existing && src.slash && !kindOf(src.stat.Mode).IsDir() {
		return notify.Errno(unix.ENOTDIR)
	}
	dst, err := b.resolve(c, to)
	if err != nil {
		return unresolved(err)
	}
	defer dst.close()
	if store := b.maskedAt(dst.path); store != nil && to.replaced && b.inRoots(src.path) {
		return b.result(b.withEntry(src, func(p *dirEntry) error { return b.renameMasked(p, dst.path, store) }))
	}
	switch {
	case b.crossesGrant(src.path, dst.path):
		return notify.Result(crossingError(src))
	case b.inRoots(dst.path):
		return b.result(b.withEntry(dst, func(p *dirEntry) error { return job(src, p) }))
	case b.inRoots(src.path):
		return notify.Result(crossingError(src))
	}
	return notify.Continue()
}

// crossingError is the error for a link or rename into or out of the roots.
func crossingError(src *resolvedPath) error {
	if !src.exists {
		return unix.ENOENT
	}
	return unix.EXDEV
}

func (b *Broker) link(c *notify.Call, from, to pathArg, flags int) notify.Reply {
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return notify.Errno(unix.EINVAL)
	}
	from.existing, from.follow, from.orEmpty = true, flags&unix.AT_SYMLINK_FOLLOW != 0, flags&unix.AT_EMPTY_PATH != 0
	return b.changeTwo(c, from, to, func(s *resolvedPath, dst *dirEntry) error {
		link := func(dir int, entry string, flags int, kind fs.FileMode) error {
			if dst.exists {
				return unix.EEXIST
			}
			if err := b.rules.Create(dst.path, kind); err != nil {
				return err
			}
			return b.made(dst, kind, unix.Linkat(dir, entry, dst.dir, dst.nameWithSlash(), flags))
		}
		if !b.inRoots(s.path) {
			return b.linkFromStore(s, dst)
		}
		if s.isUnlinked() && kindOf(s.stat.Mode).IsRegular() { // the kernel allows it only for O_TMPFILE
			return link(unix.AT_FDCWD, procPath(s.fd), unix.AT_SYMLINK_FOLLOW, 0)
		}
		return b.withEntry(s, func(src *dirEntry) error {
			if !src.exists {
				return unix.ENOENT
			}
			// Under its second name the file could be written.
			if err := b.rules.Modify(src.path); err != nil {
				return err
			}
			err := link(src.dir, src.name, 0, src.kind())
			if err == nil {
				b.links.add(src.stat.Ino, src.path, dst.path)
			}
			return err
		})
	})
}

func (b *Broker) rename(c *notify.Call, from, to pathArg, flags uint) notify.Reply {
	to.replaced = flags == 0
	return b.changeTwo(c, from, to, func(s *resolvedPath, dst *dirEntry) error {
		if !b.inRoots(s.path) {
			return crossingError(s)
		}
		return b.withEntry(s, func(src *dirEntry) error {
			exchange := flags == unix.RENAME_EXCHANGE
			switch {
			case flags != 0 && flags != unix.RENAME_NOREPLACE && !exchange: // a whiteout is a device
				return unix.EINVAL
			case !src.exists && (exchange || b.protected[src.path].temporaryFile() == nil), exchange && !dst.exists:
				return unix.ENOENT
			case flags == unix.RENAME_NOREPLACE && dst.exists:
				return unix.EEXIST
			case exchange || src.exists && src.kind().IsDir() || dst.exists && dst.kind().IsDir() || src.slash || dst.slash:
				return b.move(src, dst, flags)
			case src.exists && src.kind().IsRegular() && b.rules.Checked(dst.path):
				return b.renameChecked(src, dst, flags)
			case src.name == indexLock && dst.name == "index":
				if err := b.reviewIndex(c, src); err != nil { // in case its close was not watched
					return err
				}
			}
			if g := b.asProtectedChange(c, dst.path, b.rules.Modify(dst.path)); g != nil {
				return b.renameProtected(c, src, dst, g)
			} else if !src.exists {
				return b.renameTemporary(src, dst)
			}
			return b.move(src, dst, flags)
		})
	})
}

func (b *Broker) move(src, dst *dirEntry, flags uint) error {
	done, err := b.rules.Move(src.path, dst.path, src.kind())
	back := func() {}
	if err == nil && flags == unix.RENAME_EXCHANGE {
		back, err = b.rules.Move(dst.path, src.path, dst.kind())
	}
	if err == nil {
		err = unix.Renameat2(src.dir, src.nameWithSlash(), dst.dir, dst.nameWithSlash(), flags)
	}
	if err == nil {
		done()
		back()
	}
	return err
}
