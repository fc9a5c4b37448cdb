//go:build linux

package undo

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestSmallEditOfALargeFileTakesLittle(t *testing.T) {
	f := newFixture(t, "noise 16M >big")
	f.limits = defaultLimits()
	before := describe(f.work)
	first := f.snapshot()
	for _, edit := range []string{"printf x | dd of=big bs=1 seek=9000000 conv=notrunc", "(echo; cat big) >new; mv new big"} {
		used := f.used()
		f.sh(edit)
		if f.snapshot(); f.used()-used > 4<<20 {
			t.Errorf("%s took %d bytes", edit, f.used()-used)
		}
	}
	s := f.open()
	f.check(s.collect())
	s.close()
	f.undo(first.ID)
	f.same("after undo", before, describe(f.work))
}

func TestWorktreesShareContent(t *testing.T) {
	f := newFixture(t, "git init -q; noise 2M >big; commit one; git worktree add -q ../second")
	second := f.other("second")
	second.snapshot()
	used := f.used()
	if f.snapshot(); used < 4<<20 || f.used()-used > 100<<10 {
		t.Errorf("one worktree takes %d bytes, and two take %d", used, f.used())
	}
	second.sh("noise 2M >only")
	want := describe(second.work)
	second.snapshot()
	_, err := Forget(f.state, f.work, 1) // must not take what the other needs
	f.check(err)
	second.sh("rm big only")
	second.undo(0)
	f.same("after undo", want, describe(second.work))
}

func TestPruningKeepsWhatAnUndoRemoved(t *testing.T) {
	f := newFixture(t, "")
	f.limits.points = 4
	f.snapshot()
	f.sh("echo precious >mine")
	back := f.undo(0).WayBack
	for i := range 20 {
		f.check(os.WriteFile(f.work+"/a", fmt.Append(nil, i), 0o600))
		f.snapshot()
	}
	settle()
	for range 20 { // runs that change nothing push nothing out
		f.snapshot()
	}
	if points := f.points(); len(points) > 7 || points[0] != back || !slices.Contains(points, 21) {
		t.Errorf("the points are %v", points)
	}

	f.sh("touch -d '60 days ago' ../state/undo/*/points/*")
	f.other("other").snapshot()
	if points := f.points(); !slices.Equal(points, []int{back}) {
		t.Errorf("an abandoned workspace has the points %v", points)
	}
	f.undo(back)
	f.expect("cat mine", "precious\n")

	_, err := ForgetEverywhere(f.state)
	f.check(err)
	f.sh("! grep -r precious ../state")
}

func TestAllWorkspacesTogetherAreBounded(t *testing.T) {
	f := newFixture(t, "")
	f.limits.store, f.limits.slack = 1<<20, 10<<10
	workspaces := []*fixture{f, f.other("b"), f.other("c")}
	for i := range 18 {
		w := workspaces[i%3]
		w.sh("noise 150K >a")
		if w.snapshot(); w.guard != nil || f.used() > f.limits.store+f.limits.slack {
			t.Fatalf("after %d runs: %d bytes, and deferred = %t", i+1, f.used(), w.guard != nil)
		}
	}
	for _, w := range workspaces {
		want := describe(w.work)
		w.sh("rm a")
		w.undo(0)
		f.same("after undo", want, describe(w.work))
	}
}

func TestFullDisk(t *testing.T) {
	if os.Getenv("OWN_MOUNTS") == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^TestFullDisk$")
		cmd.Env = append(os.Environ(), "OWN_MOUNTS=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if out, err := cmd.CombinedOutput(); cmd.ProcessState == nil || strings.Contains(string(out), "no tmpfs") {
			t.Skipf("no mounts of its own: %v", err)
		} else if err != nil {
			t.Fatalf("%s", out)
		}
		return
	}
	f := newFixture(t, "mkdir ../state")
	if err := syscall.Mount("", f.state, "tmpfs", 0, "size=4m"); err != nil {
		t.Fatalf("no tmpfs: %v", err)
	}
	defer syscall.Unmount(f.state, syscall.MNT_DETACH)
	f.sh("noise 1M >a")
	f.snapshot()
	f.sh("noise 1M >a")
	before := describe(f.work)
	f.snapshot()
	f.sh("echo z >a; noise 5M >../state/filler || true")
	after := describe(f.work)

	_, runErr := Snapshot(f.state, f.work, "")
	_, undoErr := Restore(f.state, f.work, 0, false)
	for _, err := range []error{runErr, undoErr} {
		if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), howToFree) {
			t.Errorf("got %v", err)
		}
	}
	f.same("on a full disk", after, describe(f.work))

	_, err := ForgetEverywhere(f.state)
	f.check(err)
	f.sh("noise 2M >junk") // more than there is room for, which must not hold back the rest
	r, err := Restore(f.state, f.work, 0, false)
	f.check(err)
	f.skips(r.Stuck, "junk")
	f.sh("rm junk")
	f.same("after undo", before, describe(f.work))
}
