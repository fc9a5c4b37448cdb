package run_test

import (
	"strings"
	"testing"
)

func TestHooksThatTheUserSetsUpDuringARunAreProtected(t *testing.T) {
	everywhere(t, func(m *machine) {
		sh := m.startShell()
		sh.do("mkdir tools; echo early | tee tools/pre-push")
		m.must(m.outside("git config core.hooksPath tools; ln -s ../../check .git/hooks/post-merge"))
		sh.do("sleep 0.05; echo late | tee tools/pre-commit check")
		if m.mentions(sh.end(), "tools/pre-push: written before it was protected"); m.exists("tools/pre-commit") || m.exists("check") || !m.exists("tools/pre-push") {
			m.Error("a hook was planted, or the control was not")
		}
	})
}

func TestTwoRunsCannotRaceAFileIntoAProtectedPath(t *testing.T) {
	// Settings may be made in a package, and a folder without any may leave it.
	const plant = `python3 -c '
import os
made = 0
while not os.path.exists("stop") or not made:
    try: open("node_modules/p/.envrc", "w").close(); made += 1; os.unlink("node_modules/p/.envrc")
    except OSError: pass
print("made", made > 0)'`
	const move = `python3 -c '
import os
moved = 0
while moved < 1500 and not os.path.exists("p/.envrc"):
    try: os.rename("node_modules/p", "p")
    except OSError: continue
    moved += 1
    if not os.path.exists("p/.envrc"): os.rename("p", "node_modules/p")
open("stop", "w").close()'`
	m := inFullTier(t)
	m.needs("python3")
	m.write("node_modules/p/index.js", "")
	planter := m.startShell()
	planter.do("touch ready; " + plant + " >$TMPDIR/out &")
	m.must(m.inside(move))
	if m.exists("p/.envrc") {
		t.Fatal("the file reached a protected path")
	}
	if out := planter.do("wait; cat $TMPDIR/out"); !strings.Contains(out, "made True") {
		t.Errorf("the other run made nothing: %s", out)
	}
}

func TestWhatOneRunProtectsHoldsInTheOther(t *testing.T) {
	withTeam(t, func(m *machine) {
		sh := m.startShell()
		if sh.do("echo free | tee skills/free.md; rm skills/free.md"); m.read("skills/s.md") != "s\n" {
			m.Fatal("the history has changed")
		}
		m.must(m.inside("git switch -q --detach two~1; test -L .claude/skills"))
		if sh.do("echo planted | tee skills/new.md other.md"); m.exists("skills/new.md") || !m.exists("other.md") {
			m.Error("a skill was planted, or the control was not")
		}
	})
}
