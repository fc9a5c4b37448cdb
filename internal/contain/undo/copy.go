package undo

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"
)

// uncopied is a file that a scan found, and of which the store may have no copy.
type uncopied struct {
	*entry
	scan *scan
}

// copyFiles copies each file of the scans, or defers it. It looks at all sizes first, so that it
// defers the largest.
func (s *store) copyFiles(w *scanControl, scans []*scan, target *state) error {
	var files []uncopied
	var reused, need int64
	for _, sc := range scans {
		for _, e := range sc.entries {
			switch {
			case !e.hasContent():
			case sc.reuseContent(e):
				reused += e.stamp.size
			case target == nil && (e.stamp.size > s.limits.file || sc.wasDeferred(e)):
				e.omitted = deferred
			default:
				files, need = append(files, uncopied{e, sc}), need+min(e.stamp.size, s.limits.store+1)
			}
		}
	}
	var room int64
	if target == nil {
		allowed := max(s.limits.start-reused, s.limits.slack)
		room = min(allowed, s.room(min(need, allowed), s.last.ID))
	} else {
		room = max(s.room(need, s.last.ID, target.ID), min(essentialSize(files), s.limits.slack))
	}
	if need > room {
		files = smallest(files, room)
	}
	w.toCopy.Add(int64(len(files)))
	var disk sync.Mutex
	return inParallel(len(files), func(i int) error {
		defer w.copied.Add(1)
		return cmp.Or(files[i].copy(&disk), w.ctx.Err())
	})
}

// essentialSize is the size of the files that an undo must copy or else fail. Without their copies it
// would rename hundreds of small files out of the way, or misread git's state.
func essentialSize(files []uncopied) (size int64) {
	for _, f := range files {
		if f.stamp.size <= maxPacked || path.Base(f.path) == "packed-refs" {
			size += f.stamp.size
		}
	}
	return size
}

// smallest returns the files that fit in room, and defers the others.
func smallest(files []uncopied, room int64) []uncopied {
	slices.SortStableFunc(files, func(a, b uncopied) int { return cmp.Compare(a.stamp.size, b.stamp.size) })
	n := 0
	for ; n < len(files) && files[n].stamp.size <= room; n++ {
		room -= files[n].stamp.size
	}
	for _, f := range files[n:] {
		f.omitted = deferred
	}
	return files[:n]
}

func (s *scan) reuseContent(e *entry) bool {
	last := s.unchanged(e)
	if !last.hasContent() || last.inexact || !s.sameBoot && !s.store.has(last.content, e.stamp.size) {
		return false
	}
	e.content = last.content
	return true
}

// wasDeferred reports whether the last point deferred this same file. It stays deferred, or each start
// would copy more of a large workspace.
func (s *scan) wasDeferred(e *entry) bool {
	last := s.last.at(e.path)
	return last != nil && last.omitted == deferred && last.stamp == e.stamp
}

func (u uncopied) copy(disk *sync.Mutex) error {
	e, s := u.entry, u.scan
	if f, ok := s.disk.fastPath.file(e); ok {
		defer f.Close()
		return u.read(f)
	}
	disk.Lock()
	defer disk.Unlock()
	f, info, err := s.disk.file(e.path)
	for try := 0; errors.Is(err, errChanged) && try < 3; try++ { // an editor saves by renaming
		f, info, err = s.disk.file(e.path)
	}
	if errors.Is(err, fs.ErrPermission) || isGone(err) {
		e.omitted = unreadable
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	grown := info.Size() - e.stamp.size
	e.setInfo(info)
	if s.markStable(e); grown > s.store.limits.slack {
		e.omitted = deferred
		return nil
	}
	return u.read(f)
}

func (u uncopied) read(f *os.File) (err error) {
	// Through mmap only the first write to a page moves a file's times, so they
	// prove nothing about a file that was open for writing when it was read.
	u.stable = u.stable && hasNoWriter(f)
	u.content, err = u.scan.store.put(f, u.stamp.size)
	return err
}
