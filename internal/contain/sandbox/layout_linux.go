package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

type mountKind int

const (
	mountReadOnly mountKind = iota // From: the host's path
	mountWritable                  // From: the host's path
	mountDevice                    // From: the host's path
	mountLink                      // From: the link's target
	mountFolder                    // an empty folder
	mountScaffold                  // a read-only file system that holds only mount points
	mountScratch                   // a writable file system in memory
	mountProc
	mountTerminals
	mountContent // From: the file's text
	mountMask    // nothing to read
	mountOverlay // From: lower, upper and work
	mountTwin    // From: an earlier mount's target
)

// mount is one step in building the full tier's root.
type mount struct {
	Kind   mountKind
	Target string
	From   []string
}

func mountOf(kind mountKind, target string, from ...string) mount { return mount{kind, target, from} }

// layout returns the full tier's mounts, parents first, and the Landlock rules for those that are not in the view.
func (v *view) layout(overlays []Overlay, files []network.File) ([]mount, []grant) {
	mounts, grants := v.ownMounts()
	var overlayMounts, twins []mount
	for _, o := range overlays { // before hostMounts, since resolving a target adds to v.links
		if target, ok := v.overlayTarget(o.Target); ok {
			overlayMounts = append(overlayMounts, mountOf(mountOverlay, target, o.Lower, o.Upper, o.Work))
			if twin, ok := v.overlayTarget(o.Twin); ok {
				twins = append(twins, mountOf(mountTwin, twin, target))
			}
		}
	}
	mounts = slices.Concat(mounts, v.hostMounts(), overlayMounts)
	for _, f := range files {
		mounts = append(mounts, mountOf(mountContent, f.Path, string(f.Content)))
		grants = append(grants, grant{f.Path, readAccess})
	}
	slices.SortStableFunc(mounts, func(a, b mount) int { return strings.Compare(a.Target, b.Target) })
	return append(mounts, twins...), grants
}

// ownMounts returns the sandbox's own /proc, /dev, /run and /tmp.
func (v *view) ownMounts() ([]mount, []grant) {
	mounts := []mount{
		mountOf(mountProc, "/proc"),
		mountOf(mountFolder, "/run"),
		mountOf(mountTerminals, "/dev/pts"),
		mountOf(mountScratch, "/dev/shm"),
		mountOf(mountLink, "/dev/ptmx", "pts/ptmx"),
		mountOf(mountLink, "/dev/fd", "/proc/self/fd"),
		mountOf(mountLink, "/dev/stdin", "/proc/self/fd/0"),
		mountOf(mountLink, "/dev/stdout", "/proc/self/fd/1"),
		mountOf(mountLink, "/dev/stderr", "/proc/self/fd/2"),
	}
	grants := []grant{{"/", listAccess}, {"/proc", readAccess}, {"/dev/pts", deviceAccess}}
	for _, device := range devices() {
		mounts = append(mounts, mountOf(mountDevice, device, device))
		grants = append(grants, grant{device, deviceAccess})
	}
	for _, path := range procSecrets() {
		mounts = append(mounts, mountOf(mountMask, path))
	}
	if v.showsTemp() {
		mounts = append(mounts, mountOf(mountWritable, "/tmp", v.temp))
	}
	for _, dir := range v.privateFolders() {
		grants = append(grants, grant{dir, writeAccess})
	}
	return mounts, grants
}

func (v *view) showsTemp() bool { return v.temp != "" && enclosing(v.trees, "/tmp") == nil }

// privateFolders are the sandbox's own writable folders that replace the host's.
func (v *view) privateFolders() []string {
	var dirs []string
	if v.showsTemp() {
		dirs = append(dirs, "/tmp")
	}
	if enclosing(v.trees, "/dev/shm") == nil {
		dirs = append(dirs, "/dev/shm")
	}
	return dirs
}

// inPrivateFolder returns the child of a private folder that is or holds path.
func (v *view) inPrivateFolder(path string) (entry string, ok bool) {
	for _, dir := range v.privateFolders() {
		if rest, ok := strings.CutPrefix(path, dir+"/"); ok {
			name, _, _ := strings.Cut(rest, "/")
			return dir + "/" + name, true
		}
	}
	return "", false
}

// readOnlyRoots are the workspace trees beneath a private folder. Landlock's right to write in that
// folder covers them too, so they are mounted read-only.
func (v *view) readOnlyRoots() []tree {
	return slices.DeleteFunc(slices.Clone(v.trees), func(t tree) bool {
		_, under := v.inPrivateFolder(t.path)
		return t.right != brokered || !under
	})
}

// hostMounts show the trees, and the links and sockets that lie outside them.
func (v *view) hostMounts() []mount {
	var mounts []mount
	readOnlyRoots := v.readOnlyRoots()
	for _, t := range v.trees {
		switch {
		case t.right == hidden:
			mounts = append(mounts, mountOf(mountMask, t.path))
			if v.showsTemp() && safefile.Within(t.path, v.temp) {
				mounts = append(mounts, mountOf(mountMask, "/tmp"+t.path[len(v.temp):]))
			}
		case t.right == readOnly || slices.Contains(readOnlyRoots, t):
			mounts = append(mounts, mountOf(mountReadOnly, t.path, t.path))
		default:
			mounts = append(mounts, mountOf(mountWritable, t.path, t.path))
		}
	}
	for _, socket := range v.sockets {
		if !v.shows(socket) {
			mounts = append(mounts, mountOf(mountReadOnly, socket, socket))
		}
	}
	for path, target := range v.links {
		if !v.shows(path) {
			mounts = append(mounts, mountOf(mountLink, path, target))
		}
	}
	return append(v.scaffolds(mounts), mounts...)
}

func (v *view) shows(path string) bool {
	t := enclosing(v.trees, path)
	return t != nil && t.right != hidden
}

// scaffolds make the folders between a private folder and a mount read-only. The command could
// otherwise rename them to give the workspace another path.
func (v *view) scaffolds(mounts []mount) []mount {
	var scaffolds []mount
	for _, m := range mounts {
		entry, ok := v.inPrivateFolder(m.Target)
		taken := func(other mount) bool { return other.Target == entry }
		if ok && m.Kind != mountMask && !slices.ContainsFunc(mounts, taken) && !slices.ContainsFunc(scaffolds, taken) {
			scaffolds = append(scaffolds, mountOf(mountScaffold, entry))
		}
	}
	return scaffolds
}

// overlayTarget resolves the part of path that exists. It refuses a target that overlaps the
// workspace, or that passes through a link which a sandbox could have made.
func (v *view) overlayTarget(path string) (string, bool) {
	changeable := slices.DeleteFunc(slices.Clone(v.trees), func(t tree) bool { return t.right < brokered })
	dir := filepath.Clean(path)
	for filepath.IsAbs(dir) && dir != "/" {
		if real, err := v.resolve(dir, changeable); err == nil {
			target := real + filepath.Clean(path)[len(dir):]
			return target, !slices.ContainsFunc(v.trees, func(t tree) bool {
				return t.right == brokered && (safefile.Within(t.path, target) || safefile.Within(target, t.path))
			})
		}
		dir = filepath.Dir(dir)
	}
	return "", false
}
