//go:build linux

package undo

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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
		"edits":             {project, "echo z >src/a; rm src/deep/b .env pipe; rmdir empty; chmod 644 run; ln -sfn run link; mkdir -p new/er; echo n >new/er/n"},
		"everything gone":   {project, "chmod -R u+rwx .; find . -mindepth 1 -delete"},
		"types swapped":     {project, "rm -r src run link pipe; echo f >src; mkdir -p run/x pipe; mkfifo link; rmdir empty; mkfifo empty"},
		"links out":         {project, "rm -r src run; ln -s ../outside src; ln -s ../outside/a run; ln -s ../outside new"},
		"links within":      {project, "rm -r src/deep; ln -s ../empty src/deep"},
		"hard link out":     {project, "rm run src/a; ln ../outside/a run; ln ../outside/a src/a"},
		"closed folders":    {project, "echo z >src/deep/b; mkdir -p n/m; echo n >n/m/f; chmod 0 n/m/f n/m n src/deep/b src/deep src; chmod 700 locked; rm -f locked/l; chmod 100 locked; chmod 0 ."},
		"hostile gitignore": {project, "rm .gitignore; mkfifo .gitignore; ln -s ../.env src/.gitignore; echo z >src/a"},
		"commits":           {repo, "git checkout -qb topic; commit three; git branch -qD old main; git tag -d v1; git stash drop -q; git remote add o https://git.example/a"},
		"history purged":    {repo, "git stash clear; git checkout -q --orphan x; commit three; git branch -qD old main; git tag -d v1; git reflog expire --expire=now --all; git gc -q --prune=now"},
		"git removed":       {repo, "rm -rf .git"},
		"git replaced":      {repo, "rm -rf .git; echo 'gitdir: ../outside' >.git"},
		"git begun":         {"echo a >a", "git init -q; commit one"},
		"stale lock":        {repo, "touch .git/index.lock"},
		"worktree inside":   {repo, "git worktree add -q inner -b inner; cd inner; commit three"},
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
			if fmt.Sprint(planned.Changes) != fmt.Sprint(r.Changes) || len(r.Left)+len(r.Lost) > 0 {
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
		(&scan{start: time.Unix(0, stampOf(info).ctime).Add(age)}).settle(&e)
		if e.settled != want {
			t.Errorf("after %v: settled = %t", age, e.settled)
		}
	}
}

func TestLargeIgnoredFoldersAreLeftAlone(t *testing.T) {
	f := newFixture(t, `git init -q; printf 'out/\n/data\n*.bin\nsmall\n' >.gitignore; many out; many data; many node_modules; mkdir small; echo s >small/s
head -c 5000 /dev/zero >big.bin; git add -f out/7`)
	f.skips(f.snapshot().Skipped, "big.bin", "data/", "node_modules/", "out/")
	f.sh("rm .gitignore; rm -r data small; echo z >out/1; echo z >out/7; echo z >out/new; echo z >big.bin; many sub/node_modules; echo n >sub/n")
	r := f.undo(0)
	f.expect("cat out/1 out/new big.bin out/7 small/s node_modules/1; ls sub; test ! -e data", "z\nz\nz\nout 7\ns\nnode_modules 1\nnode_modules\n")
	f.skips(r.Left, "big.bin", "node_modules/", "out/", "sub/node_modules/")
	f.skips(r.Lost, "data/")
}

func TestIgnoringDoesNotExposeFiles(t *testing.T) {
	f := newFixture(t, "many notes; head -c 5000 /dev/zero >thesis")
	before := describe(f.work)
	first := f.snapshot()
	f.sh("echo '*' >.gitignore")
	f.snapshot()
	f.snapshot()
	f.sh("rm -r notes thesis")
	f.undo(0)
	f.expect("cat notes/30; wc -c <thesis; echo z >notes/3", "notes 30\n5000\n")
	f.undo(first.ID)
	f.same("after undo", before, describe(f.work))
}

func TestWhatWasMovedOutOfALargeFolderStays(t *testing.T) {
	f := newFixture(t, "printf 'data\\nmore\\n' >.gitignore; many data; many more; echo a >a")
	if root, _ := os.OpenRoot(f.work); !bornBefore(root, "a", time.Now().Add(time.Hour)) {
		t.Skip("this file system records no time of birth")
	}
	settle()
	f.snapshot()
	f.sh("mv data renamed; mv more/1 one; mv a b; echo n >new")
	f.skips(f.undo(0).Left, "more/", "one", "renamed/")
	f.expect("ls; cat renamed/30", "a\nmore\none\nrenamed\ndata 30\n")
}

func TestAgentCannotBlockUndoBySize(t *testing.T) {
	f := newFixture(t, "mkdir src; echo a >a; echo b >src/b; echo z >z")
	f.limits.workspace, f.limits.file, f.limits.depth = amount{12, 1 << 20}, 1<<20, 4
	f.snapshot()
	f.sh("many flood; many src; truncate -s 1T a; mkdir -p d/d/d/d/d/d; rm z src/b")
	r := f.undo(0)
	f.expect("cat a src/b z; ls", "a\nb\nz\na\na.before-undo-2\nd\nflood\nsrc\nz\n")
	f.skips(r.Left, "d/d/d/d/", "flood/", "src/")
}

func TestTooLarge(t *testing.T) {
	f := newFixture(t, "many a")
	f.limits.workspace.names = 20
	if _, err := begin(f.state, f.work, "", f.limits).Finish(); !errors.Is(err, ErrTooLarge) {
		t.Fatalf("got %v", err)
	}
	f.expect("find ../state -type f -size +0; echo a >.gitignore", "")
	f.snapshot()
}

func TestStateInsideTheWorkspace(t *testing.T) {
	f := newFixture(t, "echo a >a")
	f.state = filepath.Join(f.work, ".state")
	f.snapshot()
	f.sh("rm a")
	f.undo(f.undo(0).Saved.ID)
	f.expect("ls -A; stat -c %a .state/undo", ".state\n700\n")
}

func TestInterruptedUndo(t *testing.T) {
	f := newFixture(t, project)
	before := describe(f.work)
	f.snapshot()
	f.sh("rm -r src; echo work >run; echo work >new; mkdir .env.d")
	after := describe(f.work)
	for steps := range 6 {
		s := f.open()
		target, err := s.choose(0)
		f.check(err)
		now, err := s.capture(unwatched(), target)
		f.check(err)
		plans, err := s.plan(target, now, &Result{})
		f.check(err)
		now.BeforeUndo = true
		f.check(s.secure(now, plans))
		plans[0].write = plans[0].write[:steps]
		f.check(errors.Join(plans[0].apply(s, now.ID), now.close()))
		s.close()

		f.undo(0)
		f.same("finished", before, describe(f.work))
		f.undo(now.ID)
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
	now, _ := s.capture(unwatched(), target)
	defer now.close()
	plans, _ := s.plan(target, now, &Result{})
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

func TestPruning(t *testing.T) {
	f := newFixture(t, "")
	f.limits.points = 4
	for i := range 20 {
		f.check(os.WriteFile(f.work+"/a", fmt.Append(nil, i), 0o600))
		f.snapshot()
	}
	points, err := List(f.state, f.work)
	f.check(err)
	s := f.open()
	s.close()
	if objects := len(s.packed); len(points) < 4 || len(points) > 6 || objects != 3*len(points) { // a file, a page and a tree
		t.Errorf("%d points, %d objects", len(points), objects)
	}
	settle()
	for range 20 { // runs that change nothing push nothing out
		f.snapshot()
	}
	f.undo(19)
	f.expect("cat a", "18")

	f.limits.store = 10_000
	for range 5 {
		f.sh("head -c 3000 /dev/urandom >a")
		f.snapshot()
	}
	f.sh("test $(cat ../state/undo/*/packs/* | wc -c) -le 11000")

	f.sh("touch -d '60 days ago' ../state/undo/*/points; mkdir ../other")
	_, err = Snapshot(f.state, f.base+"/other", "")
	f.check(err)
	if _, err := Find(f.state, f.work); !errors.Is(err, errNoPoints) {
		t.Errorf("an abandoned workspace still has points: %v", err)
	}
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
