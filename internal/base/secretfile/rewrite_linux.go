package secretfile

import (
	"bytes"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/safefile"
)

// Rewrite replaces the content of a file of at most limit bytes with what change returns,
// unless that is nil. So that no other path is affected, it refuses hard links and
// symbolic links. It writes in place, since a rename would remove a mount that hides the file.
func Rewrite(path string, limit int64, change func([]byte) []byte) (changed bool, err error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_RDWR | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return false, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer func() { err = errors.Join(err, file.Close()) }()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return false, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Nlink != 1 {
		return false, errors.New("not a regular file with one name")
	}
	content, err := safefile.ReadAll(file, limit)
	if err != nil {
		return false, err
	}
	was := len(content)
	if content = change(content); content == nil {
		return false, nil
	}
	// Overwrite the old tail too, so that it cannot be read before the truncation, or if that fails.
	padded := slices.Concat(content, bytes.Repeat([]byte{'\n'}, max(was-len(content), 0)))
	if _, err := file.WriteAt(padded, 0); err != nil {
		return false, err
	}
	if len(content) >= was { // no truncation, so what another program has appended stays
		return true, nil
	}
	return true, file.Truncate(int64(len(content)))
}
