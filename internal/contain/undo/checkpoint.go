package undo

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
)

// Checkpoint saves the workspace while the run goes on. It fails, and records nothing, unless the
// point holds all of git's state and all at an absolute path, apart from the caches below that.
//
// An undo goes there only by its number. It lasts for as long as the run's own point does.
func (r Run) Checkpoint(abs, label string) (Point, error) {
	return r.checkpoint(abs, label, defaultLimits())
}

func (r Run) checkpoint(abs, label string, limits limits) (_ Point, err error) {
	s, err := openStore(context.Background(), r.StateDir, r.Workspace, limits)
	if err != nil {
		return Point{}, err
	}
	defer s.close()
	if abs, err = resolve(abs); err != nil {
		return Point{}, err
	} else if !contains(s.workspace, abs) {
		return Point{}, fmt.Errorf("%s is outside the workspace", abs)
	}
	// Dropping an older one to make room would break the promise on which its loss was let through.
	if first, _ := slices.BinarySearch(s.ids, lastRun(s.dir)); len(s.ids)-first > limits.checkpoints {
		return Point{}, fmt.Errorf("the run has made %d points", limits.checkpoints)
	}
	sp, err := readSpan(s.dir, r.ID)
	if err != nil {
		return Point{}, err
	}
	start, err := s.loadRecord(sp.Before)
	if err != nil {
		return Point{}, err
	}
	// The command is running, so a folder that it has locked must stay so.
	now, err := s.capture(&scanControl{ctx: context.Background(), mayChange: func() bool { return false }}, nil)
	if err == nil {
		err = now.close()
	}
	if err == nil {
		rel, _ := filepath.Rel(s.workspace, abs)
		err = now.checkWhole(filepath.ToSlash(rel), start)
	}
	if err == nil {
		now.Label, now.MidRun = label, true
		err = s.putTrees(now)
	}
	if err == nil && now.Files == s.last.Files && now.Git == s.last.Git {
		return s.last.Point, nil
	} else if err == nil {
		err = s.add(now)
	}
	if err != nil {
		s.collect() // the copies made so far belong to no point
		return Point{}, err
	}
	return now.Point, nil
}

// checkWhole fails if st lacks p, or anything that a command could destroy and no tool make again.
func (st *state) checkWhole(p string, start *state) error {
	if e := st.files.at(p); e == nil || e.omitted != kept {
		return fmt.Errorf("undo does not keep %s", p)
	}
	for i, t := range st.trees() {
		for _, e := range t.entries {
			if old := []*tree{start.files, start.git}[i].at(e.path); e.omitted == deferred && old != nil && old.omitted == deferred && old.stamp == e.stamp {
				continue // the run's Guard copies it before any change
			}
			if why := t.omissionAt(e); why != kept && why != cache && why != special && why != ownState {
				return fmt.Errorf("undo has no copy of %s (%v)", t.show(e), why)
			}
		}
	}
	return nil
}
