// Package safefile reads files that may be traps or in UTF-16, and replaces files
// so that a crash leaves either the old content or the new.
package safefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// errNotRegular is the error for a folder, FIFO, device, or refused link.
var errNotRegular = errors.New("not a regular file")

// Head returns the first n bytes of a regular file. It never waits for a FIFO.
func Head(path string, n int64) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return head(path, info, n)
}

// Read is Head for the whole file, which must not be larger than limit.
func Read(path string, limit int64) ([]byte, error) { return read(path, limit, os.Stat) }

// ReadNoLink is Read, but refuses a symbolic link.
func ReadNoLink(path string, limit int64) ([]byte, error) { return read(path, limit, os.Lstat) }

func read(path string, limit int64, stat func(string) (fs.FileInfo, error)) ([]byte, error) {
	info, err := stat(path)
	if err != nil {
		return nil, err
	}
	data, err := head(path, info, limit+1)
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: %w", path, tooLarge(limit))
	}
	return data, err
}

// ReadAll reads a stream, which must not be longer than limit.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func tooLarge(limit int64) error {
	if limit%(1<<20) == 0 {
		return fmt.Errorf("larger than %d MiB", limit>>20)
	}
	return fmt.Errorf("larger than %d KiB", limit>>10)
}

// head checks the type twice: before, because opening a device can act on it,
// and after, because the name may have been swapped meanwhile.
func head(path string, info fs.FileInfo, n int64) ([]byte, error) {
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %w", path, errNotRegular)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return drain(f, n)
}

// HeadIn is Head for a file below root, out of which it follows no link.
func HeadIn(root *os.Root, name string, n int64) ([]byte, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return drain(f, n)
}

// drain reads up to n bytes of f, if it is a regular file, and closes it.
func drain(f *os.File, n int64) ([]byte, error) {
	defer f.Close()
	if info, err := f.Stat(); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %w", f.Name(), errNotRegular)
	}
	return io.ReadAll(io.LimitReader(f, n))
}

// Replace writes data to path in one step. It follows symbolic links, and keeps
// the mode of a file that exists; a new one is private. The folder must exist.
func Replace(path string, data []byte) error {
	path = Resolve(path)
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return os.Rename(temp.Name(), path)
}
