package toolchain

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

var uvSettings = []string{
	"index", "index-url", "extra-index-url", "find-links", "index-strategy", "allow-insecure-host", "exclude-newer",
	"exclude-newer-package", "resolution", "prerelease", "fork-strategy", "link-mode", "add-bounds", "python-preference",
	"python-downloads", "required-version", "no-binary-package", "no-build-package", "pip.index-url", "pip.extra-index-url",
	"pip.only-binary", "pip.no-binary",
}

const (
	uvCache    = ".cache/uv"
	uvArchives = "archive-v0"
	// originSuffix names a link to the user's copy of a wheel. The link dangles once that copy is deleted.
	originSuffix = ".origin"
)

func (p *planner) uv() {
	settings := p.user.UV()
	p.home.write(".config/uv/uv.toml", settings.Keep(uvSettings, p.withoutSecrets).TOML())
	p.redirect("UV_CONFIG_FILE", ".config/uv/uv.toml")
	p.home.write(".config/uv/.python-version", p.user.File("", ".config/uv/.python-version"))
	p.cleanVariables("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")

	user := cmp.Or(p.absolute(cmp.Or(p.env["UV_CACHE_DIR"], settings.Text("cache-dir"))), p.user.Path("", uvCache))
	if cache, mounted := p.overlayInPlace(user, uvCache); mounted {
		p.setenv("UV_CACHE_DIR", cache)
		p.linkable(filepath.Join(user, uvArchives))
	} else {
		p.redirect("UV_CACHE_DIR", uvCache)
		p.seed("uv.lock", filepath.Join(user, uvArchives), func(text string) { p.linkWheels(user, text) })
		if p.find("uv") != "" || fileExists(p.Workspace, "uv.lock") {
			p.setenv("UV_LINK_MODE", "copy") // the cached files are symbolic links, and a hard link to one would be too
		}
	}

	// A virtual environment names its Python by this path, which leads to it outside too.
	pythons := p.user.Path("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python")
	for _, python := range p.list(pythons) {
		if !strings.HasPrefix(python.Name(), ".") {
			p.home.link(".local/share/uv/python/"+python.Name(), filepath.Join(pythons, python.Name()))
		}
	}
}

// linkWheels links the unpacked wheels that a lock file names into the private cache.
func (p *planner) linkWheels(cache, lockFile string) {
	for _, origin := range p.home.removeDangling(uvCache + "/" + uvArchives + "/*" + originSuffix) {
		p.home.write(strings.TrimSuffix(origin, originSuffix), "")
	}
	indexes := append(matching(cache, "wheels-v*/pypi"), matching(cache, "wheels-v*/index/*")...)
	for name, version := range lockedPackages(lockFile) {
		for _, index := range indexes {
			for _, entry := range p.list(filepath.Join(cache, index, name)) {
				if wheel, ok := strings.CutSuffix(entry.Name(), ".http"); ok && strings.HasPrefix(wheel, version+"-") {
					p.linkWheel(cache, path.Join(index, name, wheel))
				}
			}
		}
	}
}

// linkWheel links each file of a wheel, since uv follows no link to a folder, and
// copies the pointer by which uv finds them.
func (p *planner) linkWheel(cache, wheel string) {
	target, err := os.Readlink(filepath.Join(cache, wheel))
	if err != nil {
		return
	}
	archive := path.Join(uvArchives, path.Base(target))
	from, to := filepath.Join(cache, archive), path.Join(uvCache, archive)
	if !fileExists(p.Home, to+originSuffix) {
		err = fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				p.home.link(path.Join(to, name), filepath.Join(from, name))
			}
			return err
		})
	}
	if err == nil {
		p.home.link(to+originSuffix, from)
		for _, pointer := range []string{wheel + ".http", wheel + ".msgpack"} {
			p.home.write(path.Join(uvCache, pointer), p.read(filepath.Join(cache, pointer)))
		}
	}
}
