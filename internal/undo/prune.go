package undo

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// prune bounds the store. It works in batches, since it has to read every
// point. The points named, the newest first, stay whatever their size.
func (s *store) prune(keep ...int) {
	if len(s.ids) == 1 && keep[0] == 1 {
		s.expireOthers()
	}
	if len(s.ids) <= s.limits.points*3/2 && s.last.Stored+s.added <= s.limits.store {
		return
	}
	size := s.collect(keep...)
	if newest, err := s.record(keep[0]); err == nil {
		newest.Stored = size
		s.writeRecord(newest)
	}
	s.expireOthers()
}

// collect drops the oldest points beyond the limits, and the copies that no
// point needs. It returns the size of the rest.
func (s *store) collect(keep ...int) (size int64) {
	needed, full, count := map[string]bool{}, false, 0
	for _, id := range slices.Backward(slices.Clone(s.ids)) {
		st, err := s.load(id)
		if errno, ok := errors.AsType[syscall.Errno](err); ok && !errors.Is(errno, fs.ErrNotExist) {
			return size // a later try may succeed, and would need the copies
		} else if err != nil {
			s.drop(id)
			continue
		}
		own, more := map[string]bool{st.Files: true, st.Git: true}, int64(0)
		for _, t := range st.trees() {
			for _, e := range t.entries {
				if name := e.content.String(); e.hasContent() && !needed[name] && !own[name] {
					own[name], more = true, more+e.stamp.size
				}
			}
		}
		count++
		full = full || count > s.limits.points || count > 2 && size+more > s.limits.store*3/4
		if full && !slices.Contains(keep, id) {
			s.drop(id)
			continue
		}
		size += more
		maps.Copy(needed, own)
	}
	objects, _ := os.ReadDir(filepath.Join(s.dir, "objects"))
	for _, object := range objects {
		if !needed[object.Name()] {
			os.Remove(filepath.Join(s.dir, "objects", object.Name()))
		}
	}
	return size
}

// expireOthers empties the stores of workspaces that have long had no run. It
// leaves their locks, on which another process may be waiting.
func (s *store) expireOthers() {
	stores, _ := os.ReadDir(filepath.Dir(s.dir))
	for _, other := range stores {
		dir := filepath.Join(filepath.Dir(s.dir), other.Name())
		lock := flock.New(filepath.Join(dir, "lock"))
		expired := func() bool {
			info, err := os.Stat(filepath.Join(dir, "points"))
			return err == nil && time.Since(info.ModTime()) > s.limits.age
		}
		if !expired() {
			continue
		}
		if locked, _ := lock.TryLock(); locked && expired() {
			os.RemoveAll(filepath.Join(dir, "points"))
			os.RemoveAll(filepath.Join(dir, "objects"))
		}
		lock.Close()
	}
}
