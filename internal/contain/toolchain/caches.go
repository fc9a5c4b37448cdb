package toolchain

import (
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

// maxLayers is how many runs in one workspace can have overlays at once.
const maxLayers = 4

// ifUsed runs steps, which get overlays only if the project has one of these manifests:
// each overlay slows the start. Without one, a tool gets a private cache, as in the fallback tier.
func (p *planner) ifUsed(manifests []string, steps ...func()) {
	p.unused = p.Overlays && !p.hasManifest(manifests)
	for _, step := range steps {
		step()
	}
	p.unused = false
}

// hasManifest looks in the workspace, in the folders just below it, and in those above.
func (p *planner) hasManifest(names []string) bool {
	const mostFolders = 64
	holds := func(dir string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return fileExists(dir, name) })
	}
	for dir := p.Workspace; !safefile.Within(p.RealHome, dir); dir = filepath.Dir(dir) {
		if holds(dir) {
			return true
		}
	}
	workspace, err := os.Open(p.Workspace)
	if err != nil {
		return false
	}
	defer workspace.Close()
	entries, _ := workspace.ReadDir(4 * mostFolders)
	folders := slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() })
	return len(folders) > mostFolders || slices.ContainsFunc(folders, func(e fs.DirEntry) bool { return holds(filepath.Join(p.Workspace, e.Name())) })
}

// overlayInPlace overlays one of the user's caches at its own path, and returns that path as the
// user's tools write it. Tools record it in the project and in build keys, which then stay valid
// outside. If it cannot be mounted, the result is underHome in the private home.
func (p *planner) overlayInPlace(cache, underHome string) (path string, mounted bool) {
	if cache = p.viaHOME(cache); p.mount(cache, cache, underHome) {
		return cache, true
	}
	return filepath.Join(p.Home, underHome), false
}

// overlaySources is overlayInPlace for a store of source code. A model looks for that under "~",
// so the private home shows it too.
func (p *planner) overlaySources(store, underHome string) (path string, mounted bool) {
	if path, mounted = p.overlayInPlace(store, underHome); mounted {
		p.home.mkdir(underHome)
		p.plan.Overlays[len(p.plan.Overlays)-1].Twin = filepath.Join(p.Home, underHome)
	}
	return path, mounted
}

// overlayInHome overlays a cache at its default place in the private home, and reports whether it
// could. It is for a cache whose path no tool records.
func (p *planner) overlayInHome(cache, underHome string) bool {
	mounted := p.mount(cache, filepath.Join(p.Home, underHome), underHome)
	if mounted {
		p.home.mkdir(underHome)
	}
	return mounted
}

func (p *planner) mount(cache, target, underHome string) bool {
	if !p.Overlays || p.unused {
		return false
	}
	lower := p.lookup(cache)
	return lower.mode.IsDir() && p.mayShow(lower.real) && p.claimLayer() != "" && p.addOverlay(lower.real, target, underHome)
}

// mountEmpty mounts a private, writable folder over path, and reports whether it could.
func (p *planner) mountEmpty(path, underHome string) bool {
	if !p.Overlays || p.unused || p.claimLayer() == "" {
		return false
	}
	empty := filepath.Join(p.layer, "empty")
	return (p.DryRun || os.MkdirAll(empty, 0o700) == nil) && p.addOverlay(empty, path, underHome)
}

func (p *planner) addOverlay(lower, target, underHome string) bool {
	upper := p.upper(underHome)
	o := Overlay{Lower: lower, Upper: upper, Work: filepath.Join(filepath.Dir(upper), "work"), Target: target}
	if !p.DryRun && (os.MkdirAll(o.Upper, 0o700) != nil || os.MkdirAll(o.Work, 0o700) != nil) {
		return false
	}
	p.plan.Overlays = append(p.plan.Overlays, o)
	return true
}

// upper is the folder that holds this run's changes to an overlaid cache.
func (p *planner) upper(underHome string) string {
	return filepath.Join(p.layer, strings.ReplaceAll(strings.TrimPrefix(underHome, "."), "/", "-"), "upper")
}

// viaHOME rewrites a path in the real home to start with $HOME, which may be a link.
func (p *planner) viaHOME(path string) string {
	if rest, ok := strings.CutPrefix(path, p.RealHome+"/"); ok && p.resolve(p.env["HOME"]) == p.RealHome {
		return filepath.Join(p.env["HOME"], rest)
	}
	return path
}

// claimLayer finds a folder for the overlays' changes that no other run is
// using: two mounts that share one corrupt it.
func (p *planner) claimLayer() string {
	for i := 0; i < maxLayers && p.layer == "" && canHoldUpper(p.Home); i++ {
		dir := filepath.Join(p.Home+".layers", strconv.Itoa(i))
		lock := flock.New(filepath.Join(dir, "lock"))
		if p.DryRun {
			p.layer = dir
		} else if os.MkdirAll(dir, 0o700) != nil {
			break
		} else if locked, _ := lock.TryLock(); locked {
			p.layer, p.plan.locks = dir, append(p.plan.locks, lock)
		}
	}
	return p.layer
}

// linkable lets the sandbox hard-link the files of a store into the workspace.
func (p *planner) linkable(store string) {
	if real := p.resolve(store); p.mayShow(real) {
		p.plan.Stores = append(p.plan.Stores, real)
	}
}

// seed calls fill with the text of a lock file in the workspace, if that or the cache has changed
// since the last run. It is for tools that cannot consult a second, read-only cache: fill links what
// the project needs into the private one. The text is untrusted.
func (p *planner) seed(lockFile, cache string, fill func(text string)) {
	path := filepath.Join(p.Workspace, lockFile)
	info, err := os.Lstat(path)
	if err != nil || !p.show(cache) && fileExists(cache) || p.DryRun {
		return
	}
	version := fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	if info, err := os.Stat(cache); err == nil {
		version += fmt.Sprint(" ", info.ModTime().UnixNano())
	}
	marker := filepath.Join(p.Home+".layers", lockFile+strings.ReplaceAll(cache[max(0, len(cache)-128):], "/", "-")+".seen")
	if seen, _ := os.ReadFile(marker); string(seen) == version {
		return
	}
	if text, err := safefile.ReadNoLink(path, 32<<20); err == nil {
		fill(string(text))
	}
	if os.MkdirAll(filepath.Dir(marker), 0o700) == nil {
		os.WriteFile(marker, []byte(version), 0o600) // without it, the next run seeds again
	}
}

// seedLinks links each entry of a cache that fits a pattern into the private
// cache, if the workspace has the lock file. The entries must be ones that the
// tool replaces whole, and never changes.
func (p *planner) seedLinks(lockFile, cache, underHome string, patterns ...string) {
	p.seed(lockFile, cache, func(string) {
		for _, pattern := range patterns {
			p.home.removeDangling(underHome + "/" + pattern)
			for _, name := range matching(cache, pattern) {
				p.home.link(underHome+"/"+name, filepath.Join(cache, name))
			}
		}
	})
}

// lockedPackages yields the names and versions in a lock file of cargo's or uv's.
// None of them can lead out of a folder.
func lockedPackages(lockFile string) iter.Seq2[string, string] {
	return func(yield func(name, version string) bool) {
		name := ""
		for _, s := range userconfig.INI(lockFile, false) {
			value := strings.Trim(s.Value, `"`)
			if s.Key == "name" {
				name = value
			}
			if s.Key == "version" && name != "" && !strings.ContainsAny(name, `./\`) && !strings.ContainsAny(value, `/\`) && !yield(name, value) {
				return
			}
		}
	}
}

// matching lists the names under one of the user's folders that fit a pattern.
func matching(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	return names
}
