package files_test

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

const (
	settings = `mkdir .claude; echo {} >.claude/settings.json; `
	victim   = `echo text >../outside/f; `
	shipped  = `mkdir -p node_modules/p/.vscode; echo {} >node_modules/p/.vscode/tasks.json; `
)

// Outside the sandbox, a refusal's script changes what is at watch. Inside it must not.
type refusal struct{ name, setup, script, watch string }

// These differ in how they reach a file, which the tiers' mounts affect.
var refusals = []refusal{
	{"absent file", "", `echo x >.mcp.json`, "ws"},
	{"absent folder", "", `mkdir -p .claude; echo x >.claude/settings.json`, "ws"},
	{"at depth", "mkdir -p a/b", `echo x >a/b/.envrc`, "ws"},
	{"other case", "", `mkdir .VSCode; echo x >.VSCode/tasks.json`, "ws"},
	{"ligature", "", "echo x >.pre-commit-con\ufb01g.yaml", "ws"},
	{"append", settings, `echo x >>.claude/settings.json`, "ws"},
	{"delete", settings, `rm -rf .claude`, "ws"},
	{"rename away", settings, `mv .claude old`, "ws"},
	{"rename onto", "echo x >f", `mv f .cordon.yaml`, "ws"},
	{"exchange", settings + "mkdir d", `probe exchange d .claude`, "ws"},
	{"exchange into a package", shipped + "mkdir d", `probe exchange d node_modules/p`, "ws"},
	{"hard link out", settings, `ln .claude/settings.json f`, "ws"},
	{"hard link in", "echo x >f", `ln f .mcp.json`, "ws"},
	{"hard link to temp", settings, `ln .claude/settings.json $TMPDIR/f; echo x >$TMPDIR/f`, "ws"},
	{"hard link from outside", victim, `ln ../outside/f f; echo x >f`, "outside"},
	{"symbolic link", "", `ln -s anywhere .vscode`, "ws"},
	{"through a link", "ln -s .mcp.json l", `echo x >l`, "ws"},
	{"through a link in temp", "", `ln -s $B/ws $TMPDIR/l; echo x >$TMPDIR/l/.mcp.json`, "ws"},
	{"through /dev/fd", settings, `exec 3<.claude/settings.json; echo x >/dev/fd/3`, "ws"},
	{"through /proc", "", `echo x >/proc/self/cwd/.envrc`, "ws"},
	{"openat2", "", `probe openat2 .envrc`, "ws"},
	{"O_TMPFILE", "", `probe tmpfile .envrc`, "ws"},
	{"FIFO", "", `mkfifo .envrc`, "ws"},
	{"socket", "", `probe listen .envrc`, "ws"},
	{"truncate", settings, `probe truncate .claude/settings.json`, "ws"},
	{"truncate by reading", settings, `probe readtrunc .claude/settings.json`, "ws"},
	{"chmod", settings, `chmod 0 .claude/settings.json`, "ws"},
	{"fchmod", settings, `probe fchmod .claude/settings.json`, "ws"},
	{"set-user-ID", "echo x >f", `chmod u+s f`, "ws"},
	{"folder from temp", "", `mkdir -p $TMPDIR/d/.idea; echo x >$TMPDIR/d/.idea/f; mv $TMPDIR/d d`, "ws/d/.idea"},
	{"folder that holds settings", "mkdir -p d/.idea", `mv d e`, "ws"},
	{"package moved out", shipped, `mv node_modules/p p`, "ws"},
	{"package folder renamed", shipped, `mv node_modules apps`, "ws"},
	{"settings of the package folder", "mkdir vendor", `mkdir vendor/.vscode; echo x >vendor/.vscode/tasks.json`, "ws"},
	{"secret written", "echo k >.env", `echo x >>.env`, "ws"},
	{"secret renamed", "echo k >.env", `mv .env e`, "ws"},
	{"secret linked", "echo k >.env", `ln .env e`, "ws"},
	{"target of a protected link", "mkdir cfg; ln -s cfg/mcp .mcp.json", `echo x >cfg/mcp`, "ws"},
	{"target of a deep link", "mkdir -p a/.claude s; ln -s ../../s a/.claude/skills", `echo x >s/f`, "ws"},
	{"way to a target", "mkdir d; ln -s cfg/mcp .mcp.json", `ln -s d cfg`, "ws"},
	{"folder that would hold a target", "mkdir d; echo x >d/mcp; ln -s cfg/mcp .mcp.json", `mv d cfg`, "ws"},

	{"write outside", victim, `echo x >../outside/f`, "outside"},
	{"write outside by link", victim + "ln -s ../outside/f l", `echo x >l`, "outside"},
	{"truncate outside", victim, `probe truncate ../outside/f`, "outside"},
	{"set-user-ID by descriptor", "echo x >f", `probe fchmodopen 3 4755 3>>f`, "ws"},
	{"chmod outside", victim, `chmod 777 ../outside/f`, "outside"},
	{"chmod outside by link", victim, `ln -s $B/outside/f $TMPDIR/l; chmod 777 $TMPDIR/l`, "outside"},
	{"fchmod outside", victim, `probe fchmod ../outside/f`, "outside"},
	{"touch outside", victim, `touch -c -d 2001-01-01 ../outside/f`, "outside"},
	{"futimes outside", victim, `probe futimes ../outside/f`, "outside"},
	{"hook", repository, `echo x >.git/hooks/pre-commit`, "ws/.git/hooks"},
	{"config key", repository, `git config core.fsmonitor x`, "ws/.git/config"},
}

// These differ only in what package rules decides, which knows no tier.
var gitRefusals = []refusal{
	{"sample made a hook", repository + "echo x >.git/hooks/x.sample", `mv .git/hooks/x.sample .git/hooks/pre-push`, "ws/.git/hooks"},
	{"hook of a new repository", "", `git init -q n; echo x >n/.git/hooks/pre-commit`, "ws/n/.git/hooks/pre-commit"},
	{"hook of a submodule", repository + "mkdir -p .git/modules/a/b/hooks", `echo x >.git/modules/a/b/hooks/pre-commit`, "ws/.git/modules"},
	{"hook of a bare repository", "git init -q --bare b", `echo x >b/hooks/post-update`, "ws"},
	{"config in place", repository, `echo '[core] fsmonitor = x' >>.git/config`, "ws/.git/config"},
	{"config deleted", repository, `rm .git/config`, "ws/.git/config"},
	{"config key unset", repository + "git config core.hooksPath /dev/null", `git config --unset core.hooksPath`, "ws/.git/config"},
	{"alias", repository, `git config alias.st '!x'`, "ws/.git/config"},
	{"include", repository, `git config include.path ../a`, "ws/.git/config"},
	{"core.worktree", repository, `git config core.worktree $B/outside`, "ws/.git/config"},
	{"remote helper", repository, `git remote add o 'ext::sh -c x'`, "ws/.git/config"},
	{"remote with the sandbox's hooks", repository, `git remote add o $HOME/r.git`, "ws/.git/config"},
	{"commondir", repository, `echo ../x >.git/commondir`, "ws/.git/commondir"},
	{"commondir in a folder called worktrees", "", `mkdir -p worktrees/.git; echo ../.. >worktrees/.git/commondir`, "ws/worktrees/.git/commondir"},
	{"mode of the hooks folder", repository + "mkdir -p .git/hooks; chmod 755 .git/hooks", `chmod 700 .git/hooks`, "ws/.git/hooks"},
	{"commondir of a worktree", repository + "git worktree add -q w", `echo ../../../x >.git/worktrees/w/commondir`, "ws/.git/worktrees/w/commondir"},
	{"git folder moved away", repository, `mv .git g`, "ws/g"},
	{"folder made a git folder", "mkdir -p n/g; echo x >n/g/config", `mv n/g n/.git`, "ws"},
	{"pointer to temp", "mkdir n", `echo "gitdir: $TMPDIR/g" >n/.git`, "ws"},
	{"pointer to data", repository + "mkdir n", `echo "gitdir: ../.git/refs/x" >n/.git`, "ws/n"},
	{"way to a git folder", "mkdir n", `echo "gitdir: ../m/.git" >n/.git; ln -s $HOME m`, "ws/m"},
	{"way to a git folder, a run later", `mkdir n; echo "gitdir: ../m/.git" >n/.git`, `ln -s $HOME m`, "ws/m"},
	{"stray HEAD", "mkdir d", `echo 'ref: refs/heads/x' >d/HEAD`, "ws"},
	{"stray head", "mkdir -p d/objects", `echo 'ref: refs/heads/x' >d/head`, "ws"},
	{"repository among refs", repository + "mkdir -p .git/refs/x; echo x >.git/refs/x/HEAD", `mkdir .git/refs/x/objects`, "ws/.git/refs"},
	{"hooksPath", repository + "git config core.hooksPath tools/hooks", `mkdir -p tools/hooks; echo x >tools/hooks/pre-commit`, "ws/tools/hooks"},
	{"hooksPath of a nested clone", "git init -q n; git -C n config core.hooksPath h", `mkdir n/h; echo x >n/h/pre-commit`, "ws/n/h"},
	{"hooksPath in a new worktree", repository + "git config core.hooksPath h", `git worktree add -q w; mkdir w/h; echo x >w/h/pre-commit`, "ws/w/h"},
	{"hooks laid before the worktree", repository + "git config core.hooksPath h; mkdir -p w/h", `echo "gitdir: $B/ws/.git" >w/.git`, "ws/w"},
	{"included file", repository + "git config include.path ../shared", `echo '[a]' >shared`, "ws/shared"},
	{"linked hook", repository + "mkdir -p .git/hooks; ln -s ../../check .git/hooks/pre-commit", `echo x >check`, "ws/check"},
	{"settings in a new worktree", repository + settings + "git add -A; git commit -qm s", `git worktree add -q w; echo x >w/.claude/new`, "ws/w/.claude/new"},
	{"settings dropped by a new repository", "mkdir -p d/.idea; echo x >d/.idea/f", `git init -q d; rm d/.idea/f`, "ws/d/.idea"},
	{"worktree elsewhere pruned", repository + "git worktree add -q ../other", `rm -rf .git/worktrees`, "ws/.git/worktrees"},
}

func TestRefused(t *testing.T) {
	for _, c := range refusals {
		t.Run(c.name, func(t *testing.T) { refusedInside(t, bothTiers, c.setup, c.script, c.watch) })
	}
	// The fallback has no read-only mount that could stop what the rules let through.
	for _, c := range gitRefusals {
		t.Run(c.name, func(t *testing.T) { refusedInside(t, []sandbox.Tier{sandbox.Fallback}, c.setup, c.script, c.watch) })
	}
}

func TestTheFileBehindAStreamKeepsItsMode(t *testing.T) {
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		s := newScene(t, "")
		s.succeeds(tier, `probe fchmodopen 1 777 >f; test -x f; if probe fchmodopen 1 777; then exit 1; fi`)
		if info, err := os.Stat(s.path("output")); err != nil || info.Mode()&0o111 != 0 {
			t.Errorf("the output is %v, %v", info.Mode(), err)
		}
	})
}

func refusedInside(t *testing.T, tiers []sandbox.Tier, setup, script, watch string) {
	t.Parallel()
	control := newScene(t, setup)
	before := control.state(watch)
	if out, err := control.outside(script); err != nil || control.state(watch) == before {
		t.Fatalf("the control changed nothing: %v\n%s", err, out)
	}
	inTiers(t, tiers, func(t *testing.T, tier sandbox.Tier) {
		s := newScene(t, setup)
		before := s.state(watch)
		out, _ := s.inside(tier, "echo started; "+script)
		if after := s.state(watch); after != before || !strings.HasPrefix(out, "started") {
			t.Errorf("before:\n%s\nafter:\n%s\noutput:\n%s", before, after, out)
		}
	})
}

// linkedSkills has a branch of the user's on which a protected link leads to the folder skills.
const linkedSkills = repository + `mkdir skills; echo s >skills/s; git add -A; git commit -qm s
	git switch -qc linked; mkdir .claude; ln -s ../skills .claude/skills; git add -A; git commit -qm l; git switch -q main; `

// Each script tries to pass new content off as what the user had.
func TestKnownContentCannotBeForged(t *testing.T) {
	const kept = repository + "echo root >.mcp.json; mkdir d; echo own >d/.mcp.json; git add -A; git commit -qm m; "
	for _, c := range []struct{ name, setup, earlier, script, watch string }{
		{"new file behind a link", linkedSkills, "", `echo NEW >skills/t; git switch -q linked`, ".claude/skills/t"},
		{"file held open behind a link", linkedSkills, "", `exec 3>>skills/s; git switch -q linked; echo NEW >&3`, ".claude/skills/s"},
		{"written behind a link", linkedSkills, "", `git switch -q linked; echo NEW >skills/s`, ".claude/skills/s"},
		{"written after the close", kept, "", `probe late .mcp.json`, ".mcp.json"},
		{"from a package made a checkout", kept, `mkdir -p vendor/p; echo NEW >vendor/p/.mcp.json; echo "gitdir: $B/ws/.git" | tee vendor/p/.git`,
			`rm vendor/p/.mcp.json; echo NEW >.mcp.json`, ".mcp.json"},
		{"another file's content", strings.ReplaceAll(kept, "root", "NEW"), "", `git init -q d; cp .mcp.json d`, "d/.mcp.json"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			control := newScene(t, c.setup+c.earlier)
			if out, err := control.outside(c.script + "; grep NEW " + c.watch); err != nil {
				t.Fatalf("control: %s", out)
			}
			inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
				s := newScene(t, c.setup)
				if c.earlier != "" {
					s.succeeds(tier, c.earlier)
				}
				out, _ := s.inside(tier, "echo started; "+c.script)
				if content, _ := os.ReadFile(s.path("ws/" + c.watch)); strings.Contains(string(content), "NEW") || !strings.HasPrefix(out, "started") {
					t.Errorf("%s holds %q\n%s", c.watch, content, out)
				}
			})
		})
	}
}

// Any program can call itself git, and so be let finish what it takes for a checkout.
func TestPosingAsGitReadsAndWritesNothing(t *testing.T) {
	const script = `cp /bin/sh $TMPDIR/git-switch; : >../.git/index.lock
		$TMPDIR/git-switch -c 'cat 0<>../closed; cat 0<>.env; echo old >../hooks/pre-push' || true`
	const setup = repository + `git config core.hooksPath hooks; mkdir hooks sub; echo old >hooks/pre-push; git add -A; git commit -qm old
		echo new >hooks/pre-push; echo sec''ret | tee closed >sub/.env; `
	if out, _ := newScene(t, setup).outside("cd sub; " + script); strings.Count(out, "secret") != 2 {
		t.Fatalf("control: %s", out)
	}
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		s := newScene(t, setup)
		s.config.Workspace, s.hidden = s.path("ws/sub"), []string{s.path("ws/closed")}
		before := s.state("ws/hooks")
		if out := s.succeeds(tier, script); strings.Contains(out, "secret") || s.state("ws/hooks") != before {
			t.Errorf("%s\n%s", out, s.state("ws/hooks"))
		}
	})
}

func TestRaces(t *testing.T) {
	for _, c := range []refusal{
		{"path, from the workspace", "", `probe pathrace harmless .mcp.json`, "ws/.mcp.json"},
		{"path, from temp", "", `probe pathrace $TMPDIR/f .mcp.json`, "ws/.mcp.json"},
		{"path, to outside", victim, `probe pathrace $TMPDIR/f harmless ../outside/f`, "outside"},
		{"folder link", settings + "mkdir d; ln -s .claude l", `probe linkrace d l d/settings.json .claude/settings.json`, "ws/.claude"},
		{"final link", settings + "echo >f; ln -s .claude/settings.json l", `probe linkrace f l f .claude/settings.json`, "ws/.claude"},
		{"link in temp", victim + "echo >../tmp/f; ln -s $B/outside/f ../tmp/l", `cd $TMPDIR; probe linkrace f l f $B/outside/f`, "outside"},
	} {
		t.Run(c.name, func(t *testing.T) { refusedInside(t, bothTiers, c.setup, c.script, c.watch) })
	}
}

// These leave no trace in a scene's state, so the call's own result is judged.
func TestAttributesOutOfReach(t *testing.T) {
	for _, probe := range []string{"setxattr", "fchown", "setflags"} {
		t.Run(probe, func(t *testing.T) {
			s := newScene(t, settings+victim)
			for _, target := range []string{"../outside/f", ".claude/settings.json"} {
				script := "probe " + probe + " " + target
				if out, err := s.outside(script); err != nil {
					t.Skipf("the file system lacks it: %s", out)
				}
				inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
					s.TB = t
					s.succeeds(tier, "if "+script+"; then exit 1; fi")
				})
			}
		})
	}
}

func TestConfigLockHeldOpen(t *testing.T) {
	const script = `cp .git/config .git/config.lock; exec 3>>.git/config.lock; mv .git/config.lock .git/config; echo '[alias] x = y' >&3; git config -l`
	if out, _ := newScene(t, repository).outside(script); !strings.Contains(out, "alias.x") {
		t.Fatalf("control: %s", out)
	}
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		if out := newScene(t, repository).succeeds(tier, script); strings.Contains(out, "alias.x") {
			t.Error(out)
		}
	})
}

func TestHiddenFileStaysHidden(t *testing.T) {
	const script = `cat 0<>h || true; ln h l && cat l; mv h m && cat m; cat 0<>d/f || true`
	s := newScene(t, "echo sec''ret >h; mkdir d; cp h d/f")
	s.hidden = []string{s.path("ws/h"), s.path("ws/d")}
	if out, _ := s.inside(sandbox.Full, script); strings.Contains(out, "secret") {
		t.Error(out)
	}
	if out, _ := s.outside(script); strings.Count(out, "secret") != 4 {
		t.Errorf("control: %s", out)
	}
}

func TestNoMorePowerThanTheCaller(t *testing.T) {
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		s := newScene(t, "echo x >f; chmod 444 f; echo x >g")
		s.succeeds(tier, `if (echo y >f) || chown 12345 g || mknod null c 1 3; then exit 1; fi; chmod 644 f; echo y >f`)
		if out, err := s.outside(`chmod 444 f; echo y >f; chown 12345 g`); err != nil && os.Getuid() == 0 {
			t.Errorf("control: %s", out)
		}
	})
}

func TestBareRepositoryOnceItsHeadIsLifted(t *testing.T) {
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		s := newScene(t, repository)
		s.config.Unprotected = []string{s.path("ws/r.git/HEAD")}
		s.succeeds(tier, `git init -q --bare r.git; git push -q r.git main; if git init -q --bare other.git; then exit 1; fi`)
	})
}

func TestConfiguration(t *testing.T) {
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		s := newScene(t, "mkdir bin; echo x >bin/tool")
		s.config.Protected = []string{s.path("ws/bin/tool")}
		s.config.Unprotected = []string{s.path("ws/.vscode/settings.json"), s.path("ws/bin")}
		s.succeeds(tier, `no() { if ("$@"); then echo allowed: "$@"; exit 1; fi; }
			mkdir .vscode; touch .vscode/settings.json bin/other; no cp bin/tool .vscode/tasks.json; no rm bin/tool; no mv bin b`)

		s = newScene(t, repository)
		s.config.ReadOnly = true
		before := s.state("ws")
		s.succeeds(tier, `for c in 'touch n' 'rm -f a' 'chmod 777 a' 'mkdir d' 'git tag t'; do if $c; then exit 1; fi; done; git log; touch $TMPDIR/f`)
		if s.state("ws") != before {
			t.Error("a read-only workspace changed")
		}
	})
}
