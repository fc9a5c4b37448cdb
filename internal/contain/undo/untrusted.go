package undo

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// errChanged means that a name no longer is what it was a moment ago.
var errChanged = errors.New("changed while in use")

// untrustedDir returns access to a folder whose content may be an attacker's. Unlike os.Root it follows
// no link even inside: one could pass off a hidden file's content as another's.
type untrustedDir struct {
	open []openFolder // the path last asked for, from the top down
	// modes are set on folders at close. Until then the folders are kept accessible to their owner.
	modes     map[string]fs.FileMode
	mayChange func() bool // see work
	fastPath  fastPath
}

type openFolder struct {
	*os.Root
	path string
	mode fs.FileMode
}

func openUntrusted(dir string, mayChange func() bool) (*untrustedDir, error) {
	info, err := os.Lstat(dir)
	if err != nil {
		return nil, err
	}
	d := &untrustedDir{modes: map[string]fs.FileMode{}, mayChange: mayChange}
	if info.IsDir() && d.mustUnlock(info, 0o500) && os.Chmod(dir, info.Mode()|0o700) == nil {
		d.modes["."] = info.Mode()
	}
	root, err := os.OpenRoot(dir + "/.")
	if err != nil {
		return nil, err
	}
	d.open = []openFolder{{root, ".", info.Mode()}}
	d.fastPath.top, _ = root.Open(".") // without it, the fast path always fails
	return d, nil
}

// mustUnlock reports whether a file is ours, and its mode denies us some of need.
func (d *untrustedDir) mustUnlock(info fs.FileInfo, need fs.FileMode) bool {
	if info.Mode()&need == need {
		return false
	}
	uid, _ := owner(info)
	return int(uid) == os.Geteuid() && d.mayChange()
}

// folder opens a folder. The result is good until the next call.
func (d *untrustedDir) folder(p string) (*os.Root, error) {
	for len(d.open) > 1 && !within(p, d.open[len(d.open)-1].path) {
		d.open[len(d.open)-1].Close()
		d.open = d.open[:len(d.open)-1]
	}
	if top := d.open[len(d.open)-1]; top.path == p {
		return top.Root, nil
	}
	parent, info, err := d.lstat(p)
	if err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: p, Err: errChanged}
	}
	if d.mustUnlock(info, 0o500) && parent.Chmod(path.Base(p), info.Mode()|0o700) == nil {
		d.remember(p, info.Mode())
	}
	root, err := parent.OpenRoot(path.Base(p) + "/.") // without the dot, a FIFO would block
	if err != nil {
		return nil, openError(p, err)
	}
	if opened, err := root.Lstat("."); err != nil || !os.SameFile(info, opened) {
		root.Close()
		return nil, &fs.PathError{Op: "open", Path: p, Err: errChanged}
	}
	d.open = append(d.open, openFolder{root, p, info.Mode()})
	return root, nil
}

// writable is folder, for changing the names in it.
func (d *untrustedDir) writable(p string) (*os.Root, error) {
	root, err := d.folder(p)
	if err != nil {
		return nil, err
	}
	if top := &d.open[len(d.open)-1]; top.mode&0o200 == 0 && root.Chmod(".", top.mode|0o700) == nil {
		d.remember(p, top.mode)
		top.mode |= 0o700
	}
	return root, nil
}

func (d *untrustedDir) remember(p string, mode fs.FileMode) {
	if _, ok := d.modes[p]; !ok {
		d.modes[p] = mode
	}
}

func (d *untrustedDir) lstat(p string) (parent *os.Root, info fs.FileInfo, err error) {
	if parent, err = d.folder(path.Dir(p)); err == nil {
		info, err = parent.Lstat(path.Base(p))
	}
	return parent, info, err
}

func (d *untrustedDir) exists(p string) bool {
	_, _, err := d.lstat(p)
	return err == nil
}

func (d *untrustedDir) entry(p string) (*entry, error) {
	_, info, err := d.lstat(p)
	if err != nil {
		return nil, err
	}
	e := &entry{path: p}
	e.setInfo(info)
	return e, nil
}

// list returns up to about limit names of a folder, in order, and whether those are all.
func (d *untrustedDir) list(p string, limit int) (entries []entry, all bool, err error) {
	if entries, ok := d.fastPath.list(p, limit); ok {
		return entries, true, nil
	}
	root, err := d.folder(p)
	if err != nil {
		return nil, false, err
	}
	f, err := root.OpenFile(".", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	var infos []fs.FileInfo
	for err == nil && len(infos) <= limit {
		var more []fs.FileInfo
		more, err = f.Readdir(256)
		infos = append(infos, more...)
	}
	if err != nil && err != io.EOF {
		return nil, false, err
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	entries = make([]entry, len(infos))
	for i, info := range infos {
		entries[i].path = child(p, info.Name())
		entries[i].setInfo(info)
	}
	return entries, err == io.EOF, nil
}

// file opens a regular file for reading.
func (d *untrustedDir) file(p string) (*os.File, fs.FileInfo, error) {
	parent, info, err := d.lstat(p)
	if err != nil {
		return nil, nil, err
	} else if !info.Mode().IsRegular() {
		return nil, nil, &fs.PathError{Op: "open", Path: p, Err: errChanged}
	}
	unlocked := d.mustUnlock(info, 0o400) && parent.Chmod(path.Base(p), info.Mode()|0o400) == nil
	f, err := parent.OpenFile(path.Base(p), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if unlocked {
		parent.Chmod(path.Base(p), info.Mode())
	}
	if err != nil {
		return nil, nil, openError(p, err)
	}
	opened, err := f.Stat()
	if err != nil || !os.SameFile(info, opened) || !opened.Mode().IsRegular() {
		f.Close()
		return nil, nil, &fs.PathError{Op: "open", Path: p, Err: errChanged}
	}
	return f, opened, nil
}

// close sets the folders' modes, innermost first.
func (d *untrustedDir) close() (failed error) {
	modes := d.modes
	d.modes = map[string]fs.FileMode{}
	for _, p := range slices.Backward(sortedPaths(modes)) {
		root, err := d.folder(p)
		if err == nil {
			err = root.Chmod(".", modes[p])
		}
		if !isGone(err) {
			failed = errors.Join(failed, err)
		}
	}
	for _, folder := range d.open {
		folder.Close()
	}
	d.fastPath.top.Close()
	return failed
}

// openError recognises the ways in which opening a name fails if it has just
// been swapped. os.Root's own refusal of a link that leads out has no errno.
func openError(p string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); !ok || errno == syscall.ENOTDIR || errno == syscall.ELOOP || errno == syscall.ENXIO {
		return &fs.PathError{Op: "open", Path: p, Err: errChanged}
	}
	return err
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errChanged) }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// within reports whether p is dir or lies in it.
func within(p, dir string) bool {
	rest, ok := strings.CutPrefix(p, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}

// sortedPaths lists the keys, parents first.
func sortedPaths[V any](m map[string]V) []string {
	paths := slices.Sorted(maps.Keys(m))
	if i := slices.Index(paths, "."); i > 0 {
		paths = slices.Insert(slices.Delete(paths, i, i+1), 0, ".")
	}
	return paths
}
