package files

import (
	"bytes"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A mount hides a secret file only until the user saves it by rename, and no
// mount is ready for a new one. So the broker sees each open for reading, and
// answers those of a likely name itself. Others go back to the kernel, where a
// second thread could swap the path, until Inspect has had the file covered.

// ScreenWith has b ask s about files before the sandbox uses them. Traps depends on it.
func (b *Broker) ScreenWith(s Screen) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.screen = s
}

// Own returns what the sandbox wrote to the files that the Screen is concerned with, by path.
func (b *Broker) Own() map[string][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	own := map[string][]byte{}
	for abs, f := range b.screened {
		if f.writing {
			b.noteWritten(abs, f)
		}
		if f.isOwn && f.content != nil {
			own[abs] = f.content
		}
	}
	return own
}

// A screenedFile is what the sandbox may see at one path.
type screenedFile struct {
	stamp   stamp
	content []byte // nil if it is too large
	// writing is set while the sandbox may have the file open for writing.
	writing bool
	isOwn   bool
}

// A stamp changes with a file.
type stamp struct {
	inode
	size    int64
	changed unix.Timespec
}

func stampOf(st *unix.Stat_t) stamp { return stamp{inode{st.Dev, st.Ino}, st.Size, st.Ctim} }

const maxScreened = 1 << 20

func (b *Broker) concerns(abs string) bool { return b.screen.Concerns != nil && b.screen.Concerns(abs) }

// isSecret is Config.Secret, with the files that have become secret since.
func (b *Broker) isSecret(abs string) bool {
	if b.secret != nil && b.secret(abs) {
		return true
	}
	var st unix.Stat_t
	if !b.view.isOpen || !b.concerns(abs) || unix.Lstat(abs, &st) != nil {
		return false
	}
	if f := b.screened[abs]; f != nil && f.stamp == stampOf(&st) {
		return false
	}
	fd, err := b.pinReadable(abs)
	if err != nil {
		return err == errSecret
	}
	defer unix.Close(fd)
	return isMountPoint(fd)
}

// Touched reports whether the sandbox has made, written or moved the file at path.
func (b *Broker) Touched(path string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.rules != nil && b.rules.Touched(path)
}

// Inspect has the file at path hidden, if it is secret and not the sandbox's own.
func (b *Broker) Inspect(path string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.view.isOpen || !b.concerns(path) {
		return
	}
	if fd, err := b.pinReadable(path); err == nil {
		unix.Close(fd)
	}
}

// onRead is on for the opens that can read and change nothing. Their flags are in argument i.
func (b *Broker) onRead(nr, i int, nameOf func(call) name) notify.Trap {
	t := b.on(nr, func(c call) reply { return b.read(c, nameOf(c), c.Int(i)) })
	t.Arg, t.Unless = i, changingFlags|unix.O_PATH|unix.O_DIRECTORY
	return t
}

func (b *Broker) read(c *notify.Call, n name, flags int) notify.Reply {
	if b.screen.Concerns == nil || flags&(unix.O_PATH|unix.O_DIRECTORY) != 0 {
		return notify.Continue()
	}
	n.follow, n.existing, n.onlyRead = flags&unix.O_NOFOLLOW == 0, true, true
	s, err := b.look(c, n)
	if err != nil {
		return notify.Continue()
	}
	defer s.close()
	return b.readSighted(s, &opening{Call: c, flags: flags})
}

func (b *Broker) readSighted(s *sight, o *opening) notify.Reply {
	abs := s.path
	if s.open {
		abs = strings.TrimSuffix(abs, deleted)
	}
	switch {
	case !b.concerns(abs), s.slash, s.exists && !kindOf(s.stat.Mode).IsRegular():
		return notify.Continue()
	case !s.exists:
		return notify.Errno(unix.ENOENT)
	case abs != s.path:
		return b.result(&rules.Refusal{Path: abs, Why: "was replaced, and may have held a secret"})
	}
	pin, err := b.pinReadable(abs)
	if err == errSecret {
		err = &rules.Refusal{Path: abs, Why: "a hidden secret file"}
	}
	if err != nil {
		return b.result(err)
	}
	defer unix.Close(pin)
	flags := o.flags &^ (unix.O_NOFOLLOW | unix.O_CREAT)
	open := func() (int, error) { return openWithoutWaiting(unix.AT_FDCWD, procPath(pin), flags) }
	if err := ignoreNotTaken(o.handOver(open, false, nil)); err != nil {
		return notify.Result(err)
	}
	return o.reply
}

const errSecret = unix.ENOKEY

// pinReadable returns an O_PATH descriptor of what the sandbox may read at abs:
// a file that is not secret, or what covers one that is.
func (b *Broker) pinReadable(abs string) (int, error) {
	// A file that is this fresh may be half written, and its stamp may not show the next change.
	const settling, tries = 20 * time.Millisecond, 10
	for try, hidden := 0, false; try < tries; try++ {
		fd, err := openPath(b.view.root, abs, unix.O_NOFOLLOW, unix.RESOLVE_IN_ROOT)
		if err != nil {
			return -1, err
		}
		var st unix.Stat_t
		if unix.Fstat(fd, &st) != nil || !kindOf(st.Mode).IsRegular() {
			unix.Close(fd)
			return -1, unix.EINVAL
		}
		if isMountPoint(fd) || b.isScreened(abs, fd, &st) {
			return fd, nil
		}
		if age := time.Since(time.Unix(st.Ctim.Unix())); age.Abs() < settling && try < tries-2 {
			time.Sleep(settling - age)
		} else if hidden {
			try = tries // nothing could be mounted over it
		} else {
			hidden = b.judge(abs, fd, &st)
		}
		unix.Close(fd)
	}
	return -1, errSecret
}

func isMountPoint(fd int) bool {
	var st unix.Statx_t
	return unix.Statx(fd, "", unix.AT_EMPTY_PATH, 0, &st) == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// isScreened reports whether the file at pin is as it was judged, or as the sandbox wrote it.
func (b *Broker) isScreened(abs string, pin int, st *unix.Stat_t) bool {
	f := b.screened[abs]
	switch {
	case f == nil:
		return false
	case f.stamp == stampOf(st) && !f.writing:
		return true
	}
	content, hasWriter := peek(pin)
	if f.writing = f.writing && f.stamp.inode == stampOf(st).inode; !f.writing && (content == nil || !bytes.Equal(content, f.content)) {
		return false
	}
	f.stamp, f.content, f.writing = stampOf(st), content, f.writing && hasWriter
	return true
}

// peek returns the content of a pinned file, or nil, and whether anyone has it open for writing.
func peek(pin int) (content []byte, hasWriter bool) {
	fd, err := unix.Open(procPath(pin), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	hasWriter = leaseForReading(fd) == unix.EAGAIN
	content, _ = readAll(fd, "", maxScreened)
	return content, hasWriter
}

// judge asks about the file at pin, and reports whether it is secret.
func (b *Broker) judge(abs string, pin int, st *unix.Stat_t) (secret bool) {
	var known []byte
	if f := b.screened[abs]; f != nil {
		known = f.content
	}
	content, _ := peek(pin)
	aside(func() { secret = b.screen.Hides(abs, known) })
	var now unix.Stat_t
	if !secret && unix.Lstat(abs, &now) == nil && stampOf(&now) == stampOf(st) { // else another file was judged
		b.screened[abs] = &screenedFile{stamp: stampOf(st), content: content}
	}
	return secret
}

// wrote notes that what is at abs is the sandbox's own, until someone else changes it.
func (b *Broker) wrote(abs string) {
	var st unix.Stat_t
	if !b.concerns(abs) || unix.Lstat(abs, &st) != nil || !kindOf(st.Mode).IsRegular() {
		return
	}
	if f := b.screened[abs]; f != nil && f.writing {
		f.stamp = stampOf(&st)
		return
	}
	f := &screenedFile{stamp: stampOf(&st), writing: true, isOwn: true}
	b.screened[abs] = f
	go b.awaitWriter(abs, f)
}

// awaitWriter notes the file's content as soon as the sandbox has closed it.
func (b *Broker) awaitWriter(abs string, f *screenedFile) {
	for pause, writing := 200*time.Microsecond, true; writing; pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
		b.mu.Lock()
		if writing = !b.closed && f.writing; writing {
			b.noteWritten(abs, f)
		}
		b.mu.Unlock()
	}
}

func (b *Broker) noteWritten(abs string, f *screenedFile) {
	var st unix.Stat_t
	pin, err := openPath(unix.AT_FDCWD, abs, unix.O_NOFOLLOW, 0)
	if err != nil || unix.Fstat(pin, &st) != nil || !kindOf(st.Mode).IsRegular() || !b.isScreened(abs, pin, &st) {
		f.writing = false
	}
	if err == nil {
		unix.Close(pin)
	}
}
