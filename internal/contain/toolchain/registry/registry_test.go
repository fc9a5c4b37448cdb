package registry

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAsksEachToolchain(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in toolchains are shell scripts")
	}
	home := t.TempDir()
	var jar bytes.Buffer
	archive := zip.NewWriter(&jar)
	pom, _ := archive.Create("org/apache/maven/model/pom-4.0.0.xml")
	pom.Write([]byte(`<project><repositories><repository><url>https://central.example/m2</url></repository></repositories></project>`))
	archive.Close()
	const sh = "#!/bin/sh\n[ \"$(pwd -P)\" = / ] || exit 1\n"
	for name, content := range map[string]string{
		"bin/go":      sh + `echo 'https://me:hunter2@Go.example/hunter2|second.example,direct'; echo sum.example+abc`,
		"bin/npm":     sh + `echo '{"registry":"http://npm.example:4873/","@a:registry":"https://scope.example","proxy":"http://proxy.example"}'`,
		"bin/pip":     sh + `[ $1 = --version ] && echo "pip 25 from $HOME/pip (python 3)" && exit; [ $1 = wheel ] && echo ' -i, --index-url <url>  Base URL (default https://pip.example/simple). More' || echo "global.extra-index-url='https://extra.example/a'"`,
		"bin/apt-get": sh + `echo http://apt.example/a/; echo http://apt.example/a/; echo file:/local/`,
		"bin/pnpm":    sh + `echo '{"registry":"http://npm.example:4873/","registries":{"@b":"https://pnpm.example/"}}'`,
		"bin/yarn":    sh + `[ $1 = --version ] && echo 1.22.0 || echo https://classic.example`,
		"bin/uv":      sh + `printf 'The index (by\n  default: <https://uv.example/simple>)'`,

		"bin/lib/corepack.cjs":  `url: "https://corepack.example/{}/yarn.js", url: "https://unused.example/"`,
		".config/pnpm/auth.ini": "//pnpm.example/:_authToken=hunter2\n",
		".config/uv/uv.toml":    "[[index]]\nurl = \"https://extra.example/a\"\n",
		".yarnrc.yml":           "npmScopes:\n  a: {npmRegistryServer: 'https://berry.example'}\nnpmRegistries:\n  //berry.example: {npmAuthToken: '${NPM_SECRET}'}\n",
		".bunfig.toml":          "[install]\nregistry = \"https://bun.example\"\nscopes.a = {url = \"https://bun.example/a\", token = \"$NPM_SECRET\"}\n",

		"bin/mvn":   sh,
		"bin/cargo": "\x7fELF a+b sparse+https://iUNRELATED sparse+https://index.example/\x00",

		"pip/_internal/models/index.py": `A = PackageIndex("https://pip.example/", file_storage_domain="files.example")
B = PackageIndex("https://unused.example/", file_storage_domain="unused-files.example")`,
		".cargo/registry/index/index.example-0a/config.json":   `{"dl":"https://static.example/crates/{crate}"}`,
		".cargo/registry/index/project.example-0b/config.json": `{"dl":"https://project.example"}`,

		".cargo/credentials.toml": "[registry]\ntoken = \"publish\"\n[registries.mirror]\ntoken = \"hunter2\"\n",
		".npmrc":                  "\ufeff//npm.example:4873/:_authToken=${NPM_SECRET}\n//scope.example/other/:_authToken=no\n",
		".netrc":                  "machine extra.example login me password hunter2\ndefault login me password no\n",

		"lib/maven-model-builder-3.jar": jar.String(),
		".cargo/config.toml":            "\ufeff[source.mirror]\nregistry = \"sparse+https://cargo.example/index/\"\n# registry = \"https://old.example\"\n",
		".m2/settings.xml":              `<?xml version="1.0" encoding="ISO-8859-1"?><!-- ` + "\xe9" + ` --><settings><servers><server><id>m</id><username>me</username><password>${env.NPM_SECRET}</password></server></servers><mirrors><mirror><id>m</id><url>https://maven.example/a</url></mirror></mirrors></settings>`,
	} {
		os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700)
		if err := os.WriteFile(filepath.Join(home, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HOME", home)
	t.Setenv("NPM_SECRET", "hunter2")
	for _, name := range strings.Fields("CARGO_HOME NETRC npm_config_userconfig XDG_CONFIG_HOME COREPACK_NPM_REGISTRY YARN_NPM_REGISTRY_SERVER BUN_CONFIG_REGISTRY " +
		"UV_CONFIG_FILE UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL") {
		t.Setenv(name, "")
	}
	t.Setenv("PATH", filepath.Join(home, "bin"))

	f := NewFinder(t.Context(), filepath.Join(home, "cache"))
	f.maxWait = time.Minute
	var got []string
	for _, r := range f.Registries() {
		got = append(got, r.Tool+" "+r.URL())
	}
	want := []string{
		"apt http://apt.example:80", "bun https://bun.example:443",
		"cargo https://cargo.example:443", "cargo https://index.example:443", "cargo https://static.example:443",
		"corepack https://corepack.example:443",
		"go https://go.example:443", "go https://second.example:443", "go https://sum.example:443",
		"maven https://central.example:443", "maven https://maven.example:443",
		"npm http://npm.example:4873", "npm https://scope.example:443",
		"pip https://extra.example:443", "pip https://files.example:443", "pip https://pip.example:443",
		"pnpm http://npm.example:4873", "pnpm https://pnpm.example:443", "uv https://extra.example:443", "uv https://uv.example:443",
		"yarn https://berry.example:443", "yarn https://classic.example:443",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	for host, want := range map[string]bool{
		"GO.example.": true, "npm.example:4873": true, "npm.example:22": false, "a.go.example": false, "proxy.example": false,
	} {
		if f.IsRegistry(host) != want {
			t.Errorf("IsRegistry(%q) = %t", host, !want)
		}
	}
	if cache, err := os.ReadFile(f.cache); err != nil || bytes.Contains(cache, []byte("hunter2")) {
		t.Errorf("the cache is missing or holds a credential: %s, %v", cache, err)
	}

	f = NewFinder(t.Context(), f.cache) // which starts from the cache
	f.maxWait = time.Minute
	credentials := map[string]string{}
	for _, e := range f.Endpoints() {
		if e.Authorization != "" {
			credentials[e.Address()] = e.Authorization
		}
	}
	if want := (map[string]string{
		"https://go.example:443/hunter2/": basic("me", "hunter2"), "http://npm.example:4873/": "Bearer hunter2",
		"https://extra.example:443/a/": basic("me", "hunter2"), "https://cargo.example:443/index/": "hunter2",
		"https://maven.example:443/a/": basic("me", "hunter2"), "https://pnpm.example:443/": "Bearer hunter2",
		"https://berry.example:443/": "Bearer hunter2", "https://bun.example:443/a/": "Bearer hunter2",
	}); !maps.Equal(credentials, want) {
		t.Errorf("got  %q\nwant %q", credentials, want)
	}
	if printed := fmt.Sprint(f.Endpoints()); strings.Contains(printed, "hunter2") {
		t.Errorf("printing shows a credential: %s", printed)
	}
}

func TestRunsNothingFromAProject(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in toolchains are shell scripts")
	}
	for _, c := range []struct {
		bin  string
		runs bool
	}{{"tools/bin", true}, {"work/bin", false}, {"link/bin", false}, {"venv/bin", false}, {"other/node_modules/.bin", false}} {
		t.Chdir(t.TempDir())
		dir, _ := os.Getwd()
		err := errors.Join(os.Mkdir("work", 0o700), os.Symlink("work", "link"), os.Mkdir("venv", 0o700), os.WriteFile("venv/pyvenv.cfg", nil, 0o600),
			os.MkdirAll(c.bin, 0o700), os.WriteFile(c.bin+"/go", []byte("#!/bin/sh\necho ran$PYTHONPATH"), 0o700))
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", filepath.Join(dir, c.bin))
		t.Setenv("PYTHONPATH", filepath.Join(dir, "work", "src"))
		out := newMachine(filepath.Join(dir, "work")).output(t.Context(), "go")
		if want := map[bool]string{true: "ran\n"}[c.runs]; out != want {
			t.Errorf("%s: got %q, want %q", c.bin, out, want)
		}
	}
}

func TestSlowToolchainAndCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, asked := filepath.Join(t.TempDir(), "cache"), 0
		finder := func() *Finder {
			f := NewFinder(t.Context(), cache)
			f.tools = map[string]asker{"slow": func(context.Context) []source {
				asked++
				time.Sleep(3 * maxWait)
				return sources("https://slow.example")
			}}
			return f
		}
		f, start := finder(), time.Now()
		if f.IsRegistry("slow.example") || f.IsRegistry("other.example") || time.Since(start) != maxWait {
			t.Errorf("two lookups should give up together after %v; took %v", maxWait, time.Since(start))
		}
		f.Wait()
		if !f.IsRegistry("slow.example") || !finder().IsRegistry("slow.example") || asked != 1 {
			t.Errorf("the late answer should count, also in a new Finder; asked %d times", asked)
		}
		time.Sleep(2 * maxAge)
		known := f.IsRegistry("slow.example")
		if f.Wait(); !known || asked != 2 {
			t.Errorf("an old answer should count while it is renewed: %t, asked %d times", known, asked)
		}
	})
}
