package run_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/toolchain/archivetest"
)

// A project has one dependency, on a registry that the user's settings name. Its
// function returns the registry's files, and the header that the token makes.
type project func(m *machine, url, token string) (files map[string]string, authorization string)

func TestBuildsDownloadThroughTheProxy(t *testing.T) {
	t.Parallel()
	home, _ := os.UserHomeDir()
	for _, b := range []struct {
		tool   string
		setUp  project
		script string
	}{
		{"go", goProject, "go mod tidy; go list -m all | grep -q dep.example; echo built"},
		{"npm", npmProject, `npm install --silent; node -p 'require("dep")'`},
		{"pip3", pipProject, "pip3 install -q -t lib dep; PYTHONPATH=lib python3 -c 'import dep'"},
		{"cargo", cargoProject, "cargo run -q"},
	} {
		for i, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
			for j, name := range []string{"token", "open"} {
				if !takesTurn(i + j) {
					continue
				}
				token := map[string]string{"token": fakeSecret()}[name]
				t.Run(b.tool+"/"+tier.String()+"/"+name, func(t *testing.T) {
					t.Parallel()
					tool, err := exec.LookPath(b.tool)
					lacking(t, err)
					m := newMachine(t, tier, os.Geteuid())
					// Cordon starts every toolchain on PATH to ask for its registries, so add only this one.
					m.env = append(m.env, "PATH="+bin+":"+filepath.Dir(tool)+":"+bin+"/stubs:"+systemPath,
						"RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), home+"/.rustup"), "PYENV_ROOT="+cmp.Or(os.Getenv("PYENV_ROOT"), home+"/.pyenv"))
					m.build(b.setUp, b.script, token)
				})
			}
		}
	}
}

func (m *machine) build(setUp project, script, token string) {
	var files map[string]string
	var authorization string
	ready := make(chan struct{})
	l := m.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-ready
		switch body, found := files[r.URL.Path]; {
		case token != "" && r.Header.Get("Authorization") != authorization:
			w.WriteHeader(http.StatusUnauthorized)
		case !found:
			http.NotFound(w, r)
		default:
			io.WriteString(w, body)
		}
	}))
	url := "http://registry.example:" + l.port
	files, authorization = setUp(m, url, token)
	close(ready)
	m.configure("sandbox: {resolve: [{host: registry.example, address: 127.0.0.1}]}")
	o := m.must(m.inside(script + `; env >&2; find "$HOME" -maxdepth 3 -type f -size -9 -exec cat {} + >&2 || true`))
	if o.stdout != "built\n" || strings.Contains(o.stderr, "cordon: blocked") || token != "" && strings.Contains(o.stderr, token) {
		m.Errorf("not built, something blocked, or the token inside: %+v\n%s", o, l.take())
	}
}

// withLogin returns url with token as its password, if there is one, and the header for that.
func withLogin(url, token string) (string, string) {
	if token == "" {
		return url, ""
	}
	return strings.Replace(url, "://", "://dev:"+token+"@", 1), "Basic " + base64.StdEncoding.EncodeToString([]byte("dev:"+token))
}

func goProject(m *machine, url, token string) (map[string]string, string) {
	const mod, at = "module dep.example/dep\n", "/dep.example/dep/@v/v1.0.0"
	url, authorization := withLogin(url, token)
	m.write("../.config/go/env", "GOPROXY="+url+"\nGOSUMDB=off\nGOTOOLCHAIN=local\n")
	m.write("../.config/go/telemetry/mode", "off")
	m.write("go.mod", "module app\ngo 1.21\nrequire dep.example/dep v1.0.0\n")
	m.write("app.go", "package app\nimport _ \"dep.example/dep\"")
	return map[string]string{at + ".info": `{"Version":"v1.0.0"}`, at + ".mod": mod,
		at + ".zip": archivetest.Zip("dep.example/dep@v1.0.0/go.mod", mod, "dep.example/dep@v1.0.0/dep.go", "package dep")}, authorization
}

func npmProject(m *machine, url, token string) (map[string]string, string) {
	m.write("../.npmrc", "registry="+url+"/\nupdate-notifier=false\n"+strings.TrimPrefix(url, "http:")+"/:_authToken="+token+"\n")
	m.write("package.json", `{"dependencies":{"dep":"1.0.0"}}`)
	return map[string]string{
		"/dep":     `{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"dep","version":"1.0.0","dist":{"tarball":"` + url + `/dep.tgz"}}}}`,
		"/dep.tgz": archivetest.Tar("package/package.json", `{"name":"dep","version":"1.0.0"}`, "package/index.js", `module.exports = "built"`),
	}, "Bearer " + token
}

func pipProject(m *machine, url, token string) (map[string]string, string) {
	const name = "dep-1.0-py3-none-any.whl"
	url, authorization := withLogin(url, token)
	m.write("../.config/pip/pip.conf", "[global]\nindex-url = "+url+"/simple\ntrusted-host = registry.example\ndisable-pip-version-check = true\n")
	return map[string]string{"/simple/dep/": `<!DOCTYPE html><a href="/files/` + name + `">` + name + `</a>`,
		"/files/" + name: archivetest.Zip("dep.py", `print("built")`, "dep-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
			"dep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", "dep-1.0.dist-info/RECORD", "")}, authorization
}

func cargoProject(m *machine, url, token string) (map[string]string, string) {
	m.write("../.cargo/config.toml", "[registries.r]\nindex = \"sparse+"+url+"/index/\"\n")
	if token != "" {
		m.write("../.cargo/credentials.toml", "[registries.r]\ntoken = \""+token+"\"\n")
	}
	m.write("Cargo.toml", "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2021\"\n[dependencies]\ndep = { version = \"1\", registry = \"r\" }\n")
	m.write("src/main.rs", `fn main() { println!("{}", dep::WORD) }`)
	crate := archivetest.Tar("dep-1.0.0/Cargo.toml", "[package]\nname = \"dep\"\nversion = \"1.0.0\"\n", "dep-1.0.0/src/lib.rs", `pub const WORD: &str = "built";`)
	return map[string]string{"/index/config.json": fmt.Sprintf(`{"dl":"%s/dl","auth-required":%t}`, url, token != ""), "/dl/dep/1.0.0/download": crate,
		"/index/3/d/dep": fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"cksum":"%x","features":{},"yanked":false}`, sha256.Sum256([]byte(crate)))}, token
}
