package undo

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
)

// Saving is a snapshot under way. The caller must call Finish or Cancel.
//
// Until Finish is called it records no point and changes nothing in the
// workspace, not even the mode of an unreadable folder, so others can look meanwhile.
type Saving struct {
	scanControl
	cancel       context.CancelFunc
	wanted, done chan struct{}
	point        Point
	guard        *Guard
	err          error
}

// scanControl lets the caller cancel a scan, hold back its changes and follow its progress.
type scanControl struct {
	ctx context.Context
	// mayChange waits until the workspace and the points may be changed, and reports whether they may.
	mayChange             func() bool
	found, copied, toCopy atomic.Int64
	// dir is the store. replacedPoint is set if the new point replaced an identical one.
	dir           string
	replacedPoint bool
}

// Progress is how far a snapshot has come. It first finds names, and then
// copies the files that have changed.
type Progress struct{ Found, Copied, ToCopy int64 }

// Begin starts to save the state of the workspace before the run. The label is stored as given.
func (r Run) Begin(label string) *Saving { return begin(r, label, defaultLimits()) }

// Snapshot is Begin and Finish, for a caller that runs nothing.
func Snapshot(stateDir, workspace, label string) (Point, error) {
	point, _, err := Run{StateDir: stateDir, Workspace: workspace}.Begin(label).Finish()
	return point, err
}

func begin(r Run, label string, limits limits) *Saving {
	s := &Saving{wanted: make(chan struct{}), done: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.mayChange = func() bool {
		select {
		case <-s.wanted:
			return true
		case <-s.ctx.Done():
			return false
		}
	}
	go func() {
		defer close(s.done)
		s.point, s.guard, s.err = s.save(r, label, limits)
		s.err = withRemedy(s.err, r.StateDir)
	}()
	return s
}

// Progress may be called from any goroutine.
func (s *Saving) Progress() Progress {
	return Progress{s.found.Load(), s.copied.Load(), s.toCopy.Load()}
}

// Finish waits for the snapshot, and records it as a point. The run must not
// start after an error, and must tell the Guard of each change.
func (s *Saving) Finish() (Point, *Guard, error) {
	defer s.cancel()
	close(s.wanted)
	<-s.done
	return s.point, s.guard, s.err
}

// Withdraw drops the point that Finish recorded, for a run that did not start
// after all. Undo would otherwise go there, and not to before the last real run.
func (s *Saving) Withdraw() error {
	if s.point.ID == 0 || s.replacedPoint {
		return nil
	}
	return ignoreMissing(os.Remove(pointFile(s.dir, s.point.ID)))
}

// Cancel returns the snapshot up. After Finish it does nothing.
func (s *Saving) Cancel() {
	s.cancel()
	<-s.done
}

func (w *scanControl) save(r Run, label string, limits limits) (Point, *Guard, error) {
	s, err := openStore(w.ctx, r.StateDir, r.Workspace, limits)
	if err != nil {
		return Point{}, nil, err
	}
	defer s.close()
	now, err := s.capture(w, nil)
	if err == nil {
		now.Label = label
		if err = now.close(); err == nil {
			err = s.putTrees(now)
		}
	}
	if !w.mayChange() {
		return Point{}, nil, w.ctx.Err() // the next snapshot can use the copies
	} else if err == nil {
		before := len(s.ids)
		err = s.add(now)
		w.dir, w.replacedPoint = s.dir, len(s.ids) == before
	}
	if err == nil && r.ID != "" {
		err = s.writeSpan(r.ID, span{Before: now.record})
	}
	if err != nil {
		s.collect() // the copies made so far belong to no point
		return Point{}, nil, fmt.Errorf("save %s: %w", s.workspace, err)
	}
	if err := s.finish(); err != nil {
		return Point{}, nil, err
	}
	s.prune(now.ID)
	return now.Point, newGuard(s, now), nil
}

// uncontrolled returns the scanControl for a scan that may change things at once.
func uncontrolled() *scanControl {
	return &scanControl{ctx: context.Background(), mayChange: func() bool { return true }}
}
