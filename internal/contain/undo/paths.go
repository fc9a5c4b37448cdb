package undo

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
)

// selection is the paths that an undo is limited to, each with all that is below it.
type selection map[string]bool

func (sel selection) has(p string) bool {
	for ; !sel[p]; p = path.Dir(p) {
		if p == "." {
			return false
		}
	}
	return true
}

// selectPaths adds to paths what cannot be undone apart from them: the other name
// of a renamed file, and a database's journals.
func selectPaths(then, now *tree, paths []string, point int) (selection, error) {
	sel := selection{}
	for _, p := range paths {
		switch p = path.Clean(p); {
		case p == ".." || path.IsAbs(p) || within(p, ".."):
			return nil, fmt.Errorf("%s is outside the workspace", p)
		case inGitDir(p):
			return nil, fmt.Errorf("%s is part of git's state, which is only undone as a whole", p)
		case then.at(p) == nil && now.at(p) == nil && then.knows(p):
			return nil, fmt.Errorf("%s: %w, neither now nor at point %d", p, fs.ErrNotExist, point)
		case !then.knows(p) && then.at(p) == nil:
			return nil, fmt.Errorf("%s is in a folder of which point %d has no copy (%v)", p, point, then.omissionAround(p))
		}
		sel[p] = true
		for _, suffix := range journalSuffixes {
			sel[p+suffix] = true
		}
	}
	for _, f := range changedFiles(then, now) {
		if f.Before != nil && f.After != nil && (sel.has(f.Before.Path) || sel.has(f.After.Path)) {
			sel[f.Before.Path], sel[f.After.Path] = true, true
		}
	}
	return sel, nil
}

// plan compares only the selection, without any git folder in it. The folders above
// it stay as they are, unless they must be made.
func (sel selection) plan(then, now *tree) *plan {
	goal, above := &tree{}, map[string]bool{}
	include := func(e *entry) bool { return sel.has(e.path) && !inGitDir(e.path) }
	for _, e := range slices.Concat(then.entries, now.entries) {
		for p := e.path; include(e) && p != "." && !above[path.Dir(p)]; p = path.Dir(p) {
			above[path.Dir(p)] = true
		}
	}
	present := &tree{disk: now.disk}
	for _, e := range now.entries {
		if include(e) || above[e.path] {
			present.entries = append(present.entries, e)
		} else if path.Base(e.path) == ".git" && sel.has(e.path) { // which keeps its folder from being removed
			present.entries = append(present.entries, &entry{path: e.path, mode: e.mode, omitted: largeParent})
		}
	}
	for _, e := range then.entries {
		if include(e) {
			goal.entries = append(goal.entries, e)
		}
	}
	for p := range above {
		switch want, have := then.at(p), now.at(p); {
		case sel.has(p):
		case have.isDir():
			stays := *have
			stays.omitted = kept
			if want != nil && want.isDir() && want.omitted != kept {
				stays.omitted = largeParent // what is new in it is not known
			}
			goal.entries = append(goal.entries, &stays)
		case want != nil:
			goal.entries = append(goal.entries, want)
		}
	}
	slices.SortFunc(goal.entries, func(a, b *entry) int { return comparePaths(a.path, b.path) })
	return newPlan(goal, present)
}
