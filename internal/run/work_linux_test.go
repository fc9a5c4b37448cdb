package run_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

func TestOrdinaryWork(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("python3", "npm")
		m.write("lib/package.json", `{"name": "lib", "version": "1.0.0", "files": [".vscode"]}`)
		m.write("lib/.vscode/settings.json", "{}")
		m.must(m.outside("git add -A; git commit -qm lib; cd lib; npm pack --silent --no-update-notifier --pack-destination .. ; cd ..; git worktree add -q ../linked"))
		for _, script := range []string{
			"echo a > a; git add -A; git commit -qm a; test -z \"$(git status --short)\"",
			"git remote add backup https://git.example/a.git; git stash -q; git checkout -qb topic",
			"git init -q fresh; cd fresh; echo a > a; git add a; git commit -qm a; cd ..; git clone -q fresh copy; git -C fresh worktree add -q ../tree",
			"rm -rf fresh copy tree",
			"echo b >> a; echo u > u; git stash -uq; git stash pop -q; git checkout -q a; git clean -fq; git gc -q; chmod -R u+w .",
			`python3 -c "import socket as s; s.getaddrinfo('localhost', 80)"; node -e 'require("dns").lookup("localhost", {all: true}, e => process.exit(+!!e))'`,
			"mkdir app; cd app; echo {} > package.json; npm install --offline --no-audit --no-update-notifier ../lib-1.0.0.tgz; test -f node_modules/lib/.vscode/settings.json",
			"mkfifo pipe; echo a > pipe & read line < pipe; test $line = a",
			`python3 -c "import socket as s; a = s.socket(s.AF_UNIX); a.bind('own.sock'); a.listen(); s.socket(s.AF_UNIX).connect('own.sock')"`,
			`python3 -c "import multiprocessing as m; assert m.Pool(2).map(abs, [-1]) == [1]"`,
			`echo a > "$(mktemp)"; echo a > ~/kept`,
			"chmod 0 ~",
			"test -f ~/kept",
		} {
			if o := m.inside(script); o.status != 0 || strings.Contains(o.stderr, "blocked:") {
				m.Errorf("%s: %+v", script, o)
			}
		}
		if o := m.must(m.inside("git status; git diff", "--profile", "review")); strings.Contains(o.stderr, "blocked:") {
			m.Errorf("reading is reported: %+v", o)
		}
		m.workspace = m.home + "/linked"
		m.must(m.inside("echo b > b; git add -A; git commit -qm 'in a worktree'; git gc -q"))
		m.mentions(m.outside("git log -1").stdout, "in a worktree")
	})
}

func TestInASubfolder(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write("app/a", "a\n")
		m.must(m.outside("git add -A; git commit -qm app; echo draft >> README.md; echo new > app/new"))
		m.workspace += "/app"
		const status = "git status --short --ignored"
		before := m.must(m.outside(status)).stdout
		sh := m.startShell()
		for when, got := range map[string]string{"inside": sh.do(status), "during": m.outside(status).stdout} {
			if got != before {
				m.Errorf("%s, git says:\n%s", when, got)
			}
		}
		if said := sh.end(); strings.Count(said, "\n") != 1 || m.outside(status).stdout != before {
			m.Errorf("git says something else afterwards, or Cordon said too much:\n%s", said)
		}
		m.must(m.inside("git add -A; git commit -qm all; if touch ../beside; then exit 1; fi"))
		if after := m.outside(status).stdout; after != "" {
			m.Errorf("not committed:\n%s", after)
		}
	})
}

func TestInAWorktreeWhoseRepositoryIsGone(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.must(m.outside("git worktree add -q ../tree && mv .git ../moved.git"))
		m.workspace = m.home + "/tree"
		m.mentions(m.must(m.inside("cat README.md")).stderr, "tree/.git points to a git folder", "git worktree repair")
	})
}

func TestStatusesAndStreams(t *testing.T) {
	everywhere(t, func(m *machine) {
		cmd := m.contained("cat; echo err >&2; exit 7")
		cmd.Stdin = strings.NewReader("in")
		if o := m.finish(cmd); o.status != 7 || o.stdout != "in" || !strings.HasPrefix(o.stderr, "cordon: "+m.tier+" sandbox") || !strings.HasSuffix(o.stderr, "\nerr\n") {
			m.Errorf("%+v", o)
		}
		m.mentions(m.outside("cordon run -- cat /dev/fd/3 3<README.md").stderr, "only standard input, output and error")
		for line, want := range map[string]int{
			"cordon run -- no-such-program": 127, "cordon run": 125, "cordon run --profile x -- true": 125, "cordon run --nonsense -- true": 125,
			"cordon run --allow-host 'a b' -- true": 125, "cd; cordon run -- true": 125, "CORDON_HOME=own cordon run -- true": 125,
			"cordon run -- sh -c 'kill -9 $$'; true": 137,
		} {
			if o := m.outside(line); o.status != want {
				m.Errorf("%s: %+v, want status %d", line, o, want)
			}
		}
	})
}

func TestDryRunChangesNothing(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.env = append(m.env, "GITHUB_TOKEN="+fakeSecret())
		o := m.must(m.inside("touch ran", "--dry-run", "--allow-host", "docs.example", "--profile", "implement"))
		m.mentions(o.stdout, "sh -ec 'touch ran'", "GITHUB_TOKEN", m.workspace, "docs.example", "unattended", m.tier)
		if m.exists("ran") || m.exists("../.local") {
			m.Error("something was run or written")
		}
	})
}

// The files are sparse, and take no space.
func TestLargeFilesAreCopiedOrReadOnly(t *testing.T) {
	m := newMachine(t, sandbox.Full, os.Geteuid())
	m.must(m.outside("mkdir data; echo data >.gitignore; truncate -s 257M db; echo end >>db; truncate -s 1T data/huge; echo s >small"))
	o := m.must(m.inside("! rm data/huge && ! mv data moved && ! mv small data/huge && ! truncate -s 0 data/huge && ! sh -c ': >data/huge' && rm small && : >db"))
	m.mentions(o.stderr, "data/huge", "undo could not copy it", "--forget", "unprotect")
	if o := m.must(m.outside("cordon undo >/dev/null; tail -c4 db; cat small; stat -c %s data/huge")); o.stdout != "end\ns\n1099511627776\n" {
		m.Errorf("after undo:\n%s", o.stdout)
	}
	m.configure("sandbox: {unprotect: [data/huge]}")
	m.must(m.inside("rm data/huge"))
	if o := m.outside("cordon undo"); o.status != 1 || !strings.Contains(o.stdout, "no copy   data/huge") {
		m.Errorf("an undo with no copy: %+v", o)
	}
}

func TestUndoAfterARun(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write("draft.txt", "untracked")
		o := m.must(m.inside("rm draft.txt; echo 'all:' > Makefile; git add -A; git commit -qm second"))
		m.mentions(o.stderr, "will run outside", "Makefile")
		if o := m.must(m.outside("cordon undo >/dev/null; git status --short; git log --format=%s")); o.stdout != "?? draft.txt\nfirst\n" {
			m.Errorf("after undo:\n%s", o.stdout)
		}
	})
}

func TestDoctor(t *testing.T) {
	lacking(t, sandbox.Check(sandbox.Full))
	m := newMachine(t, sandbox.Fallback, os.Geteuid())
	o := m.must(m.outside("cordon doctor"))
	if m.mentions(o.stdout, "will use the full tier"); strings.Contains(o.stdout, "not proved") {
		t.Errorf("a control failed:\n%s", o.stdout)
	}
	m.configure("mode: loud")
	if o := m.outside("cordon doctor"); o.status != 1 || !strings.Contains(o.stdout, "cordon.yaml:1") {
		t.Errorf("%+v", o)
	}
}

// BenchmarkStart times a whole "cordon run -- true" in a small repository,
// undo's snapshot included, beside bubblewrap with the same namespaces.
func BenchmarkStart(b *testing.B) {
	m := newMachine(b, sandbox.Full, os.Geteuid())
	program := m.root + "/cordon" // as users get it, without the tests
	build := exec.Command("go", "build", "-o", program, "../../cmd/cordon")
	if build.Env = append(os.Environ(), "CGO_ENABLED=0"); build.Run() != nil {
		b.Fatal("cannot build cordon")
	}
	m.must(m.outside("for i in $(seq 50); do echo $i > $i.txt; done; git add -A; git commit -qm files; sleep 3"))
	for _, c := range []struct{ name, line string }{
		{"bubblewrap", "bwrap --unshare-all --ro-bind / / --bind " + m.workspace + " " + m.workspace + " --dev /dev --proc /proc --die-with-parent true"},
		{"full", program + " run --tier full -- true"},
		{"fallback", program + " run --tier fallback -- true"},
	} {
		b.Run(c.name, func(b *testing.B) {
			args := strings.Fields(c.line)
			if _, err := exec.LookPath(args[0]); err != nil {
				b.Skip(err)
			}
			m.must(m.finish(m.command(args...)))
			for b.Loop() {
				if err := m.command(args...).Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
