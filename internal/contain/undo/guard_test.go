//go:build linux

package undo

import (
	"io"
	"os"
	"strings"
	"testing"
)

func (f *fixture) refused(name, why string) {
	f.Helper()
	if err := f.ask(name); err == nil || !strings.Contains(err.Error(), why) {
		f.Errorf("changing %s gives %v, want %q", name, err, why)
	}
}

func TestLargeFileIsCopiedAtItsFirstChange(t *testing.T) {
	f := newFixture(t, "mkdir data; noise 5M >data/big; noise 5M >other")
	f.limits.slack = 1 << 20
	before := describe(f.work)
	first := f.snapshot()
	if f.used() > 1<<20 {
		t.Errorf("the start copied %d bytes", f.used())
	}
	f.sh("echo a >a")
	f.snapshot()
	f.check(f.ask("data"))
	f.sh("mv data moved; : >moved/big")
	s := f.open()
	f.check(s.collect())
	s.close()
	f.skips(f.undo(first.ID).Lost) // the copy serves the earlier point too
	f.same("after undo", before, describe(f.work))

	f.sh(": >other") // from outside, so nobody asks
	f.skips(f.undo(first.ID).Lost, "other")
}

func TestLargeFileChangedFromOutsideIsStillSavedFromTheRun(t *testing.T) {
	f := newFixture(t, "noise 5M >big")
	f.snapshot()
	f.sh("echo mine >>big")
	want := describe(f.work)
	f.check(f.ask("big"))
	f.sh("rm big")
	f.skips(f.undo(0).Lost, "big")
	f.same("after undo", want, describe(f.work))
}

func TestWhatDoesNotFitIsReadOnlyOrCloned(t *testing.T) {
	f := newFixture(t, "noise 5M >big; echo a >a")
	f.limits.store, f.limits.slack = 2<<20, 1<<20
	before := describe(f.work)
	real := reflink
	defer func() { reflink = real }()
	reflink = func(_, _ *os.File) error { return os.ErrInvalid }
	f.snapshot()
	f.refused("big", "--forget")
	f.check(f.ask("a"))

	reflink = func(to, from *os.File) error {
		_, err := io.Copy(to, from)
		return err
	}
	f.check(f.ask("big"))
	f.sh("rm a big")
	f.undo(0)
	f.same("after undo", before, describe(f.work))
}

func TestWorkspaceBeyondTheLimits(t *testing.T) {
	f := newFixture(t, "many flood; mkdir -p src d/d/d/d/d; echo d >d/d/d/d/d/f; echo a >src/a; for i in 1 2 3 4; do noise 3000 >src/$i; done")
	f.limits.names, f.limits.depth, f.limits.start, f.limits.slack = 20, 4, 4000, 4000
	before := describe(f.work)
	f.snapshot()
	f.skips(f.guard.ReadOnly(), "d/d/d/d/", "flood/")
	for _, name := range []string{"flood/1", "flood", "d", "d/d/d/d/d/f"} {
		f.refused(name, "undo has no copy")
	}
	settle()
	f.sh("echo n >flood/new")
	if root, _ := os.OpenRoot(f.work); !birthTime(root, "src").IsZero() {
		f.check(f.ask("flood/new"))
	}
	f.check(f.ask("src"))
	f.sh("rm -r src flood/new")
	f.skips(f.undo(0).Lost, "flood/") // for all that undo knows
	f.same("after undo", before, describe(f.work))
}
