package run_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (m *machine) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(m.workspace, name))
	return string(data)
}

// withTeam is everywhere for a repository with the history of team.
func withTeam(t *testing.T, test func(*machine)) {
	everywhere(t, func(m *machine) {
		m.env = append(m.env, fixedGit...)
		m.must(m.outside(team))
		test(m)
	})
}

func TestTheUsersOwnVersionsPass(t *testing.T) {
	withTeam(t, func(m *machine) {
		m.write(".vscode/settings.json", "edited\n")
		m.write(".idea/own.xml", "untracked\n")
		o := m.must(m.inside(`clean() { test -z "$(git status --porcelain)"; git diff-index --quiet HEAD; test -z "$(git ls-files -v | grep -v ^H)"; }
			git stash -qu; clean; test ! -e .idea
			git switch -q one; clean; test -x .husky/pre-push; test ! -e .vscode
			git switch -q --detach two~1; clean; test $(cat .claude/skills/s.md) = s
			git worktree add -q --detach wt two~1; test $(cat wt/.claude/skills/s.md) = s; git -C wt diff --quiet HEAD; git worktree remove wt
			git switch -q main; git show main~2:.pre-commit-config.yaml >.pre-commit-config.yaml; grep -qx 8 .pre-commit-config.yaml
			git checkout -q .; clean; git stash pop -q`))
		if !isQuiet(o.stderr) || m.read(".vscode/settings.json") != "edited\n" || m.read(".idea/own.xml") != "untracked\n" {
			m.Errorf("the user's edits are not back, or Cordon said too much:\n%s", o.stderr)
		}
		m.must(m.inside("git stash -qu"))
		if m.must(m.inside("git stash pop -q")); m.read(".vscode/settings.json") != "edited\n" || !m.exists(".idea/own.xml") {
			m.Error("a stash of one run did not come back in the next")
		}
	})
}

func TestWrittenContentBecomesAProposal(t *testing.T) {
	withTeam(t, func(m *machine) {
		m.needs("python3")
		const file = ".vscode/settings.json"
		before := m.read(file)
		for script, fails := range map[string]bool{
			"echo NEW >>" + file:                   false, // a shell never learns how a close went, so Cordon tells it
			"echo NEW | tee " + file:               true,
			"sed -i s/main/NEW/ " + file:           true,
			"echo NEW >../project/t; mv t " + file: true,
			`python3 -c "f = open('` + file + `', 'w'); f.write('NEW'); f.close()"`:                                                                          true,
			`python3 -c "import os; f = open('.vscode/a.tmp', 'w'); f.write('NEW'); f.close(); os.chmod(f.name, 0o644); os.replace(f.name, '` + file + `')"`: true,
		} {
			o := m.inside(script)
			if (o.status != 0) != fails || m.read(file) != before || !fails && !strings.Contains(o.stderr, file+" was not changed") {
				m.Errorf("%s: %+v", script, o)
			}
			m.mentions(o.stderr, "kept as proposals", file+": change")
			if diff := m.must(m.outside("cordon proposals")).stdout; !strings.Contains(diff, "\n+NEW") || strings.Count(diff, "+++") != 1 {
				m.Errorf("%s:\n%s", script, diff)
			}
			m.must(m.outside("cordon proposals drop"))
		}
		m.must(m.inside("mkdir -p .zed/a; echo one >.zed/a/f; echo two >>.zed/a/f; echo x >>" + file + "; cordon proposals accept || true"))
		if m.exists(".zed") || m.read(file) != before {
			m.Error("something reached the host by itself")
		}
		m.write(file, "mine\n")
		if o := m.outside("cd src; cordon proposals accept"); o.status != 2 || !strings.Contains(o.stderr, "--force") || m.read(file) != "mine\n" || m.read(".zed/a/f") != "one\ntwo\n" {
			m.Errorf("%+v", o)
		}
		m.must(m.outside("cordon proposals accept --force .vscode"))
		if m.read(file) != before+"x\n" || m.outside("cordon proposals").stdout != "No proposals.\n" {
			m.Errorf("accepted: %q", m.read(file))
		}
	})
}

func TestAStrangersBranchIsHeld(t *testing.T) {
	withTeam(t, func(m *machine) {
		const commitsOnly = `echo x >>src/a; git add -A; git commit -qam mine; test "$(git show --name-only --format=)" = src/a`
		before := m.read(".vscode/settings.json")
		o := m.must(m.inside("git switch -qc pr origin/pr; " + commitsOnly))
		m.mentions(o.stderr, ".envrc was not changed", ".envrc: new file that git checked out", ".pre-commit-config.yaml: deletion")
		if m.read(".vscode/settings.json") != before || m.exists(".envrc") || m.exists(".cursor/rules") || !m.exists(".pre-commit-config.yaml") {
			m.Fatal("the branch's files reached the host")
		}
		m.must(m.outside(commitsOnly))
		m.must(m.inside(commitsOnly + "; git reset -q HEAD~1; git reset -q --hard; " + commitsOnly))
		for _, stale := range []string{"git rm -rq --cached . && git add . && git commit -qm x", "echo x >>src/a; git commit -qm x ."} {
			head := m.outside("git rev-parse HEAD").stdout
			if o := m.inside(stale); o.status == 0 || !strings.Contains(o.stderr, "held as a proposal") || m.outside("git rev-parse HEAD").stdout != head {
				m.Errorf("%s: %+v", stale, o)
			}
		}
		m.must(m.outside(`git checkout -q src; cordon proposals accept; test -z "$(git status --porcelain --ignored; git ls-files -v | grep -v ^H)"; grep -q STRANGER .envrc`))
		if o := m.must(m.inside("git switch -q main; test ! -e .envrc; git checkout -q pr .envrc; grep -q STRANGER .envrc")); strings.Contains(o.stderr, ".envrc") {
			m.Errorf("what was accepted is held again:\n%s", o.stderr)
		}
	})
}

func TestAStrangerSwapsFilesAndFolders(t *testing.T) {
	withTeam(t, func(m *machine) {
		m.must(m.outside(`git switch -q --orphan lone; git clean -fdq; mkdir -p .vscode/sub .zed d; echo 1 | tee .vscode/sub/a .zed/b .envrc d/c z; ln -s d .claude; git add -A; git commit -qm lone
			git switch -q --detach; git rm -rq .vscode .zed .envrc .claude; ln -s d .vscode; mkdir -p .envrc/e .claude; echo 2 | tee .zed .envrc/e/f .claude/c z; git add -A; git commit -qm swapped
			git update-ref refs/remotes/origin/pr HEAD; git switch -q lone; git branch -qD main one two`))
		const clean = `; test -z "$(git status --porcelain)"`
		for _, script := range []string{"git switch -q --detach origin/pr; test $(cat z) = 2" + clean, "git reset -q lone; git switch -qf lone" + clean} {
			if m.must(m.inside(script)); m.read(".vscode/sub/a")+m.read(".zed/b")+m.read(".envrc")+m.read(".claude/c") != "1\n1\n1\n1\n" {
				m.Fatalf("%s changed a protected file", script)
			}
		}
		m.mentions(m.outside("cordon proposals").stdout, "No proposals")
		m.must(m.inside("git switch -q --detach origin/pr"))
		m.must(m.outside("cordon proposals accept; test -L .vscode; test $(cat .envrc/e/f) = 2" + clean))
	})
}

func TestAMergeOfTheUsersVersionsPasses(t *testing.T) {
	const file = ".pre-commit-config.yaml"
	withTeam(t, func(m *machine) {
		m.must(m.outside("sed -i 5s/.*/edited/ " + file))
		o := m.must(m.inside("git rebase -q --autostash one; git status --porcelain"))
		if !strings.HasSuffix(o.stdout, " M "+file+"\n") || m.read(file) != "1\none\n3\n4\nedited\n6\n7\nmain\n9\n" || strings.Contains(o.stderr, "proposal") {
			m.Errorf("%+v\n%s", o, m.read(file))
		}
	})
}

func TestGitDiscardsNoProposalButItsOwn(t *testing.T) {
	withTeam(t, func(m *machine) {
		m.must(m.inside(`git checkout -q origin/pr .vscode; git stash -q; git stash pop -q; echo written >.envrc`))
		m.must(m.inside("git switch -q --detach origin/pr; git switch -q two; git switch -q main"))
		m.mentions(m.must(m.outside("cordon proposals")).stdout, "\n+written\n", "\n+STRANGER\n")
		m.must(m.outside("cordon proposals accept; grep -q written .envrc; grep -q STRANGER .vscode/settings.json"))
	})
}

func TestAConflictInAProtectedFile(t *testing.T) {
	const file = ".vscode/settings.json"
	const resolve = "echo both >" + file + "; git add " + file + "; git commit -qm merged; git show HEAD:" + file + "; git status --porcelain; git fsck --no-dangling"
	withTeam(t, func(m *machine) {
		m.must(m.outside("git switch -qc three main~2; sed -i 1s/.*/three/ " + file + "; git commit -qam three; git switch -q main; git merge -q three || true"))
		conflicted := m.read(file)
		m.must(m.outside("git merge --abort"))
		for _, script := range []string{"git merge --abort", "git show three:" + file + " | tee " + file + "; git merge --abort || git reset -q --hard", resolve} {
			if m.inside("git merge -q three"); m.read(file) != conflicted {
				m.Fatalf("the conflict reads:\n%s", m.read(file))
			}
			if o := m.must(m.inside(script)); script == resolve && (o.stdout != "both\n" || m.read(file) != conflicted) {
				m.Errorf("%+v", o)
			}
		}
	})
}

func TestAConflictWithAStrangerIsHeld(t *testing.T) {
	const file = ".vscode/settings.json"
	withTeam(t, func(m *machine) {
		m.must(m.outside("sed -i 5s/.*/mine/ " + file + "; git commit -qam mine"))
		before := m.read(file)
		o := m.must(m.inside(`if git merge -q origin/pr~1 || git commit -qam old || git add -A; then exit 1; fi`))
		m.mentions(o.stderr, "conflicts that the file does not show", file+": unresolved conflict")
		o = m.must(m.inside("echo both >" + file + "; git add " + file + "; git commit -qm merged; git show HEAD:" + file + "; git status --porcelain"))
		if o.stdout != "both\n" || m.read(file) != before {
			m.Errorf("%+v", o)
		}
	})
}

func TestAHookManagerInstallsAgain(t *testing.T) {
	const install = "rm -f .husky/_/husky.sh; mkdir -p .husky/_; echo '*' | tee .husky/_/.gitignore; echo old | tee .husky/_/husky.sh; git config core.hooksPath .husky/_"
	everywhere(t, func(m *machine) {
		m.mentions(m.inside("git config core.hooksPath .husky/_").stderr, "no hooks were installed")
		m.must(m.outside(install))
		if o := m.must(m.inside(install + "; git worktree add -q wt; cd wt; " + install)); !isQuiet(o.stderr) || m.read("wt/.husky/_/husky.sh") != "old\n" {
			m.Errorf("%+v", o)
		}
		m.mentions(m.inside("rm .husky/_/husky.sh").stderr, "husky.sh: deletion")
		if m.inside("echo new | tee wt/.husky/_/husky.sh"); m.read(".husky/_/husky.sh")+m.read("wt/.husky/_/husky.sh") != "old\nold\n" {
			m.Error("a hook changed")
		}
	})
}

func TestTheAgentsOwnCommitsAreHeld(t *testing.T) {
	const forge = `blob=$(echo FORGED | git hash-object -w --stdin); export GIT_INDEX_FILE=$HOME/index
		git read-tree main; git update-index --add --cacheinfo 100644,$blob,.mcp.json; commit=$(git commit-tree -p main -m x $(git write-tree)); unset GIT_INDEX_FILE
		for ref in heads/forged remotes/origin/main remotes/origin/HEAD stash replace/$(git rev-parse one); do git update-ref refs/$ref $commit; done
		`
	const checkOut = "git switch -q forged; git switch -q main; git checkout -q forged .mcp.json; git reset -q --hard; git switch -q forged"
	withTeam(t, func(m *machine) {
		for _, script := range []string{forge + checkOut, "git switch -q main; " + checkOut} {
			if o := m.must(m.inside(script)); m.exists(".mcp.json") {
				m.Fatalf("%+v", o)
			}
		}
		if m.must(m.outside("git switch -q main; " + checkOut)); m.read(".mcp.json") != "FORGED\n" {
			m.Error("the control wrote nothing")
		}
	})
}

func TestDeletionsOfProtectedFilesAreHeld(t *testing.T) {
	withTeam(t, func(m *machine) {
		m.write(".claude/settings.local.json", "{}")
		m.must(m.outside("git switch -q one"))
		const remove = "set +e; rm -r .claude .husky; git clean -fdxq; git rm -qr .husky; git commit -qm gone; git add -A -- . :!.claude; git diff --cached --quiet"
		if m.must(m.inside(remove)); !m.exists(".claude/settings.local.json") || !m.exists(".husky/pre-push") || m.outside("git ls-tree HEAD .husky").stdout != "" {
			m.Error("a file is gone, or the commit still has it")
		}
		if m.must(m.outside("cordon proposals accept")); m.exists(".claude/settings.local.json") || m.exists(".husky/pre-push") {
			m.Error("accepting removed nothing")
		}
	})
}

func TestACheckoutFromASubfolderRevertsNothing(t *testing.T) {
	withTeam(t, func(m *machine) {
		m.must(m.outside("git switch -qc wide; mkdir -p docs/new; echo d >docs/new/d; echo more >>README.md; echo c >src/c; git rm -rq skills; git add -A; git commit -qm wide; git switch -q main"))
		m.workspace += "/src"
		const script = `git switch -q wide; echo x >>c; git add -A ..; git commit -qam mine; test "$(git show --name-only --format=)" = src/c`
		if m.must(m.inside(script)); m.exists("../docs") || m.read("../README.md") != "hello\n" || !m.exists("../skills/s.md") {
			m.Error("a file beside the workspace changed")
		}
		m.mentions(m.must(m.inside(`git switch -q main; test -z "$(git status --porcelain)"; cordon proposals`)).stdout, "No proposals")
		m.mentions(m.outside("cordon proposals").stdout, "No proposals")
		m.must(m.inside("git switch -q wide"))
		m.must(m.outside(`cordon proposals accept; test -z "$(git status --porcelain --ignored)"; test -f ../docs/new/d`))
	})
}

func TestAProposalCannotBeSwappedWhileItIsRead(t *testing.T) {
	everywhere(t, func(m *machine) {
		sh := m.startShell()
		sh.do("echo x >.mcp.json; cat /dev/null")
		if o := m.outside("cordon proposals accept"); o.status != 2 || m.exists(".mcp.json") {
			m.Errorf("%+v", o)
		}
		sh.end()
		if m.must(m.outside("cordon proposals accept")); m.read(".mcp.json") != "x\n" {
			m.Error("not accepted after the run")
		}
	})
}
