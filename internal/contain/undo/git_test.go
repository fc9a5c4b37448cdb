//go:build linux

package undo

import (
	"slices"
	"strings"
	"testing"
)

const gitView = "git status --porcelain -b; git rev-parse HEAD; git log --format=%s; git fsck --no-dangling --no-progress 2>&1\n"

func TestWorktrees(t *testing.T) {
	layouts := map[string]string{
		"linked": "git init -qb other ../other; cd ../other; commit one; git worktree add -q ../work -b mine; cd ../work\n",
		"main":   "git init -qb mine; commit one; git worktree add -q ../other -b other\n",
	}
	agents := map[string]string{
		"commits": "commit bad; git stash drop -q stash@{1}; git checkout -qb junk; git branch -qD old; git remote add o https://git.example/a; echo x >one; git stash -q",
		"packs":   "commit bad; git branch -qD old; git gc -q",
		"pointer": "test -d .git || rm .git; rm one",
	}
	for layout, setup := range layouts {
		for agent, script := range agents {
			t.Run(layout+" "+agent, func(t *testing.T) {
				t.Parallel()
				f := newFixture(t, setup+"git branch old; git pack-refs --all; echo s >one; git stash push -qm kept; echo staged >two; git add two")
				mine := f.sh(gitView)
				f.snapshot()
				const theirView = "cd ../other; " + gitView + "git rev-parse side other; git config branch.other.remote"
				f.sh("cd ../other; git checkout -qb side; commit side; git checkout -q other; commit theirs; git config branch.other.remote up; echo t >one; git stash push -qm theirs; echo new >new; git add new")
				theirs := f.sh(theirView)
				f.sh(script)
				r := f.undo(0)
				f.expect(gitView, mine)
				f.expect(theirView, theirs)
				f.expect("git branch --format='%(refname:short)'; git stash list --format=%s; git remote", "mine\nold\nother\nside\nOn other: theirs\nOn mine: kept\n")
				f.undo(r.Saved.ID)
				f.expect(theirView, theirs)
			})
		}
		t.Run(layout+" wrecked", func(t *testing.T) {
			f := newFixture(t, setup+"commit two; cd ../other; commit three")
			const both = gitView + "cd ../other; " + gitView
			want := f.sh(both)
			f.snapshot()
			f.sh(`common=$(git rev-parse --git-common-dir); rm -rf "$common"/* .git`)
			f.undo(0)
			f.expect(both, want)
		})
	}
}

func TestSubmodule(t *testing.T) {
	f := newFixture(t, "git init -q ../lib; (cd ../lib; commit one); git init -q; git -c protocol.file.allow=always submodule -q add ../lib sub")
	f.work += "/sub"
	want := f.sh(gitView)
	f.snapshot()
	f.sh("commit two")
	f.undo(0)
	f.expect(gitView, want)
}

func TestForgedPointerReachesNoOtherRepository(t *testing.T) {
	f := newFixture(t, "git init -q ../other; cd ../other; commit one; git worktree add -q ../third")
	for _, pointer := range []string{"../other/.git", "../other/.git/worktrees/third"} {
		f.sh("echo 'gitdir: " + pointer + "' >.git")
		f.snapshot()
		f.sh("cd ../third; commit more$(ls | wc -l); git branch b$(ls | wc -l)")
		want := describe(f.base + "/other")
		f.undo(0)
		f.same(pointer, want, describe(f.base+"/other"))
	}
}

func TestSubfolderOfARepository(t *testing.T) {
	for layout, setup := range map[string]string{
		"main":   "git init -qb main\n",
		"linked": "git init -qb other ../other; (cd ../other; commit zero; git worktree add -q ../work -b main)\n",
	} {
		t.Run(layout, func(t *testing.T) {
			f := newFixture(t, setup+"many app/node_modules; echo a >app/a; git add app/a app/node_modules/1; git commit -qm one; git branch old; echo mine >beside")
			f.work += "/app"
			const view = gitView + "git branch; cat a node_modules/1"
			want := f.sh(view)
			f.snapshot()
			f.sh("git branch -qD old; git rm -q a node_modules/1; git commit -q --amend --allow-empty -m wiped; git reflog expire --expire=now --all; git gc -q --prune=now; echo later >../beside")
			if f.sh(gitView) == want {
				t.Fatal("git's state was not damaged")
			}
			release, err := Hold(f.state, f.other("work/sibling").work)
			f.check(err)
			if _, err := Restore(f.state, f.work, 0, false); err == nil {
				t.Error("undo went ahead during a run that shares the branch")
			}
			release()
			f.undo(0)
			f.expect(view, want)
			f.expect("cat ../beside", "later\n")
		})
	}
}

// No run can change it, so no undo should.
func TestRepositoryOfTheHomeFolderIsNotRestored(t *testing.T) {
	f := newFixture(t, "git init -q; commit one; mkdir app")
	t.Setenv("HOME", f.work)
	f.work += "/app"
	f.snapshot()
	f.sh("git branch mine")
	f.undo(0)
	f.sh("git rev-parse -q --verify mine")
}

func TestIndexAgreesWithGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		f := newFixture(t, "git init -q --object-format="+format+"; many a/b; many "+strings.Repeat("c", 200)+"; git add -A; touch z later; git add z; git add -N later")
		for _, version := range []string{"3", "4"} {
			want := strings.Fields(f.sh("git update-index --index-version " + version + "; git ls-files"))
			if got := findRepository(f.work).tracked(); !slices.Equal(got, want) {
				t.Errorf("%s, version %s: got %q", format, version, got)
			}
		}
	}
}

func FuzzPage(f *testing.F) {
	f.Add(appendPage(nil, []*entry{{path: "a", link: "b"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if page, err := decodePage(data); err == nil {
			if again, err := decodePage(appendPage(nil, page)); err != nil || !slices.Equal(appendPage(nil, again), appendPage(nil, page)) {
				t.Errorf("a tree does not survive being stored: %v", err)
			}
		}
	})
}
