package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/safefile"
)

// right is what the sandbox may do in a tree, from least to most.
type right int

const (
	hidden right = iota
	readOnly
	brokered
	writable
)

// tree is a file or folder, by a path that holds no symbolic link.
type tree struct {
	path  string
	right right
}

// view is the host's files as a sandbox is to see them, in either tier.
type view struct {
	trees    []tree            // parents first; each has another right than the tree that encloses it
	links    map[string]string // the symbolic links by which the trees were named
	temp     string
	sockets  []string
	listable []string
}

func newView(spec *Spec, roots []string) (*view, error) {
	v := &view{links: map[string]string{}}
	if err := v.addChangeable(spec, roots); err != nil {
		return nil, err
	}
	changeable := slices.Clone(v.trees)
	if err := v.addExisting(spec.ReadOnly, readOnly, changeable); err != nil {
		return nil, err
	}
	// A path that the caller grants inside a system folder is not hidden as a host secret.
	named := slices.DeleteFunc(slices.Clone(v.trees), func(t tree) bool {
		return slices.ContainsFunc(SystemPaths(), func(system string) bool { return safefile.Within(system, t.path) })
	})
	secrets := slices.DeleteFunc(hostSecrets(), func(path string) bool { return enclosing(named, path) != nil })
	if err := errors.Join(
		v.addExisting(SystemPaths(), readOnly, changeable),
		v.addExisting(secrets, hidden, nil),
		v.addExisting(spec.Hidden, hidden, nil),
	); err != nil {
		return nil, err
	}
	for _, dir := range spec.Listable {
		if real, err := v.resolve(dir, changeable); err == nil && spec.Tier == Fallback {
			v.listable = append(v.listable, real)
		}
	}
	for _, socket := range spec.Sockets {
		real, err := v.resolve(socket, nil)
		if err != nil {
			return nil, err
		}
		v.sockets = append(v.sockets, real)
	}
	return v, v.simplify()
}

func (v *view) addChangeable(spec *Spec, roots []string) error {
	direct := spec.Writable
	if spec.Temp != "" {
		direct = append(slices.Clip(direct), spec.Temp)
	}
	for i, path := range slices.Concat(roots, direct) {
		real, err := v.resolve(path, nil)
		if err != nil {
			return err
		}
		if i < len(roots) {
			v.trees = append(v.trees, tree{real, brokered})
			continue
		}
		v.trees = append(v.trees, tree{real, writable})
		if path == spec.Temp {
			v.temp = real
		}
	}
	return nil
}

func (v *view) addExisting(paths []string, r right, untrusted []tree) error {
	for _, path := range paths {
		switch real, err := v.resolve(path, untrusted); {
		case err == nil:
			v.trees = append(v.trees, tree{real, r})
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) &&
			!errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP):
			return err
		}
	}
	return nil
}

// resolve follows the links in path and records them. It refuses a link in an
// untrusted tree, which an earlier run may have pointed at anything.
func (v *view) resolve(path string, untrusted []tree) (string, error) {
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("the sandbox path %q is not absolute", path)
	}
	real, rest := "/", strings.Split(path, "/")
	for followed := 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		if rest = rest[1:]; next == real {
			continue
		}
		target, err := os.Readlink(next)
		if errors.Is(err, unix.EINVAL) {
			real = next
			continue
		}
		if followed++; err == nil && (followed > 40 || enclosing(untrusted, next) != nil) {
			err = unix.ELOOP
		}
		if err != nil {
			return "", fmt.Errorf("find %s for the sandbox: %w", path, err)
		}
		v.links[next] = target
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real, nil
}

// simplify sorts the trees and drops those that change nothing.
func (v *view) simplify() error {
	slices.SortFunc(v.trees, func(a, b tree) int {
		return cmp.Or(strings.Compare(a.path, b.path), cmp.Compare(b.right, a.right))
	})
	var kept []tree
	for _, t := range v.trees {
		if t.path == "/" {
			return errors.New("the sandbox cannot be given the root folder")
		}
		// Landlock's rights cover everything beneath a folder, so the broker could be bypassed.
		if i := slices.IndexFunc(kept, func(k tree) bool {
			return t.right == brokered && k.right == writable && safefile.Within(t.path, k.path)
		}); i >= 0 {
			return fmt.Errorf("the workspace %s lies in the writable folder %s, where its files cannot be protected", t.path, kept[i].path)
		}
		outer := hidden
		if parent := enclosing(kept, t.path); parent != nil {
			outer = parent.right
		}
		if t.right > outer || t.right == hidden && outer != hidden {
			kept = append(kept, t)
		}
	}
	v.trees = kept
	return nil
}

// enclosing returns the last of trees that is path or holds it, or nil.
func enclosing(trees []tree, path string) *tree {
	for i := len(trees) - 1; i >= 0; i-- {
		if safefile.Within(path, trees[i].path) {
			return &trees[i]
		}
	}
	return nil
}

// grants returns the Landlock rules for the trees. Landlock can only grant, so a path is hidden by
// granting each of its siblings. That does not work in a tree where new files must be readable: there,
// only the full tier's mounts hide it.
func (v *view) grants() (grants []grant) {
	holes := map[string][]string{}
	for i, t := range v.trees {
		if t.right != hidden {
			continue
		}
		if parent := enclosing(v.trees[:i], t.path); parent.right == readOnly {
			holes[parent.path] = append(holes[parent.path], t.path)
		}
	}
	for _, t := range v.trees {
		switch t.right {
		case writable:
			grants = append(grants, grant{t.path, writeAccess})
		case readOnly, brokered:
			grants = grantExcept(grants, t.path, holes[t.path])
		}
	}
	for _, dir := range v.listable {
		grants = append(grants, grant{dir, listAccess})
	}
	return grants
}

// grantExcept appends rules that grant reading all of path except the holes.
func grantExcept(grants []grant, path string, holes []string) []grant {
	if slices.Contains(holes, path) {
		return grants
	}
	if !slices.ContainsFunc(holes, func(hole string) bool { return safefile.Within(hole, path) }) {
		return append(grants, grant{path, readAccess})
	}
	grants = append(grants, grant{path, listAccess})
	entries, _ := os.ReadDir(path) // what cannot be listed is not granted
	for _, e := range entries {
		if e.Type() != fs.ModeSymlink {
			grants = grantExcept(grants, path+"/"+e.Name(), holes)
		}
	}
	return grants
}

// hostGrants are the fallback's rules for /proc and /dev. Landlock itself keeps
// the memory, environment and descriptors of outside processes closed. The
// user's other terminals and shared memory are not granted: see [privateDevices].
func hostGrants() []grant {
	grants := []grant{{"/proc", readAccess}}
	for _, device := range append(devices(), "/dev/ptmx") {
		if real, err := filepath.EvalSymlinks(device); err == nil {
			grants = append(grants, grant{real, deviceAccess})
		}
	}
	return grants
}
