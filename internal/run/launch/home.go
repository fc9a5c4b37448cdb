package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
)

// home is the private home. An earlier run may have left any trap in it, and
// another may be at work in it now, so no link is followed out of it and no file
// is written in place. After the first failure, nothing more is written.
type home struct {
	root *os.Root // nil in a dry run
	// inUse is held, shared, by each run that has a login file here.
	inUse *flock.Flock
	// filled lists the names whose content this run decides.
	filled []string
	err    error
}

func openHome(dir string, dryRun bool) (*home, error) {
	if dryRun {
		return &home{}, nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("the private home: %w", err)
	}
	return &home{root: root, inUse: flock.New(dir, flock.SetFlag(os.O_RDONLY))}, nil
}

func (h *home) close() {
	if h.root != nil {
		h.inUse.Unlock()
		h.clearLogins()
		h.root.Close()
		h.root = nil
	}
}

// use keeps other runs from clearing the login files. It waits for one that is
// doing so, but not for long, since a command can take the lock too.
func (h *home) use() {
	if h.root != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		h.inUse.TryRLockContext(ctx, 10*time.Millisecond)
	}
}

// clearLogins removes the login files, unless a run is using one.
func (h *home) clearLogins() {
	if h.root == nil {
		return
	}
	if alone, _ := h.inUse.TryLock(); alone {
		defer h.inUse.Unlock()
		for _, name := range slices.AppendSeq(slices.Collect(maps.Values(loginFiles)), maps.Values(signInFiles)) {
			if err := h.root.Remove(name); errors.Is(err, fs.ErrPermission) {
				h.remove(".", name) // reopens the folder
			}
		}
	}
}

// change calls f once name's folders are real ones.
func (h *home) change(name string, f func() error) {
	h.reserve(".", name)
	if h.root == nil || h.err != nil {
		return
	}
	err := h.makeDir(path.Dir(name))
	if err == nil {
		err = f()
	}
	if err != nil {
		h.err = fmt.Errorf("preparing %s in the private home %s: %w", name, h.root.Name(), err)
	}
}

func (h *home) makeDir(dir string) error {
	if dir == "." {
		return nil
	}
	if err := h.makeDir(path.Dir(dir)); err != nil {
		return err
	}
	if info, err := h.root.Lstat(dir); err == nil && info.IsDir() {
		if info.Mode().Perm()&0o700 == 0o700 {
			return nil
		}
		return h.root.Chmod(dir, 0o700)
	}
	h.root.Remove(dir)
	if err := h.root.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (h *home) write(name string, content []byte, mode fs.FileMode) {
	h.change(name, func() error {
		temp := name + "." + rand.Text()
		f, err := h.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = f.Write(content)
		if err = errors.Join(err, f.Close()); err == nil && h.root.Rename(temp, name) != nil {
			err = errors.Join(safefile.RemoveAll(h.root, name), h.root.Rename(temp, name)) // a folder was in the way
		}
		if err != nil {
			h.root.Remove(temp)
		}
		return err
	})
}

func (h *home) remove(dir string, names ...string) {
	for _, name := range names {
		name = path.Join(dir, name)
		h.change(name, func() error { return safefile.RemoveAll(h.root, name) })
	}
}

func (h *home) removeMatching(dir string, patterns ...string) {
	if h.root == nil {
		return
	}
	for _, pattern := range patterns {
		names, _ := fs.Glob(h.root.FS(), path.Join(dir, pattern))
		h.remove(".", names...)
	}
}

func (h *home) link(name, target string) {
	h.change(name, func() error { return errors.Join(safefile.RemoveAll(h.root, name), h.root.Symlink(target, name)) })
}

// reserve marks names as filled, ahead of their being written.
func (h *home) reserve(dir string, names ...string) {
	for _, name := range names {
		if name = path.Join(dir, name); !h.isFilled(name) {
			h.filled = append(h.filled, name)
		}
	}
}

func (h *home) isFilled(name string) bool { return name != "" && withinAny(name, h.filled) }

// overlapsFilled reports whether replacing name would undo any of this run's work.
func (h *home) overlapsFilled(name string) bool {
	return h.isFilled(name) || slices.ContainsFunc(h.filled, func(other string) bool { return safefile.Within(other, name) })
}

// isOlder reports whether name is missing, or was last changed before t.
func (h *home) isOlder(name string, t time.Time) bool {
	if h.root == nil {
		return false
	}
	info, err := h.root.Lstat(name)
	return err != nil || info.ModTime().Before(t)
}

func (h *home) date(name string, t time.Time) {
	h.change(name, func() error { return h.root.Chtimes(name, t, t) })
}

// read returns a small regular file, or nil. It never waits for a FIFO.
func (h *home) read(name string) []byte {
	if h.root == nil {
		return nil
	}
	content, _ := safefile.HeadIn(h.root, name, 1<<20)
	return content
}
