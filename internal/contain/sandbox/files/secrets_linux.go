package files

import (
	"bytes"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A mount hides a secret file only until the user replaces it by rename, and a new secret file has no
// mount at all. So the broker sees each open for reading, and answers those of a possibly secret path
// itself. Others go back to the kernel, where a second thread could swap the path, until Inspect has
// had a mount put over the file.

// FilterSecrets has b ask s about files before the sandbox uses them. Call it before Traps.
func (b *Broker) FilterSecrets(s SecretFilter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.filter = s
}

// Own returns what the sandbox itself wrote to files that may be secret, by path.
func (b *Broker) Own() map[string][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	own := map[string][]byte{}
	for abs, f := range b.readable {
		if f.writing {
			b.noteWritten(abs, f)
		}
		if f.isOwn && f.content != nil {
			own[abs] = f.content
		}
	}
	return own
}

// A readableFile is a version of a possibly secret file that the sandbox may read.
type readableFile struct {
	stamp   stamp
	content []byte // nil if it is too large
	// writing is set while the sandbox may have the file open for writing.
	writing bool
	isOwn   bool
}

// A stamp changes whenever its file does.
type stamp struct {
	inode
	size    int64
	changed unix.Timespec
}

func stampOf(st *unix.Stat_t) stamp { return stamp{inode{st.Dev, st.Ino}, st.Size, st.Ctim} }

const maxRemembered = 1 << 20

func (b *Broker) mayBeSecret(abs string) bool {
	return b.filter.MayBeSecret != nil && b.filter.MayBeSecret(abs)
}

// isSecret is Config.Secret, with the files that have become secret since.
func (b *Broker) isSecret(abs string) bool {
	if b.secret != nil && b.secret(abs) {
		return true
	}
	var st unix.Stat_t
	if !b.view.isOpen || !b.mayBeSecret(abs) || unix.Lstat(abs, &st) != nil {
		return false
	}
	if f := b.readable[abs]; f != nil && f.stamp == stampOf(&st) {
		return false
	}
	fd, err := b.openReadable(abs)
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
	if !b.view.isOpen || !b.mayBeSecret(path) {
		return
	}
	if fd, err := b.openReadable(path); err == nil {
		unix.Close(fd)
	}
}

// onRead returns a trap for the read-only opens. Their flags are in argument i.
func (b *Broker) onRead(nr, i int, nameOf func(call) pathArg) notify.Trap {
	t := b.on(nr, func(c call) reply { return b.read(c, nameOf(c), c.Int(i)) })
	t.Arg, t.Unless = i, changingFlags|unix.O_PATH|unix.O_DIRECTORY
	if b.trapsListing {
		t.Unless &^= unix.O_DIRECTORY
	}
	return t
}

func (b *Broker) read(c *notify.Call, n pathArg, flags int) notify.Reply {
	if flags&unix.O_PATH != 0 || len(b.granted) == 0 && (b.filter.MayBeSecret == nil || flags&unix.O_DIRECTORY != 0) {
		return notify.Continue()
	}
	n.follow, n.existing, n.onlyRead = flags&unix.O_NOFOLLOW == 0, true, true
	s, err := b.resolve(c, n)
	if err != nil {
		return notify.Continue()
	}
	defer s.close()
	return b.readResolved(s, &openCall{Call: c, flags: flags})
}

func (b *Broker) readResolved(s *resolvedPath, o *openCall) notify.Reply {
	if t, ok := treeOf(b.granted, s.path); ok {
		return b.readGranted(t, s, o)
	}
	abs := s.path
	if s.open {
		abs = strings.TrimSuffix(abs, deleted)
	}
	switch {
	case o.has(unix.O_DIRECTORY), !b.mayBeSecret(abs), s.slash, s.exists && !kindOf(s.stat.Mode).IsRegular():
		return notify.Continue()
	case !s.exists:
		return notify.Errno(unix.ENOENT)
	case abs != s.path:
		return b.result(&rules.Refusal{Path: abs, Why: "was replaced, and may have held a secret"})
	}
	pathFD, err := b.openReadable(abs)
	if err == errSecret {
		err = &rules.Refusal{Path: abs, Why: "a hidden secret file"}
	}
	if err != nil {
		return b.result(err)
	}
	defer unix.Close(pathFD)
	flags := o.flags &^ (unix.O_NOFOLLOW | unix.O_CREAT)
	open := func() (int, error) { return openWithoutWaiting(unix.AT_FDCWD, procPath(pathFD), flags) }
	if err := ignoreNotTaken(o.handOver(open, false, nil)); err != nil {
		return notify.Result(err)
	}
	return o.reply
}

const errSecret = unix.ENOKEY

// openReadable returns an O_PATH descriptor of what the sandbox may read at abs: a file that is not
// secret, or the mount over one that is.
func (b *Broker) openReadable(abs string) (int, error) {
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
		if isMountPoint(fd) || b.isReadable(abs, fd, &st) {
			return fd, nil
		}
		if age := time.Since(time.Unix(st.Ctim.Unix())); age.Abs() < settling && try < tries-2 {
			time.Sleep(settling - age)
		} else if hidden {
			try = tries // nothing could be mounted over it
		} else {
			hidden = b.hideIfSecret(abs, fd, &st)
		}
		unix.Close(fd)
	}
	return -1, errSecret
}

func isMountPoint(fd int) bool {
	var st unix.Statx_t
	return unix.Statx(fd, "", unix.AT_EMPTY_PATH, 0, &st) == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// isReadable reports whether the file at pathFD is unchanged since it was checked, or since the sandbox wrote it.
func (b *Broker) isReadable(abs string, pathFD int, st *unix.Stat_t) bool {
	f := b.readable[abs]
	switch {
	case f == nil:
		return false
	case f.stamp == stampOf(st) && !f.writing:
		return true
	}
	content, hasWriter := peek(pathFD)
	if f.writing = f.writing && f.stamp.inode == stampOf(st).inode; !f.writing && (content == nil || !bytes.Equal(content, f.content)) {
		return false
	}
	f.stamp, f.content, f.writing = stampOf(st), content, f.writing && hasWriter
	return true
}

// peek returns the content behind an O_PATH descriptor, or nil, and whether anyone has it open for writing.
func peek(pathFD int) (content []byte, hasWriter bool) {
	fd, err := unix.Open(procPath(pathFD), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	defer unix.Close(fd)
	hasWriter = leaseForReading(fd) == unix.EAGAIN
	content, _ = readAll(fd, "", maxRemembered)
	return content, hasWriter
}

// hideIfSecret asks the filter about the file at pathFD, and reports whether it is secret.
func (b *Broker) hideIfSecret(abs string, pathFD int, st *unix.Stat_t) (secret bool) {
	var known []byte
	if f := b.readable[abs]; f != nil {
		known = f.content
	}
	content, _ := peek(pathFD)
	onNormalThread(func() { secret = b.filter.Hide(abs, known) })
	var now unix.Stat_t
	if !secret && unix.Lstat(abs, &now) == nil && stampOf(&now) == stampOf(st) { // else the filter saw another file
		b.readable[abs] = &readableFile{stamp: stampOf(st), content: content}
	}
	return secret
}

// wrote notes that what is at abs is the sandbox's own, until someone else changes it.
func (b *Broker) wrote(abs string) {
	var st unix.Stat_t
	if !b.mayBeSecret(abs) || unix.Lstat(abs, &st) != nil || !kindOf(st.Mode).IsRegular() {
		return
	}
	if f := b.readable[abs]; f != nil && f.writing {
		f.stamp = stampOf(&st)
		return
	}
	f := &readableFile{stamp: stampOf(&st), writing: true, isOwn: true}
	b.readable[abs] = f
	go b.awaitWriter(abs, f)
}

// awaitWriter notes the file's content as soon as the sandbox has closed it.
func (b *Broker) awaitWriter(abs string, f *readableFile) {
	for pause, writing := 200*time.Microsecond, true; writing; pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
		b.mu.Lock()
		if writing = !b.closed && f.writing; writing {
			b.noteWritten(abs, f)
		}
		b.mu.Unlock()
	}
}

func (b *Broker) noteWritten(abs string, f *readableFile) {
	var st unix.Stat_t
	pathFD, err := openPath(unix.AT_FDCWD, abs, unix.O_NOFOLLOW, 0)
	if err != nil || unix.Fstat(pathFD, &st) != nil || !kindOf(st.Mode).IsRegular() || !b.isReadable(abs, pathFD, &st) {
		f.writing = false
	}
	if err == nil {
		unix.Close(pathFD)
	}
}
