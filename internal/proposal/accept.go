package proposal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/gitindex"
	"github.com/cordon/cordon/internal/gitobject"
	"github.com/cordon/cordon/internal/history"
	"github.com/cordon/cordon/internal/safefile"
)

// Current returns what is at p's path now.
func (p Proposal) Current() (v history.Version, err error) {
	if dir := filepath.Dir(p.Path); safefile.Resolve(dir) != dir {
		return v, fmt.Errorf("%s now leads through a symbolic link", dir)
	}
	info, err := os.Lstat(p.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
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
		if err := os.Remove(p.Path); !errors.Is(err, fs.ErrNotExist) {
			return err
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

// unmark takes back what the broker did to the index, under git's own lock.
func (p Proposal) unmark() error {
	file := filepath.Join(p.Checkout.GitDir, "index")
	lock, err := os.OpenFile(file+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the checkout is gone
	} else if err != nil {
		return err
	}
	data, err := p.unmarked()
	if err == nil {
		_, err = lock.Write(data)
	}
	if err = errors.Join(err, lock.Close()); err != nil {
		return errors.Join(err, os.Remove(lock.Name()))
	}
	return os.Rename(lock.Name(), file)
}

func (p Proposal) unmarked() ([]byte, error) {
	index, err := p.readIndex()
	if err != nil {
		return nil, err
	}
	for _, e := range index.Find(p.Rel()) {
		e.SetAssumedUnchanged(false)
		e.SetStat(gitindex.Stat{})
	}
	return index.Bytes(), nil
}

// IsMarked reports whether git overlooks that p's file differs from its index.
func (p Proposal) IsMarked() bool {
	if !p.CheckedOut {
		return false
	}
	index, err := p.readIndex()
	return err == nil && slices.ContainsFunc(index.Find(p.Rel()), gitindex.Entry.AssumedUnchanged)
}

func (p Proposal) readIndex() (*gitindex.Index, error) {
	data, err := safefile.ReadNoLink(filepath.Join(p.Checkout.GitDir, "index"), gitindex.MaxSize)
	if err != nil {
		return nil, err
	}
	return gitindex.Parse(data, p.Format())
}

func (p Proposal) unexclude() error {
	text, err := safefile.ReadNoLink(p.ExcludeFile(), MaxSize)
	if without := p.Exclude(string(text), false); err == nil && without != string(text) {
		return safefile.Replace(p.ExcludeFile(), []byte(without))
	}
	return nil
}

// Format returns the hash function of p's checkout.
func (p Proposal) Format() gitobject.Format {
	repository := gitobject.Open(p.Checkout.Common, gitobject.Options{})
	defer repository.Close()
	return repository.Format()
}
