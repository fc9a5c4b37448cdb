package safefile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
)

// RemoveAll removes name and all that is in it, even folders that are read-only
// or closed. Unlike os.RemoveAll it needs few descriptors however deep the tree is.
func RemoveAll(root *os.Root, name string) error {
	top, err := removeOrOpen(root, name)
	if top == nil {
		return err
	}
	defer top.Close()
	if err := empty(top, top, "."); err != nil {
		return err
	}
	return root.Remove(name)
}

// removeOrOpen removes name, unless it is a folder with something in it.
func removeOrOpen(parent *os.Root, name string) (*os.Root, error) {
	err := parent.Remove(name)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if info, _ := parent.Lstat(name); info == nil || !info.IsDir() {
		return nil, err
	}
	parent.Chmod(name, 0o700)
	return parent.OpenRoot(name + "/.") // without the dot, a FIFO would block
}

// empty removes all that is in dir. A folder that lies deep is moved up into
// top, where a later pass finds it.
func empty(top, dir *os.Root, fromTop string) error {
	const deepest, batch = 32, 4096
	for {
		listing, err := dir.Open(".")
		if err != nil {
			return err
		}
		names, err := listing.Readdirnames(batch)
		if listing.Close(); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			folder, err := removeOrOpen(dir, name)
			if folder != nil {
				if inside := fromTop + "/" + name; strings.Count(inside, "/") <= deepest {
					err = errors.Join(empty(top, folder, inside), dir.Remove(name))
				} else {
					err = top.Rename(inside, rand.Text())
				}
				folder.Close()
			}
			if err != nil {
				return err
			}
		}
	}
}
