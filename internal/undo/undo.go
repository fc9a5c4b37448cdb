// Package undo keeps copies of a workspace, git's state included, and puts them
// back. It runs no program and follows no link in the workspace, whose content
// is taken to be an attacker's.
//
// One rule keeps it from losing work: nothing is removed or replaced before a
// copy of it is safely on disk. What is too large to copy is left alone.
package undo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

var (
	// ErrTooLarge is wrapped by the error for a workspace that is too large to keep.
	ErrTooLarge = errors.New("too large to keep for undo")
	// errNoPoints means that no run has been recorded for a folder.
	errNoPoints = errors.New("nothing to undo: no run has been recorded")
)

// Point is a saved state of a workspace.
type Point struct {
	ID    int
	Time  time.Time
	Label string
	// BeforeUndo marks a point that Restore saved, as opposed to Snapshot.
	BeforeUndo bool
	// Skipped names what was not kept, and so cannot be brought back. Only a snapshot sets it.
	Skipped []Skip `json:"-"`
}

// Skip is a path that undo leaves alone, and the reason.
type Skip struct{ Path, Why string }

// Find returns the workspace that dir belongs to: the nearest folder, going
// up, that has points.
func Find(stateDir, dir string) (workspace string, err error) {
	if dir, err = resolve(dir); err != nil {
		return "", err
	}
	for workspace = dir; len(pointIDs(storeDir(stateDir, workspace))) == 0; workspace = filepath.Dir(workspace) {
		if workspace == filepath.Dir(workspace) {
			return "", fmt.Errorf("%w in %s", errNoPoints, dir)
		}
	}
	return workspace, nil
}

// List returns the points of a workspace, newest first.
func List(stateDir, workspace string) (points []Point, err error) {
	s, err := openStore(context.Background(), stateDir, workspace, defaultLimits())
	if err != nil {
		return nil, err
	}
	defer s.close()
	for _, id := range slices.Backward(s.ids) {
		if r, err := s.record(id); err == nil {
			points = append(points, r.Point)
		}
	}
	return points, nil
}

// state is a workspace at one moment.
type state struct {
	record
	files *tree
	git   *tree // nil unless git's folder is outside the workspace
}

func (st *state) trees() []*tree {
	if st.git == nil {
		return []*tree{st.files}
	}
	return []*tree{st.files, st.git}
}

func (st *state) close() (err error) {
	for _, t := range st.trees() {
		err = errors.Join(err, t.disk.close())
	}
	return err
}

// capture copies what has changed into the store. With a target, it looks at
// all that the target holds, whatever is ignored by now, and cannot be made to
// fail by size. The caller must close the result.
func (s *store) capture(w *work, target *state) (*state, error) {
	last := s.newest()
	now := &state{record: record{Point: Point{Time: time.Now()}, Boot: bootID()}}
	repo := findRepository(s.workspace)
	now.Repository = repo.outside
	files := scan{work: w, store: s, repo: repo, last: last.files, start: now.Time, sameBoot: now.Boot != "" && now.Boot == last.Boot}
	git := files
	git.repo, git.last = repository{}, last.git
	if target != nil { // where the workspace points now is the agent's word
		now.Repository = target.Repository
		files.target, git.target = target.files, target.git
		files.saved = target.saved
	}
	var err error
	if now.files, err = files.run(s.workspace, false); err != nil {
		return nil, err
	}
	if dir := now.Repository.Dir; isRealFolder(dir) {
		if now.git, err = git.run(dir, true); err != nil {
			return nil, errors.Join(err, now.close())
		}
		now.git.prefix = dir + "/"
	}
	return now, nil
}

func resolve(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// isRealFolder reports whether dir exists and no link leads to it.
func isRealFolder(dir string) bool {
	if dir == "" {
		return false
	}
	real, err := filepath.EvalSymlinks(dir)
	return err == nil && real == dir
}
