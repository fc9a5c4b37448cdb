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
	mountReadOnly mountKind = iota // from: the host's path
	mountWritable                  // from: the host's path
	mountDevice                    // from: the host's path
	mountLink                      // from: the link's target
	mountFolder                    // an empty folder
	mountScaffold                  // a read-only file system that holds only mount points
	mountScratch                   // a writable file system in memory
	mountProc
	mountTerminals
	mountContent // from: the file's text
	mountMask    // nothing to read
	mountOverlay // from: lower, upper and work
)

// mount is one step in building the full tier's root.
type mount struct {
	kind   mountKind
	target string
	from   []string
}

func mountOf(kind mountKind, target string, from ...string) mount { return mount{kind, target, from} }

// layout gives the full tier's mounts, parents first, and the Landlock rules
// for what it adds to the view.
func (v *view) layout(overlays []Overlay, files []network.File) ([]mount, []grant) {
	mounts, grants := v.skeleton()
	var lent []mount
	for _, o := range overlays { // first, since it adds to the links
		if target, ok := v.overlayTarget(o.Target); ok {
			lent = append(lent, mountOf(mountOverlay, target, o.Lower, o.Upper, o.Work))
		}
	}
	mounts = slices.Concat(mounts, v.hostMounts(), lent)
	for _, f := range files {
		mounts = append(mounts, mountOf(mountContent, f.Path, string(f.Content)))
		grants = append(grants, grant{f.Path, readAccess})
	}
	slices.SortStableFunc(mounts, func(a, b mount) int { return strings.Compare(a.target, b.target) })
	return mounts, grants
}

// skeleton is what the sandbox has of its own.
func (v *view) skeleton() ([]mount, []grant) {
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

func (v *view) showsTemp() bool { return v.temp != "" && around(v.trees, "/tmp") == nil }

// privateFolders are writable folders that stand where the host has others.
func (v *view) privateFolders() []string {
	var dirs []string
	if v.showsTemp() {
		dirs = append(dirs, "/tmp")
	}
	if around(v.trees, "/dev/shm") == nil {
		dirs = append(dirs, "/dev/shm")
	}
	return dirs
}

// inPrivateFolder gives the entry of a private folder under which path lies.
func (v *view) inPrivateFolder(path string) (entry string, ok bool) {
	for _, dir := range v.privateFolders() {
		if rest, ok := strings.CutPrefix(path, dir+"/"); ok {
			name, _, _ := strings.Cut(rest, "/")
			return dir + "/" + name, true
		}
	}
	return "", false
}

// sealedRoots are the workspace trees beneath a private folder. Landlock's
// right to write there reaches them too, so they are mounted read-only.
func (v *view) sealedRoots() []tree {
	return slices.DeleteFunc(slices.Clone(v.trees), func(t tree) bool {
		_, under := v.inPrivateFolder(t.path)
		return t.right != brokered || !under
	})
}

// hostMounts show the trees, and the links and sockets that lie outside them.
func (v *view) hostMounts() []mount {
	var mounts []mount
	sealed := v.sealedRoots()
	for _, t := range v.trees {
		switch {
		case t.right == hidden:
			mounts = append(mounts, mountOf(mountMask, t.path))
			if v.showsTemp() && safefile.Within(t.path, v.temp) {
				mounts = append(mounts, mountOf(mountMask, "/tmp"+t.path[len(v.temp):]))
			}
		case t.right == readOnly || slices.Contains(sealed, t):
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
	t := around(v.trees, path)
	return t != nil && t.right != hidden
}

// scaffolds pin the folders between a private folder and a mount, which could
// otherwise be renamed to give the workspace another path.
func (v *view) scaffolds(mounts []mount) []mount {
	var scaffolds []mount
	for _, m := range mounts {
		entry, ok := v.inPrivateFolder(m.target)
		taken := func(other mount) bool { return other.target == entry }
		if ok && m.kind != mountMask && !slices.ContainsFunc(mounts, taken) && !slices.ContainsFunc(scaffolds, taken) {
			scaffolds = append(scaffolds, mountOf(mountScaffold, entry))
		}
	}
	return scaffolds
}

// overlayTarget resolves the part of path that exists. A link that a sandbox
// could have made gets no overlay, nor does the workspace.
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
