package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Pruning drops only the points of runs, and a workspace's oldest first, so an
// undo never finds an older run's point in place of the last one's. A point that
// an undo saved holds the only copy of what it removed, and goes only by Forget.

// storedPoint is a point of any workspace.
type storedPoint struct {
	dir   string
	id    int // 0 stands for the copies that an interrupted start left
	saved time.Time
	// checkpoints were made during its run, and go with it.
	checkpoints []int
}

// prune enforces the limits after a new point. It works in batches, since it has to read every point.
// A failure only leaves more than is needed.
func (s *store) prune(keep ...int) {
	if len(s.ids) > s.limits.points*3/2 {
		if runs := s.runPoints(s.dir, keep); len(runs) > s.limits.points*3/2 {
			s.forget(runs[:len(runs)-s.limits.points])
		}
	}
	size, step := s.packedSize(), max(s.limits.store/1024, 1)
	if s.last.ID != 0 && size/step == (size-s.added.Load())/step {
		return
	}
	s.forget(s.prunable(s.limits.age, true, keep))
	if diskUse(s.root()) > s.limits.store {
		s.shrinkTo(s.limits.store*3/4, keep)
	}
}

// room returns how many bytes may be copied now, having dropped old points if need be.
func (s *store) room(need int64, keep ...int) int64 {
	room := s.limits.slack
	if need > room {
		// Else one huge file could push out every point, and still not fit.
		used := s.shrinkTo(s.limits.store-min(need, s.limits.start), keep)
		room = max(room, s.limits.store-used)
	}
	return min(room, freeSpace(s.dir)/2)
}

// shrinkTo drops the oldest points of all workspaces until they take at most size, and returns what they take.
func (s *store) shrinkTo(size int64, keep []int) int64 {
	used := diskUse(s.root())
	if used <= size {
		return used
	}
	points := s.prunable(s.limits.recent, false, keep)
	for batch := range slices.Chunk(points, len(points)/8+1) {
		s.forget(batch)
		if used = diskUse(s.root()); used <= size {
			break
		}
	}
	return used
}

// prunable lists, oldest first, the run points of workspaces that have been idle for that long. Unless
// idleOnly, it adds all but the last run point of the other workspaces.
func (s *store) prunable(idle time.Duration, idleOnly bool, keep []int) (points []storedPoint) {
	dirs, _ := stores(s.root())
	for _, dir := range dirs {
		switch runs := s.runPoints(dir, keep); {
		case len(runs) == 0:
			if packs, _ := os.ReadDir(filepath.Join(dir, "packs")); len(packs) > 0 && !idleOnly {
				points = append(points, storedPoint{dir: dir})
			}
		case dir != s.dir && time.Since(runs[len(runs)-1].saved) > idle && !isHeld(dir):
			points = append(points, runs...)
		case !idleOnly:
			points = append(points, runs[:len(runs)-1]...)
		}
	}
	slices.SortStableFunc(points, func(a, b storedPoint) int { return a.saved.Compare(b.saved) })
	return points
}

// runPoints lists a store's points of runs in order. In s's own, it leaves out keep.
func (s *store) runPoints(dir string, keep []int) (points []storedPoint) {
	ids, _ := pointIDs(dir)
	var latest time.Time  // a clock that was set back must not change the order
	run := &storedPoint{} // the latest, listed or not
	for i, id := range ids {
		r, err := readRecord(dir, id)
		isKept := dir == s.dir && slices.Contains(keep, id) && i < len(ids)-1
		switch {
		case err != nil || r.BeforeUndo || r.MidRun && isKept:
		case r.MidRun:
			run.checkpoints = append(run.checkpoints, id)
		case isKept:
			run = &storedPoint{}
		default:
			if r.saved.After(latest) {
				latest = r.saved
			}
			points = append(points, storedPoint{dir: dir, id: id, saved: latest})
			run = &points[len(points)-1]
		}
	}
	return points
}

// forget drops points and frees their copies. It skips a pool that is in use.
func (s *store) forget(points []storedPoint) (failed error) {
	byPool := map[string][]storedPoint{}
	for _, point := range points {
		if dir, err := poolOf(point.dir); err == nil {
			byPool[dir] = append(byPool[dir], point)
		}
	}
	for dir, points := range byPool {
		p, err := s.pool, error(nil)
		if dir != p.dir {
			if p, err = openPool(context.Background(), dir, 250*time.Millisecond); err != nil {
				failed = cmp.Or(failed, err)
				continue
			}
		}
		for _, point := range points {
			for _, id := range append(point.checkpoints, point.id) {
				failed = cmp.Or(failed, ignoreMissing(os.Remove(pointFile(point.dir, id))))
			}
		}
		if err := p.collect(); !isFull(err) { // what needs no room has been freed by then
			failed = cmp.Or(failed, err)
		}
		if p != s.pool {
			p.close()
		}
	}
	if ids, err := pointIDs(s.dir); err == nil {
		s.ids = ids
	}
	return failed
}

// diskUse returns the size of all workspaces' copies. Clones take no new space, and do not count.
func diskUse(root string) (size int64) {
	dirs, _ := stores(root)
	for _, dir := range dirs {
		for _, folder := range []string{"packs", "objects"} {
			files, _ := os.ReadDir(filepath.Join(dir, folder))
			for _, file := range files {
				if info, err := file.Info(); err == nil {
					size += info.Size()
				}
			}
		}
	}
	return size
}

// Forgotten says what Forget did.
type Forgotten struct {
	Points      int
	Freed, Used Size // Used is for all workspaces
}

// Forget drops a workspace's points up to and including last, or if that is 0
// those before its last run. That includes the points that undos saved.
func Forget(stateDir, workspace string, last int) (Forgotten, error) {
	s, err := openStore(context.Background(), stateDir, workspace, defaultLimits())
	if err != nil {
		return Forgotten{}, err
	}
	defer s.close()
	if last == 0 {
		last = beforeLastRun(s.dir)
	} else if !slices.Contains(s.ids, last) {
		return Forgotten{}, s.noSuchPoint(last)
	} else if last >= lastRun(s.dir) && isHeld(s.dir) {
		return Forgotten{}, s.stillRunning()
	}
	return s.forgetAndMeasure(pointsUpTo(s.dir, last))
}

// ForgetEverywhere drops the points before the last run of every workspace.
func ForgetEverywhere(stateDir string) (Forgotten, error) {
	dirs, err := stores(rootDir(stateDir))
	if len(dirs) == 0 {
		return Forgotten{}, ignoreMissing(err)
	}
	var points []storedPoint
	for _, dir := range dirs {
		points = append(points, pointsUpTo(dir, beforeLastRun(dir))...)
	}
	s := &store{dir: dirs[0]} // any will do
	if s.pool, err = openPool(context.Background(), s.dir, lockTimeout); err != nil {
		return Forgotten{}, err
	}
	defer s.close()
	return s.forgetAndMeasure(points)
}

func (s *store) forgetAndMeasure(points []storedPoint) (Forgotten, error) {
	before := diskUse(s.root())
	err := s.forget(points)
	used := diskUse(s.root())
	return Forgotten{len(slices.DeleteFunc(points, func(p storedPoint) bool { return p.id == 0 })), Size(max(before-used, 0)), Size(used)}, err
}

// beforeLastRun covers every point if the last run's has expired.
func beforeLastRun(dir string) int { return cmp.Or(lastRun(dir), math.MaxInt) - 1 }

func pointsUpTo(dir string, last int) []storedPoint {
	points := []storedPoint{{dir: dir}}
	ids, _ := pointIDs(dir)
	for _, id := range ids {
		if id <= last {
			points = append(points, storedPoint{dir: dir, id: id})
		}
	}
	return points
}

// Size is a number of bytes.
type Size int64

func (s Size) String() string {
	if s >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(s)/(1<<30))
	} else if s >= 1<<20 {
		return fmt.Sprintf("%.1f MiB", float64(s)/(1<<20))
	}
	return fmt.Sprintf("%d KiB", (s+1023)>>10)
}

const howToFree = `"cordon undo --forget --all" drops the points before each workspace's last run`

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// withRemedy adds advice to the error of a full disk.
func withRemedy(err error, stateDir string) error {
	if !isFull(err) {
		return err
	}
	root := rootDir(stateDir)
	return fmt.Errorf("%w\nFree some space and try again. Undo's copies take %v in %s, and %s", err, Size(diskUse(root)), root, howToFree)
}
