package undo

import (
	"cmp"
	"errors"
	"fmt"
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

// scan reads one folder into a tree. It looks at sizes first and copies
// afterwards, so that too large a workspace costs no space and little time.
type scan struct {
	*work
	store    *store
	repo     repository
	start    time.Time
	last     *tree     // the previous scan, as a cache
	sameBoot bool      // no crash can have cut last's copies short
	target   *tree     // what is about to be restored, if anything
	saved    time.Time // when target was saved

	dir           string
	disk          *disk
	entries       []*entry
	used, ignored amount
	listed        map[string][]entry // see listAhead
	index         []string           // see tracked
	inodes        map[uint64]bool    // of target; true for what was kept
}

// place is what a folder passes on to the names in it.
type place struct {
	rules   []rule
	ceiling amount // for scan.used
	depth   int
	bounded bool // some folder above gives up when the ceiling is reached
	ignored bool
	inGit   bool
	objects bool // in a store of git objects
	partial bool // in a folder of which only the pinned names are kept
}

func (s *scan) run(dir string, isGit bool) (t *tree, err error) {
	s.dir = dir
	if s.disk, err = openDisk(dir, s.mayChange); err != nil {
		return nil, err
	}
	top := place{rules: s.repo.rules(), ceiling: s.store.limits.workspace, inGit: isGit}
	if s.target != nil { // room for the target's own files, and as much again
		top.ceiling = top.ceiling.plus(top.ceiling)
	}
	s.listAhead(top.ceiling.names)
	s.entries = make([]*entry, 0, len(s.last.all()))
	e, err := s.disk.entry(".")
	if err == nil {
		err = s.visit(e, top)
	}
	if errors.Is(err, errFull) {
		err = fmt.Errorf("%w: more than %d files or %d MiB that git does not ignore; start in a project's own folder, or add its bulky folders to .gitignore",
			ErrTooLarge, top.ceiling.names, top.ceiling.bytes>>20)
	}
	if err == nil {
		err = s.copyFiles()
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
		if entries, ok := s.disk.shortcut.list(folders[i], limit-int(s.found.Load())); ok {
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

func (s *scan) settle(e *entry) {
	// File times advance in ticks, so a second write soon after the first may not show.
	tick := 30 * time.Millisecond
	if e.stamp.ctime%int64(time.Second) == 0 {
		tick = 3 * time.Second
	}
	e.settled = e.stamp.ctime != 0 && e.stamp.ctime < s.start.Add(-tick).UnixNano()
}

// unchanged returns the previous scan's entry, if it is surely the same file.
func (s *scan) unchanged(e *entry) *entry {
	if last := s.last.at(e.path); last != nil && last.settled && last.stamp == e.stamp && last.mode == e.mode {
		return last
	}
	return nil
}

func (s *scan) visit(e *entry, in place) error {
	p, size, limits := e.path, e.stamp.size, &s.store.limits
	s.settle(e)
	if mode, unlocked := s.disk.modes[p]; unlocked {
		e.mode = mode
	}
	large := e.mode.IsRegular() && size > limits.ignored.bytes
	// Being ignored matters only to what is large, so most names are never matched.
	ignored := in.ignored || !in.inGit && p != "." && (e.isDir() || large) && s.ignores(in.rules, e)
	if last := s.last.at(p); !ignored && !in.inGit {
		e.grace = uint8(limits.points)
	} else if last != nil && last.grace > 0 {
		e.grace = last.grace - 1
	}
	s.entries = append(s.entries, e)
	s.used.names++

	wanted := s.target.at(p)
	switch kind := e.mode.Type(); {
	case wanted != nil && wanted.omitted != kept && !wanted.isDir():
		e.omitted = wanted.omitted
	case wanted == nil && s.wasMovedIn(e):
		e.omitted = movedIn
	case kind == fs.ModeDir:
		return s.folder(e, in, ignored)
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
	case wanted != nil && size <= wanted.stamp.size+64<<10: // never crowded out by what an agent added
		s.used.bytes += size
		return nil
	case large && ignored && !s.isPinned(p):
		e.omitted = largeIgnored
	case size > limits.file && !in.objects, s.target != nil && !in.bounded && s.used.bytes+size > in.ceiling.bytes:
		e.omitted = tooLarge
	default:
		s.used.bytes += size
	}
	if s.used.over(in.ceiling) && (in.bounded || s.target == nil) {
		return errFull
	}
	return nil
}

func (s *scan) ignores(rules []rule, e *entry) bool {
	p, name := e.path, path.Base(e.path)
	if name == ".git" {
		return false
	} else if ignores(rules, path.Join(s.repo.prefix, p), e.isDir()) {
		return true
	}
	// Without a .gitignore, dependencies and build output are known by their own marks.
	return e.isDir() && (name == "node_modules" ||
		slices.Contains([]string{"target", "venv", "env", "cache"}, strings.TrimPrefix(name, ".")) && (s.exists(p+"/CACHEDIR.TAG") || s.exists(p+"/pyvenv.cfg")))
}

func (s *scan) exists(p string) bool {
	_, _, err := s.disk.lstat(p)
	return err == nil
}

// folder lists all of a folder if that fits its allowance, and else what is pinned.
func (s *scan) folder(e *entry, in place, ignored bool) error {
	limits, name, wanted := &s.store.limits, path.Base(e.path), s.target.at(e.path)
	parent := in
	in.depth, in.ignored, in.inGit = in.depth+1, ignored, in.inGit || name == ".git"
	var allowance amount // of a folder that may be given up
	why := tooLarge
	switch {
	case filepath.Join(s.dir, e.path) == s.store.stateDir:
		e.omitted = ownState
		return nil
	case parent.inGit && parent.depth == 1 && s.dir != s.store.workspace && s.exists(e.path+"/.git"):
		e.omitted = special // a bare repository may hold its worktrees
		return nil
	case in.depth > limits.depth:
		e.omitted = tooDeep
		return nil
	case wanted.isDir() && wanted.omitted != kept:
		return s.partly(e, in, wanted.omitted)
	case in.partial:
		return s.partly(e, in, largeParent)
	case parent.objects && len(name) == 2 && s.reuseObjects(e):
		return nil
	case ignored && !parent.ignored:
		why, allowance = largeIgnored, limits.ignored.least(limits.allIgnored.minus(s.ignored))
		if s.target != nil && wanted != nil {
			allowance = limits.allIgnored
		}
	case parent.inGit && !parent.objects && (name == "objects" || name == "lfs") && s.exists(path.Dir(e.path)+"/HEAD"):
		allowance, in.objects = limits.gitObjects, true
	case s.target != nil && wanted == nil && !in.bounded:
		allowance = limits.workspace
	default:
		return s.children(e, in)
	}
	if last := s.unchanged(e); last != nil && last.omitted == largeIgnored && why == largeIgnored && s.target == nil {
		return s.partly(e, in, why) // measuring it again would take most of the time
	}
	mark, used, trial := len(s.entries), s.used, in
	trial.ceiling, trial.bounded = used.plus(allowance).least(in.ceiling), true
	if err := s.children(e, trial); !errors.Is(err, errFull) {
		if why == largeIgnored {
			s.ignored = s.ignored.plus(s.used.minus(used))
		}
		return err
	}
	s.entries, s.used = s.entries[:mark], used
	return s.partly(e, in, why)
}

func (s *scan) children(e *entry, in place) error {
	entries, all, err := s.list(e.path, max(in.ceiling.names-s.used.names, 0))
	switch {
	case errors.Is(err, fs.ErrPermission) && e.path != ".", isGone(err):
		e.omitted = unreadable
		return nil
	case err != nil:
		return err
	case !all && (in.bounded || s.target == nil):
		return errFull
	case !all:
		return s.partly(e, in, tooLarge)
	}
	if !in.ignored && !in.inGit && slices.ContainsFunc(entries, func(e entry) bool { return path.Base(e.path) == ".gitignore" }) {
		text := s.disk.head(path.Join(e.path, ".gitignore"), maxIgnoreFile)
		in.rules = parseRules(in.rules, path.Join(s.repo.prefix, e.path), text)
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
	for _, object := range s.last.below(e.path) {
		s.entries = append(s.entries, object)
		s.used = s.used.plus(amount{1, object.stamp.size})
	}
	return true
}

// partly keeps only the pinned names of a folder.
func (s *scan) partly(e *entry, in place, why omission) error {
	e.omitted, in.partial = why, true
	for _, name := range s.pinnedNames(e.path) {
		if pinned, err := s.disk.entry(child(e.path, name)); err == nil {
			if err := s.visit(pinned, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// isPinned reports whether a file is kept even in a large ignored folder: git
// tracks it, it was not ignored until lately, or it is about to be restored.
func (s *scan) isPinned(p string) bool {
	_, tracked := slices.BinarySearch(s.tracked(), p)
	last := s.last.at(p)
	return tracked || last != nil && last.grace > 0 || s.target.at(p) != nil
}

// pinnedNames lists the names in a folder that are pinned, or hold something that is.
func (s *scan) pinnedNames(dir string) (names []string) {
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
	return inOrder(names)
}

// tracked lists, in order, what git tracks.
func (s *scan) tracked() []string {
	if s.index == nil {
		s.index = inOrder(append([]string{}, s.repo.tracked()...))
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
	return err == nil && bornBefore(parent, path.Base(e.path), s.saved)
}

func (s *scan) copyFiles() error {
	var changed []*entry
	for _, e := range s.entries {
		if last := s.unchanged(e); !e.hasContent() {
			continue
		} else if last.hasContent() && (s.sameBoot || s.store.has(last.content, e.stamp.size)) {
			e.content = last.content
		} else {
			changed = append(changed, e)
		}
	}
	s.toCopy.Add(int64(len(changed)))
	var disk sync.Mutex
	return inParallel(len(changed), func(i int) (err error) {
		defer s.copied.Add(1)
		e := changed[i]
		if f, ok := s.disk.shortcut.file(e); ok {
			defer f.Close()
			e.content, err = s.store.put(f, e.stamp.size)
		} else {
			disk.Lock()
			defer disk.Unlock()
			err = s.copyFile(e)
		}
		return cmp.Or(err, s.ctx.Err())
	})
}

func (s *scan) copyFile(e *entry) error {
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
	if info.Size() > e.stamp.size+s.store.limits.ignored.bytes {
		e.omitted = tooLarge
		return nil
	}
	e.setInfo(info)
	s.settle(e)
	e.content, err = s.store.put(f, info.Size())
	return err
}
