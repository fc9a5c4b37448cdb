package egress_test

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
)

func registries(urls ...string) func() []string { return func() []string { return urls } }

func TestRegistryIsReadOnly(t *testing.T) {
	password := newSecret("")
	handler, last := recorder()
	w := lab.New(t, egress.Config{Registries: registries("https://me:"+password+"@r.example/npm/", "http://me:"+password+"@plain.example")}, handler)
	const base = "https://r.example/npm/"
	reply := w.Passes("GET "+base+"@scope%2fname", "Accept: application/json", "X-Data: leak", "Authorization: Bearer leak", "User-Agent: "+strings.Repeat("leak", 100))
	lacks(t, reply, "leak", basic("me:"+password))
	contains(t, last(), "/npm/@scope%2fname", "Accept: application/json", basic("me:"+password))
	w.Passes("HEAD " + base + "a")
	contains(t, w.Refuses(egress.RuleRegistry, "POST "+base+"audit"), "cordon allow --request POST r.example/npm/audit")
	for _, request := range []string{
		"PUT " + base + "a data", "POST " + base + "a", "GET " + base + "a data", "GET " + base + "../admin", "GET https://r.example/npmx",
		"GET " + base + strings.Repeat("a", 600), "GET " + base + "a?" + strings.Repeat("a", 300),
	} {
		w.Refuses(egress.RuleRegistry, request)
	}
	w.Refuses(egress.RuleUnknownHost, "GET http://r.example/npm/a")
	w.Refuses(egress.RuleCredential, "GET http://plain.example/a")
}

func TestCredentialForAnotherPathOpensNoHeader(t *testing.T) {
	signIn := credential("r.example")
	signIn.Model, signIn.Under = false, "/mcp"
	handler, last := recorder()
	w := lab.New(t, egress.Config{Registries: registries("https://r.example/npm/"), Credentials: []egress.Credential{signIn}}, handler)
	w.Passes("GET https://r.example/npm/a", "Accept: application/json", "Authorization: Bearer leak")
	seen := last()
	contains(t, seen, "application/json")
	lacks(t, seen, "leak")
}

func packages(w http.ResponseWriter, r *http.Request) {
	send := func(kind, body string) { w.Header().Set("Content-Type", kind); io.WriteString(w, body) }
	switch path := r.URL.Path; {
	case r.Host != "r.example":
		echo(w, r)
	case path == "/simple/pip/":
		send("text/html", `<a href="https://files.example/packages/1/pip-1.whl#sha256=0">`)
	case path == "/simple/a-b/":
		send("text/html", `<a href="https://files.example/packages/2/a_b-1.whl#sha256=0"><a rel="homepage" href="https://author.example/a_b-1.zip">`)
	case path == "/simple/c/":
		send("application/vnd.pypi.simple.v1+json", `{"files":[{"url":"../../files/c-1.tar.gz"}]}`)
	case path == "/cargo/config.json":
		send("application/json", `{"dl":"https://crates.example/dl/{crate}/{version}","api":"https://api.example"}`)
	case strings.HasSuffix(path, "/config.json"):
		send("application/json", `{"dl":"https://author.example/"}`)
	case strings.HasPrefix(path, "/cargo/site/"):
		send("text/html", `<a href="https://author.example/a_b-1.zip">`)
	case path == "/npm/a":
		send("application/json", `{"versions":{"1":{"dist":{"tarball":"https://r.example/blobs/a.tgz"}},"2":{"dist":{"tarball":"https://author.example/a.tgz"}}}}`)
	case strings.HasPrefix(path, "/go/big"):
		http.Redirect(w, r, "https://store.example/blob?signature="+path[4:], http.StatusFound)
	case path == "/go/inward":
		http.Redirect(w, r, "https://private.example/", http.StatusFound)
	case strings.HasPrefix(path, "/go/to/"):
		http.Redirect(w, r, "https://"+path[7:], http.StatusFound)
	case strings.Contains(path, "missing"):
		http.NotFound(w, r)
	}
}

func packageConfig() egress.Config {
	return egress.Config{
		Registries: registries("https://r.example/simple/", "sparse+https://r.example/cargo/", "https://r.example/npm", "https://r.example/go"),
		Lookup: func(_ context.Context, name string) ([]netip.Addr, error) {
			if name == "private.example" || name == "r.example" {
				return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
			}
			return []netip.Addr{netip.MustParseAddr(lab.Public)}, nil
		},
	}
}

func TestDownloadHostsAreLearned(t *testing.T) {
	w := lab.New(t, packageConfig(), packages)
	for _, c := range [][2]string{
		{"/simple/a-b/", "https://files.example/packages/2/a_b-1.whl"},
		{"/simple/c/", "https://r.example/files/c-1.tar.gz.metadata"},
		{"/cargo/config.json", "https://crates.example/dl/any/1.0"},
		{"/npm/a", "https://r.example/blobs/a.tgz"},
		{"/go/big.zip", "https://store.example/blob?signature=big.zip"},
	} {
		_, told := w.Do("GET " + c[1])
		contains(t, told, "Cordon blocked")
		w.Blocks()
		w.Passes("GET https://r.example" + c[0])
		lacks(t, w.Passes("GET "+c[1], "User-Agent: leak", "Range: bytes=0-"), "leak", "Range")
		w.Refuses(egress.RuleRegistry, "POST "+c[1]+" data")
	}
	for _, url := range []string{"https://files.example/packages/data", "https://store.example/blob?signature=data", "https://crates.example/other", "https://crates.example/dl/a?data"} {
		w.Refuses(egress.RuleRegistry, "GET "+url)
	}
	for _, path := range []string{"/cargo/pkg/config.json", "/cargo/site/a-b/", "/go/to/author.example/data"} {
		w.Passes("GET https://r.example" + path)
	}
	w.Refuses(egress.RuleUnknownHost, "GET https://author.example/a_b-1.zip")
	w.Refuses(egress.RuleUnknownHost, "GET https://api.example/")
	w.Passes("GET https://r.example/go/inward")
	w.Refuses(egress.RulePrivate, "GET https://private.example/")
}

func TestProbeServesLockFiles(t *testing.T) {
	config := packageConfig()
	config.ProbeRegistries = true
	w := lab.New(t, config, packages)
	w.Passes("GET https://files.example/packages/9/any-1.whl")
	w.Passes("GET https://crates.example/dl/any/1.0")
	w.Refuses(egress.RuleRegistry, "GET https://files.example/other")
	w.Seen()
	w.Refuses(egress.RuleUnknownHost, "GET https://author.example/")
	if _, dialled := w.Seen(); dialled != nil {
		t.Errorf("probed again: %v", dialled)
	}
}

func TestNarrowedRegistryBudget(t *testing.T) {
	var narrowed atomic.Bool
	var misses atomic.Int32
	config := packageConfig()
	config.Narrowed = func(host.Address) bool { return narrowed.Load() }
	w := lab.New(t, config, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "missing") {
			misses.Add(1)
		}
		packages(w, r)
	})
	for i := range 250 {
		w.Passes(fmt.Sprint("GET https://r.example/go/missing", i))
	}
	narrowed.Store(true)
	misses.Store(0)
	for i := range 250 { // packages that exist cost nothing, even behind a redirect
		w.Passes(fmt.Sprint("GET https://r.example/go/found", i))
		w.Passes(fmt.Sprint("GET https://r.example/go/big", i))
		w.Passes(fmt.Sprint("GET https://store.example/blob?signature=big", i))
	}
	var asking sync.WaitGroup
	for worker := range 10 {
		asking.Go(func() {
			for i := range 25 {
				w.Do(fmt.Sprintf("GET https://r.example/go/missing-%d-%d", worker, i))
			}
		})
	}
	asking.Wait()
	if blocks := len(w.Blocks()); misses.Load() != 200 || blocks != 50 {
		t.Errorf("%d unknown names reached the registry and %d were refused, want 200 and 50", misses.Load(), blocks)
	}
	w.Passes("GET https://r.example/go/found7")
}

func TestRealPipFollowsItsIndex(t *testing.T) {
	lab.Need(t, "pip3")
	w := lab.New(t, egress.Config{Registries: registries("https://r.example:443")}, func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "r.example" {
			w.Header().Set("Content-Type", "text/html")
			io.WriteString(w, `<!DOCTYPE html><a href="https://files.example/p/tiny-1%2Bcpu-py3-none-any.whl">tiny</a>`)
			return
		}
		wheel := zip.NewWriter(w)
		defer wheel.Close()
		io.WriteString(lab.Must(wheel.Create("tiny-1+cpu.dist-info/METADATA")), "Metadata-Version: 2.1\nName: tiny\nVersion: 1+cpu\n")
		io.WriteString(lab.Must(wheel.Create("tiny-1+cpu.dist-info/WHEEL")), "Wheel-Version: 1.0\n")
	})
	w.Env = append(w.Env, "PIP_CONFIG_FILE="+os.DevNull)
	out, _ := w.Run("pip3", "download", "--disable-pip-version-check", "--index-url=https://r.example/simple", "tiny")
	contains(t, out, "Successfully downloaded tiny")
	w.Refuses(egress.RuleRegistry, "GET https://files.example/p/data")
}
