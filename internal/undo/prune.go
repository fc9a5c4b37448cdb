package undo

import (
	"errors"
	"io/fs"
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
	if len(s.ids) <= s.limits.points*3/2 && s.last.Stored+s.added.Load() <= s.limits.store {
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
	needed, pages, full, count := map[digest]bool{}, map[digest]bool{}, false, 0
	for _, id := range slices.Backward(slices.Clone(s.ids)) {
		u, err := s.usage(id, needed, pages)
		if errno, ok := errors.AsType[syscall.Errno](err); ok && !errors.Is(errno, fs.ErrNotExist) {
			return size // a later try may succeed, and would need the copies
		} else if err == nil {
			count++
			full = full || count > s.limits.points || count > 2 && size+u.size > s.limits.store*3/4
		}
		if err == nil && (!full || slices.Contains(keep, id)) {
			size += u.size
			continue
		}
		s.drop(id)
		for _, d := range u.objects {
			delete(needed, d)
		}
		for _, d := range u.pages {
			delete(pages, d)
		}
	}
	s.keepOnly(needed) // a failure only leaves more than is needed
	return size
}

// usage is what a point needs beyond the newer ones.
type usage struct {
	objects, pages []digest
	size           int64 // of the files
}

// usage adds a point's objects to needed. It reads only the pages that are not
// yet in seen, which needed cannot tell: a file may have a page's content.
func (s *store) usage(id int, needed, seen map[digest]bool) (u usage, err error) {
	need := func(d digest, size int64) {
		if !needed[d] {
			needed[d], u.objects, u.size = true, append(u.objects, d), u.size+size
		}
	}
	r, err := s.record(id)
	if err != nil {
		return u, err
	}
	roots, err := r.roots()
	for _, root := range roots {
		need(root, 0)
		pages, err := s.pages(root)
		if err != nil {
			return u, err
		}
		for _, page := range pages {
			if seen[page] {
				continue
			}
			need(page, 0)
			seen[page], u.pages = true, append(u.pages, page)
			entries, err := s.page(page)
			if err != nil {
				return u, err
			}
			for _, e := range entries {
				if e.hasContent() {
					need(e.content, e.stamp.size)
				}
			}
		}
	}
	return u, err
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
			for _, name := range []string{"points", "objects", "packs", "tmp"} {
				os.RemoveAll(filepath.Join(dir, name))
			}
		}
		lock.Close()
	}
}
