package undo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

// store holds one workspace's points, and is locked while it is open:
//
//	points/ID    a record
//	spans/RUN    a span
//	pool         the name of the store whose pool it uses, if not its own
//	unfinished   see unfinished
//	runs         see Hold
//
// Snapshots are not synced to disk. Instead every copy is checked against its
// digest before anything depends on it.
type store struct {
	*pool
	stateDir, workspace, dir string
	limits                   limits
	ids                      []int // ascending
	last                     record
}

// record is a point as stored.
type record struct {
	Point
	Files, Git string // the digests of the trees
	Repository gitFolder
	Boot       string

	saved time.Time // by the clock of the file system
}

func rootDir(stateDir string) string { return filepath.Join(stateDir, "undo") }
func (s *store) root() string        { return filepath.Dir(s.dir) }

func storeDir(stateDir, workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return filepath.Join(rootDir(stateDir), hex.EncodeToString(sum[:16]))
}

func openStore(ctx context.Context, stateDir, workspace string, limits limits) (s *store, err error) {
	s = &store{limits: limits}
	if s.workspace, err = resolve(workspace); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(storeDir(stateDir, s.workspace), "points"), 0o700); err != nil {
		return nil, err
	}
	if s.stateDir, err = resolve(stateDir); err != nil {
		return nil, err
	}
	s.dir = storeDir(s.stateDir, s.workspace)
	dir, err := s.choosePool(ctx)
	if err != nil {
		return nil, err
	}
	if s.pool, err = openPool(ctx, dir, lockTimeout); err != nil {
		return nil, err
	}
	if s.ids, err = pointIDs(s.dir); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// choosePool puts a new store in its repository's pool. An existing store keeps the pool that it has.
func (s *store) choosePool(ctx context.Context) (string, error) {
	lock, err := lockStore(ctx, s.dir, lockTimeout)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if dir, err := poolOf(s.dir); err != nil || dir != s.dir {
		return dir, err
	} else if err := os.Mkdir(filepath.Join(s.dir, "packs"), 0o700); errors.Is(err, fs.ErrExist) || hasPoints(s.dir) {
		return s.dir, nil
	}
	dir := storeDir(s.stateDir, cmp.Or(findRepository(s.workspace).mainDir(), s.workspace))
	if dir == s.dir {
		return dir, nil
	}
	return dir, os.WriteFile(filepath.Join(s.dir, "pool"), []byte(filepath.Base(dir)), 0o600)
}

// Hold marks a run as going on in workspace until release is called. Restore
// refuses to start meanwhile, there or elsewhere in the same checkout, whose
// git state is shared. Any number of runs can hold a workspace.
func Hold(stateDir, workspace string) (release func(), err error) {
	if workspace, err = resolve(workspace); err != nil {
		return nil, err
	}
	release, _, err = lockRuns(stateDir, workspace, func(runs *flock.Flock) (bool, error) { return true, runs.RLock() })
	return release, withRemedy(err, stateDir)
}

func lockRuns(stateDir, workspace string, lock func(*flock.Flock) (bool, error)) (release func(), ok bool, err error) {
	var held []*flock.Flock
	release = func() {
		for _, runs := range held {
			runs.Close()
		}
	}
	for _, folder := range sortedSet([]string{workspace, cmp.Or(findRepository(workspace).top, workspace)}) {
		dir := storeDir(stateDir, folder)
		if err = os.MkdirAll(dir, 0o700); err == nil {
			held = append(held, runsLock(dir))
			ok, err = lock(held[len(held)-1])
		}
		if err != nil || !ok {
			release()
			return nil, false, err
		}
	}
	return release, true, nil
}

func runsLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "runs")) }

func isHeld(dir string) bool {
	runs := runsLock(dir)
	defer runs.Close()
	idle, _ := runs.TryLock()
	return !idle
}

func (s *store) stillRunning() error {
	return fmt.Errorf("a run is still going on in %s or its checkout: end it first", s.workspace)
}

func (s *store) noSuchPoint(id int) error {
	return fmt.Errorf(`%s has no point %d (see "cordon undo --list")`, s.workspace, id)
}

func pointIDs(dir string) (ids []int, err error) {
	names, err := os.ReadDir(filepath.Join(dir, "points"))
	for _, name := range names {
		if id, err := strconv.Atoi(name.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, ignoreMissing(err)
}

func hasPoints(dir string) bool {
	ids, _ := pointIDs(dir)
	return len(ids) > 0
}

// lastRun returns the point of the last run, or 0. A damaged record may be that one.
func lastRun(dir string) int {
	ids, _ := pointIDs(dir)
	for _, id := range slices.Backward(ids) {
		if r, err := readRecord(dir, id); err != nil || !r.BeforeUndo && !r.MidRun {
			return id
		}
	}
	return 0
}

func pointFile(dir string, id int) string { return filepath.Join(dir, "points", strconv.Itoa(id)) }

func readRecord(dir string, id int) (r record, err error) {
	info, err := os.Stat(pointFile(dir, id))
	if err != nil {
		return r, err
	}
	data, err := os.ReadFile(pointFile(dir, id))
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
	r, err := readRecord(s.dir, id)
	if err == nil {
		st, err = s.loadRecord(r)
	}
	if err != nil {
		return nil, fmt.Errorf("read point %d: %w", id, err)
	}
	return st, nil
}

func (s *store) loadRecord(r record) (*state, error) {
	st := &state{record: r}
	roots, err := r.roots()
	if err == nil {
		st.files, err = s.tree(roots[0])
	}
	if err == nil && len(roots) > 1 {
		st.git, err = s.tree(roots[1])
	}
	if err != nil {
		return nil, err
	}
	for _, t := range st.trees() {
		s.fillIn(t.entries)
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
	st.ID = 1
	if len(s.ids) > 0 {
		st.ID = s.ids[len(s.ids)-1] + 1
	}
	data, err := json.Marshal(st.record)
	if err != nil {
		return err
	} else if err := s.write(pointFile(s.dir, st.ID), data, false); err != nil {
		return err
	}
	s.ids = append(s.ids, st.ID)
	// Runs that change nothing would otherwise push out the points that matter.
	if last := s.last; last.Files == st.Files && last.Git == st.Git && !last.BeforeUndo && !last.MidRun && !st.BeforeUndo {
		os.Remove(pointFile(s.dir, last.ID))
		s.ids = slices.DeleteFunc(s.ids, func(id int) bool { return id == last.ID })
	}
	return nil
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
