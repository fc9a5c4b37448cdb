//go:build linux

package undo

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
)

func (f *fixture) beginRun(id string) Run {
	f.Helper()
	r := Run{f.state, f.work, id}
	_, _, err := r.Begin("run").Finish()
	f.check(err)
	return r
}

func (f *fixture) expectChanges(r Run, want string) {
	f.Helper()
	d, err := r.Changes(func(File) bool { return true })
	f.check(err)
	var got []string
	for _, file := range d.Files {
		sides := [2]string{"-", "-"}
		for i, v := range []*Version{file.Before, file.After} {
			if v != nil {
				sides[i] = fmt.Sprintf("%s=%s%s", v.Path, strings.TrimSpace(string(v.Content)), v.Missing)
			}
		}
		got = append(got, sides[0]+">"+sides[1])
	}
	if strings.Join(got, " ") != want {
		f.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestARunsChangesOutlastLaterOnes(t *testing.T) {
	f := newFixture(t, "echo 1 >edited; echo 2 >gone; echo 3 >old; echo 4 >touched; noise 5000000 >big; noise 5000000 >still; mkdir dir; echo 5 >dir/x")
	first := f.beginRun("first")
	f.sh("echo 6 >edited; rm -r gone dir; mv old new; touch touched; echo >>big; echo 7 >dir; many node_modules")
	_, err := first.End()
	f.check(err)
	const want = "big=too large to compare>big=too large to compare ->dir=7 dir/x=5>- edited=1>edited=6 gone=2>- old=>new="
	f.expectChanges(first, want)

	f.sh("echo 8 >edited")
	second := f.beginRun("second")
	s := f.open()
	f.check(s.collect())
	s.close()
	f.expectChanges(first, want)

	id, err := first.Point()
	f.check(err)
	_, err = Forget(f.state, f.work, id)
	f.check(err)
	if _, err := first.Changes(nil); !errors.Is(err, ErrRunNotKept) {
		t.Errorf("after its point was forgotten: %v", err)
	}
	f.expectChanges(second, "")
	f.expect("ls ../state/undo/*/spans", "second\n")
}

func TestARunWithoutAnEndStopsAtTheNext(t *testing.T) {
	f := newFixture(t, "echo 1 >a")
	settle()
	idle, killed := f.beginRun("idle"), f.beginRun("killed") // they may share a point
	f.sh("echo 2 >a")
	f.expectChanges(killed, "a=1>a=2")
	f.beginRun("next")
	f.sh("echo 3 >a")
	f.expectChanges(killed, "a=1>a=2")
	f.expectChanges(idle, "")
}

func TestUndoOfSomePaths(t *testing.T) {
	const before = "git init -q; mkdir -p d/e gone/deep; echo 1 >d/e/a; echo 2 >d/b; echo 3 >gone/deep/c; echo 4 >gone/other; echo 5 >old; echo 6 >db; echo 7 >db-wal; many node_modules; commit first"
	const run = "echo x >d/e/a; echo y >d/b; chmod 700 d; rm -r gone; mv old new; mkdir -p n/m; echo z >n/m/f; echo w >n/g; echo v >db; rm db-wal; echo u >node_modules/extra; commit second"
	for path, restored := range map[string][]string{
		"d/e/a":       {"d/e/a"},
		"d/":          {"d", "d/e/a", "d/b"},
		"gone/deep/c": {"gone", "gone/deep", "gone/deep/c"},
		"new":         {"new", "old"},
		"n/m/f":       {"n/m/f"},
		"n":           {"n", "n/m", "n/m/f", "n/g"},
		"db":          {"db", "db-wal"},
		"first":       nil,
	} {
		t.Run(path, func(t *testing.T) {
			f := newFixture(t, before)
			then := describe(f.work)
			f.snapshot()
			f.sh(run)
			now := describe(f.work)
			want := maps.Clone(now)
			for _, name := range restored {
				want[name] = then[name]
			}
			r, err := Restore(f.state, f.work, 0, false, path)
			f.check(err)
			if f.same("after the undo", want, describe(f.work)); !r.Complete() {
				t.Errorf("%+v", r)
			}
			if restored != nil {
				f.undo(r.WayBack)
				f.same("after the way back", now, describe(f.work))
			}
		})
	}
}

func TestUndoOfSomePathsSparesGitAndWhatIsOutside(t *testing.T) {
	f := newFixture(t, "git init -q; commit first; mkdir d ../outside; echo 1 >d/a; echo theirs >../outside/a; many node_modules")
	f.snapshot()
	f.sh("git add d; git commit -qm second; rm -r d; ln -s ../outside d; git init -q sub; echo 2 >sub/b; echo 3 >node_modules/1")
	for path, why := range map[string]string{".git/HEAD": "as a whole", "../outside": "outside", "none": "does not exist", "node_modules/1": "no copy"} {
		if _, err := Restore(f.state, f.work, 0, false, path); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: %v", path, err)
		}
	}
	_, err := Restore(f.state, f.work, 0, false, "d/a")
	f.check(err)
	f.expect("cat d/a ../outside/a; test ! -L d", "1\ntheirs\n")
	_, err = Restore(f.state, f.work, 0, false, ".")
	f.check(err)
	f.expect("git log --format=%s; ls -A sub; cat node_modules/1", "second\nfirst\n.git\n3\n")
}
