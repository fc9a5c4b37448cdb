package toolchain

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/safefile"
)

// maxLayers is how many runs in one workspace can have overlays at once.
const maxLayers = 4

// overlay lends one of the user's caches at a place in the private home, and
// reports whether it could.
func (p *planner) overlay(cache, underHome string) bool {
	if !p.Overlays {
		return false
	}
	lower := p.lookup(cache)
	if !lower.mode.IsDir() || !p.mayShow(lower.real) || p.claimLayer() == "" {
		return false
	}
	dir := filepath.Join(p.layer, strings.ReplaceAll(strings.TrimPrefix(underHome, "."), "/", "-"))
	o := Overlay{lower.real, filepath.Join(dir, "upper"), filepath.Join(dir, "work"), filepath.Join(p.Home, underHome)}
	if !p.DryRun && (os.MkdirAll(o.Upper, 0o700) != nil || os.MkdirAll(o.Work, 0o700) != nil) {
		return false
	}
	p.home.mkdir(underHome)
	p.plan.Overlays = append(p.plan.Overlays, o)
	return true
}

// claimLayer finds a folder for the overlays' changes that no other run is
// using: two mounts that share one corrupt it.
func (p *planner) claimLayer() string {
	for i := 0; i < maxLayers && p.layer == ""; i++ {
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

// seed calls fill with a lock file of the workspace if that has changed since
// the last run. It is for tools that cannot consult a second, read-only cache:
// fill links what the project needs into the private one. The text is hostile.
func (p *planner) seed(lockFile string, fill func(text string)) {
	path := filepath.Join(p.Workspace, lockFile)
	info, err := os.Lstat(path)
	if err != nil || p.DryRun {
		return
	}
	marker, version := filepath.Join(p.Home+".layers", lockFile+".seen"), fmt.Sprint(info.Size(), info.ModTime().UnixNano())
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
