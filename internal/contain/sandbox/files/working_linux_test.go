package files_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
)

const (
	upstream = `(mkdir ../outside/up; cd ../outside/up; ` + repository + `); `
	everyday = `echo two >b; git add -A; git commit -qm two; echo 3 >b; git stash -q; git stash pop -q; git commit -qam three
		git switch -qc topic HEAD~1; echo c >c; git add c; git commit -qm c; git tag -a t -m t; git rebase -q -i @{-1}
		git switch -q -; git merge -q --no-ff topic; git revert --no-edit HEAD^2; git cherry-pick topic; git notes add -m n
		git branch -m topic old; git gc -q; git config user.name me; git fsck; test -z "$(git status --porcelain)"; `
)

// Each script must succeed without one refusal.
var ordinaryWork = []struct{ name, setup, script string }{
	{"files", "", `mkdir -p a/b; echo x >a/b/f; echo y >>a/b/f; cp -a a c; mv c d; ln d/b/f h; ln -s h s; echo z >s; test $(cat d/b/f) = z
		chmod +x h; test -x h; touch -d @1000 h; touch -h s; test $(stat -c %Y h) = 1000; probe truncate h; test $(stat -c %s h) = 1
		probe exchange a d; probe openat2 o; probe tmpfile t; test $(stat -c %a t) = 600; probe fchown t; tar cf x.tar a; rm -r a; tar xf x.tar; touch head .`},
	{"umask", "", `umask 0; mkdir d; touch f; mkfifo p; umask 77; touch g; test "$(stat -c %a d f p g | xargs)" = "777 666 666 600"`},
	{"across temp", "", `mkdir -p $TMPDIR/d/e; touch $TMPDIR/d/e/f; chmod 700 $TMPDIR/d/e/f $TMPDIR $HOME; mv $TMPDIR/d d; mv d $HOME/d; test -x $HOME/d/e/f`},
	{"descriptors by path", "", `(echo a >/dev/stdout) >f; exec 3>g; echo b >/dev/fd/3; echo c >>/proc/self/fd/3; echo d >>/proc/$$/fd/3; test "$(cat f g | xargs)" = "a b c d"`},
	{"FIFO", "", `mkfifo p; echo one >p & sleep 0.1; touch unstalled; test $(cat p) = one; wait; cat p >f & echo two >p; wait; test $(cat f) = two`},
	{"FIFO and a signal", "", `mkfifo p; trap caught=1 USR1; (while sleep 0.05; do kill -USR1 $$; done) & if true >p; then exit 1; fi; test $caught`},
	{"Unix socket", "", `probe listen s; test -S s; d=$(printf %0100d 0); mkdir $d; cd $d; probe listen s; cd $TMPDIR; probe listen s`},
	{"run what was just written", "", `for i in $(seq 100); do cp /bin/true t$i; ./t$i; done`},
	{"signals", "", `probe signals`},
	{"package with settings", "", shipped + `mv node_modules/p node_modules/.p-old; rm -rf node_modules; mkdir -p v/lib/site-packages/p/.idea`},
	{"git", repository, everyday},
	{"git init", "", repository + everyday + `test $(git config core.filemode) = true; test -z "$(git config core.symlinks)"`},
	{"remotes", repository + "git init -q --bare ../tmp/r.git", `git remote add origin https://git.example/r.git; git remote add s git@git.example:a/b.git
		git -c url.$TMPDIR/.insteadOf=https://git.example/ push -qu origin main; git remote rename origin o; git remote remove o`},
	{"clone", upstream, `git clone -q ../outside/up c; git clone -q --depth 1 file://$B/outside/up s; git clone -q c d; cp -r d e; mv c m; cd m; ` + everyday + `cd ..; rm -rf m s d e`},
	{"bare repository", repository + "git init -q --bare r.git", `git push -q r.git main; git clone -q --bare . $TMPDIR/t.git
		git init -q --bare $HOME/h.git; git push -q $HOME/h.git main`},
	{"worktree add", repository, `git worktree add -q w; (cd w; ` + everyday + `); git worktree move w v; git -C v status; git worktree remove v; git worktree prune`},
	{"worktree of a nested repository", "", `mkdir n; cd n; ` + repository + `git worktree add -q ../w; git -C ../w commit -q --allow-empty -m x`},
	{"worktree with tracked settings", repository + settings + "git add -A; git commit -qm s",
		`git worktree add -q .claude/worktrees/w; cd .claude/worktrees/w; test -s .claude/settings.json; test -z "$(git status --porcelain)"; cd $B/ws; git worktree remove .claude/worktrees/w`},
	{"a checked file is there for the next git", repository, `git worktree add -q w; cp w/.git pointer
		for i in $(seq 50); do rm w/.git; cp pointer w/.git; test -s w/.git; done`},
	{"settings written as they are", settings, `cp .claude/settings.json f; cp f .claude/settings.json; cat f >.claude/settings.json; mv f .claude/settings.json`},
	{"empty settings folder", "", `mkdir -p $TMPDIR/d/.idea; mv $TMPDIR/d d; rmdir d/.idea`},
	{"submodule", repository + upstream, `git submodule -q add $B/outside/up libs/up; git commit -qm s; git -C libs/up commit -q --allow-empty -m x
		git submodule -q deinit -f libs/up; git submodule -q update --init; test -e libs/up/a; git clone -q --recursive . c; test -e c/libs/up/a; mv c d; git -C d/libs/up status`},
	{"remove a nested clone", "git init -q n; cd n; " + settings + "mkdir -p .git/hooks; echo x >.git/hooks/pre-commit; git config core.hooksPath h; mkdir h", `rm -rf n; test ! -e n`},
}

func TestOrdinaryWork(t *testing.T) {
	for _, c := range ordinaryWork {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
				s := newScene(t, c.setup)
				if s.succeeds(tier, c.script); len(s.refused) > 0 {
					t.Errorf("refused: %q", s.refused)
				}
			})
		})
	}
}

func TestCallsEndAsInTheKernel(t *testing.T) {
	want, err := newScene(t, "").outside("probe errnos")
	must(t, err)
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		got := strings.Split(newScene(t, "").succeeds(tier, "probe errnos"), "\n")
		for i, line := range strings.Split(want, "\n") {
			if got[i] != line {
				t.Errorf("\n got %s\nwant %s", got[i], line)
			}
		}
	})
}

// An open that finds no free descriptor empties and makes nothing.
func TestOpenWithNoDescriptorLeft(t *testing.T) {
	const script = `echo kept >f; probe crowded f; probe crowded new; cat f; ls`
	want, err := newScene(t, "").outside(script)
	if must(t, err); want != "too many open files\ntoo many open files\nkept\nf\n" {
		t.Fatalf("control: %s", want)
	}
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		if got := newScene(t, "").succeeds(tier, script); got != want {
			t.Errorf("got %q", got)
		}
	})
}

func TestEveryRefusalFailsAndIsExplained(t *testing.T) {
	for name, script := range map[string]string{
		"pointer by a redirection": `mkdir n; echo "gitdir: $TMPDIR/g" >n/.git`,
		"pointer by a program":     `mkdir n; echo "gitdir: $TMPDIR/g" | tee n/.git`,
		"config of a copy":         `mkdir -p $TMPDIR/n/.git; echo '[alias] x = !y' >$TMPDIR/n/.git/config; cp -r $TMPDIR/n n`,
		"very long path":           `mkdir -p $(for i in $(seq 30); do printf %0200d/ 0; done)`,
		"set-user-ID from birth":   `probe setuid f`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if out, err := newScene(t, "").outside(script); err != nil {
				t.Fatalf("control: %s", out)
			}
			inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
				s := newScene(t, "")
				if out, err := s.inside(tier, script); err == nil || len(s.refused) == 0 {
					t.Errorf("%v, refused %q\n%s", err, s.refused, out)
				}
			})
		})
	}
}

func TestGitFolderOutsideTheWorkspace(t *testing.T) {
	for _, c := range []struct{ name, setup, workspace, gitDir string }{
		{"linked worktree", repository + "git worktree add -q ../linked", "linked", "ws/.git"},
		{"subfolder", repository + "mkdir sub", "ws/sub", "ws/.git"},
		{"submodule", repository + upstream + "git submodule -q add $B/outside/up m", "ws/m", "ws/.git/modules/m"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
				s := newScene(t, c.setup)
				s.config.Workspace = s.path(c.workspace)
				s.succeeds(tier, everyday+`git cat-file -e HEAD:a
					for f in $B/ws/a $B/`+c.gitDir+`/hooks/pre-commit; do if touch $f; then exit 1; fi; done`)
			})
		})
	}
}

func TestForgedPointerWidensNothing(t *testing.T) {
	for _, target := range []string{"up/.git", "up/.git/worktrees/theirs", "."} {
		s := newScene(t, upstream+`git -C ../outside/up worktree add -q ../theirs; echo "gitdir: $B/outside/`+target+`" >.git`)
		b, err := files.New(s.config)
		must(t, err)
		if roots := b.Roots(); len(roots) != 1 || len(s.refused) != 1 {
			t.Errorf("%s: roots %q, refused %q", target, roots, s.refused)
		}
		must(t, b.Close())
	}
}

func TestToolchains(t *testing.T) {
	for tool, script := range map[string]string{
		"go": `echo 'module m' >go.mod; echo 'package main; func main() {}' >m.go; go build -o m .; ./m`,
		"npm": `mkdir -p $TMPDIR/package/.vscode; (cd $TMPDIR; echo {} >package/.vscode/tasks.json; echo '#!/bin/sh' >package/x
			echo '{"name":"p","version":"1.0.0","bin":"x"}' >package/package.json; tar czf p.tgz package)
			echo {} >package.json; npm install --offline --no-audit $TMPDIR/p.tgz; test -e node_modules/p/.vscode/tasks.json; node_modules/.bin/p`,
	} {
		t.Run(tool, func(t *testing.T) {
			path, err := exec.LookPath(tool)
			if err != nil {
				missing(t, err)
			}
			t.Parallel()
			s := newScene(t, "")
			if tool == "go" { // with the cache that built this test, the runtime need not be compiled again
				out, err := exec.Command(path, "env", "GOCACHE").Output()
				must(t, err)
				cache := strings.TrimSpace(string(out))
				s.config.Direct, s.env = append(s.config.Direct, cache), append(s.env, "GOCACHE="+cache, "GOFLAGS="+os.Getenv("GOFLAGS"))
			}
			resolved, err := filepath.EvalSymlinks(path)
			must(t, err)
			s.readOnly = []string{filepath.Dir(path), filepath.Dir(filepath.Dir(resolved))}
			inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
				s.TB = t
				s.succeeds(tier, "rm -rf ./*; PATH="+filepath.Dir(path)+":$PATH; "+script)
			})
		})
	}
}

func TestReport(t *testing.T) {
	s := newScene(t, repository+`mkdir -p .git/hooks scripts; echo 'exec "$ROOT/scripts/lint.sh"' >.git/hooks/pre-push; git remote add origin https://a.example/r`)
	s.succeeds(sandbox.Fallback, `mkdir -p .github/workflows node_modules/p; touch Makefile .github/workflows/ci.yml scripts/lint.sh scripts/other.sh main.go node_modules/p/package.json
		ln -s $HOME docs; ln -s scripts s; touch justfile; rm justfile; echo {} >t; mv t package.json; git remote set-url origin https://u:pass@b.example/r
		GIT_SEQUENCE_EDITOR='printf "break\nexec touch later\n" >' git rebase -q -i HEAD`)
	var got []string
	for _, c := range s.report {
		got = append(got, strings.TrimPrefix(c.Path, s.path("ws")+"/")+": "+c.Why)
	}
	want := []string{
		".git/config: remote.origin.url is now https://b.example/r",
		".git/rebase-merge/git-rebase-todo: continuing the rebase runs: touch later",
		".github/workflows/ci.yml: runs in CI",
		"Makefile: runs when you build",
		"docs: leads to a folder in which nothing is protected",
		"package.json: runs when you install packages or start their scripts",
		"scripts/lint.sh: named in .git/hooks/pre-push",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func BenchmarkNew(b *testing.B) {
	s := newScene(b, repository)
	for b.Loop() {
		broker, err := files.New(s.config)
		must(b, err)
		must(b, broker.Close())
	}
}
