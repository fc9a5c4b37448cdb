package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Action is what an undo does to a path.
type Action string

// The actions, as they are shown.
const (
	Recreate Action = "recreate" // it had been deleted
	Revert   Action = "revert"   // its content or type had changed
	SetMode  Action = "chmod"
	Remove   Action = "remove" // it was new
	SetAside Action = "rename" // it is in the way and has no copy, so it gets AsideSuffix and a number
)

// AsideSuffix is added to the name of what is set aside.
const AsideSuffix = ".before-undo-"

// Change is one step of an undo. A folder's path ends in a slash.
type Change struct {
	Action Action
	Path   string
	InGit  bool // the path is in a git folder
}

// Result says what an undo did, or would do.
type Result struct {
	Restored Point
	Saved    Point // the state before the undo; zero if nothing was changed
	// WayBack is the point that reverses this undo, or 0. It is Saved, unless an interrupted undo came before.
	WayBack int
	Changes []Change
	Git     []string // the changes to HEAD, branches, tags, the index and the stash, in words
	Left    []Skip   // not looked into, such as caches
	Lost    []Skip   // gone or changed, and there is no copy to restore
	Stuck   []Skip   // new, but there is no copy, so it stays
}

// Complete reports whether all but what is in Left is as it was at the point.
func (r Result) Complete() bool { return len(r.Lost)+len(r.Stuck) == 0 }

// Restore brings workspace back to the point id. If id is 0, it goes to the state before the last run,
// or finishes an interrupted undo. It first saves the present state as a new point. After an
// interruption or an error, calling it again finishes the work.
//
// With paths, which start at the workspace, it restores only those files and folders, and leaves git's state alone.
func Restore(stateDir, workspace string, id int, dryRun bool, paths ...string) (Result, error) {
	s, err := openStore(context.Background(), stateDir, workspace, defaultLimits())
	if err != nil {
		return Result{}, withRemedy(err, stateDir)
	}
	defer s.close()
	r, err := s.restore(id, dryRun, paths...)
	if r.Saved.ID == 0 && (isFull(err) || s.added.Load() > maxPack) {
		s.collect() // the copies made so far belong to no point
	}
	return r, withRemedy(err, stateDir)
}

func (s *store) restore(id int, dryRun bool, paths ...string) (r Result, err error) {
	if !dryRun {
		release, idle, err := lockRuns(s.stateDir, s.workspace, (*flock.Flock).TryLock)
		if err != nil {
			return r, err
		} else if !idle {
			return r, s.stillRunning()
		}
		defer release()
	}
	interrupted := s.unfinished()
	if interrupted.Target != 0 && len(paths) > 0 {
		return r, errors.New(`an undo was interrupted: finish it with "cordon undo" first`)
	}
	target, err := s.choose(cmp.Or(id, interrupted.Target))
	if err != nil {
		return r, err
	}
	now, err := s.capture(uncontrolled(), target)
	if err != nil {
		return r, fmt.Errorf("save the present state, before changing anything: %w", err)
	}
	r, err = s.move(now, target, paths, interrupted.wayBack(target.ID), dryRun)
	if err = errors.Join(err, now.close()); err == nil && !dryRun { // closing sets the folders' modes
		err = s.finish()
	}
	return r, err
}

// move takes the workspace from now to target. wayBack is 0 unless now is half undone.
func (s *store) move(now, target *state, paths []string, wayBack int, dryRun bool) (r Result, err error) {
	r.Restored = target.Point
	plans, err := s.plan(target, now, paths, &r)
	if err != nil || dryRun {
		return r, err
	}
	if r.WayBack = wayBack; len(r.Changes) == 0 {
		return r, nil
	}
	for _, p := range plans {
		if err := p.checkClosed(); err != nil {
			return r, err
		}
	}
	now.Label, now.BeforeUndo = fmt.Sprintf("cordon undo %d", target.ID), true
	if r.WayBack != 0 {
		now.Label += ", half undone"
	} else if len(paths) > 0 {
		now.Label += ", some paths"
	}
	if err = s.savePoint(now, plans); err == nil {
		r.WayBack = cmp.Or(r.WayBack, now.ID)
		if len(paths) == 0 { // or the next undo would "finish" this one by restoring everything
			err = s.setUnfinished(unfinished{target.ID, r.WayBack})
		}
	}
	if err != nil {
		return r, fmt.Errorf("save the present state, before changing anything: %w", err)
	}
	r.Saved = now.Point
	for _, p := range plans {
		err = errors.Join(err, p.apply(s, now.ID))
	}
	s.prune(now.ID, target.ID)
	return r, err
}

func (s *store) choose(id int) (*state, error) {
	if id = cmp.Or(id, lastRun(s.dir)); id == 0 {
		return nil, fmt.Errorf("%w in %s", errNoPoints, s.workspace)
	} else if !slices.Contains(s.ids, id) {
		return nil, s.noSuchPoint(id)
	}
	return s.load(id)
}

func (s *store) plan(target, now *state, paths []string, r *Result) (plans []*plan, err error) {
	if len(paths) == 0 {
		plans, err = s.planAll(target, now, r)
	} else if sel, err := selectPaths(target.files, now.files, paths, target.ID); err != nil {
		return nil, err
	} else {
		plans = []*plan{sel.plan(target.files, now.files)}
		plans[0].compare(s, r, false)
	}
	slices.SortStableFunc(r.Changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return plans, err
}

func (s *store) planAll(target, now *state, r *Result) ([]*plan, error) {
	git := gitState{store: s, dir: ".git", root: s.workspace, then: target.files, now: now.files, since: target.Time,
		thenFiles: target.files, nowFiles: now.files}
	plans := []*plan{newPlan(target.files, now.files)}
	if target.git != nil && now.git != nil {
		git.dir, git.root, git.worktree, git.then, git.now = ".", target.Repository.Dir, target.Repository.Worktree, target.git, now.git
		plans = append(plans, newPlan(target.git, now.git))
	} else if target.git != nil {
		r.Lost = append(r.Lost, Skip{target.Repository.Dir + "/", "git's folder has been moved or removed"})
	}
	git.goal = plans[len(plans)-1].goal
	if err := git.preserveOtherWorktrees(r); err != nil {
		return nil, err
	}
	for i, p := range plans {
		p.compare(s, r, i > 0)
	}
	r.Git = git.describe()
	return plans, nil
}

// savePoint records now as a point, after verifying and syncing a copy of all that plans destroy.
func (s *store) savePoint(now *state, plans []*plan) error {
	var needed []digest
	for _, p := range plans {
		for _, e := range p.overwritten() {
			if s.extract(io.Discard, e.content) != nil {
				s.discard(e.content)
				f, _, err := p.now.disk.file(e.path)
				if err != nil {
					return err
				}
				e.content, err = s.put(f, e.stamp.size)
				if f.Close(); err != nil {
					return err
				}
			}
			needed = append(needed, e.content)
		}
	}
	if err := s.putTrees(now); err != nil {
		return err
	}
	if err := s.add(now); err != nil {
		return err
	}
	if _, err := s.load(now.ID); err != nil {
		return err
	}
	roots, _ := now.roots()
	for _, root := range roots {
		pages, err := s.pages(root)
		if err != nil {
			return err
		}
		needed = append(append(needed, root), pages...)
	}
	return s.flush(needed, s.dir, filepath.Join(s.dir, "points"), pointFile(s.dir, now.ID))
}

// plan is the changes that turn the tree now into the tree then.
type plan struct {
	then, now *tree
	goal      map[string]*entry // then, except what belongs to other worktrees

	setAside, remove []*entry // of now, innermost first
	write            []*entry // of goal, outermost first
}

func newPlan(then, now *tree) *plan {
	p := &plan{then: then, now: now, goal: map[string]*entry{}}
	for _, e := range then.entries {
		p.goal[e.path] = e
	}
	return p
}

func (p *plan) compare(s *store, r *Result, isGit bool) {
	note := func(action Action, e *entry) {
		r.Changes = append(r.Changes, Change{action, p.now.show(e), isGit || slices.Contains(strings.Split(path.Dir(e.path), "/"), ".git")})
	}
	p.findWrites(s, r)
	p.findRemovals(r)
	for _, e := range p.setAside {
		note(SetAside, e)
	}
	for _, e := range p.remove {
		if p.goal[e.path] == nil {
			note(Remove, e)
		}
	}
	for _, e := range p.write {
		switch old := p.now.at(e.path); {
		case old == nil:
			note(Recreate, e)
		case old.mode.Type() == e.mode.Type() && old.content == e.content && old.link == e.link:
			note(SetMode, e)
		default:
			note(Revert, e)
		}
	}
}

func (p *plan) findWrites(s *store, r *Result) {
	hasChildren := map[string]bool{}
	for name := range p.goal {
		hasChildren[path.Dir(name)] = true
	}
	for _, name := range sortedPaths(p.goal) {
		want, have := p.goal[name], p.now.at(name)
		if !p.goal[path.Dir(name)].isDir() {
			delete(p.goal, name)
			continue
		}
		if want.hasContent() && (have == nil || !have.same(want)) && s.extract(io.Discard, want.content) != nil {
			r.Lost = append(r.Lost, Skip{p.now.show(want), damaged.String()})
			p.goal[name] = &entry{path: name, omitted: damaged}
			p.skipJournals(name)
			continue
		}
		p.noteUnrestored(r, want, have)
		switch {
		case want.omitted != kept && !hasChildren[name]:
			if want.isDir() && !have.isDir() {
				delete(p.goal, name) // an empty folder would only mislead
			}
		case have == nil || !have.same(want):
			p.write = append(p.write, want)
		}
	}
}

// noteUnrestored reports what the point has no exact copy of, unless it is known to be unchanged.
func (p *plan) noteUnrestored(r *Result, want, have *entry) {
	why := want.omitted
	switch {
	case want.inexact:
		r.Lost = append(r.Lost, Skip{p.now.show(want), "another program was changing it, so the copy is from when the run first did"})
	case why == kept, why == special, why == largeParent, why == ownState:
	case have == nil, have.mode.Type() != want.mode.Type(),
		want.isDir() && why != cache && have.stamp.mtime != want.stamp.mtime,
		!want.isDir() && have.stamp != want.stamp:
		r.Lost = append(r.Lost, Skip{p.now.show(want), why.String()})
		p.skipJournals(want.path)
	case want.isDir():
		r.Left = append(r.Left, Skip{p.now.show(want), why.String()})
	}
}

func (p *plan) findRemovals(r *Result) {
	stays := map[string]bool{} // folders that hold something without a copy
	for _, have := range slices.Backward(p.now.entries) {
		want := p.goal[have.path]
		unsaved := have.omitted != kept || stays[have.path]
		switch {
		case want.isDir() && have.isDir():
			if want.omitted == kept && have.omitted != kept && have.omitted != largeParent {
				r.Stuck = append(r.Stuck, Skip{p.now.show(have), "its new files are too many to keep a copy of"})
			}
		case want != nil && want.omitted != kept && !want.isDir(), want == nil && !p.isNew(have.path):
			stays[path.Dir(have.path)] = true
		case unsaved && want != nil:
			p.setAside = append(p.setAside, have)
		case unsaved:
			stays[path.Dir(have.path)] = true
			switch skip := (Skip{p.now.show(have), have.omitted.String()}); have.omitted {
			case kept, largeParent:
			case cache, special, ownState:
				r.Left = append(r.Left, skip)
			default:
				r.Stuck = append(r.Stuck, skip)
			}
		case want == nil || want.isDir() != have.isDir():
			p.remove = append(p.remove, have)
		}
	}
}

// isNew reports whether something that the goal lacks is known not to belong.
func (p *plan) isNew(name string) bool {
	if p.then.at(name) != nil {
		return true
	}
	for dir := path.Dir(name); p.goal[dir] == nil && dir != "."; dir = path.Dir(dir) {
		if p.now.at(dir).omitted != kept {
			return false // a new folder that stays, stays whole
		}
	}
	return p.then.knows(name)
}

// overwritten lists the files whose present content the plan destroys.
func (p *plan) overwritten() (files []*entry) {
	for _, e := range slices.Concat(p.remove, p.write) {
		if have := p.now.at(e.path); have.hasContent() {
			files = append(files, have)
		}
	}
	return files
}
