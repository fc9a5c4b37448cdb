package files

import (
	"encoding/binary"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/notify"
)

// changingFlags are those of an open that can change something. O_TMPFILE needs one of them.
const changingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// A creation holds the permissions of a new file.
type creation struct{ mode uint32 }

// creating applies the caller's umask to mode. No new file is set-user-ID or
// set-group-ID: it would stay so after the run.
func creating(c *notify.Call, mode uint64) (creation, error) {
	umask, err := parseUmask(c.Status("Umask"))
	return creation{uint32(mode) & 0o1777 &^ umask}, err
}

func parseUmask(text string, err error) (uint32, error) {
	if err != nil {
		return 0, err
	}
	umask, err := strconv.ParseUint(text, 8, 32)
	return uint32(umask), err
}

// ownUmask is read from /proc, because the system call can only swap it.
var ownUmask = sync.OnceValue(func() uint32 {
	umask, err := parseUmask(notify.StatusOf(os.Getpid(), "Umask"))
	if err != nil {
		return 0o777
	}
	return umask
})

// restore gives back the permissions that the supervisor's own umask took from
// the new file at entry in dir, or at dir itself.
func (n creation) restore(dir int, entry string) error {
	if n.mode&ownUmask() == 0 {
		return nil
	}
	return withPath(dir, entry, func(file string, st *unix.Stat_t) error { return unix.Chmod(file, st.Mode&0o7777|n.mode) })
}

// withPath gives f a path that leads to entry in dir, or to dir itself, and no further.
func withPath(dir int, entry string, f func(file string, st *unix.Stat_t) error) (err error) {
	fd := dir
	if entry != "" {
		if fd, err = unix.Openat(dir, entry, pathFlags|unix.O_NOFOLLOW, 0); err != nil {
			return err
		}
		defer unix.Close(fd)
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	return f(procPath(fd), &st)
}

func (b *Broker) openat2(c *notify.Call) notify.Reply {
	const size, known = unix.SizeofOpenHow, 0x1f // every RESOLVE_ flag but CACHED, which never applies to a change
	var how [size]byte
	if c.Args[3] != size || c.Read(c.Args[2], how[:]) != nil {
		return notify.Continue()
	}
	flags, mode, n := binary.NativeEndian.Uint64(how[:]), binary.NativeEndian.Uint64(how[8:]), at(c, 0)
	n.resolve = binary.NativeEndian.Uint64(how[16:])
	if flags&changingFlags == 0 || flags>>32 != 0 || mode&^0o7777 != 0 || n.resolve&^known != 0 {
		return notify.Continue()
	}
	return b.open(c, n, int(flags), mode)
}

func (b *Broker) open(c *notify.Call, n name, flags int, mode uint64) notify.Reply {
	const exclusive = unix.O_CREAT | unix.O_EXCL
	if flags&unix.O_PATH != 0 {
		return notify.Continue()
	}
	n.follow, n.existing = flags&unix.O_NOFOLLOW == 0 && flags&exclusive != exclusive, true
	s, ok := b.sightInRoots(c, n)
	if !ok {
		// Reads are not trapped, but each git starts by opening /dev/null for
		// writing, and must then find what its parent has just written.
		if b.staging.Load() > 0 {
			b.flush()
		}
		return notify.Continue()
	}
	defer s.close()
	o := opening{flags: flags, fd: -1, root: -1}
	var err error
	if flags&unix.O_CREAT != 0 || flags&unix.O_TMPFILE == unix.O_TMPFILE {
		if o.creation, err = creating(c, mode); err != nil {
			return notify.Result(err)
		}
	}
	if flags&exclusive == exclusive {
		// For copyTwin: the confined thread may not look into the caller's /proc.
		if o.root, err = unix.Open(c.Proc("root"), pathFlags, 0); err != nil {
			return notify.Result(err)
		}
		defer unix.Close(o.root)
	}
	// The one thread must never wait, so an open that would is tried again and again.
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		if err = b.do(func() error { return b.openUnforked(s, &o) }); !o.wouldWait {
			break
		}
		if time.Sleep(pause); !c.Valid() || hasSignal(c) {
			return notify.Errno(errRestart)
		}
	}
	switch {
	case o.fd < 0 && err == nil:
		return notify.Continue()
	case o.fd < 0:
		return notify.Result(err)
	}
	if err == nil && flags&unix.O_NONBLOCK == 0 && !o.staged {
		err = unix.SetNonblock(o.fd, false)
	}
	if err != nil {
		unix.Close(o.fd)
		syscall.ForkLock.RUnlock()
		return notify.Result(err)
	}
	return notify.File(os.NewFile(uintptr(o.fd), s.path), flags&unix.O_CLOEXEC != 0).OnceClosed(syscall.ForkLock.RUnlock)
}

// openUnforked leaves syscall.ForkLock read-locked if it opened a file, until that
// is closed. A child that the supervisor starts meanwhile would hold a copy up to
// its exec, and running the program just written would fail with ETXTBSY.
func (b *Broker) openUnforked(s *sight, o *opening) error {
	syscall.ForkLock.RLock()
	err := b.tryOpen(s, o)
	if o.fd < 0 {
		syscall.ForkLock.RUnlock()
	}
	return err
}

// An opening is an open under way. With no fd and no error, it only reads.
type opening struct {
	creation
	flags     int
	fd        int
	root      int // the caller's, for an exclusive creation
	wouldWait bool
	staged    bool
}

func (o *opening) open(dir int, entry string, flags int) (err error) {
	o.fd, err = unix.Openat(dir, entry, flags|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOCTTY, o.mode)
	return err
}

func (b *Broker) tryOpen(s *sight, o *opening) error {
	o.wouldWait = false
	if s.isUnlinked() && !b.config.ReadOnly {
		return o.open(unix.AT_FDCWD, procPath(s.fd), o.flags)
	}
	return b.visit(s, func(p *place) error {
		switch {
		case o.flags&unix.O_TMPFILE == unix.O_TMPFILE:
			return b.openNameless(p, o)
		case p.slash && o.flags&unix.O_CREAT != 0:
			return unix.EISDIR
		case p.exists:
			return b.openExisting(p, o)
		case o.flags&unix.O_CREAT == 0:
			return unix.ENOENT
		}
		return b.create(p, o)
	})
}

func (b *Broker) openNameless(p *place, o *opening) error {
	if err := b.rules.Modify(p.path); err != nil {
		return err
	}
	if err := o.open(p.dir, p.entry, o.flags|unix.O_NOFOLLOW); err != nil {
		return err
	}
	return o.restore(o.fd, "")
}

func (b *Broker) openExisting(p *place, o *opening) error {
	switch kind := p.kind(); {
	case o.flags&unix.O_CREAT != 0 && o.flags&unix.O_EXCL != 0:
		return unix.EEXIST
	case kind.IsDir():
		return unix.EISDIR // its descriptor would be a way into the supervisor's view
	case kind == os.ModeSymlink:
		return unix.ELOOP
	case p.slash:
		return unix.ENOTDIR
	case o.flags&changingFlags == unix.O_CREAT:
		// Landlock lets the caller read it.
		return nil
	case kind == os.ModeDevice:
		return unix.EACCES
	case b.rules.Checked(p.path) && b.rules.Replaceable(p.path) && o.flags&unix.O_TRUNC != 0:
		return b.stage(p, o)
	}
	if err := b.rules.Modify(p.path); err != nil {
		return err
	}
	err := o.open(p.dir, p.entry, o.flags&^unix.O_CREAT|unix.O_NOFOLLOW)
	// A FIFO has no reader yet, or someone holds a lease.
	o.wouldWait = o.flags&unix.O_NONBLOCK == 0 && (err == unix.ENXIO && p.kind() == os.ModeNamedPipe || err == unix.EWOULDBLOCK)
	if err == nil {
		b.rules.Changed(p.path, p.kind())
	}
	return err
}

func (b *Broker) create(p *place, o *opening) error {
	if err := b.rules.Create(p.path, 0); err != nil {
		switch exclusive := o.flags&unix.O_EXCL != 0; {
		case b.rules.Checked(p.path) && (exclusive || b.rules.Replaceable(p.path)):
			return b.stage(p, o)
		case exclusive && b.copyTwin(p, o):
			return nil
		}
		return err
	}
	if err := o.open(p.dir, p.entry, o.flags|unix.O_NOFOLLOW); err != nil {
		return err
	}
	b.rules.Changed(p.path, 0)
	return o.restore(o.fd, "")
}

// errRestart is the kernel's ERESTARTSYS: on the way to the signal's handler it
// becomes EINTR or a new attempt, as the caller's sigaction says.
const errRestart = unix.Errno(512)

// hasSignal reports whether a signal would have ended the caller's wait.
func hasSignal(c *notify.Call) bool {
	set := func(field string) uint64 {
		text, _ := c.Status(field)
		bits, _ := strconv.ParseUint(text, 16, 64)
		return bits
	}
	pending := set("SigPnd")
	// Another thread may be about to take a signal sent to the process.
	if threads, _ := c.Status("Threads"); threads == "1" {
		pending |= set("ShdPnd")
	}
	return pending != 0 && pending&^set("SigBlk") != 0
}
