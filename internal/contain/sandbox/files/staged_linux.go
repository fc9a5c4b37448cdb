package files

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A stagedFile is a file in memory that the caller writes in place of one whose content must be
// checked first. Its descriptor number is watched, so the broker sees the close and can fail it. If
// the caller has duplicated it, as a shell does, the last close cannot be seen: the content is then
// committed once no writer is left.
type stagedFile struct {
	path string
	fd   int // read-only
	stat unix.Stat_t
	fileMode
	// commit checks the content and installs it. If it is called for a close, the caller gets its error.
	commit func(p *dirEntry, content []byte, n fileMode, closing bool) error
	// refusal, if set, is the answer to making a duplicate.
	refusal error
	// stderr is the writer's, if it has made a duplicate.
	stderr     *os.File
	duplicated bool
	// committed is the content that was last committed, or that the file already has; nil if there is none.
	committed []byte
}

// The watched descriptor numbers lie just under the usual limit, which few programs reach.
const firstWatched, endWatched = 992, 1024

// watching returns a trap for a call whose first argument is a watched number.
func (b *Broker) watching(nr int, handle func(call) reply) notify.Trap {
	t := b.on(nr, handle)
	for number := uint32(firstWatched); number < endWatched; number++ {
		t.Values = append(t.Values, number)
	}
	return t
}

// installWatched gives the caller fd at a watched number, or else at any.
func installWatched(c *notify.Call, fd int, closeOnExec bool) (int, error) {
	for number := endWatched - 1; number >= firstWatched; number-- {
		if _, err := readlink(unix.AT_FDCWD, c.Proc("fd/"+strconv.Itoa(number))); err != unix.ENOENT {
			continue
		}
		if _, err := c.InstallAt(fd, number, closeOnExec); err == nil {
			return number, nil
		}
		break // the caller's limit is lower
	}
	return c.Install(fd, closeOnExec)
}

// stage answers o with f, which starts with the given content.
func (b *Broker) stage(p *dirEntry, o *openCall, f *stagedFile, content []byte) (err error) {
	const mostStaged = 256
	if len(b.staged) == mostStaged {
		return &rules.Refusal{Path: p.path, Why: "too many protected files are open at once"}
	}
	if f.path, f.fileMode = p.path, o.fileMode; p.exists && !o.has(unix.O_EXCL) {
		if err := unix.Faccessat(p.dir, p.name, unix.W_OK, 0); err != nil {
			return err
		}
		f.fileMode = modeOf(&p.stat)
	}
	if o.has(unix.O_TRUNC) || o.has(unix.O_EXCL) {
		content = nil
	} else if p.exists {
		f.committed = append([]byte{}, content...)
	}
	if f.fd, err = memoryFile(content); err != nil {
		return err
	}
	err = o.handOver(func() (int, error) {
		return unix.Open(procPath(f.fd), o.flags&(unix.O_ACCMODE|unix.O_APPEND|unix.O_NONBLOCK)|unix.O_CLOEXEC, 0)
	}, true, func(fd int) error {
		if err := unix.Fchmod(fd, f.mode&^f.umask); err != nil {
			return err
		}
		return unix.Fstat(fd, &f.stat)
	})
	if err != nil {
		unix.Close(f.fd)
		return ignoreNotTaken(err)
	}
	if b.staged = append(b.staged, f); len(b.staged) == 1 {
		go b.awaitStaged()
	}
	return nil
}

// memoryFile returns a read-only descriptor of a new file in memory.
func memoryFile(content []byte) (int, error) {
	fd, err := unix.MemfdCreate("staged by cordon", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, err
	}
	f := os.NewFile(uintptr(fd), "staged")
	defer f.Close()
	if _, err := f.Write(content); err != nil {
		return -1, err
	}
	return unix.Open(procPath(fd), unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// awaitStaged commits the staged files whose writers make no further call.
func (b *Broker) awaitStaged() {
	_ = notify.Unprivileged(func() error { // if this fails, finish commits them
		for pause, left := 100*time.Microsecond, true; left; pause = min(2*pause, 20*time.Millisecond) {
			time.Sleep(pause)
			b.mu.Lock()
			if !b.closed {
				b.commitFinished()
				b.unlock()
			}
			left = !b.closed && len(b.staged) > 0
			b.mu.Unlock()
		}
		return nil
	})
}

// commitFinished commits the staged files that nobody can write any more.
func (b *Broker) commitFinished() {
	if len(b.staged) == 0 {
		return
	}
	b.staged = slices.DeleteFunc(b.staged, func(f *stagedFile) bool {
		if leaseForReading(f.fd) == unix.EAGAIN {
			return false
		}
		err := b.commit(f, false)
		if _, explained := err.(*rules.Refusal); err != nil && !explained {
			err = &rules.Refusal{Path: f.path, Why: "could not be written: " + err.Error()}
		}
		if b.reportRefusal(err) != nil {
			printLine(f.stderr, err.Error())
		}
		f.stderr.Close()
		unix.Close(f.fd)
		return true
	})
}

func (b *Broker) commit(f *stagedFile, closing bool) error {
	content, err := readAll(f.fd, f.path, proposal.MaxSize)
	var st unix.Stat_t
	if err == nil {
		err = unix.Fstat(f.fd, &st)
	}
	if err != nil || f.committed != nil && bytes.Equal(content, f.committed) && st.Mode == f.stat.Mode {
		return err
	}
	if st.Mode != f.stat.Mode {
		f.fileMode = modeOf(&st)
	}
	f.committed, f.stat = content, st
	return b.withEntryAt(f.path, func(p *dirEntry) error { return f.commit(p, content, f.fileMode, closing) })
}

// stagedAt returns the staged file that the call's first argument stands for, if any.
func (b *Broker) stagedAt(c *notify.Call) *stagedFile {
	var st unix.Stat_t
	if len(b.staged) == 0 || unix.Stat(c.Proc(descriptor(c).start()), &st) != nil {
		return nil
	}
	if i := slices.IndexFunc(b.staged, func(f *stagedFile) bool { return sameInode(&f.stat, &st) }); i >= 0 {
		return b.staged[i]
	}
	return nil
}

// close fails if what was written is refused. The descriptor then stays open, unused.
func (b *Broker) close(c *notify.Call) notify.Reply {
	var err error
	if f := b.stagedAt(c); f == nil {
		err = b.closeIndex(c)
	} else if !f.duplicated {
		err = b.commit(f, true)
	}
	if err != nil {
		return b.result(err)
	}
	return notify.Continue()
}

func (b *Broker) duplicate(c *notify.Call) notify.Reply {
	if c.Nr == unix.SYS_FCNTL && c.Int(1) != unix.F_DUPFD && c.Int(1) != unix.F_DUPFD_CLOEXEC {
		return notify.Continue()
	}
	if f := b.stagedAt(c); f != nil && f.refusal != nil {
		f.commit = func(*dirEntry, []byte, fileMode, bool) error { return nil }
		return b.result(f.refusal)
	} else if f != nil && !f.duplicated {
		f.duplicated, f.stderr = true, stderrOf(c)
	}
	return notify.Continue()
}
