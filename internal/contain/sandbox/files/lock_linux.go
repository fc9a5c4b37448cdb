package files

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// treeLock keeps the brokers of several runs from changing one tree at once. Each locks a byte range
// of one file, in which a folder's range contains its subfolders'. The file's content changes when a
// broker has protected another path.
type treeLock struct {
	file        *os.File // nil if there is no lock file
	start, size int64
	seen        uint64
}

func openTreeLock(file string, trees []tree) (t treeLock, err error) {
	if file == "" {
		return t, nil
	}
	top := tree{path: trees[0].path}
	for _, other := range trees {
		for top.path != "/" && other.path != "" && !top.has(other.path) {
			top.path = path.Dir(top.path)
		}
	}
	const branches = 64 // folders that share a range only wait for each other needlessly
	t.size = 1 << 60
	for name := range strings.FieldsFuncSeq(top.path, func(r rune) bool { return r == '/' }) {
		if hash := fnv.New32(); t.size > 1 {
			hash.Write([]byte(name))
			t.size /= branches
			t.start += int64(hash.Sum32()%branches) * t.size
		}
	}
	if t.file, err = os.OpenFile(file, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return t, fmt.Errorf("file broker: %w", err)
	}
	t.seen = t.mark()
	return t, nil
}

// acquire waits for the lock, and reports whether another broker has protected a new path.
func (t *treeLock) acquire() (changed bool, err error) {
	if t.file == nil {
		return false, nil
	}
	before := t.seen
	err = t.lock(unix.F_WRLCK)
	t.seen = t.mark()
	return t.seen != before, err
}

func (t *treeLock) release() {
	if t.file != nil {
		_ = t.lock(unix.F_UNLCK) // which cannot fail for a whole range
	}
}

func (t *treeLock) lock(kind int16) error {
	for {
		if err := unix.FcntlFlock(t.file.Fd(), unix.F_OFD_SETLKW, &unix.Flock_t{Type: kind, Start: t.start, Len: t.size}); err != unix.EINTR {
			return err
		}
	}
}

func (t *treeLock) mark() uint64 {
	var mark [8]byte
	_, _ = unix.Pread(int(t.file.Fd()), mark[:], 0) // a new file is empty
	return binary.NativeEndian.Uint64(mark[:])
}

// announce has the other brokers survey their trees again.
func (t *treeLock) announce() (err error) {
	if t.file != nil {
		t.seen = rand.Uint64()
		_, err = t.file.WriteAt(binary.NativeEndian.AppendUint64(nil, t.seen), 0)
	}
	return err
}
