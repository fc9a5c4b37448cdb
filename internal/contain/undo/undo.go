// Package undo keeps copies of a workspace, git's state included, and puts them
// back. It runs no program and follows no link in the workspace, whose content
// is taken to be an attacker's.
//
// One rule keeps it from losing work: nothing is removed or replaced before a
// copy of it is safely on disk. That holds for a run too: see Guard.
//
// A [Run] also keeps the state in which a run ended, to tell what it changed.
package undo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// errNoPoints means that no run has been recorded for a folder.
var errNoPoints = errors.New("nothing to undo: no run has been recorded")

// Point is a saved state of a workspace.
type Point struct {
	ID    int
	Time  time.Time
	Label string
	// BeforeUndo marks a point that Restore saved, as opposed to Snapshot.
	BeforeUndo bool
	// MidRun marks a point that Run.Checkpoint saved.
	MidRun bool `json:",omitempty"`
}

// Skip is a path that undo leaves alone, and the reason.
type Skip struct{ Path, Why string }

// Find returns the workspace that dir belongs to: dir itself if it has points,
// or else the nearest folder above that has, if that is the same project.
func Find(stateDir, dir string) (workspace string, err error) {
	if dir, err = resolve(dir); err != nil {
		return "", err
	}
	top := findRepository(dir).top
	sameProject := top != "" // outside a checkout, nothing tells a subfolder from a project of its own
	for workspace = dir; !hasPoints(storeDir(stateDir, workspace)); workspace = filepath.Dir(workspace) {
		if workspace == filepath.Dir(workspace) {
			return "", fmt.Errorf("%w in %s", errNoPoints, dir)
		}
		sameProject = sameProject && workspace != top && !hasManifest(workspace)
	}
	if workspace != dir && !sameProject {
		return "", fmt.Errorf("%w in %s\nTo take back a run in all of %s, run this there", errNoPoints, dir, workspace)
	}
	return workspace, nil
}

// hasManifest tells the projects of one repository apart. A wrong guess costs a "cd".
func hasManifest(dir string) bool {
	manifests := []string{"go.mod", "package.json", "Cargo.toml", "pyproject.toml", "setup.py", "pom.xml", "build.gradle", "build.gradle.kts", "Gemfile", "composer.json"}
	return slices.ContainsFunc(manifests, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	})
}

// List returns the points of a workspace, newest first.
func List(stateDir, workspace string) (points []Point, err error) {
	s, err := openStore(context.Background(), stateDir, workspace, defaultLimits())
	if err != nil {
		return nil, err
	}
	defer s.close()
	for _, id := range slices.Backward(s.ids) {
		if r, err := readRecord(s.dir, id); err == nil {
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
// all that the target holds, even where there is a cache by now. It cannot be made to
// fail by size. The caller must close the result.
func (s *store) capture(w *scanControl, target *state) (*state, error) {
	last := s.newest()
	now := &state{record: record{Point: Point{Time: time.Now()}, Boot: bootID()}}
	repo := findRepository(s.workspace)
	now.Repository = repo.outside
	files := scan{scanControl: w, store: s, repo: repo, last: last.files, start: now.Time, sameBoot: now.Boot != "" && now.Boot == last.Boot}
	git := files
	git.repo, git.last = repository{}, last.git
	if target != nil { // the agent may have changed where .git points
		now.Repository = target.Repository
		files.target, git.target = target.files, target.git
		files.saved = target.saved
	}
	var err error
	scans := []*scan{&files}
	if now.files, err = files.run(s.workspace, false); err != nil {
		return nil, err
	}
	if dir := now.Repository.Dir; isRealFolder(dir) {
		if now.git, err = git.run(dir, true); err != nil {
			return nil, errors.Join(err, now.close())
		}
		now.git.prefix, scans = dir+"/", append(scans, &git)
	}
	if err := s.copyFiles(w, scans, target); err != nil {
		return nil, errors.Join(err, now.close())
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
	real, err := filepath.EvalSymlinks(dir)
	return err == nil && real == dir && dir != ""
}
