//go:build !linux

package undo

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"time"
)

// stampOf has no change time here, so every snapshot reads every file.
func stampOf(info fs.FileInfo) stamp {
	return stamp{size: info.Size(), mtime: info.ModTime().UnixNano()}
}

func owner(fs.FileInfo) (uid, gid uint32)  { return uint32(os.Geteuid()), uint32(os.Getegid()) }
func bootID() string                       { return "" }
func birthTime(*os.Root, string) time.Time { return time.Time{} }
func reflink(to, from *os.File) error      { return errors.ErrUnsupported }
func freeSpace(string) int64               { return math.MaxInt64 }
func hidesMappedWrites(string) bool        { return true }
func hasNoWriter(*os.File) bool            { return false }
func isInUse(*os.File) bool                { return false }
func makeFIFO(*os.Root, string) error      { return errors.ErrUnsupported }

func flush(paths []string) error {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			continue
		}
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// fastPath always fails here, which leaves the work to untrustedDir.
type fastPath struct{ top *os.File }

func (fastPath) list(string, int) ([]entry, bool) { return nil, false }
func (fastPath) file(*entry) (*os.File, bool)     { return nil, false }
