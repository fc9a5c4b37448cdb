package undo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// ErrRunNotKept means that a run's copies are gone, or that it never had any.
var ErrRunNotKept = errors.New("undo has no copy of the workspace from before that run: it was read-only, or its point has been dropped")

// span is a workspace before and after one run. Its end is no point, since an
// undo never goes there. It lasts for as long as a point holds its start.
type span struct {
	Before record
	After  *record // nil unless the run has ended in good order
}

func spansDir(dir string) string      { return filepath.Join(dir, "spans") }
func spanFile(dir, run string) string { return filepath.Join(spansDir(dir), filepath.Base(run)) }

func readSpan(dir, run string) (sp span, err error) {
	data, err := os.ReadFile(spanFile(dir, run))
	if errors.Is(err, fs.ErrNotExist) {
		return sp, ErrRunNotKept
	} else if err == nil {
		err = json.Unmarshal(data, &sp)
	}
	return sp, err
}

func (s *store) writeSpan(run string, sp span) error {
	data, err := json.Marshal(sp)
	if err = errors.Join(err, os.MkdirAll(spansDir(s.dir), 0o700)); err != nil {
		return err
	}
	return s.write(spanFile(s.dir, run), data, false)
}

// records returns those of a store's points that can be read, in order.
func records(dir string) (all []record) {
	ids, _ := pointIDs(dir)
	for _, id := range ids {
		if r, err := readRecord(dir, id); err == nil {
			all = append(all, r)
		}
	}
	return all
}

// start returns the point that holds the span's start, or 0. It goes by content,
// since a later run from the same state replaces a point.
func (sp span) start(points []record) int {
	i := slices.IndexFunc(points, func(r record) bool {
		return r.ID >= sp.Before.ID && r.Files == sp.Before.Files && r.Git == sp.Before.Git
	})
	if i < 0 {
		return 0
	}
	return points[i].ID
}

// liveSpans removes the spans whose points are gone, and returns the ends of the others.
func liveSpans(dir string) (ends []record) {
	files, _ := os.ReadDir(spansDir(dir))
	points := records(dir)
	for _, file := range files {
		if sp, err := readSpan(dir, file.Name()); err != nil || sp.start(points) == 0 {
			os.Remove(spanFile(dir, file.Name()))
		} else if sp.After != nil {
			ends = append(ends, *sp.After)
		}
	}
	return ends
}

// A Run names the copies of one run, which [Run.Begin] starts.
type Run struct{ StateDir, Workspace, ID string }

// Point returns the point from before the run, for [Restore].
func (r Run) Point() (int, error) {
	workspace, err := resolve(r.Workspace)
	if err != nil {
		return 0, err
	}
	dir := storeDir(r.StateDir, workspace)
	sp, err := readSpan(dir, r.ID)
	if err != nil {
		return 0, err
	} else if id := sp.start(records(dir)); id != 0 {
		return id, nil
	}
	return 0, ErrRunNotKept
}

// End saves what the run has left, so that later edits do not count as its own, and returns what it changed.
func (r Run) End() (Difference, error) {
	return r.compare(func(s *store, sp *span) (*state, error) {
		now, err := s.glance()
		if err == nil {
			err = s.putTrees(now)
		}
		if err != nil {
			return nil, err
		}
		sp.After = &now.record
		return now, s.writeSpan(r.ID, *sp)
	}, nil)
}

// Changes returns what the run changed, with the content of the files that read, if it is not nil, picks.
// For a run that did not end, it compares with the next point, or else with the present.
func (r Run) Changes(read func(File) bool) (Difference, error) {
	return r.compare(func(s *store, sp *span) (*state, error) {
		if sp.After != nil {
			return s.loadRecord(*sp.After)
		}
		for _, next := range records(s.dir) {
			if next.ID > sp.Before.ID && !next.MidRun {
				return s.loadRecord(next)
			}
		}
		return s.glance()
	}, read)
}

func (r Run) compare(end func(*store, *span) (*state, error), read func(File) bool) (d Difference, err error) {
	if _, err := r.Point(); err != nil {
		return d, err
	}
	s, err := openStore(context.Background(), r.StateDir, r.Workspace, defaultLimits())
	if err != nil {
		return d, err
	}
	defer s.close()
	sp, err := readSpan(s.dir, r.ID)
	if err != nil {
		return d, err
	}
	before, err := s.loadRecord(sp.Before)
	if err != nil {
		return d, fmt.Errorf("read the state before the run: %w", err)
	}
	after, err := end(s, &sp)
	if err != nil {
		return d, withRemedy(fmt.Errorf("find the state after the run: %w", err), r.StateDir)
	}
	return s.difference(before, after, read), nil
}

// glance captures the present for a comparison, which has no use for copies of large files.
func (s *store) glance() (*state, error) {
	s.limits.file = maxCompared
	now, err := s.capture(uncontrolled(), nil)
	if err != nil {
		return nil, err
	}
	return now, now.close()
}
