package undo

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// errFull ends the listing of a folder that has outgrown its allowance.
var errFull = errors.New("allowance used up")

// scan lists one folder into a tree. The content comes later: see copyFiles.
type scan struct {
	*scanControl
	store    *store
	repo     repository
	start    time.Time
	last     *tree     // the previous scan, as a cache
	sameBoot bool      // no crash can have cut last's copies short
	target   *tree     // what is about to be restored, if anything
	saved    time.Time // when target was saved

	dir             string
	disk            *untrustedDir
	timesUnreliable bool // see hidesMappedWrites
	entries         []*entry
	listed          map[string][]entry // see listAhead
	index           []string           // see tracked
	inodes          map[uint64]bool    // of target; true for what was kept
}

// scope is what a folder passes on to the entries in it.
type scope struct {
	ceiling int // for the number of entries
	depth   int
	bounded bool // some folder above gives up when the ceiling is reached
	cache   bool
	inGit   bool
	objects bool // in a store of git objects
	partial bool // in a folder of which only the requiredNames are kept
}

func (s *scan) run(dir string, isGit bool) (t *tree, err error) {
	s.dir, s.timesUnreliable = dir, hidesMappedWrites(dir)
	if s.disk, err = openUntrusted(dir, s.mayChange); err != nil {
		return nil, err
	}
	top := scope{ceiling: s.store.limits.names, inGit: isGit}
	if s.target != nil { // room for the target's own files, and as much again
		top.ceiling *= 2
	}
	s.listAhead(top.ceiling)
	s.entries = make([]*entry, 0, len(s.last.all()))
	e, err := s.disk.entry(".")
	if err == nil {
		err = s.visit(e, top)
	}
	if err != nil {
		return nil, errors.Join(err, s.disk.close())
	}
	return &tree{entries: s.entries, disk: s.disk}, nil
}

// listAhead lists in parallel the folders that the last scan listed, which is
// most of the work. What to keep is still decided in order.
func (s *scan) listAhead(limit int) {
	var folders []string
	for _, e := range s.last.all() {
		// See reuseObjects.
		if e.isDir() && e.omitted == kept && !(len(path.Base(e.path)) == 2 && path.Base(path.Dir(e.path)) == "objects") {
			folders = append(folders, e.path)
		}
	}
	var mu sync.Mutex
	s.listed = make(map[string][]entry, len(folders))
	inParallel(len(folders), func(i int) error {
		if entries, ok := s.disk.fastPath.list(folders[i], limit-int(s.found.Load())); ok {
			s.found.Add(int64(len(entries)))
			mu.Lock()
			defer mu.Unlock()
			s.listed[folders[i]] = entries
		}
		return s.ctx.Err()
	})
}

func (s *scan) list(dir string, limit int) (entries []entry, all bool, err error) {
	if entries, ok := s.listed[dir]; ok {
		delete(s.listed, dir)
		return entries, len(entries) <= limit, s.ctx.Err()
	}
	entries, all, err = s.disk.list(dir, limit)
	s.found.Add(int64(len(entries)))
	return entries, all, cmp.Or(s.ctx.Err(), err)
}

// markStable records whether e's stamp is old enough to show any later change.
func (s *scan) markStable(e *entry) {
	// File times advance in ticks, so a second write soon after the first may not show.
	tick := 30 * time.Millisecond
	if e.stamp.ctime%int64(time.Second) == 0 {
		tick = 3 * time.Second
	}
	e.stable = !s.timesUnreliable && e.stamp.ctime != 0 && e.stamp.ctime < s.start.Add(-tick).UnixNano()
}

// unchanged returns the previous scan's entry, if it is surely the same file.
func (s *scan) unchanged(e *entry) *entry {
	if last := s.last.at(e.path); last != nil && last.stable && last.stamp == e.stamp && last.mode == e.mode {
		return last
	}
	return nil
}

func (s *scan) visit(e *entry, in scope) error {
	p := e.path
	s.markStable(e)
	if mode, unlocked := s.disk.modes[p]; unlocked {
		e.mode = mode
	}
	isCache := in.cache || e.isDir() && !in.inGit && s.disk.isCache(p)
	if !isCache && !in.inGit {
		e.grace = uint8(s.store.limits.points)
	} else if last := s.last.at(p); last != nil && last.grace > 0 {
		e.grace = last.grace - 1
	}
	if s.entries = append(s.entries, e); in.bounded && len(s.entries) > in.ceiling {
		return errFull
	}

	wanted := s.target.at(p)
	switch kind := e.mode.Type(); {
	case wanted != nil && wanted.omitted != kept && !wanted.isDir():
		e.omitted = wanted.omitted
	case wanted == nil && s.wasMovedIn(e):
		e.omitted = movedIn
	case kind == fs.ModeDir:
		return s.folder(e, in, isCache)
	case kind == fs.ModeSymlink:
		parent, err := s.disk.folder(path.Dir(p))
		if err == nil {
			e.link, err = parent.Readlink(path.Base(p))
		}
		if err != nil {
			e.omitted = unreadable
		}
	case kind == fs.ModeNamedPipe:
	case kind != 0:
		e.omitted = special
	}
	return nil
}

// folder lists all of a folder if it is not a cache and fits its allowance, and otherwise only its requiredNames.
func (s *scan) folder(e *entry, in scope, isCache bool) error {
	limits, name, wanted := &s.store.limits, path.Base(e.path), s.target.at(e.path)
	parent := in
	in.depth, in.cache, in.inGit = in.depth+1, isCache, in.inGit || name == ".git"
	in.objects = in.objects || parent.inGit && name == "objects" && s.disk.exists(path.Dir(e.path)+"/HEAD")
	allowance, why := limits.names, tooLarge // of a folder that may be given up
	switch {
	case filepath.Join(s.dir, e.path) == s.store.stateDir:
		e.omitted = ownState
		return nil
	case parent.inGit && parent.depth == 1 && s.dir != s.store.workspace && s.disk.exists(e.path+"/.git"):
		e.omitted = special // a bare repository may hold its worktrees
		return nil
	case in.depth > limits.depth:
		e.omitted = tooDeep
		return nil
	case wanted.isDir() && wanted.omitted != kept:
		return s.listRequired(e, in, wanted.omitted)
	case in.partial && isCache && !parent.cache:
		return s.listRequired(e, in, cache)
	case in.partial:
		return s.listRequired(e, in, largeParent)
	case parent.objects && len(name) == 2 && s.reuseObjects(e):
		return nil
	case isCache && s.target == nil:
		return s.listRequired(e, in, cache)
	case isCache && !parent.cache && wanted == nil: // it may hold code that the run planted
		allowance, why = limits.newCache, cache
	case s.target != nil && wanted == nil && !in.bounded:
	case s.target == nil && parent.depth == 1: // a top-level folder may be omitted whole, so that the others have room
	default:
		return s.children(e, in)
	}
	mark, trial := len(s.entries), in
	trial.ceiling, trial.bounded = min(mark+allowance, in.ceiling), true
	if err := s.children(e, trial); !errors.Is(err, errFull) {
		return err
	}
	s.entries = s.entries[:mark]
	return s.listRequired(e, in, why)
}

func (s *scan) children(e *entry, in scope) error {
	entries, all, err := s.list(e.path, max(in.ceiling-len(s.entries), 0))
	switch {
	case errors.Is(err, fs.ErrPermission) && e.path != ".", isGone(err):
		e.omitted = unreadable
		return nil
	case err != nil:
		return err
	case !all && in.bounded:
		return errFull
	case !all:
		return s.listRequired(e, in, tooLarge)
	}
	for i := range entries {
		if in.inGit && s.target == nil && strings.HasSuffix(entries[i].path, ".lock") {
			continue // bringing back the lock of a git that was running would jam the repository
		}
		if err := s.visit(&entries[i], in); err != nil {
			return err
		}
	}
	return nil
}

// reuseObjects takes a folder of loose git objects from the last scan if it has
// the same names, since git never changes an object.
func (s *scan) reuseObjects(e *entry) bool {
	if last := s.unchanged(e); last == nil || last.omitted != kept || s.target != nil {
		return false
	}
	s.entries = append(s.entries, s.last.below(e.path)...)
	return true
}

// listRequired keeps only the requiredNames of a folder.
func (s *scan) listRequired(e *entry, in scope, why omission) error {
	e.omitted, in.partial = why, true
	for _, name := range s.requiredNames(e.path) {
		if required, err := s.disk.entry(child(e.path, name)); err == nil {
			if err := s.visit(required, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// requiredNames lists the entries of an omitted folder that are kept anyway, or hold something that
// is: git tracks it, it was kept until lately, or it is about to be restored.
func (s *scan) requiredNames(dir string) (names []string) {
	prefix := child(dir, "")
	add := func(p string) {
		if name, _, _ := strings.Cut(p[len(prefix):], "/"); name != "" && name != "." && name != ".." {
			names = append(names, name)
		}
	}
	first, _ := slices.BinarySearch(s.tracked(), prefix)
	for _, p := range s.tracked()[first:] {
		if !strings.HasPrefix(p, prefix) {
			break
		}
		add(p)
	}
	for _, e := range s.last.below(dir) {
		if e.grace > 0 {
			add(e.path)
		}
	}
	for _, e := range s.target.below(dir) {
		add(e.path)
	}
	return sortedSet(names)
}

// tracked lists, in order, what git tracks.
func (s *scan) tracked() []string {
	if s.index == nil {
		s.index = sortedSet(append([]string{}, s.repo.tracked()...))
	}
	return s.index
}

// wasMovedIn reports whether a name that looks new is in fact an older file of
// which the target has no copy. Removing it would take the user's only one.
func (s *scan) wasMovedIn(e *entry) bool {
	if s.saved.IsZero() || !s.target.knows(e.path) {
		return false
	}
	if s.inodes == nil {
		s.inodes = map[uint64]bool{}
		for _, old := range s.target.entries {
			s.inodes[old.stamp.inode] = old.omitted == kept
		}
	}
	if s.inodes[e.stamp.inode] {
		return false
	}
	parent, err := s.disk.folder(path.Dir(e.path))
	if err != nil {
		return false
	}
	birth := birthTime(parent, path.Base(e.path))
	return !birth.IsZero() && birth.Before(s.saved)
}
