package undo

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

// store holds one workspace's points, and is locked while it is open:
//
//	points/ID   a record
//	the rest    see objects, which holds the files and the trees
//
// Snapshots are not synced to disk. Instead every copy is checked against its
// digest before anything depends on it.
type store struct {
	*objects
	stateDir, workspace, dir string
	limits                   limits
	lock                     *flock.Flock
	ids                      []int // ascending
	last                     record
}

// record is a point as stored.
type record struct {
	Point
	Files, Git string // the digests of the trees
	Repository gitFolder
	Boot       string
	Stored     int64 // about how much the store held with this point

	saved time.Time // by the clock of the file system
}

func storeDir(stateDir, workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return filepath.Join(stateDir, "undo", hex.EncodeToString(sum[:16]))
}

func makeStore(stateDir, workspace string) (s *store, err error) {
	s = &store{}
	if s.workspace, err = resolve(workspace); err != nil {
		return nil, err
	}
	s.dir = storeDir(stateDir, s.workspace)
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	s.stateDir, err = resolve(stateDir)
	return s, err
}

func openStore(ctx context.Context, stateDir, workspace string, limits limits) (*store, error) {
	s, err := makeStore(stateDir, workspace)
	if err != nil {
		return nil, err
	}
	s.limits, s.lock = limits, flock.New(filepath.Join(s.dir, "lock"))
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if _, err := s.lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", s.lock.Path(), err)
	}
	s.ids = pointIDs(s.dir)
	if err = os.MkdirAll(filepath.Join(s.dir, "points"), 0o700); err == nil {
		s.objects, err = openObjects(s.dir)
	}
	if err != nil {
		s.lock.Close()
		return nil, err
	}
	return s, nil
}

func (s *store) close() {
	s.objects.close()
	s.lock.Close()
}

// Hold marks a run as going on in workspace until release is called. Restore
// refuses to start meanwhile. Any number of runs can hold a workspace.
func Hold(stateDir, workspace string) (release func(), err error) {
	s, err := makeStore(stateDir, workspace)
	if err != nil {
		return nil, err
	}
	runs := s.runs()
	return func() { runs.Close() }, runs.RLock()
}

func (s *store) runs() *flock.Flock { return flock.New(filepath.Join(s.dir, "runs")) }

func pointIDs(dir string) (ids []int) {
	names, _ := os.ReadDir(filepath.Join(dir, "points"))
	for _, name := range names {
		if id, err := strconv.Atoi(name.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (s *store) pointFile(id int) string { return filepath.Join(s.dir, "points", strconv.Itoa(id)) }

func (s *store) record(id int) (r record, err error) {
	info, err := os.Stat(s.pointFile(id))
	if err != nil {
		return r, err
	}
	data, err := os.ReadFile(s.pointFile(id))
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	r.saved = info.ModTime()
	return r, err
}

// roots returns the digests of a point's trees.
func (r record) roots() (roots []digest, err error) {
	for i, name := range []string{r.Files, r.Git} {
		if d, ok := parseDigest(name); ok {
			roots = append(roots, d)
		} else if i == 0 || name != "" {
			return nil, errors.New("the record is damaged")
		}
	}
	return roots, nil
}

func (s *store) load(id int) (st *state, err error) {
	st = &state{}
	var roots []digest
	if st.record, err = s.record(id); err == nil {
		roots, err = st.roots()
	}
	if err == nil {
		st.files, err = s.tree(roots[0])
	}
	if err == nil && len(roots) > 1 {
		st.git, err = s.tree(roots[1])
	}
	if err != nil {
		return nil, fmt.Errorf("read point %d: %w", id, err)
	}
	return st, nil
}

// newest returns the latest point that can be read, or an empty state.
func (s *store) newest() *state {
	for _, id := range slices.Backward(s.ids) {
		if st, err := s.load(id); err == nil {
			s.last = st.record
			return st
		}
	}
	return &state{}
}

func (s *store) putTrees(st *state) error {
	for i, t := range st.trees() {
		d, err := s.putTree(t)
		if err != nil {
			return err
		}
		*[]*string{&st.Files, &st.Git}[i] = d.String()
	}
	return s.seal()
}

// add makes st, whose trees are stored, a new point.
func (s *store) add(st *state) error {
	st.ID, st.Stored = 1, s.last.Stored+s.added.Load()
	if len(s.ids) > 0 {
		st.ID = s.ids[len(s.ids)-1] + 1
	}
	if err := s.writeRecord(st.record); err != nil {
		return err
	}
	s.ids = append(s.ids, st.ID)
	// Runs that change nothing would otherwise push out the points that matter.
	if last := s.last; last.Files == st.Files && last.Git == st.Git && !last.BeforeUndo && !st.BeforeUndo {
		s.drop(last.ID)
	}
	return nil
}

func (s *store) writeRecord(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return s.write(func(w io.Writer) (string, error) {
		_, err := w.Write(data)
		return s.pointFile(r.ID), err
	})
}

func (s *store) drop(id int) {
	os.Remove(s.pointFile(id))
	s.ids = slices.DeleteFunc(s.ids, func(other int) bool { return other == id })
}

// text returns the content of a small file, or nothing.
func (s *store) text(e *entry) string {
	if !e.hasContent() || e.stamp.size > 64<<20 {
		return ""
	}
	data, err := s.read(e.content)
	if err != nil {
		return ""
	}
	return string(data)
}
