package run_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// fixedGit makes commits the same on every machine.
var fixedGit = []string{"GIT_AUTHOR_DATE=@1000000000 +0000", "GIT_COMMITTER_DATE=@1000000000 +0000", "GIT_EDITOR=true"}

// team is a history in which the user's branches differ in protected files of
// every kind, and so does a stranger's branch, which has only been fetched.
const team = `
save() { git add -A; git commit -qm "$1"; }
lines() { seq 9 | sed "$2" >$1; }
mkdir -p .vscode src skills; lines .vscode/settings.json ''; lines .pre-commit-config.yaml ''; lines src/a ''; lines src/b ''; echo s >skills/s.md
git add -A; git commit -q --amend --reset-author -m first
lines src/a 1s/.*/main/; lines .vscode/settings.json 1s/.*/main/; save editor
git switch -qc one; lines src/b 5s/.*/one/; mkdir .husky; echo true >.husky/pre-push; chmod +x .husky/pre-push; save hooks
lines .pre-commit-config.yaml 2s/.*/one/; git rm -q .vscode/settings.json; save checks
git switch -qc two main~1; mkdir .claude; ln -s ../skills .claude/skills; echo {} >src/.mcp.json; lines src/a 9s/.*/two/; save skills
echo more >>skills/s.md; echo '# ours' >.cordon.yaml; lines .vscode/settings.json 9s/.*/two/; save more
git switch -q --detach main; lines .vscode/settings.json 5s/.*/STRANGER/; echo STRANGER >.envrc; lines src/b 1s/.*/theirs/; save theirs
mkdir .cursor; ln -s STRANGER .cursor/rules; git rm -q .pre-commit-config.yaml; save further
git update-ref refs/remotes/origin/pr HEAD; git switch -q main; lines .pre-commit-config.yaml 8s/.*/main/; save later
`

// state prints what must be the same inside and outside. A protected file whose
// new content is held differs on disk, so those are compared by the index alone.
const state = `state() {
	git show-ref --head; git symbolic-ref -q HEAD; git ls-files --stage; git status --porcelain; git stash list --format=%T
	ls -l --time-style=+ src/*; cat src/*
}
`

func randomGit(seed uint64) string {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	commit := func() string {
		return pick("main", "one", "two", "one~1", "two~1", "main~1", "origin/pr", "origin/pr~1")
	}
	script := state + "set +e\n"
	for i := range 25 {
		n := strconv.Itoa(i)
		step := pick(
			"git switch "+pick("main", "one", "two"), "git switch "+pick("main", "one", "two"), "git checkout -B b"+pick("1", "2")+" "+commit(), "git switch --detach "+commit(),
			"git merge --no-edit "+commit()+" || git merge --abort", "git rebase "+commit()+" || git rebase --abort",
			"git cherry-pick "+commit()+" || git cherry-pick --abort", "git revert --no-edit HEAD || git revert --abort",
			"git reset --hard "+commit(), "git checkout "+commit()+" -- .vscode",
			"echo "+n+" >>src/b; git commit -am "+n, "echo "+n+" >src/new"+n+"; git add -A; git commit -m "+n,
			// Without --index, a held version that was staged comes back as a proposal alone.
			"echo "+n+" >>src/a; git stash -u; git switch --detach; git stash pop --index",
			"git worktree add --detach wt "+commit()+" && git -C wt commit -a --allow-empty -m x && git -C wt tag t"+n+" && git worktree remove wt",
		)
		script += fmt.Sprintf("echo '$ %s'; { %[1]s; } >/dev/null 2>&1; echo status $?; state\n", step)
	}
	return script
}

func compareGit(t *testing.T, seed uint64) {
	script := randomGit(seed)
	prepare := func(t *testing.T, tier sandbox.Tier) *machine {
		m := newMachine(t, tier, os.Geteuid())
		m.env = append(m.env, fixedGit...)
		m.must(m.outside(team))
		return m
	}
	const afterwards = state + "set +e; state; git commit -qam outside >/dev/null; git switch -q --detach main~1; state"
	control := prepare(t, sandbox.Fallback)
	want := control.must(control.outside(script)).stdout
	want += control.must(control.outside(afterwards)).stdout
	for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
		t.Run(tier.String(), func(t *testing.T) {
			m := prepare(t, tier)
			// The stranger's content must be on disk at no point.
			const leak = "grep -rls STRANGER .vscode .envrc; readlink .cursor/rules;"
			o := m.must(m.inside(strings.Replace(script, "state() {", "state() { "+leak, 1)))
			sameLines(t, o.stdout+m.must(m.outside(afterwards)).stdout, want, o.stderr)
		})
	}
}

// sameLines reports the first difference, with the command that led to it.
func sameLines(t *testing.T, got, want, said string) {
	t.Helper()
	gotSteps, wantSteps := strings.Split(got, "\n$ "), strings.Split(want, "\n$ ")
	var before []string
	for i, step := range wantSteps {
		if i >= len(gotSteps) || gotSteps[i] != step {
			t.Fatalf("after:\n%s\ninside:\n%s\noutside:\n%s\nCordon said:\n%s", strings.Join(before, "\n"), gotSteps[min(i, len(gotSteps)-1)], step, said)
		}
		command, _, _ := strings.Cut(step, "\n")
		before = append(before, command)
	}
}

func TestRandomGitEndsAsOutside(t *testing.T) {
	t.Parallel()
	for seed := range 6 {
		if !takesTurn(seed) {
			continue
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			compareGit(t, uint64(seed))
		})
	}
}

func FuzzRandomGit(f *testing.F) {
	f.Fuzz(compareGit)
}
