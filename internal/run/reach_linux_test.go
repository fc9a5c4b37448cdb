package run_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// call plays one shell call of Claude Code, and returns what its hooks answer.
func (s *shell) call(succeeds bool, line string) (told string) {
	s.Helper()
	input := `{"command":` + strconv.Quote(line) + `}`
	told = s.do(hookLine("PreToolUse", "Bash", input))
	s.passes(succeeds, line)
	return told + s.do(hookLine("PostToolUseFailure", "Bash", input))
}

// outsideTemp makes a folder that the full tier's own /tmp does not cover.
func (m *machine) outsideTemp() string {
	dir := strings.TrimSpace(m.must(m.outside("mktemp -d -p /var/tmp")).stdout)
	m.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestAPathThatACallNamesIsABlockWithAWorkingRemedy(t *testing.T) {
	remedies := regexp.MustCompile(`to lift: (cordon allow .*)`)
	everywhere(t, func(m *machine) {
		dir := m.outsideTemp()
		m.write("../in-temp.txt", "t")
		m.must(m.outside("cd " + dir + "; mkdir tables out gone new '[id]'; touch '[id]/page.tsx' 'a b.txt' beside.txt tables/t.csv log.txt gone/old.tmp"))
		lines := []string{
			`cat "` + dir + `/a b.txt"`, "cat " + dir + "/tables/*.csv", "cat ../in-temp.txt",
			"echo x >> " + dir + "/log.txt", "echo x > " + dir + "/out/new.txt", "rm " + dir + "/gone/old.tmp",
			`cat "` + dir + `/[id]/page.tsx"`, "mkdir -p " + dir + "/new/a/b",
		}
		s := m.startShell()
		for _, line := range lines {
			s.call(false, line)
		}
		found := remedies.FindAllStringSubmatch(m.must(m.outside("cordon report")).stdout+s.end(), -1)
		if len(found) < len(lines) {
			m.Fatalf("the remedies are %q", found)
		}
		s = m.startShell()
		for _, remedy := range found {
			m.must(m.outside("cd /; " + remedy[1]))
		}
		for _, line := range lines {
			m.lacks(s.call(true, line), "sandbox")
		}
		s.passes(false, "cat "+dir+"/beside.txt")
		m.lacks(s.end(), "blocked")
	})
}

func TestAGrantedPathOfTheUsersHomeIsUnderTheTildeToo(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write("../notes/plan.md", "the plan")
		m.write("../notes/diary.md", "the diary")
		m.write("../mine.txt", "the user's")
		const read = "grep plan ~/notes/plan.md"
		s := m.startShell()
		m.lacks(s.call(true, "echo private > ~/mine.txt; cat ~/mine.txt"), "sandbox")
		told := s.call(false, read)
		if m.mentions(told, "~/notes/plan.md"); strings.ReplaceAll(told, "plan", "none") != s.call(false, "grep none ~/notes/none.md") {
			m.Errorf("the model can tell a missing file from %q", told)
		}
		summary := s.end()
		m.lacks(summary, "mine.txt")

		s = m.startShell()
		m.pasteRemedy(summary)
		m.allow("--read ~/mine.txt")
		m.lacks(s.call(true, read), "sandbox")
		s.passes(true, "grep private ~/mine.txt")
		s.passes(false, "cat ~/notes/diary.md || date >> ~/notes/plan.md")
		s.end()
		m.must(m.inside(read))

		m.allow("--remove --read ~/notes/plan.md")
		s = m.startShell()
		m.allow("--for run --read ~/notes/plan.md")
		m.allow("--for run --write ~/notes")
		s.passes(true, "echo more >> ~/notes/diary.md")
		m.must(m.outside("grep more ~/notes/diary.md"))
		m.allow("--remove --write ~/notes")
		s.passes(false, "cat ~/notes/diary.md")
		s.passes(true, read)
		s.end()
		m.mentions(m.must(m.inside("ls ~")).stdout, "mine.txt")
		m.lacks(m.must(m.inside("ls ~")).stdout, "notes")
	})
}

func TestABlockSaysThatItsPathLeadsThroughALink(t *testing.T) {
	everywhere(t, func(m *machine) {
		dir := m.outsideTemp()
		m.must(m.outside("cd " + dir + "; mkdir real; touch real/a real/b; ln -s real link"))
		s := m.startShell()
		s.call(false, "cat "+dir+"/link/a "+dir+"/real/b")
		summary := s.end()
		if m.mentions(summary, "--read "+dir+"/real/a"); strings.Count(summary, "through a link") != 1 {
			m.Errorf("the summary is %q", summary)
		}
	})
}

func TestTheModelCannotLearnWhichFilesExistOutside(t *testing.T) {
	everywhere(t, func(m *machine) {
		dir := m.outsideTemp()
		m.must(m.outside("touch " + dir + "/present"))
		s := m.startShell()
		present, missing := s.call(false, "cat "+dir+"/present"), s.call(false, "cat "+dir+"/missing")
		if m.mentions(present, "outside the workspace"); strings.ReplaceAll(present, "present", "missing") != missing {
			m.Errorf("the model can tell %q from %q", present, missing)
		}
		s.do("ln -s " + dir + " ~/link")
		if present, missing := s.call(false, "cat ~/link/present"), s.call(false, "cat ~/link/missing"); strings.ReplaceAll(present, "present", "missing") != missing {
			m.Errorf("through a link, the model can tell %q from %q", present, missing)
		}
		m.mentions(s.call(false, "cat "+dir+"/missing/*"), dir+"/missing/*")
		summary := s.end()
		m.mentions(summary, dir+"/present")
		m.lacks(summary, dir+"/missing")
	})
}

func TestPathsWithinReachAreNoBlocks(t *testing.T) {
	everywhere(t, func(m *machine) {
		s := m.startShell()
		for _, line := range []string{
			"cat /etc/passwd /proc/self/status README.md > /dev/null", "echo x > ~/notes.txt && cat ~/notes.txt",
			"echo x > $TMPDIR/log && cat $TMPDIR/log", "grep -rl hello .. || true",
		} {
			m.lacks(s.call(true, line), "sandbox")
		}
		if m.tier == "full" {
			m.lacks(s.call(true, "echo x > /tmp/log")+s.call(true, "cat /tmp/log"), "sandbox")
		}
		m.lacks(s.end(), "blocked")
	})
}

func TestAFileThatACallMakesInTempIsNotTheHosts(t *testing.T) {
	everywhere(t, func(m *machine) {
		stale := strings.Fields(m.must(m.outside("mktemp -p /tmp; mktemp -p /tmp")).stdout)
		m.Cleanup(func() { os.Remove(stale[0]); os.Remove(stale[1]) })
		made := "$TMPDIR/" + filepath.Base(stale[0])
		m.write("cover.sh", "date > "+made)
		s := m.startShell()
		s.call(true, "sh cover.sh && cat "+made)
		s.call(false, "cat "+stale[1])
		summary := s.end()
		m.lacks(summary, stale[0])
		m.mentions(summary, stale[1])
	})
}

func TestAStoreIsNoBlockWhereItIsOverlaid(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write("go.mod", "module m\n")
		m.write("../go/pkg/mod/dep/dep.go", "package dep\n")
		m.write("../go/src/other.go", "package other\n")
		s := m.startShell()
		s.call(m.tier == "full", "cat "+m.home+"/go/pkg/mod/dep/dep.go")
		s.call(false, "cat "+m.home+"/go/src/other.go")
		summary := s.end()
		if m.mentions(summary, "other.go"); strings.Contains(summary, "dep.go") == (m.tier == "full") {
			m.Errorf("the summary is %q", summary)
		}
	})
}

func TestADependencysSourceIsUnderTheTildeToo(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write("go.mod", "module m\n")
		m.write("Cargo.toml", "")
		for _, name := range []string{"go/pkg/mod/dep.go", ".cargo/registry/src/dep.rs", "go/src/other.go"} {
			m.write("../"+name, "")
		}
		s := m.startShell()
		s.passes(m.tier == "full", "cat ~/go/pkg/mod/dep.go ~/.cargo/registry/src/dep.rs")
		s.passes(false, "cat ~/go/src/other.go")
		s.passes(m.tier == "full", "date > ~/go/pkg/mod/new && cat $REAL_HOME/go/pkg/mod/new")
		s.end()
		m.must(m.outside("test ! -e ~/go/pkg/mod/new"))
	})
}

func TestAWorktreesGitFolderIsNotOutside(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.must(m.outside("git worktree add -q ../linked && touch .git/worktrees/linked/index.lock"))
		m.workspace = m.home + "/linked"
		s := m.startShell()
		s.call(true, "rm ../project/.git/worktrees/linked/index.lock")
		s.call(false, "cat ../project/README.md")
		summary := s.end()
		m.mentions(summary, "README.md")
		m.lacks(summary, "index.lock")
	})
}

func TestThePrivateHomeIsNotCordonsOwnFolder(t *testing.T) {
	everywhere(t, func(m *machine) {
		s := m.startShell()
		for path, isGuard := range map[string]bool{
			"~/notes.txt": false, "$HOME/.cache/tool/key": false, "~/.claude/settings.json": true, "~/../cordon.db": true,
		} {
			told := s.do(hookLine("PreToolUse", "Bash", `{"command":"date > `+path+`"}`))
			if strings.Contains(told, "guard-tampering") != isGuard {
				m.Errorf("%s: %q", path, told)
			}
		}
	})
}

func TestTheFirewallKnowsTheUsersGitAliases(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.must(m.outside("git config --global alias.shove 'push --force'; git config --global alias.st status"))
		s := m.startShell()
		m.mentions(s.do(hookLine("PreToolUse", "Bash", `{"command":"git shove origin main"}`)), "irreversible")
		m.lacks(s.do(hookLine("PreToolUse", "Bash", `{"command":"git st"}`)), "permissionDecision")
	})
}
