package proposal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/history"
)

// Current returns what is at p's path now.
func (p Proposal) Current() (v history.Version, err error) {
	if dir := filepath.Dir(p.Path); safefile.Resolve(dir) != dir {
		return v, fmt.Errorf("%s now leads through a symbolic link", dir)
	}
	info, err := os.Lstat(p.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), err == nil && info.IsDir():
		return history.Version{Kind: history.Absent}, nil
	case err != nil:
		return v, err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(p.Path)
		return history.Version{Kind: history.Symlink, Content: []byte(target)}, err
	}
	if v.Kind = history.File; info.Mode()&0o100 != 0 {
		v.Kind = history.Executable
	}
	v.Content, err = safefile.ReadNoLink(p.Path, MaxSize)
	return v, err
}

// ErrChanged means that accepting a proposal would overwrite a later edit.
var ErrChanged = errors.New("the file has changed since this was proposed")

// Accept writes p to its file in workspace, and drops it. From then on, runs may check that content out,
// which is noted under stateDir. The caller must hold [Store.Reserve] from before it listed p.
func (s Store) Accept(p Proposal, workspace, stateDir string, overwrite bool) error {
	if err := p.Accept(overwrite); err != nil {
		return err
	} else if p.Kind == history.Absent {
		return s.Drop(p)
	}
	known := history.New(history.Options{StateDir: stateDir})
	repository, rel := p.InHistory(workspace)
	return errors.Join(known.Remember(repository, rel, p.Version), known.Close(), s.Drop(p))
}

// Accept makes the change, and has git look at the file again. No sandbox may be at work in the workspace.
func (p Proposal) Accept(overwrite bool) error {
	current, err := p.Current()
	if err != nil {
		return err
	}
	if now := Digest(current); now != p.Base && now != Digest(p.Version) && !overwrite {
		return ErrChanged
	}
	if err := p.write(); err != nil || !p.CheckedOut {
		return err
	}
	return errors.Join(p.unmark(), p.unexclude())
}

func (p Proposal) write() error {
	if p.Kind == history.Absent {
		if err := os.Remove(p.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// As git does, and since a file may be proposed in a folder's place.
		for dir := filepath.Dir(p.Path); p.CheckedOut && dir != p.Checkout.Top && syscall.Rmdir(dir) == nil; {
			dir = filepath.Dir(dir)
		}
		return nil
	}
	dir := filepath.Dir(p.Path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	temp := filepath.Join(dir, ".cordon-"+rand.Text())
	defer os.Remove(temp)
	if err := p.create(temp); err != nil {
		return err
	}
	return os.Rename(temp, p.Path)
}

func (p Proposal) create(file string) error {
	mode := fs.FileMode(0o666)
	switch p.Kind {
	case history.Symlink:
		return os.Symlink(string(p.Content), file)
	case history.Executable:
		mode = 0o777
	}
	if old, err := os.Lstat(p.Path); err == nil && old.Mode().IsRegular() && old.Mode()&0o100 == mode&0o100 {
		return errors.Join(os.WriteFile(file, p.Content, 0o600), os.Chmod(file, old.Mode().Perm()))
	}
	return os.WriteFile(file, p.Content, mode)
}
