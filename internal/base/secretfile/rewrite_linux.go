package secretfile

import (
	"bytes"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/safefile"
)

// Rewrite gives a file of at most limit bytes the content that change returns,
// unless that is nil. What it writes has no other name: it refuses a file with
// a second link, and a path with a symbolic one. It writes in place, since a
// rename would take away a mount that hides the file.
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
	// Until the file is cut, or if it never is, nothing of the old end is left to be read.
	padded := slices.Concat(content, bytes.Repeat([]byte{'\n'}, max(was-len(content), 0)))
	if _, err := file.WriteAt(padded, 0); err != nil {
		return false, err
	}
	if len(content) >= was { // and what another program has appended meanwhile stays
		return true, nil
	}
	return true, file.Truncate(int64(len(content)))
}
