package files

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// changingFlags are those of an open that can change something. O_TMPFILE needs one of them.
const changingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

func (b *Broker) openat2(c *notify.Call) notify.Reply {
	const size, known = unix.SizeofOpenHow, 0x1f // every RESOLVE_ flag but CACHED, which never applies to a change
	var how [size]byte
	if c.Args[3] != size || c.Read(c.Args[2], how[:]) != nil {
		return notify.Continue()
	}
	flags, mode, n := binary.NativeEndian.Uint64(how[:]), binary.NativeEndian.Uint64(how[8:]), at(c, 0)
	n.resolve = binary.NativeEndian.Uint64(how[16:])
	if flags&changingFlags == 0 {
		return b.read(c, n, int(flags))
	} else if flags>>32 != 0 || mode&^0o7777 != 0 || n.resolve&^known != 0 {
		return notify.Continue()
	}
	return b.open(c, n, int(flags), mode)
}

// An openCall is an open that is being answered.
type openCall struct {
	*notify.Call
	flags int
	fileMode
	// reply is the answer, unless there is an error.
	reply notify.Reply
}

func (o *openCall) has(flags int) bool { return o.flags&flags == flags }

func (b *Broker) open(c *notify.Call, n pathArg, flags int, mode uint64) notify.Reply {
	o := openCall{Call: c, flags: flags, fileMode: fileMode{mode: uint32(mode)}, reply: notify.Continue()}
	if o.has(unix.O_PATH) || o.has(unix.O_DIRECTORY) && !o.has(unix.O_TMPFILE) { // neither can change anything
		return notify.Continue()
	}
	n.follow, n.existing = !o.has(unix.O_NOFOLLOW) && !o.has(unix.O_CREAT|unix.O_EXCL), true
	return b.withResolved(c, n, func(s *resolvedPath) notify.Reply { return b.openResolved(s, &o) })
}

func (b *Broker) openResolved(s *resolvedPath, o *openCall) notify.Reply {
	if o.flags&(changingFlags|unix.O_EXCL) == unix.O_CREAT && s.exists && kindOf(s.stat.Mode).IsRegular() {
		return b.readResolved(s, o)
	}
	var err error
	if s.isUnlinked() && !kindOf(s.stat.Mode).IsDir() && !b.config.ReadOnly {
		err = o.reopen(unix.AT_FDCWD, procPath(s.fd), &s.stat, 0)
	} else if o.has(unix.O_CREAT|unix.O_EXCL) && b.isHiddenFromCheckout(o.Call, s) {
		err = ignoreNotTaken(o.handOver(func() (int, error) { return unix.Open(os.DevNull, unix.O_WRONLY|unix.O_CLOEXEC, 0) }, false, nil))
	} else {
		err = b.withEntry(s, func(p *dirEntry) error { return b.openAt(p, o) })
	}
	if err != nil {
		return b.result(err)
	}
	return o.reply
}

func (b *Broker) openAt(p *dirEntry, o *openCall) (err error) {
	nameless := o.has(unix.O_TMPFILE)
	switch {
	case nameless:
	case p.slash && o.has(unix.O_CREAT):
		return unix.EISDIR
	case p.exists && !(o.has(unix.O_CREAT|unix.O_EXCL) && b.isDeletionHeld(p.path)):
		return b.openExisting(p, o)
	case !o.has(unix.O_CREAT):
		return unix.ENOENT
	}
	if o.fileMode, err = b.umasks.modeFor(o.Call, uint64(o.mode)); err != nil {
		return err
	}
	if o.mode&setID != 0 {
		return refuseSetID(p)
	}
	if nameless {
		return b.openNameless(p, o)
	}
	if err := b.rules.Create(p.path, 0); err != nil {
		return b.openRefused(p, o, err)
	}
	err = o.handOver(func() (int, error) { return o.open(p.dir, p.name, o.flags) }, p.name == indexLock, nil)
	if err == errNotTaken {
		_ = unix.Unlinkat(p.dir, p.name, 0) // the kernel would have failed before it made the file
		return nil
	} else if err == nil {
		b.rules.Changed(p.path, 0)
	}
	return err
}

func (b *Broker) openNameless(p *dirEntry, o *openCall) error {
	if err := b.rules.Modify(p.path); err != nil {
		return unix.EOPNOTSUPP // programs then make a named file, which is checked
	}
	return p.withPathFD(func(dir int, _ *unix.Stat_t) error {
		return ignoreNotTaken(o.handOver(func() (int, error) { return o.open(dir, ".", o.flags) }, false, nil))
	})
}

func (b *Broker) openExisting(p *dirEntry, o *openCall) error {
	switch kind := p.kind(); {
	case o.has(unix.O_CREAT | unix.O_EXCL):
		return unix.EEXIST
	case kind.IsDir():
		return unix.EISDIR // its descriptor would be a way into the supervisor's view
	case kind == os.ModeSymlink:
		return unix.ELOOP
	case p.slash:
		return unix.ENOTDIR
	case o.flags&changingFlags == unix.O_CREAT:
		return nil // Landlock lets the caller read it
	case kind == os.ModeDevice:
		return &rules.Refusal{Path: p.path, Why: whyDevice}
	}
	if err := b.rules.Modify(p.path); err != nil {
		return b.openRefused(p, o, err)
	}
	if b.isShared(p) {
		if err := unix.Faccessat(p.dir, p.name, unix.W_OK, 0); err != nil {
			return err
		}
		if err := p.unshare(); err != nil {
			return err
		}
	}
	err := o.reopen(p.dir, p.name, &p.stat, unix.O_NOFOLLOW)
	// A FIFO has no reader yet, or someone holds a lease.
	if !o.has(unix.O_NONBLOCK) && (err == unix.ENXIO && p.kind() == os.ModeNamedPipe || err == unix.EWOULDBLOCK) {
		err = o.reopenLater(p)
	}
	return b.made(p, p.kind(), err)
}

// openRefused answers an open that the rules refuse. If the content may yet be allowed, the caller
// gets a staged file.
func (b *Broker) openRefused(p *dirEntry, o *openCall, refusal error) error {
	if p.exists && !p.kind().IsRegular() && !b.isDeletionHeld(p.path) {
		return refusal
	}
	if g := b.asProtectedChange(o.Call, p.path, refusal); g != nil && (g.rule != rules.HeldInCheckout || o.has(unix.O_EXCL)) { // else it could read what is there
		return b.stageProtected(p, o, g)
	}
	if b.rules.Checked(p.path) {
		return b.stageChecked(p, o, refusal)
	}
	return refusal
}

// reopen hands over a file that exists. It is emptied only once the caller has
// it, since an open that fails changes nothing.
func (o *openCall) reopen(dir int, entry string, st *unix.Stat_t, extraFlags int) error {
	flags := o.flags&^unix.O_CREAT | extraFlags
	var truncate func(fd int) error
	if o.has(unix.O_TRUNC) && st.Size > 0 && kindOf(st.Mode).IsRegular() {
		flags &^= unix.O_TRUNC
		truncate = func(fd int) error { return unix.Ftruncate(fd, 0) }
		if flags&unix.O_ACCMODE == unix.O_RDONLY {
			if err := unix.Faccessat(dir, entry, unix.W_OK, 0); err != nil {
				return err
			}
			truncate = func(fd int) error { return unix.Truncate(procPath(fd), 0) }
		}
	}
	open := func() (int, error) { return openWithoutWaiting(dir, entry, flags) }
	return ignoreNotTaken(o.handOver(open, entry == indexLock, truncate))
}

func openWithoutWaiting(dir int, entry string, flags int) (int, error) {
	fd, err := unix.Openat(dir, entry, flags|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err == nil && flags&unix.O_NONBLOCK == 0 {
		if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags); err != nil {
			unix.Close(fd)
		}
	}
	return fd, err
}

// reopenLater keeps retrying, off the broker's thread. The kernel has already checked the caller's
// permissions, before it found that the open must wait.
func (o *openCall) reopenLater(p *dirEntry) error {
	pathFD, err := unix.Openat(p.dir, p.name, pathFlags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	c, flags := o.Call, o.flags&^(unix.O_CREAT|unix.O_NOFOLLOW)
	o.reply = notify.Later(func() notify.Reply {
		defer unix.Close(pathFD)
		signals := notify.SignalWatch{Call: c}
		for pause := 100 * time.Microsecond; c.Valid() && !signals.Due(); pause = min(2*pause, 10*time.Millisecond) {
			time.Sleep(pause)
			if fd, err := openWithoutWaiting(unix.AT_FDCWD, procPath(pathFD), flags); err == nil {
				return notify.File(os.NewFile(uintptr(fd), "awaited"), flags&unix.O_CLOEXEC != 0)
			} else if err != unix.ENXIO && err != unix.EWOULDBLOCK {
				return notify.Result(err)
			}
		}
		return notify.Errno(notify.ErrRestart)
	})
	return nil
}

// errNotTaken means that a file was opened, but the caller has no free descriptor or is gone. The
// openCall's reply holds the error for it.
var errNotTaken = errors.New("the caller did not take the file")

func ignoreNotTaken(err error) error {
	if err == errNotTaken {
		return nil
	}
	return err
}

// handOver opens a file and gives it to the caller, at a watched descriptor number if asked. If then
// is set, it runs after the caller has the file and before the caller resumes.
//
// A program cannot be run while anyone has it open for writing. So the copy here
// is closed before the caller goes on, and no child of the supervisor inherits it.
func (o *openCall) handOver(open func() (int, error), watched bool, then func(fd int) error) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := open()
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	install := (*notify.Call).Install
	if watched {
		install = installWatched
	}
	number, err := install(o.Call, fd, o.has(unix.O_CLOEXEC))
	if err != nil {
		o.reply = notify.Result(err)
		return errNotTaken
	}
	if o.reply = notify.Value(int64(number)); then != nil {
		return then(fd)
	}
	return nil
}
