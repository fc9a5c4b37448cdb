package toolchain

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/cordon/cordon/internal/base/safefile"
)

// privateHome writes to a folder in which an agent may have left anything, or may be working now. In a
// dry run it is not opened, and does nothing.
type privateHome struct {
	root *os.Root
	err  error // the first failure
}

func (h *privateHome) open(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	h.root, err = os.OpenRoot(dir)
	return err
}

func (h *privateHome) close() {
	if h.root != nil {
		h.root.Close()
	}
}

func (h *privateHome) check(err error) { h.err = cmp.Or(h.err, err) }

// mkdir makes each component of name a real, writable folder, replacing whatever is there.
func (h *privateHome) mkdir(name string) {
	if h.root == nil || name == "." {
		return
	}
	h.mkdir(path.Dir(name))
	switch info, err := h.root.Lstat(name); {
	case err == nil && info.IsDir() && info.Mode()&0o700 == 0o700:
	case err == nil && info.IsDir():
		h.check(h.root.Chmod(name, 0o700))
	default:
		if err == nil {
			h.root.Remove(name)
		}
		if err := h.root.Mkdir(name, 0o700); !errors.Is(err, fs.ErrExist) {
			h.check(err)
		}
	}
}

// write gives a file this content, or removes it if there is none.
func (h *privateHome) write(name, content string) {
	if h.root == nil {
		return
	}
	info, err := h.root.Lstat(name)
	switch {
	case content == "":
		if err == nil {
			safefile.RemoveAll(h.root, name)
		}
		return
	case err == nil && info.Mode().IsRegular() && h.holds(name, content):
		return
	}
	h.mkdir(path.Dir(name))
	if info, err := h.root.Lstat(name); err == nil && info.IsDir() {
		safefile.RemoveAll(h.root, name)
	}
	h.check(replaceFile(h.root, name, []byte(content), 0o600))
}

// replaceFile writes by renaming, so it follows no link that stands at name.
func replaceFile(root *os.Root, name string, content []byte, mode fs.FileMode) error {
	temp := name + "." + rand.Text()
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer root.Remove(temp)
	_, err = f.Write(content)
	if err := cmp.Or(err, f.Chmod(mode), f.Close()); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

func (h *privateHome) holds(name, content string) bool {
	data, err := safefile.HeadIn(h.root, name, int64(len(content))+1)
	return err == nil && string(data) == content
}

// link makes name a symbolic link to target, unless something is there.
func (h *privateHome) link(name, target string) {
	if h.root == nil {
		return
	}
	if err := h.root.Symlink(target, name); errors.Is(err, fs.ErrNotExist) {
		h.mkdir(path.Dir(name))
		h.root.Symlink(target, name)
	}
}

// removeDangling removes the links that fit a pattern and lead nowhere, as after the
// user has cleaned a cache. A tool could not put its download in their place.
func (h *privateHome) removeDangling(pattern string) (removed []string) {
	if h.root == nil {
		return nil
	}
	names, _ := fs.Glob(h.root.FS(), pattern)
	for _, name := range names {
		if target, err := h.root.Readlink(name); err == nil && path.IsAbs(target) && !fileExists(target) {
			h.root.Remove(name)
			removed = append(removed, name)
		}
	}
	return removed
}
