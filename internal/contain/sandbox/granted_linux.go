package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
)

// grantedPaths are the files and trees that were granted after the start. The file broker serves them
// in both tiers, and the full tier must mount them as well.
type grantedPaths struct {
	view    *view
	files   *files.Broker
	atStart []mount

	read, write []string
	mounted     map[string]grantedMount
}

type grantedMount struct {
	info     os.FileInfo
	writable bool
}

// Publish makes ports the ones that the host's loopback can dial, and returns why some cannot be.
// It changes nothing where the sandbox has the host's loopback.
func (p *Process) Publish(ports []int) map[int]error { return p.network.Publish(ports) }

// Grant makes read and write the paths that the command has beyond its Spec, and returns why some cannot
// be. They must be free of links. Their files cannot be executed. Call it again to follow a path that
// the user has replaced, and never from two goroutines at once.
func (p *Process) Grant(read, write []string) map[string]error {
	g, failures := &p.paths, map[string]error{}
	usable := func(paths []string, write bool) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			if g.hadAtStart(path, write) {
				return true
			} else if err := g.check(path); err != nil {
				failures[path] = err
			}
			return failures[path] != nil
		})
	}
	read, write = usable(read, false), usable(write, true)
	if p.tier == Full {
		maps.Copy(failures, p.mountGranted(slices.Concat(read, write), write))
	}
	failed := func(path string) bool { return failures[path] != nil }
	read, write = slices.DeleteFunc(read, failed), slices.DeleteFunc(write, failed)
	if !slices.Equal(read, g.read) || !slices.Equal(write, g.write) {
		maps.Copy(failures, g.files.Grant(read, write))
		g.read, g.write = slices.DeleteFunc(read, failed), slices.DeleteFunc(write, failed)
	}
	return failures
}

// Allows reports whether the command can read, or write, all of a path outside its workspace.
func (p *Process) Allows(path string, write bool) bool {
	g := &p.paths
	overlaid := func(m mount) bool { return m.Kind == mountOverlay && safefile.Within(path, m.Target) }
	return g.hadAtStart(path, write) || slices.ContainsFunc(g.atStart, overlaid) || withinAny(path, g.write) || !write && withinAny(path, g.read)
}

// CanGrant reports whether Grant would take a path.
func (p *Process) CanGrant(path string) bool { return p.paths.check(path) == nil }

func withinAny(path string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return safefile.Within(path, tree) })
}

func (g *grantedPaths) hadAtStart(path string, write bool) bool {
	t := enclosing(g.view.trees, path)
	return t != nil && (t.right == writable || !write && t.right != hidden)
}

// check refuses a path whose grant would undo what the start has set up.
func (g *grantedPaths) check(path string) error {
	// The supervisor opens these files, and there would show the command its own.
	for _, special := range []string{"/proc", "/sys", "/dev"} {
		if safefile.Within(path, special) || safefile.Within(special, path) {
			return fmt.Errorf("%s cannot be granted during a run", special)
		}
	}
	for _, t := range g.view.trees {
		switch holds, liesIn := safefile.Within(t.path, path), safefile.Within(path, t.path); {
		case t.right == hidden && (holds || liesIn):
			return fmt.Errorf("it overlaps %s, which this run hides: name a path beside that, or start a new run", t.path)
		case t.right == brokered && liesIn:
			return errors.New("it is in the workspace")
		case t.right != readOnly && holds:
			return errHolds(t.path)
		}
	}
	for _, m := range g.atStart {
		if !g.view.shows(path) && safefile.Within(m.Target, path) {
			return errHolds(m.Target)
		}
	}
	fd, err := openNoLinks(unix.AT_FDCWD, path)
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR && st.Mode&unix.S_IFMT != unix.S_IFREG {
		return errors.New("it is neither a file nor a folder")
	}
	return nil
}

func errHolds(path string) error {
	return fmt.Errorf("it holds %s, which was set up at the start: name a path beside that, or start a new run", path)
}

// mountGranted mounts the outermost of paths that the sandbox cannot see, and unmounts all others.
func (p *Process) mountGranted(paths, write []string) map[string]error {
	g, wanted, failures := &p.paths, map[string]grantedMount{}, map[string]error{}
	for _, path := range paths {
		inner := slices.ContainsFunc(paths, func(other string) bool { return other != path && safefile.Within(path, other) })
		if info, err := os.Lstat(path); err == nil && !inner && !g.view.shows(path) {
			wanted[path] = grantedMount{info, slices.Contains(write, path)}
		}
	}
	for path, old := range g.mounted {
		if now, ok := wanted[path]; !ok || now.writable != old.writable || !os.SameFile(now.info, old.info) {
			if err := p.askInit(removeMount, path); err != nil {
				failures[path] = fmt.Errorf("unmount it: %w", err)
			}
			delete(g.mounted, path)
		}
	}
	for path, m := range wanted {
		if _, done := g.mounted[path]; done {
			continue
		}
		tree, err := cloneFromHost(path, m.writable)
		if err == nil {
			err = p.askInit(addMount, path, tree)
			unix.Close(tree)
		}
		if err == nil {
			continue
		}
		delete(wanted, path)
		for _, lost := range paths {
			if safefile.Within(lost, path) {
				failures[lost] = fmt.Errorf("mount %s: %w", path, err)
			}
		}
	}
	g.mounted = wanted
	return failures
}
