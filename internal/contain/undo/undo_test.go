//go:build linux

package undo

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const project = `mkdir -p src/deep empty locked ../outside; echo a >src/a; echo b >src/deep/b; echo x >run; chmod 755 run; ln -s src/a link; mkfifo pipe
echo key >.env; echo .env >.gitignore; echo l >locked/l; chmod 0 locked/l; chmod 500 locked; echo mine >../outside/a; echo odd >"$(printf -- '-\n\377 ')"
`

const repo = "git init -qb main; commit one; git branch old; git tag v1; echo s >one; git stash -q; echo staged >two; git add two; echo dirty >one\n"

func TestUndoAndRedo(t *testing.T) {
	for name, c := range map[string]struct{ before, agent string }{
		"edits":           {project, "echo z >src/a; rm src/deep/b .env pipe; rmdir empty; chmod 644 run; ln -sfn run link; mkdir -p new/er; echo n >new/er/n"},
		"everything gone": {project, "chmod -R u+rwx .; find . -mindepth 1 -delete"},
		"types swapped":   {project, "rm -r src run link pipe; echo f >src; mkdir -p run/x pipe; mkfifo link; rmdir empty; mkfifo empty"},
		"links out":       {project, "rm -r src run; ln -s ../outside src; ln -s ../outside/a run; ln -s ../outside new"},
		"links within":    {project, "rm -r src/deep; ln -s ../empty src/deep"},
		"hard link out":   {project, "rm run src/a; ln ../outside/a run; ln ../outside/a src/a"},
		"closed folders":  {project, "echo z >src/deep/b; mkdir -p n/m; echo n >n/m/f; chmod 0 n/m/f n/m n src/deep/b src/deep src; chmod 700 locked; rm -f locked/l; chmod 100 locked; chmod 0 ."},
		"new cache":       {project, "mkdir -p src/__pycache__; echo planted >src/__pycache__/a.pyc"},
		"commits":         {repo, "git checkout -qb topic; commit three; git branch -qD old main; git tag -d v1; git stash drop -q; git remote add o https://git.example/a"},
		"history purged":  {repo, "git stash clear; git checkout -q --orphan x; commit three; git branch -qD old main; git tag -d v1; git reflog expire --expire=now --all; git gc -q --prune=now"},
		"git removed":     {repo, "rm -rf .git"},
		"git replaced":    {repo, "rm -rf .git; echo 'gitdir: ../outside' >.git"},
		"git begun":       {"echo a >a", "git init -q; commit one"},
		"stale lock":      {repo, "touch .git/index.lock"},
		"worktree inside": {repo, "git worktree add -q inner -b inner; cd inner; commit three"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, c.before)
			before, outside := describe(f.work), describe(f.base+"/outside")
			f.snapshot()
			settle()
			f.snapshot() // so that the next comes from the cache
			f.snapshot()
			f.same("after a snapshot", before, describe(f.work))
			f.sh(c.agent)
			after := describe(f.work)
			if maps.Equal(before, after) {
				t.Fatal("the agent changed nothing")
			}
			planned, err := Restore(f.state, f.work, 0, true)
			f.check(err)
			f.same("after a dry run", after, describe(f.work))

			r := f.undo(0)
			f.same("after undo", before, describe(f.work))
			if fmt.Sprint(planned.Changes) != fmt.Sprint(r.Changes) || len(r.Left) > 0 || !r.Complete() {
				t.Errorf("planned %v, but did %+v", planned.Changes, r)
			}
			if again := f.undo(0); len(again.Changes) > 0 || again.Saved.ID != 0 {
				t.Errorf("a second undo did %+v", again)
			}
			f.undo(r.Saved.ID)
			f.same("after redo", after, describe(f.work))
			f.same("outside", outside, describe(f.base+"/outside"))
		})
	}
}

func TestRunsNothingFromTheWorkspace(t *testing.T) {
	f := newFixture(t, repo+`git config core.fsmonitor "touch $HOME/ran; false"`)
	f.snapshot()
	f.sh("rm one")
	f.undo(0)
	f.sh("test ! -e ../ran; git status >/dev/null; test -e ../ran")
}

func TestEditThatKeepsSizeAndTime(t *testing.T) {
	f := newFixture(t, "")
	file := filepath.Join(f.work, "a")
	write := func(i int) {
		f.check(os.WriteFile(file, fmt.Append(nil, i%10), 0o600))
		f.check(os.Chtimes(file, time.Unix(1, 0), time.Unix(1, 0)))
	}
	for i := range 6 {
		write(i)
		if i%2 == 0 {
			settle()
		}
		f.snapshot()
		write(i + 1)
		f.snapshot()
		write(i + 2)
		f.undo(0)
		f.expect("cat a", fmt.Sprint(i+1))
	}
}

func TestFreshStampIsNotTrusted(t *testing.T) {
	f := newFixture(t, "echo a >a")
	info, err := os.Lstat(f.work + "/a")
	f.check(err)
	for age, want := range map[time.Duration]bool{time.Millisecond: false, time.Minute: true} {
		var e entry
		e.setInfo(info)
		(&scan{start: time.Unix(0, stampOf(info).ctime).Add(age)}).markStable(&e)
		if e.stable != want {
			t.Errorf("after %v: stable = %t", age, e.stable)
		}
	}
}

func TestWhatGitIgnoresIsKept(t *testing.T) {
	f := newFixture(t, `git init -q; echo '*' >.gitignore; truncate -s 33M dev.sqlite; echo tiny >zz.local; mkdir notes build target; echo b >build/b; echo t >target/t
seq 501 | (cd notes; split -l1); seq 1100 | sed 's|.*|p&/__pycache__|' | xargs mkdir -p`)
	f.limits = defaultLimits()
	before := describe(f.work)
	f.snapshot()
	f.sh(": >dev.sqlite; rm -r notes zz.local build target")
	if r := f.undo(0); !r.Complete() || len(r.Left) != 1100 {
		t.Errorf("lost %v, and left %d", r.Lost, len(r.Left))
	}
	f.same("after undo", before, describe(f.work))
}

func TestCachesAreLeftAlone(t *testing.T) {
	f := newFixture(t, "git init -q; many node_modules; many target; many .venv; touch target/CACHEDIR.TAG .venv/pyvenv.cfg; git add node_modules/7")
	f.snapshot()
	f.sh("echo z >node_modules/1; echo z >node_modules/7; many sub/node_modules; echo n >sub/n")
	r := f.undo(0)
	f.expect("cat node_modules/1 node_modules/7; ls sub", "z\nnode_modules 7\nnode_modules\n")
	f.skips(r.Left, ".venv/", "node_modules/", "sub/node_modules/", "target/")
	f.skips(r.Lost)
	f.sh("rm -r target")
	f.skips(f.undo(0).Lost, "target/")
}

func TestMarkingAsACacheDoesNotExposeFiles(t *testing.T) {
	f := newFixture(t, "many env")
	f.snapshot()
	f.sh("touch env/pyvenv.cfg")
	f.snapshot()
	f.snapshot()
	f.sh("rm -r env")
	f.undo(0)
	f.expect("cat env/30", "env 30\n")
}

func TestWhatWasMovedOutOfACacheStays(t *testing.T) {
	f := newFixture(t, "many .tox; many node_modules; echo a >a")
	if root, _ := os.OpenRoot(f.work); birthTime(root, "a").IsZero() {
		t.Skip("this file system records no time of birth")
	}
	settle()
	f.snapshot()
	f.sh("mv .tox renamed; mv node_modules/1 one; mv a b; echo n >new")
	f.skips(f.undo(0).Stuck, "one", "renamed/")
	f.expect("ls; cat renamed/30", "a\nnode_modules\none\nrenamed\n.tox 30\n")
}

func TestAgentCannotBlockUndoBySize(t *testing.T) {
	f := newFixture(t, "mkdir src; echo a >a; echo b >src/b; echo z >z")
	f.limits.names, f.limits.depth = 12, 4
	f.snapshot()
	f.sh("many flood; many src; truncate -s 1T a; mkdir -p d/d/d/d/d/d; rm z src/b")
	r := f.undo(0)
	f.expect("cat a src/b z; ls", "a\nb\nz\na\na.before-undo-2\nd\nflood\nsrc\nz\n")
	f.skips(r.Stuck, "d/d/d/d/", "flood/", "src/")
}

func TestFindKeepsToTheProject(t *testing.T) {
	for name, c := range map[string]struct {
		setup string
		found bool
	}{
		"a subfolder of a checkout": {"git init -q; mkdir -p a/b", true},
		"no checkout":               {"mkdir -p a/b", false},
		"a checkout of its own":     {"git init -q; mkdir -p a/b; git init -q a", false},
		"a project of a repository": {"git init -q; mkdir -p a/b; touch a/go.mod", false},
	} {
		f := newFixture(t, c.setup)
		f.snapshot()
		if got, err := Find(f.state, f.work+"/a/b"); (got == f.work) != c.found || err != nil && !strings.HasSuffix(err.Error(), f.work+", run this there") {
			t.Errorf("%s: found %q, %v", name, got, err)
		}
	}
}

func TestStateInsideTheWorkspace(t *testing.T) {
	f := newFixture(t, "echo a >a")
	f.state = filepath.Join(f.work, ".state")
	f.snapshot()
	f.sh("rm a")
	f.undo(f.undo(0).Saved.ID)
	f.expect("ls -A; stat -c %a .state/undo", ".state\n700\n")
}

func TestKilledUndo(t *testing.T) {
	f := newFixture(t, project)
	before := describe(f.work)
	first := f.snapshot()
	f.sh("echo second >run")
	f.snapshot()
	f.sh("rm -r src; echo work >run; echo work >new; mkdir .env.d")
	after := describe(f.work)
	for steps := range 6 {
		if !f.killedUndo(first.ID, steps) {
			t.Fatalf("the undo took only %d steps", steps)
		}
		f.killedUndo(0, 0)
		r := f.undo(0) // not to the last run, but where the killed one was going
		f.same("finished", before, describe(f.work))
		f.undo(r.WayBack)
		f.same("taken back", after, describe(f.work))
	}
}

func TestEditDuringUndoSurvives(t *testing.T) {
	f := newFixture(t, "echo a >a; echo b >b")
	f.snapshot()
	f.sh("echo z >a; echo z >new; rm b")
	s := f.open()
	defer s.close()
	target, _ := s.choose(0)
	now, _ := s.capture(uncontrolled(), target)
	defer now.close()
	plans, _ := s.plan(target, now, nil, &Result{})
	f.sh("for f in a b new; do echo late >$f; done")
	if err := plans[0].apply(s, 2); !errors.Is(err, errChanged) {
		t.Errorf("got %v", err)
	}
	f.expect("cat *; ls -A", "late\nlate\nlate\na\nb\nnew\n")
}

func TestDamagedCopies(t *testing.T) {
	f := newFixture(t, "echo precious >a; echo b >b")
	f.snapshot()
	f.sh("echo changed >a; echo work >b")
	settle()
	f.snapshot()
	f.sh("LC_ALL=C sed -i 's/precious$/PRECIOUS/; s/work$/WORK/' ../state/undo/*/packs/*")
	r := f.undo(1)
	f.skips(r.Lost, "a")
	f.expect("cat a b", "changed\nb\n")
	f.undo(r.Saved.ID)
	f.expect("cat b", "work\n")
}

func TestConcurrentRuns(t *testing.T) {
	f := newFixture(t, project)
	before := describe(f.work)
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			if _, err := Snapshot(f.state, f.work, ""); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	release, err := Hold(f.state, f.work)
	f.check(err)
	f.sh("rm -r src")
	if _, err := Restore(f.state, f.work, 0, false); err == nil {
		t.Error("undo went ahead during a run")
	}
	release()
	f.undo(0)
	f.same("after undo", before, describe(f.work))
}

// While an agent swaps names, no snapshot may hang, or store a hidden file under another name.
func TestSwapsDuringSnapshot(t *testing.T) {
	f := newFixture(t, "mkdir hidden dir; echo secret >hidden/f; echo plain >dir/f; echo plain >file; ln -s hidden l1; ln -s hidden/f l2; mkfifo p1 p2")
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			for _, pair := range [][2]string{{"dir", "l1"}, {"file", "l2"}, {"dir", "p1"}, {"file", "p2"}} {
				for range 2 {
					unix.Renameat2(unix.AT_FDCWD, f.work+"/"+pair[0], unix.AT_FDCWD, f.work+"/"+pair[1], unix.RENAME_EXCHANGE)
				}
			}
			select {
			case <-stop:
				return
			default:
			}
		}
	}()
	defer func() { close(stop); <-stopped }()
	for range 200 {
		f.snapshot()
		s := f.open()
		for _, e := range s.newest().files.entries {
			if e.path != "hidden/f" && s.text(e) == "secret\n" {
				t.Errorf("%s was stored with the hidden file's content", e.path)
			}
		}
		s.close()
	}
}

func BenchmarkSnapshot(b *testing.B) {
	for _, folders := range []int{3, 30} {
		b.Run(fmt.Sprint(folders*30, " files"), func(b *testing.B) {
			f := newFixture(b, fmt.Sprintf("git init -q; git config gc.auto 0; for d in $(seq %d); do many d$d; done; commit one", folders))
			f.limits = defaultLimits()
			f.snapshot()
			settle()
			f.snapshot()
			for b.Loop() {
				f.snapshot()
			}
		})
	}
}
