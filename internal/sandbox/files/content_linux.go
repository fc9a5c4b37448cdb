package files

import (
	"crypto/rand"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/sandbox/files/rules"
)

// A stagedFile is one that must be checked by content, but that git writes in
// place. The caller writes to a pipe, and the file is installed once it has
// closed that, before any later change. A refusal then reaches only OnRefuse.
type stagedFile struct {
	creation
	path string
	pipe int
}

func (b *Broker) stage(p *place, o *opening) error {
	const maxStaged = 64
	if len(b.staged) == maxStaged {
		return unix.ENFILE
	}
	// Nobody reads before the end, so too long a file must fail and not wait.
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return err
	}
	f := &stagedFile{o.creation, p.path, pipe[0]}
	if p.exists {
		f.mode = p.stat.Mode & 0o777
	}
	b.staged = append(b.staged, f)
	o.fd, o.staged = pipe[1], true
	b.staging.Add(1)
	go func() {
		defer b.staging.Add(-1)
		for !f.isComplete(-1) {
		}
		b.flush()
		b.mu.Lock()
		defer b.mu.Unlock()
		b.staged = slices.DeleteFunc(b.staged, func(other *stagedFile) bool { return other == f })
		unix.Close(f.pipe)
	}()
	return nil
}

func (f *stagedFile) isComplete(waitMillis int) bool {
	hangUp := []unix.PollFd{{Fd: int32(f.pipe)}}
	n, _ := unix.Poll(hangUp, waitMillis)
	return n > 0
}

// settle installs the staged files that are complete.
func (b *Broker) settle() (refusals []error) {
	b.staged = slices.DeleteFunc(b.staged, func(f *stagedFile) bool {
		if !f.isComplete(0) {
			return false
		}
		content := make([]byte, 1<<16)
		n, err := unix.Read(f.pipe, content)
		if err == nil && n == len(content) {
			err = unix.EFBIG
		}
		if err == nil {
			err = b.reach(f.path, func(p *place) error { return b.installChecked(p, content[:n], f.creation, 0) })
		}
		if _, told := errors.AsType[*rules.Refusal](err); err != nil && !told {
			err = &rules.Refusal{Path: f.path, Why: "could not be written: " + err.Error()}
		}
		refusals = append(refusals, err)
		return true
	})
	return refusals
}

// renameChecked stands in for renaming src to a checked file. The caller may
// still hold src open, so its bytes go into a new file.
func (b *Broker) renameChecked(src, dst *place, flags uint) error {
	if err := b.rules.Modify(src.path); err != nil {
		return err
	}
	if err := b.rules.Remove(src.path); err != nil {
		return err
	}
	content, err := src.read()
	if err != nil {
		return err
	}
	if err := b.installChecked(dst, content, creation{src.stat.Mode & 0o777}, flags); err != nil {
		return err
	}
	return unix.Unlinkat(src.dir, src.entry, 0)
}

func (b *Broker) installChecked(p *place, content []byte, n creation, flags uint) error {
	if err := b.rules.Accept(p.path, content); err != nil {
		return err
	}
	return p.install(content, n, flags)
}

// copyTwin puts a copy of the user's own file at a protected place in a new
// checkout, and lets the caller write into the void.
func (b *Broker) copyTwin(p *place, o *opening) bool {
	twin, ok := b.rules.Twin(p.path)
	if !ok {
		return false
	}
	// Through the caller's view, so that nothing hidden is copied into sight.
	fd, err := openPath(o.root, twin, 0, unix.RESOLVE_IN_ROOT)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	err = b.visit(&sight{fd: fd}, func(src *place) error {
		content, err := src.read()
		if err != nil {
			return err
		}
		return p.install(content, creation{src.stat.Mode & 0o777}, 0)
	})
	if err != nil {
		return false
	}
	b.rules.Changed(p.path, 0)
	o.fd, err = unix.MemfdCreate("discarded", unix.MFD_CLOEXEC)
	return err == nil
}

func (p *place) read() ([]byte, error) {
	if !p.exists || !p.kind().IsRegular() {
		return nil, unix.EACCES
	}
	fd, err := unix.Openat(p.dir, p.entry, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), p.path)
	defer f.Close()
	return rules.ReadAll(f)
}

// install puts a new file at p in one step, with renameat2's flags.
func (p *place) install(content []byte, n creation, flags uint) error {
	temp := ".cordon-" + rand.Text()
	fd, err := unix.Openat(p.dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, n.mode)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), p.path)
	_, err = f.Write(content)
	if err = errors.Join(err, n.restore(fd, ""), f.Close()); err == nil {
		err = unix.Renameat2(p.dir, temp, p.dir, p.entry, flags)
	}
	if err != nil {
		return errors.Join(err, unix.Unlinkat(p.dir, temp, 0))
	}
	return nil
}
