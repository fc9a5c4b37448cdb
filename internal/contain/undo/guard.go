package undo

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"sync"
)

// Guard protects, during a run, the files that its point has no copy of. A nil Guard has nothing to protect.
type Guard struct {
	stateDir, workspace string
	limits              limits
	point               Point

	mu    sync.Mutex
	trees map[string]*tree // by folder
}

// newGuard returns nil for the usual point, which lacks only caches.
func newGuard(s *store, st *state) *Guard {
	g := &Guard{stateDir: s.stateDir, workspace: s.workspace, limits: s.limits, point: st.Point, trees: map[string]*tree{}}
	for dir, t := range map[string]*tree{s.workspace: st.files, st.Repository.Dir: st.git} {
		if slices.ContainsFunc(t.all(), func(e *entry) bool { return e.omitted == deferred || e.omitted.isReadOnly() }) {
			g.trees[dir] = t
		}
	}
	if len(g.trees) == 0 {
		return nil
	}
	return g
}

// ReadOnly lists the folders that were too large or too deep to list.
func (g *Guard) ReadOnly() (folders []Skip) {
	if g == nil {
		return nil
	}
	for _, dir := range sortedPaths(g.trees) {
		for _, e := range g.trees[dir].entries {
			if e.omitted == tooLarge || e.omitted == tooDeep {
				folders = append(folders, Skip{g.trees[dir].show(e), e.omitted.String()})
			}
		}
	}
	return folders
}

// Keep must be called before an absolute path is changed or removed. With below, everything under it
// is about to move too. It copies the files that the point deferred. An error means that the change
// could not be undone.
func (g *Guard) Keep(abs string, below bool) error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for dir, t := range g.trees {
		if rel, err := filepath.Rel(dir, abs); err == nil && contains(dir, abs) {
			if err := g.keep(dir, t, filepath.ToSlash(rel), below); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Guard) keep(dir string, t *tree, p string, below bool) error {
	own := t.at(p)
	if own == nil {
		return g.refuseIfOld(dir, p, t.omissionAround(p), below)
	}
	affected := []*entry{own}
	if below {
		affected = append(affected, t.below(p)...)
	}
	var files []*entry
	for _, e := range affected {
		if e.omitted == deferred {
			files = append(files, e)
		} else if err := g.refuseIfOld(dir, e.path, t.omissionAt(e), below); err != nil {
			return err
		}
	}
	if len(files) == 0 {
		return nil
	}
	// The caller's thread may be a restricted one.
	var copying sync.WaitGroup
	var err error
	copying.Go(func() { err = g.copy(dir, t, files) })
	if copying.Wait(); err != nil {
		return fmt.Errorf("is read-only, since undo could not copy it: %w", err)
	}
	return nil
}

// refuseIfOld lets a run change only the files that it created, in a folder that has no copy.
func (g *Guard) refuseIfOld(dir, p string, why omission, below bool) error {
	if !why.isReadOnly() {
		return nil
	}
	d, err := openUntrusted(dir, func() bool { return false })
	if err != nil {
		return err
	}
	defer d.close()
	parent, info, err := d.lstat(p)
	if isGone(err) || err == nil && (info.IsDir() && !below || !info.IsDir() && birthTime(parent, path.Base(p)).After(g.point.Time)) {
		return nil // a folder by itself can be removed only once it is empty
	}
	return fmt.Errorf("is read-only, since undo has no copy (%v)", why)
}

func (g *Guard) copy(dir string, t *tree, files []*entry) (err error) {
	s, err := openStore(context.Background(), g.stateDir, g.workspace, g.limits)
	if err != nil {
		return err
	}
	defer s.close()
	d, err := openUntrusted(dir, func() bool { return true })
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()

	// Opening and flushing the store costs more than a small file does, and "rm -r" would ask for each.
	along, size := t.deferredAfter(files[len(files)-1], g.limits.slack/2)
	for _, e := range files {
		size += e.stamp.size
	}
	room := sync.OnceValue(func() *int64 { return new(s.room(size, g.point.ID)) }) // clones need none
	var copies []digest
	for i, e := range slices.Concat(files, along) {
		required := i < len(files)
		if err := s.copyLate(d, e, required, room); err != nil && required {
			return withRemedy(err, g.stateDir)
		}
		if late := s.lateCopies[e.stamp]; late != nil {
			copies = append(copies, late.content)
		}
	}
	if err := s.flush(copies); err != nil {
		return withRemedy(err, g.stateDir)
	}
	if err := s.saveLate(); err != nil {
		return withRemedy(err, g.stateDir)
	}
	s.fillIn(slices.Concat(files, along))
	return nil
}

// copyLate copies a deferred file. A required copy is made even if another program has changed the
// file since the point.
func (s *store) copyLate(d *untrustedDir, e *entry, required bool, room func() *int64) error {
	earlier := s.lateCopies[e.stamp]
	if earlier != nil && earlier.stable {
		return nil
	}
	now, err := d.entry(e.path)
	if isGone(err) || err == nil && (!now.mode.IsRegular() || now.stamp != e.stamp && (!required || earlier != nil)) {
		return nil
	} else if err != nil {
		return err
	}
	f, info, err := d.file(e.path)
	if err != nil {
		return err
	}
	defer f.Close()
	late := &entry{path: e.path, stamp: e.stamp, stable: now.stamp == e.stamp && hasNoWriter(f)}
	if !late.stable && !required {
		return nil
	}
	cloned := false
	if info.Size() > maxPacked {
		late.content, cloned = s.putClone(f)
	}
	if !cloned {
		if info.Size() > *room() {
			return fmt.Errorf("it takes %v, and there is room for %v; %s", Size(info.Size()), Size(*room()), howToFree)
		}
		*room() -= info.Size()
		if late.content, err = s.put(f, info.Size()); err != nil {
			return err
		}
	}
	s.lateCopies[e.stamp] = late
	return nil
}

// deferredAfter returns the deferred files that follow e, up to a total size.
func (t *tree) deferredAfter(e *entry, limit int64) (files []*entry, size int64) {
	const lookAhead = 10_000
	t.at(e.path)
	for _, next := range t.entries[t.next:min(t.next+lookAhead, len(t.entries))] {
		if next.omitted == deferred && size+next.stamp.size <= limit {
			files, size = append(files, next), size+next.stamp.size
		}
	}
	return files, size
}

// omissionAt says why e is not kept whole.
func (t *tree) omissionAt(e *entry) omission {
	if e.omitted == largeParent {
		return t.omissionAround(e.path)
	}
	return e.omitted
}

// omissionAround says why the folder that holds p was not listed, if it was not.
func (t *tree) omissionAround(p string) omission {
	for p != "." {
		if p = path.Dir(p); t.at(p) != nil {
			return t.omissionAt(t.at(p))
		}
	}
	return kept
}
