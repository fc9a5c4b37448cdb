package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// errFull ends the listing of a folder that has outgrown its allowance.
var errFull = errors.New("allowance used up")

// scan reads one folder into a tree. It looks at sizes first and copies
// afterwards, so that too large a workspace costs no space and little time.
type scan struct {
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
	pinned        []string        // see pins
	inodes        map[uint64]bool // of target; true for what was kept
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
	if s.disk, err = openDisk(dir); err != nil {
		return nil, err
	}
	top := place{rules: s.repo.rules(), ceiling: s.store.limits.workspace, inGit: isGit}
	if s.target != nil { // room for the target's own files, and as much again
		top.ceiling = top.ceiling.plus(top.ceiling)
	}
	_, info, err := s.disk.lstat(".")
	if err == nil {
		err = s.visit(".", info, top)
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
	t = newTree(s.entries)
	t.disk = s.disk
	return t, nil
}

func (s *scan) describe(e *entry, info fs.FileInfo) {
	e.mode, e.stamp = info.Mode(), stampOf(info)
	e.uid, e.gid = owner(info)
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

func (s *scan) visit(p string, info fs.FileInfo, in place) error {
	e, limits := &entry{path: p}, &s.store.limits
	s.describe(e, info)
	if mode, unlocked := s.disk.modes[p]; unlocked {
		e.mode = mode
	}
	large := info.Mode().IsRegular() && info.Size() > limits.ignored.bytes
	// Being ignored matters only to what is large, so most names are never matched.
	ignored := in.ignored || !in.inGit && p != "." && (info.IsDir() || large) && s.ignores(in.rules, p, info)
	if last := s.last.at(p); !ignored && !in.inGit {
		e.grace = uint8(limits.points)
	} else if last != nil && last.grace > 0 {
		e.grace = last.grace - 1
	}
	s.entries = append(s.entries, e)
	s.used.names++

	wanted := s.target.at(p)
	switch kind := info.Mode().Type(); {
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
	case wanted != nil && info.Size() <= wanted.stamp.size+64<<10: // never crowded out by what an agent added
		s.used.bytes += info.Size()
		return nil
	case large && ignored && !s.isPinned(p):
		e.omitted = largeIgnored
	case info.Size() > limits.file && !in.objects, s.target != nil && !in.bounded && s.used.bytes+info.Size() > in.ceiling.bytes:
		e.omitted = tooLarge
	default:
		s.used.bytes += info.Size()
	}
	if s.used.over(in.ceiling) && (in.bounded || s.target == nil) {
		return errFull
	}
	return nil
}

func (s *scan) ignores(rules []rule, p string, info fs.FileInfo) bool {
	if info.Name() == ".git" {
		return false
	} else if ignores(rules, path.Join(s.repo.prefix, p), info.IsDir()) {
		return true
	}
	// Without a .gitignore, dependencies and build output are known by their own marks.
	return info.IsDir() && (info.Name() == "node_modules" ||
		slices.Contains([]string{"target", "venv", "env", "cache"}, strings.TrimPrefix(info.Name(), ".")) && (s.exists(p+"/CACHEDIR.TAG") || s.exists(p+"/pyvenv.cfg")))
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
	infos, all, err := s.disk.list(e.path, max(in.ceiling.names-s.used.names, 0))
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
	if !in.ignored && !in.inGit && slices.ContainsFunc(infos, func(i fs.FileInfo) bool { return i.Name() == ".gitignore" }) {
		text := s.disk.head(path.Join(e.path, ".gitignore"), maxIgnoreFile)
		in.rules = parseRules(in.rules, path.Join(s.repo.prefix, e.path), text)
	}
	for _, info := range infos {
		if in.inGit && s.target == nil && strings.HasSuffix(info.Name(), ".lock") {
			continue // bringing back the lock of a git that was running would jam the repository
		}
		if err := s.visit(path.Join(e.path, info.Name()), info, in); err != nil {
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
	for _, object := range s.last.entries[s.last.index[e.path]+1:] {
		if !within(object.path, e.path) {
			break
		}
		s.entries = append(s.entries, object)
		s.used = s.used.plus(amount{1, object.stamp.size})
	}
	return true
}

// partly keeps only the pinned names of a folder.
func (s *scan) partly(e *entry, in place, why omission) error {
	e.omitted, in.partial = why, true
	prefix := strings.TrimPrefix(e.path+"/", "./")
	first, _ := slices.BinarySearch(s.pins(), prefix)
	var names []string
	for _, pin := range s.pins()[first:] {
		rest, ok := strings.CutPrefix(pin, prefix)
		if !ok {
			break
		}
		if name, _, _ := strings.Cut(rest, "/"); name != "" && name != "." && name != ".." {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if _, info, err := s.disk.lstat(prefix + name); err == nil {
			if err := s.visit(prefix+name, info, in); err != nil {
				return err
			}
		}
	}
	return nil
}

// pins lists, in order, what is kept even in a large ignored folder: what git
// tracks, what was not ignored until lately, and what is about to be restored.
func (s *scan) pins() []string {
	if s.pinned == nil {
		s.pinned = append([]string{}, s.repo.tracked()...)
		for _, e := range s.last.all() {
			if e.grace > 0 {
				s.pinned = append(s.pinned, e.path)
			}
		}
		for _, e := range s.target.all() {
			s.pinned = append(s.pinned, e.path)
		}
		slices.Sort(s.pinned)
	}
	return s.pinned
}

func (s *scan) isPinned(p string) bool {
	_, ok := slices.BinarySearch(s.pins(), p)
	return ok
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
	for _, e := range s.entries {
		if !e.hasContent() {
			continue
		}
		if last := s.unchanged(e); last.hasContent() && (s.sameBoot || s.store.has(last.content, e.stamp.size)) {
			e.content = last.content
		} else if err := s.copyFile(e); err != nil {
			return err
		}
	}
	return nil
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
	s.describe(e, info)
	e.content, err = s.store.put(f, info.Size())
	return err
}
