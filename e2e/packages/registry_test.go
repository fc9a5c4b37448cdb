//go:build e2e && linux

package packages

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cordon/cordon/internal/contain/toolchain/archivetest"
)

// registry serves packages of every kind on loopback, and remembers the downloads.
type registry struct {
	url, port string

	mu        sync.Mutex
	files     map[string]string
	downloads []string
	versions  map[string]map[string]any // npm's, by package
}

func newRegistry(t testing.TB) *registry {
	r := &registry{files: map[string]string{}, versions: map[string]map[string]any{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url, r.port = server.URL, server.URL[strings.LastIndex(server.URL, ":")+1:]
	return r
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := request.URL.Path
	body, ok := r.files[name]
	if !ok {
		http.NotFound(w, request)
		return
	}
	if slices.Contains([]string{".tgz", ".whl", ".zip", ".crate", ".jar"}, path.Ext(name)) {
		r.downloads = append(r.downloads, name)
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	w.Header().Set("Content-Type", cmp.Or(map[byte]string{'{': "application/json", '<': "text/html"}[body[0]], "application/octet-stream"))
	io.WriteString(w, body)
}

// takeDownloads returns the archives that were fetched since it was last called.
func (r *registry) takeDownloads() (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	names, r.downloads = r.downloads, nil
	return names
}

// extend adds to the end of a file.
func (r *registry) extend(name, content string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[name] += content
}

// addNPM publishes a package. Its files are pairs of a name and content.
func (r *registry) addNPM(manifest map[string]any, files ...string) {
	name, version := manifest["name"].(string), manifest["version"].(string)
	text, _ := json.Marshal(manifest)
	files = append(slices.Clone(files), "package.json", string(text))
	for i := 0; i < len(files); i += 2 {
		files[i] = "package/" + files[i]
	}
	tarball, at := archivetest.Tar(files...), fmt.Sprintf("/%s/-/%[1]s-%s.tgz", name, version)
	sum := sha512.Sum512([]byte(tarball))
	manifest["dist"] = map[string]string{
		"tarball": r.url + at, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]), "shasum": fmt.Sprintf("%x", sha1.Sum([]byte(tarball))),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.versions[name] == nil {
		r.versions[name] = map[string]any{}
	}
	r.versions[name][version] = manifest
	times := map[string]string{}
	for version := range r.versions[name] {
		times[version] = "2020-01-01T00:00:00.000Z"
	}
	one, _ := json.Marshal(manifest)
	all, _ := json.Marshal(map[string]any{"name": name, "dist-tags": map[string]string{"latest": version}, "versions": r.versions[name], "time": times})
	r.files[at], r.files["/"+name], r.files["/"+name+"/"+version] = tarball, string(all), string(one)
}

// Each of these publishes a package that gives its name and version as its word.

func publishNPM(r *registry, name, version string) {
	manifest := map[string]any{"name": name, "version": version}
	if name == "extra" { // which makes it a virtual package to Yarn
		manifest["peerDependencies"] = map[string]string{"dep": "*"}
	}
	r.addNPM(manifest, "index.js", fmt.Sprintf("module.exports = %q\n", name+version))
}

func publishWheel(r *registry, name, version string) {
	file, info := name+"-"+version+"-py3-none-any.whl", name+"-"+version+".dist-info/"
	wheel := archivetest.Zip(name+".py", fmt.Sprintf("WORD = %q\n", name+version),
		info+"METADATA", "Metadata-Version: 2.1\nName: "+name+"\nVersion: "+version+"\n",
		info+"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info+"RECORD", fmt.Sprintf("%s.py,,\n%sMETADATA,,\n%[2]sWHEEL,,\n%[2]sRECORD,,\n", name, info))
	r.extend("/"+file, wheel)
	r.extend("/"+name+"/", fmt.Sprintf(`<a href="/%s#sha256=%x">%[1]s</a>`, file, sha256.Sum256([]byte(wheel))))
}

func publishModule(r *registry, name, version string) {
	module := "mod.example/" + name
	at, in, mod := "/"+module+"/@v/v"+version, module+"@v"+version+"/", "module "+module+"\n"
	r.extend(at+".info", `{"Version":"v`+version+`"}`)
	r.extend(at+".mod", mod)
	r.extend(at+".zip", archivetest.Zip(in+"go.mod", mod, in+"word.go", fmt.Sprintf("package %s\nconst Word = %q\n", name, name+version)))
}

func publishCrate(r *registry, name, version string) {
	in := name + "-" + version
	crate := archivetest.Tar(in+"/Cargo.toml", fmt.Sprintf("[package]\nname = %q\nversion = %q\n", name, version),
		in+"/src/lib.rs", fmt.Sprintf("pub const WORD: &str = %q;\n", name+version))
	r.extend("/"+in+".crate", crate)
	r.extend(map[string]string{"dep": "/3/d/dep", "extra": "/ex/tr/extra"}[name],
		fmt.Sprintf(`{"name":%q,"vers":%q,"deps":[],"cksum":"%x","features":{},"yanked":false}`+"\n", name, version, sha256.Sum256([]byte(crate))))
}

func publishJar(r *registry, name, version string) {
	r.addJar("example", name, version, archivetest.Zip("word", name+version))
}

func (r *registry) addJar(group, name, version, jar string) {
	at := fmt.Sprintf("/%s/%s/%s/%[2]s-%[3]s", strings.ReplaceAll(group, ".", "/"), name, version)
	for suffix, content := range map[string]string{".jar": jar, ".pom": "<project><modelVersion>4.0.0</modelVersion>" + coordinates(group, name, version) + "</project>"} {
		r.extend(at+suffix, content)
		r.extend(at+suffix+".sha1", fmt.Sprintf("%x", sha1.Sum([]byte(content))))
	}
}

func coordinates(group, name, version string) string {
	return fmt.Sprintf("<groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>", group, name, version)
}
