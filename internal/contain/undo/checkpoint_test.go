//go:build linux

package undo

import (
	"slices"
	"strings"
	"testing"
)

// startRun saves the workspace as a run does.
func (f *fixture) startRun(id string) Run {
	f.Helper()
	r := Run{StateDir: f.state, Workspace: f.work, ID: id}
	var err error
	_, f.guard, err = begin(r, id, f.limits).Finish()
	f.check(err)
	return r
}

func TestCheckpointIsRefusedUnlessItHoldsAll(t *testing.T) {
	f := newFixture(t, "mkdir -p node_modules/dep src; noise 5M >old")
	f.limits.checkpoints = 2
	r := f.startRun("run")
	try := func(path, why string) Point {
		t.Helper()
		point, err := r.checkpoint(f.work+path, "loss", f.limits)
		if (err == nil) != (why == "") || err != nil && !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v, want %q", path, err, why)
		}
		return point
	}
	f.sh("echo 1 >src/a")
	settle() // a point also records which files were too fresh for their times to be trusted
	want := describe(f.work)
	first := try("/src", "")
	if again := try("", ""); again.ID != first.ID {
		t.Errorf("the same state is points %d and %d", first.ID, again.ID)
	}
	try("/..", "outside the workspace")
	try("/node_modules/dep", "does not keep")
	f.sh("noise 5M >new")
	try("", "no copy of new")
	f.sh("rm new; echo 2 >src/a")
	try("", "")
	f.sh("echo 3 >src/a")
	try("", "has made 2 points")

	f.check(f.ask("old"))
	f.sh("rm old")
	f.undo(first.ID)
	f.same("after undo", want, describe(f.work))
}

func TestCheckpointsLastAsLongAsTheirRun(t *testing.T) {
	f := newFixture(t, "echo 0 >a")
	f.limits.points = 2
	for run, wantFirst := range []bool{true, true, true, false} {
		f.sh("echo run >>a")
		r := f.startRun(strings.Repeat("r", run+1))
		for range 3 {
			f.sh("echo step >>a")
			_, err := r.checkpoint(f.work, "loss", f.limits)
			f.check(err)
		}
		ids, err := pointIDs(storeDir(f.state, f.work))
		if f.check(err); slices.Contains(ids, 1) != wantFirst || slices.Contains(ids, 2) != wantFirst {
			t.Errorf("after run %d the points are %v", run+1, ids)
		}
	}
}
