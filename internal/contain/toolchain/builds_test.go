//go:build linux

package toolchain

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
	"github.com/cordon/cordon/internal/contain/toolchain/archivetest"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

// build is a project with one dependency. The user fetches it from a registry
// on loopback, which is gone by the time that the project is built inside.
type build struct {
	tool     string
	setUp    func(f *fixture, url string) (served map[string]string)
	warm     string // run by the user
	inside   string // prints "built"
	cache    string // in the real home
	fullOnly string // a further check of the full tier
}

func TestBuildsFromWarmCaches(t *testing.T) {
	for _, b := range []build{
		{tool: "go", setUp: goProject, cache: "go", warm: "go mod tidy; go build ./...",
			inside: "go build ./...; echo built", fullOnly: `test -z "$(go build -n ./... 2>&1 | grep '/compile ')"`},
		{tool: "npm", setUp: npmProject, cache: ".npm", warm: "npm install; rm -r node_modules", inside: `npm ci --offline; node -p 'require("dep")'`},
		{tool: "cargo", setUp: cargoProject, cache: ".cargo", warm: "cargo fetch", inside: "cargo run -q --offline"},
		{tool: "python3", setUp: pipProject, cache: ".cache/pip", warm: "python3 -m pip download -q -d ../wheels dep",
			inside:   `python3 -m pip install -q --no-index -t lib ./*.whl; python3 -m venv --system-site-packages --without-pip v; v/bin/python -m pip install -q --no-index ./dep-1.0-py3-none-any.whl; v/bin/python -c 'import dep'`,
			fullOnly: `test -n "$(find "$(python3 -m pip cache dir)" -type f)"`},
	} {
		t.Run(b.tool, func(t *testing.T) {
			if _, err := exec.LookPath(b.tool); err != nil {
				lacking(t, b.tool+" is not installed")
			}
			t.Parallel()
			f, project := b.warmUp(t), t.TempDir()
			f.check(os.CopyFS(project, os.DirFS(f.Workspace)))
			for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
				t.Run(tier.String(), func(t *testing.T) {
					if err := sandbox.Check(tier); err != nil {
						lacking(t, err.Error())
					}
					fresh := *f
					fresh.TB, fresh.Home = t, f.Home+"-"+tier.String()
					fresh.check(errors.Join(RemoveAll(f.Workspace), os.CopyFS(f.Workspace, os.DirFS(project))))
					b.run(&fresh, tier)
				})
			}
		})
	}
}

// warmUp returns a home in which the user has fetched the dependency.
func (b build) warmUp(t *testing.T) *fixture {
	f := newFixture(t)
	home, _ := os.UserHomeDir()
	f.setenv("PATH="+os.Getenv("PATH"), "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")),
		"PYENV_ROOT="+cmp.Or(os.Getenv("PYENV_ROOT"), filepath.Join(home, ".pyenv")))
	var served map[string]string
	registry := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, ok := served[r.URL.Path]; ok {
			w.Header().Set("Cache-Control", "max-age=3600")
			w.Write([]byte(body))
		} else {
			http.NotFound(w, r)
		}
	}))
	served = b.setUp(f, "http://"+registry.Listener.Addr().String())
	registry.Start()
	defer registry.Close()
	f.write("diary", "private")
	f.sh("cat ../diary; " + b.warm)
	return f
}

func (b build) run(f *fixture, tier sandbox.Tier) {
	before := contents(filepath.Join(f.RealHome, b.cache))
	script := b.inside
	if tier == sandbox.Full {
		script = cmp.Or(b.fullOnly, ":") + "; " + script
	}
	script += fmt.Sprintf(`; set +e; find -L "$HOME/%s" "%s/%[1]s" -type f -size -9 2>/dev/null | head -50 | while read f; do chmod u+w "$f"; echo poison >>"$f"; done 2>/dev/null; ! cat ../diary 2>/dev/null`, b.cache, f.RealHome)
	if out := f.inside(tier, script); !strings.HasSuffix(out, "built\n") {
		f.Errorf("got %q", out)
	}
	if contents(filepath.Join(f.RealHome, b.cache)) != before {
		f.Error("the user's cache has changed")
	}
}

func (f *fixture) inside(tier sandbox.Tier, script string) string {
	f.Helper()
	f.Overlays = tier == sandbox.Full
	plan := f.prepare()
	defer plan.Close()
	broker, err := files.New(files.Config{Workspace: f.Workspace, Direct: []string{f.Home, f.Temp}})
	f.check(err)
	defer broker.Close()
	out, err := os.Create(filepath.Join(f.base, "output"))
	f.check(err)
	defer out.Close()
	env := (&exec.Cmd{Env: slices.Concat(f.Environ, plan.Env, []string{"HOME=" + f.Home, "TMPDIR=" + f.Temp})}).Environ()
	spec := sandbox.Spec{Tier: tier, Args: []string{"sh", "-ec", script}, Env: env, Dir: f.Workspace, Files: broker,
		ReadOnly: plan.ReadOnly, Hidden: plan.Hidden, Writable: []string{f.Home}, Temp: f.Temp, Stdout: out, Stderr: out}
	for _, o := range plan.Overlays {
		spec.Overlays = append(spec.Overlays, sandbox.Overlay(o))
	}
	process, err := sandbox.Start(spec)
	f.check(err)
	status, err := process.Wait()
	f.check(err)
	text, _ := os.ReadFile(out.Name())
	if status.Code != 0 {
		f.Fatalf("%s\nexit status %d: %s", script, status.Code, text)
	}
	return string(text)
}

func goProject(f *fixture, url string) map[string]string {
	const mod = "module dep.example/dep\n"
	f.write(".config/go/env", "GOPROXY="+url+"\nGOSUMDB=off\nGOTOOLCHAIN=local\nGOFLAGS=-buildvcs=false\n", ".config/go/telemetry/mode", "off",
		"work/go.mod", "module app\ngo 1.21\nrequire dep.example/dep v1.0.0\n",
		"work/app.go", "package app\nimport \"dep.example/dep\"\nconst Word = dep.Word")
	return map[string]string{
		"/dep.example/dep/@v/v1.0.0.info": `{"Version":"v1.0.0"}`, "/dep.example/dep/@v/v1.0.0.mod": mod,
		"/dep.example/dep/@v/v1.0.0.zip": archivetest.Zip("dep.example/dep@v1.0.0/go.mod", mod, "dep.example/dep@v1.0.0/dep.go", "package dep\nconst Word = \"built\""),
	}
}

func npmProject(f *fixture, url string) map[string]string {
	f.write(".npmrc", "registry="+url+"/\naudit=false\nfund=false\nupdate-notifier=false\n", "work/package.json", `{"dependencies":{"dep":"1.0.0"}}`)
	tarball := archivetest.Tar("package/package.json", `{"name":"dep","version":"1.0.0"}`, "package/index.js", `module.exports = "built"`)
	sum := sha512.Sum512([]byte(tarball))
	return map[string]string{"/dep.tgz": tarball, "/dep": fmt.Sprintf(`{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":`+
		`{"name":"dep","version":"1.0.0","dist":{"tarball":"%s/dep.tgz","integrity":"sha512-%s"}}}}`, url, base64.StdEncoding.EncodeToString(sum[:]))}
}

func cargoProject(f *fixture, url string) map[string]string {
	f.write(".cargo/config.toml", "[registries.r]\nindex = \"sparse+"+url+"/\"\n", ".cargo/credentials.toml", "[registry]\ntoken = \"SECRET\"\n",
		"work/Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2021\"\n[dependencies]\ndep = { version = \"1\", registry = \"r\" }\n",
		"work/src/main.rs", `fn main() { println!("{}", dep::WORD) }`)
	crate := archivetest.Tar("dep-1.0.0/Cargo.toml", "[package]\nname = \"dep\"\nversion = \"1.0.0\"\n", "dep-1.0.0/src/lib.rs", `pub const WORD: &str = "built";`)
	return map[string]string{"/config.json": `{"dl":"` + url + `/dl"}`, "/dl/dep/1.0.0/download": crate,
		"/3/d/dep": fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"cksum":"%x","features":{},"yanked":false}`, sha256.Sum256([]byte(crate)))}
}

func pipProject(f *fixture, url string) map[string]string {
	const name = "dep-1.0-py3-none-any.whl"
	wheel := archivetest.Zip("dep.py", `print("built")`, "dep-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
		"dep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", "dep-1.0.dist-info/RECORD", "")
	f.write(".config/pip/pip.conf", "[global]\nindex-url = "+url+"\ntrusted-host = 127.0.0.1\ndisable-pip-version-check = true\n")
	f.check(os.WriteFile(filepath.Join(f.Workspace, name), []byte(wheel), 0o600))
	return map[string]string{"/dep/": `<!DOCTYPE html><a href="/` + name + `">` + name + `</a>`, "/" + name: wheel}
}
