package undo

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
)

// beforeStep is where tests kill an undo.
var beforeStep = func() {}

// apply carries out the plan. It goes on after a failure, so that one stuck
// path does not hold back the rest.
func (p *plan) apply(s *store, savedAs int) error {
	var failures []error
	each := func(entries []*entry, do func(dir *os.Root, name string, e *entry) error) {
		for _, e := range entries {
			beforeStep()
			dir, err := p.now.disk.writable(path.Dir(e.path))
			if err == nil {
				err = do(dir, path.Base(e.path), e)
			}
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", p.now.show(e), err))
			}
		}
	}
	each(p.remove, func(dir *os.Root, name string, e *entry) error {
		if err := p.checkSaved(dir, e.path); err != nil {
			return err
		}
		delete(p.now.disk.modes, e.path)
		return ignoreMissing(dir.Remove(name))
	})
	each(p.setAside, func(dir *os.Root, name string, e *entry) error {
		delete(p.now.disk.modes, e.path)
		newName := name[:min(len(name), 200)] + AsideSuffix + strconv.Itoa(savedAs)
		for _, err := dir.Lstat(newName); err == nil; _, err = dir.Lstat(newName) {
			newName += "_"
		}
		return dir.Rename(name, newName)
	})
	each(p.write, func(dir *os.Root, name string, e *entry) error {
		if e.isDir() {
			return p.makeFolder(dir, name, e)
		}
		return p.replace(s, dir, name, e)
	})
	const shown = 10
	if len(failures) > shown {
		failures = append(failures[:shown], fmt.Errorf("and %d more", len(failures)-shown))
	}
	return errors.Join(failures...)
}

// checkSaved fails if name has been written to since it was copied.
func (p *plan) checkSaved(dir *os.Root, name string) error {
	info, err := dir.Lstat(path.Base(name))
	if err != nil {
		return ignoreMissing(err)
	}
	// Not ctime, which moves when another link to the same file is removed.
	saved, st := p.now.at(name), stampOf(info)
	if saved != nil && saved.omitted == kept && saved.mode.Type() == info.Mode().Type() &&
		(info.IsDir() || st.inode == saved.stamp.inode && st.size == saved.stamp.size && st.mtime == saved.stamp.mtime) {
		return nil
	}
	return errChanged
}

func (p *plan) makeFolder(dir *os.Root, name string, e *entry) error {
	if !p.now.at(e.path).isDir() {
		if err := dir.Mkdir(name, 0o700); err != nil {
			return err
		}
		dir.Lchown(name, int(e.uid), int(e.gid)) // works for root, or for another of our groups
	}
	p.now.disk.modes[e.path] = e.mode
	return nil
}

// replace never writes to the file that is there, which may be a link to another.
func (p *plan) replace(s *store, dir *os.Root, name string, e *entry) (err error) {
	temp := ".cordon-undo-" + rand.Text()
	switch e.mode.Type() {
	case fs.ModeSymlink:
		if err = dir.Symlink(e.link, temp); err == nil {
			dir.Lchown(temp, int(e.uid), int(e.gid))
		}
	case fs.ModeNamedPipe:
		if err = makeFIFO(dir, temp); err == nil {
			dir.Lchown(temp, int(e.uid), int(e.gid))
			err = dir.Chmod(temp, e.mode.Perm())
		}
	default:
		err = writeFile(s, dir, temp, e)
	}
	if err == nil {
		err = p.checkSaved(dir, e.path)
	}
	if err == nil {
		err = dir.Rename(temp, name)
	}
	if err != nil {
		dir.Remove(temp)
	}
	return err
}

// writeFile leaves the time of modification at now, so that build tools notice.
func writeFile(s *store, dir *os.Root, name string, e *entry) error {
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = s.extract(f, e.content)
	mode := e.mode
	if f.Chown(int(e.uid), int(e.gid)) != nil {
		mode &^= fs.ModeSetuid | fs.ModeSetgid // the file would run with our rights, not its owner's
	}
	return errors.Join(err, f.Chmod(mode), f.Close())
}
