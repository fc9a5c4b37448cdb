//go:build linux

package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/safefile"
)

func TestWhatIsShown(t *testing.T) {
	for name, c := range map[string]struct {
		files         []string // besides those named below
		path, command string
		shown, closed string
	}{
		"home and credentials on PATH": {path: "@/:@/.ssh:@/.config:@/keys:/:.:", files: []string{"keys", "-> .ssh"},
			closed: "diary .ssh/id .config/gh/hosts.yml"},
		"~/bin":    {path: "@/bin", shown: "bin/tool", closed: "lib/x share/x"},
		"~/.local": {path: "@/.local/bin", shown: ".local/bin/tool .local/lib/x", closed: ".local/share/mail/x .local/state/x"},
		"another project": {path: "@/src/p/bin:@/src/p/node_modules/.bin:@/src/p/.venv/bin:@/bin", files: []string{"bin/p", "-> ../src/p/bin/tool"},
			closed: "src/p/.git/HEAD src/p/bin/tool src/p/lib/x src/p/node_modules/.bin/x src/p/.venv/pyvenv.cfg src/p/.venv/bin/x"},
		"home kept in git": {path: "@/tools/bin", files: []string{".git/HEAD", ""}, shown: "tools/bin/x tools/lib/x", closed: "tools/notes"},
		"links to secrets": {path: "@/bin", files: []string{"bin/a", "-> ../.ssh/id", "bin/b", "-> ../.ssh", "bin/c", "-> ..", "bin/loop", "-> loop"}, closed: ".ssh/id diary"},
		"links that the agent planted": {path: "@/work/bin:@/work/venv/bin:@/bin", command: "./run",
			files:  []string{"work/bin", "-> ../private/bin", "work/run", "-> ../private/bin/x", "work/venv/bin/python", "-> @/private/bin/x", "bin/dev", "-> ../work/run"},
			closed: "private/bin/x private/lib/x"},
		"rust": {path: "@/.cargo/bin", shown: ".cargo/bin/cargo .rustup/toolchains/s/bin/rustc", closed: ".cargo/credentials.toml .cargo/config.toml"},
		"go":   {path: "@/sdk/go/bin:@/go/bin", shown: "sdk/go/bin/go sdk/go/pkg/tool/x sdk/go/src/runtime/x sdk/go/.git/HEAD go/bin/gopls", closed: "go/src/p/x sdk/x"},
		"nvm":  {path: "@/.nvm/versions/node/v1/bin", shown: ".nvm/.git/HEAD .nvm/versions/node/v1/bin/node .nvm/versions/node/v2/lib/x"},
		"fnm": {path: "@/.local/state/fnm/1/bin", files: []string{".local/state/fnm/1", "-> @/.local/share/fnm/v1"},
			shown: ".local/share/fnm/v1/bin/node .local/state/fnm/1/bin/node"},
		"uv tool": {path: "@/.local/bin", files: []string{".local/bin/t", "-> ../share/uv/tools/t/bin/t"},
			shown: ".local/share/uv/tools/t/bin/t .local/share/uv/python/3/lib/x", closed: ".local/share/uv/credentials/x"},
		"virtual environment": {path: "@/envs/a/bin", files: []string{"envs/a/bin/python", "-> @/py/bin/python3"},
			shown: "envs/a/pyvenv.cfg envs/a/lib/x py/bin/python3 py/lib/x", closed: "envs/b/x envs/a/pip.conf"},
		"conda":    {path: "@/conda/envs/e/bin", shown: "conda/envs/e/bin/python conda/envs/e/conda-meta/x conda/lib/x", closed: "conda/conda-meta/x conda/.condarc conda/pkgs/urls.txt"},
		"homebrew": {path: "@/brew/bin", files: []string{"brew/.git/HEAD", ""}, shown: "brew/bin/x brew/Cellar/x/1/x brew/opt/x", closed: "brew/var/db/x"},
		"sdkman":   {path: "@/.sdkman/candidates/java/current/bin", files: []string{".sdkman/candidates/java/current", "-> 21"}, shown: ".sdkman/candidates/java/21/bin/java"},
		"global npm prefix": {path: "@/npm/bin", command: "agent", files: []string{"npm/bin/agent", "-> ../lib/node_modules/agent/cli.js"},
			shown: "npm/lib/node_modules/agent/cli.js npm/lib/node_modules/agent/package.json npm/lib/node_modules/dep/x", closed: "npm/etc/npmrc"},
		"command beside its settings": {command: "@/.claude/local/node_modules/agent/cli.js", shown: ".claude/local/node_modules/agent/cli.js", closed: ".claude/.credentials.json"},
		"command in a project":        {command: "../src/p/agent", shown: "src/p/agent", closed: "src/p/.git/HEAD src/p/.env"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(c.files...)
			for file := range strings.FieldsSeq(c.shown + " " + c.closed) {
				f.write(file, "")
			}
			f.setenv("PATH=" + c.path)
			f.Command = f.expand(c.command)
			plan := f.prepare()
			for file := range strings.FieldsSeq(c.shown + " " + c.closed) {
				if want := slices.Contains(strings.Fields(c.shown), file); withinAny(filepath.Join(f.RealHome, file), plan.ReadOnly) != want {
					t.Errorf("%s: shown = %t; all: %q", file, !want, plan.ReadOnly)
				}
			}
		})
	}
}

func TestOnlyTheProgramsOfAMixedFolder(t *testing.T) {
	f := newFixture(t)
	f.write("Downloads/tool", "", "Downloads/tax.pdf", "")
	f.check(os.Chmod(f.RealHome+"/Downloads/tax.pdf", 0o600))
	f.setenv("PATH=@/Downloads")
	if got := f.prepare().ReadOnly; !slices.Equal(got, []string{f.RealHome + "/Downloads/tool"}) {
		t.Errorf("got %q", got)
	}
}

func (f *fixture) writeSettings() {
	f.writeGitSettings()
	f.write(
		".npmrc", "registry=https://me:SECRET@npm.example/\n@a:registry=https://a.example/SECRET/npm/\n//npm.example/:_authToken=SECRET\nsave-exact=true\n",
		".config/pip/pip.conf", "[global]\nindex_url: https://SECRET@pip.example/simple\nextra-index-url =\n  https://a.example/s\n  https://me:SECRET@b.example/s\nproxy = http://me:SECRET@p.example\n",
		".config/uv/uv.toml", "[[index]]\nurl = \"https://me:SECRET@uv.example/simple\"\n",
		".config/go/env", "GOPROXY=https://me:SECRET@go.example,https://me:SECRET@two.example|direct\nGOPRIVATE=git.example\nGOAUTH=SECRET\n",
		".cargo/config.toml", "[registries.r]\nindex = \"sparse+https://cargo.example/\"\ntoken = \"SECRET\"\n[env]\nKEY = \"SECRET\"\n",
		".config/mise/config.toml", "[tools]\nnode = \"22\"\n[env]\nKEY = \"SECRET\"\n",
		".m2/settings.xml", `<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="http://maven.example/1"><servers><server><password>SECRET</password></server></servers>
<mirrors><mirror><id>m</id><url>https://me:SECRET@maven.example/r</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>`,
	)
	f.setenv("PIP_INDEX_URL=https://me:SECRET@env.example/simple", "GOPATH=@/gopath")
}

func TestSettingsLoseTheirSecrets(t *testing.T) {
	f := newFixture(t)
	f.writeSettings()
	plan := f.prepare()
	all := contents(f.Home) + strings.Join(slices.Concat(plan.Env, plan.Notes), "\n")
	if strings.Contains(all, f.secret) {
		t.Errorf("a secret got through:\n%s", all)
	}
	for _, want := range []string{
		"registry=https://npm.example/\n", "@a:registry=https://a.example/redacted/npm/", "save-exact=true",
		"index-url = https://pip.example/simple", "extra-index-url = https://a.example/s https://b.example/s", "https://uv.example/simple",
		"GOPROXY=https://go.example,https://two.example|direct", "GOPRIVATE=git.example", "GOPATH=" + f.Home + "/go",
		"sparse+https://cargo.example/", "node = '22'", "<url>https://maven.example/r</url>", "<mirrorOf>*</mirrorOf>", "PIP_INDEX_URL=https://env.example/simple",
	} {
		if !strings.Contains(all, want) {
			t.Errorf("%q is missing", want)
		}
	}
}

func TestWithoutSecrets(t *testing.T) {
	for in, want := range map[string]string{
		"https://a:p,w@h.example/x,https://b.example": "https://h.example/x,https://b.example",
		"https://a:p/w@h.example/x":                   "https://h.example/x",
		"https://a:p@w@h.example:8/x?key=1":           "https://h.example:8/x",
		"https://h.example:8/@scope/x":                "https://h.example:8/@scope/x",
		"https://h.example/repository/python3-mirror": "https://h.example/repository/python3-mirror",
		"off": "off",
	} {
		if got := new(planner).withoutSecrets(in); got != want {
			t.Errorf("%s: got %s", in, got)
		}
	}
}

func TestHostileHome(t *testing.T) {
	for _, trap := range []string{
		`ln -s "$V/file" .gitconfig; ln -s "$V" .config; ln -s "$V" .cargo; ln -s "$V" .cache; ln "$V/file" .npmrc; ln -s "$V/file" .tool-versions`,
		"mkfifo .gitconfig .config .cache .npmrc .m2",
		"mkdir -p .gitconfig/a/b .config/go/env/x .cache/go-build; chmod 0 .gitconfig/a .gitconfig .config/go .config .cache .",
	} {
		f := newFixture(t)
		f.writeSettings()
		f.write("victim/file", "mine", "victim/git/ignore", "mine", "gopath/pkg/mod/x", "", ".cache/go-build/x", "")
		f.Overlays = true
		f.check(os.MkdirAll(f.Home, 0o700))
		before := contents(f.RealHome + "/victim")
		f.sh("cd "+f.Home+"; "+trap, "V="+f.RealHome+"/victim")
		plan := f.prepare()
		if contents(f.RealHome+"/victim") != before {
			t.Errorf("%s: a file outside was changed", trap)
		}
		if real, _ := filepath.EvalSymlinks(plan.Overlays[1].Target); real != f.Home+"/.cache/go-build" {
			t.Errorf("%s: the overlay would go to %q", trap, real)
		}
		f.sh("cd " + f.Home + "; grep -q mail.example .gitconfig; grep -q GOPRIVATE .config/go/env")
	}
}

func TestConcurrentRunsShareNoLayer(t *testing.T) {
	f := newFixture(t)
	f.write("go/pkg/mod/cache/download/x", "")
	f.setenv("GOPROXY=off")
	f.Overlays = true
	uppers, first := map[string]bool{}, f.prepare()
	for plan := first; len(plan.Overlays) > 0; plan = f.prepare() {
		if upper := plan.Overlays[0].Upper; uppers[upper] || safefile.Within(upper, f.Home) {
			t.Fatalf("%s is shared, or within the agent's reach", upper)
		}
		uppers[plan.Overlays[0].Upper] = true
	}
	if plan := f.prepare(); len(uppers) != maxLayers || !slices.Contains(plan.Env, f.expand("GOPROXY=file://@/go/pkg/mod/cache/download,off")) {
		t.Errorf("after %d runs: %+v", len(uppers), plan)
	}
	if first.Close(); !slices.Equal(f.prepare().Overlays, first.Overlays) {
		t.Error("the next run does not get the warm layer")
	}
}

func TestDryRunWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.writeSettings()
	f.write(".npm/_cacache/x", "", "work/package-lock.json", "")
	f.Overlays, f.DryRun = true, true
	before, dry := contents(f.base), f.prepare()
	if contents(f.base) != before {
		t.Error("a dry run wrote something")
	}
	f.DryRun = false
	if plan := f.prepare(); !slices.Equal(plan.Env, dry.Env) || !slices.Equal(plan.Overlays, dry.Overlays) || !slices.Equal(plan.ReadOnly, dry.ReadOnly) {
		t.Errorf("planned %+v\ngot %+v", dry, plan)
	}
}

func TestRemoveAll(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p t/a/b kept; touch t/a/b/f kept/f; ln -s ../../kept t/a/link; chmod 555 t/a/b kept; chmod 0 t/a t")
	f.check(RemoveAll(f.Workspace + "/t"))
	if got := f.sh("ls . kept; stat -c %a kept"); got != ".:\nkept\n\nkept:\nf\n555\n" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkPrepare(b *testing.B) {
	f := newFixture(b)
	f.writeSettings()
	f.write("gopath/pkg/mod/x", "", ".npm/_cacache/x", "", pnpmStore+"/v10/x", "", ".nvm/versions/node/v1/bin/node", "", ".cargo/bin/cargo", "", ".rustup/x", "", ".local/bin/x", "")
	f.setenv("PATH=@/.nvm/versions/node/v1/bin:@/.cargo/bin:@/.local/bin:" + os.Getenv("PATH"))
	f.Overlays = true
	for b.Loop() {
		plan, err := Prepare(f.Options)
		f.check(err)
		plan.Close()
	}
}
