package toolchain

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

var goSettings = []string{
	"GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE", "GOINSECURE", "GOVCS", "GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT",
	"GO111MODULE", "GOOS", "GOARCH", "GOAMD64", "GOARM", "GOARM64", "GOFIPS140", "GODEBUG", "GOWORK", "CGO_ENABLED",
	"CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS", "CC", "CXX",
}

func (p *planner) golang() {
	user, kept := map[string]string{}, map[string]string{}
	for _, s := range userconfig.INI(p.user.File("GOENV", ".config/go/env"), false) {
		if user[s.Key] = s.Value; slices.Contains(goSettings, s.Key) {
			kept[s.Key] = p.withoutSecrets(s.Value)
		}
	}
	get := func(name string) string { return cmp.Or(p.env[name], user[name]) }
	gopath, _, _ := strings.Cut(cmp.Or(get("GOPATH"), filepath.Join(p.RealHome, "go")), string(filepath.ListSeparator))
	modules := cmp.Or(get("GOMODCACHE"), filepath.Join(gopath, "pkg", "mod"))

	p.redirect("GOMODCACHE", "go/pkg/mod")
	proxy := p.withoutSecrets(get("GOPROXY"))
	if mountedAt, mounted := p.overlaySources(modules, "go/pkg/mod"); mounted {
		p.setenv("GOMODCACHE", mountedAt) // the build cache's keys hold this path
	} else if downloads := filepath.Join(modules, "cache", "download"); p.exists(downloads) {
		if proxy = cmp.Or(proxy, p.defaultGoProxy()); proxy != "" && p.show(downloads) {
			local := url.URL{Scheme: "file", Path: downloads}
			proxy = strings.ReplaceAll(local.String(), ",", "%2C") + "," + proxy
		}
	}
	p.overlayInHome(cmp.Or(get("GOCACHE"), p.user.Path("", ".cache/go-build")), ".cache/go-build")

	if proxy != "" { // not in the file, which runs in different tiers share
		p.setenv("GOPROXY", proxy)
	}
	p.cleanVariables("GOSUMDB")
	var file strings.Builder
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		file.WriteString(name + "=" + kept[name] + "\n")
	}
	p.home.write(".config/go/env", file.String())
	p.redirect("GOENV", ".config/go/env")
	p.redirect("GOPATH", "go")
	p.redirect("GOBIN", "go/bin")
	p.extendPath(cmp.Or(get("GOBIN"), filepath.Join(gopath, "bin")), "go/bin")
	p.redirect("GOCACHE", ".cache/go-build")
	p.redirect("GOTMPDIR", ".")
}

// defaultGoProxy reads the default from the installation. Behind a version
// manager's shim there is none to read, and the user's downloads are not reused.
func (p *planner) defaultGoProxy() string {
	root := cmp.Or(p.env["GOROOT"], filepath.Dir(filepath.Dir(p.resolve(p.find("go")))))
	for _, s := range userconfig.INI(p.read(filepath.Join(root, "go.env")), false) {
		if s.Key == "GOPROXY" {
			return p.withoutSecrets(s.Value)
		}
	}
	return ""
}
