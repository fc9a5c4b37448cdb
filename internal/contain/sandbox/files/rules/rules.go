// Package rules decides which changes to a workspace are safe, in that nothing
// outside the sandbox will later obey them, and remembers those worth a look.
//
// Paths are absolute, clean and free of symbolic links up to their last name.
// Some rules read the disk, so the caller must make one change at a time, and
// let no other come between the check and the change.
package rules

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

// Config is what the rules apply to.
type Config struct {
	Workspace string
	Layout
	ReadOnly                       bool
	Protected, Unprotected, Direct []string
	// Granted are trees outside the workspace in which anything may change.
	Granted []string
	Secret  func(path string) bool
	// OnChange, if set, is called for each file that was made, written or moved.
	OnChange func(path string)
	Keep     func(path string, below bool) error
}

// A Refusal says why a path must not change.
type Refusal struct{ Path, Why string }

func (r *Refusal) Error() string { return r.Path + ": " + r.Why }

// maxPath is the kernel's PATH_MAX. The rules could not read what lies deeper.
const maxPath = 4096

// TooDeep is the refusal for a path that is too long to check, and that starts with p.
func TooDeep(p string) *Refusal {
	return &Refusal{p[:min(len(p), 200)] + "...", "a path of 4,096 bytes or more cannot be checked"}
}

// Rules checks the changes of one run.
type Rules struct {
	Config
	foldedWorkspace string

	// Keyed by folded path.
	protectedPaths map[string]verdict // protected because something points at them, not by name
	noLinks        map[string]bool    // ancestors of those paths and of git folders, which must not become symbolic links
	bare           map[string]bool    // git folders not called .git
	checkouts      map[string]bool    // nested checkouts that were there at the start

	created    map[string]bool // git folders and .git files made in this run
	found      []Layout        // the checkouts that were there at the start
	hooksPaths []hooksPath
	log        changeLog
	sources    sources
}

// New surveys the workspace, which takes as long as listing its folders.
func New(c Config) *Rules {
	r := &Rules{
		Config: c, foldedWorkspace: Fold(c.Workspace), protectedPaths: map[string]verdict{}, noLinks: map[string]bool{}, bare: map[string]bool{},
		checkouts: map[string]bool{}, created: map[string]bool{}, log: newChangeLog(),
	}
	r.Unprotected, r.Direct = nil, nil
	for _, p := range c.Unprotected {
		// Where a link leads is not lifted with it: an earlier run may have made the link.
		r.Unprotected = append(r.Unprotected, path.Clean(p))
	}
	for _, p := range c.Direct {
		r.Direct = append(r.Direct, resolved(p))
	}
	if !c.ReadOnly {
		r.survey()
	}
	return r
}

// Liftable reports whether listing p as Unprotected would change what is allowed there.
func (r *Rules) Liftable(p string) bool {
	class := r.classify(p).class
	return class != locked && class != lifted
}

// Checked reports whether a file at p is installed only once Accept has seen its content.
func (r *Rules) Checked(p string) bool { return r.classify(p).checked() }

// Replaceable reports whether a checked file that exists may be opened for writing. A config may not:
// git renames a new one into place, and any other program should fail at the open, not after it has
// written.
func (r *Rules) Replaceable(p string) bool { return r.classify(p).class != gitConfig }

// Modify checks a change to the content or attributes of what is at p.
func (r *Rules) Modify(p string) error {
	v := r.classify(p)
	// Git silently skips hooks that it cannot reach.
	ownHooks := v.class == gitFolder && Fold(p) == Fold(r.Common+"/hooks")
	if v.class == locked || v.class == protected || ownHooks || v.checked() && !isDir(p) {
		return &Refusal{p, v.why}
	}
	return r.keep(p, false)
}

// keep calls Config.Keep. It comes after all other checks, since it may copy a large file.
func (r *Rules) keep(p string, below bool) error {
	if r.Keep != nil {
		if err := r.Keep(p, below); err != nil && r.classify(p).class != lifted {
			return &Refusal{p, err.Error()}
		}
	}
	return nil
}

// Chmod is Modify for a change of the permission bits in flipped.
func (r *Rules) Chmod(p string, flipped uint32) error {
	// git init flips this bit of the config to learn whether modes are kept.
	// And "chmod -R u+w ." mostly changes nothing.
	if flipped&^0o100 == 0 && r.Checked(p) || flipped == 0 && !r.ReadOnly {
		return nil
	}
	// The next run's survey could not see what such a folder protects.
	if v := r.classify(p); flipped&0o500 != 0 && v.class != lifted && (v.gitDir != "" || r.noLinks[Fold(p)]) && isDir(p) {
		return &Refusal{p, "must stay readable, since it leads to protected files"}
	}
	return r.Modify(p)
}

// Create checks putting something of the given type at p.
func (r *Rules) Create(p string, kind fs.FileMode) error {
	if len(p) >= maxPath {
		return TooDeep(p)
	}
	v := r.classify(p)
	if kind == fs.ModeSymlink && r.noLinks[Fold(p)] && v.class != lifted {
		return &Refusal{p, "a symbolic link here would redirect a protected path"}
	}
	switch {
	case v.class == lifted, v.class == linkProbe && kind.IsRegular():
		return nil
	case v.class == ordinary, v.class == gitData && (kind.IsRegular() || kind.IsDir()):
		return r.keepFromBecomingRepository(p, kind, v)
	case v.class == locked || !kind.IsDir():
	case v.class == dotGit:
		return r.newCheckout(path.Dir(p), true)
	case v.class == gitFolder, r.isGitDir(p): // the second for a submodule with a slash in its name
		return nil
	case slices.ContainsFunc(r.Unprotected, func(lifted string) bool { return safefile.Within(lifted, p) }):
		return nil
	}
	return &Refusal{p, v.why}
}

// Symlink is Create for a new symbolic link.
func (r *Rules) Symlink(p, target string) error {
	// If this probe failed, git init would switch symbolic links off for good.
	if target == "testing" && r.classify(p).class == linkProbe && !r.noLinks[Fold(p)] {
		return nil
	}
	return r.Create(p, fs.ModeSymlink)
}

// keepFromBecomingRepository stops HEAD from meeting objects or commondir in a
// folder whose config nobody checks. Git would take it for a bare repository.
func (r *Rules) keepFromBecomingRepository(p string, kind fs.FileMode, v verdict) error {
	dir, name := path.Dir(p), path.Base(p)
	completes := false
	switch fold(name) {
	case "head":
		// "head" is an everyday name, and harmless without the other half.
		completes = !kind.IsDir() && (name == "HEAD" && v.class == ordinary || exists(dir+"/objects") || exists(dir+"/commondir"))
	case "objects", "commondir":
		info, err := os.Lstat(dir + "/HEAD")
		// Lifting the protection of HEAD allows a bare repository there.
		completes = err == nil && !info.IsDir() && (name != "objects" || !slices.Contains(r.Unprotected, dir+"/HEAD"))
	}
	if completes && dir != v.gitDir {
		return &Refusal{p, "would make a git repository of its folder; a bare one can be made in $TMPDIR or $HOME"}
	}
	return nil
}

// Remove checks deleting what is at p.
func (r *Rules) Remove(p string) error {
	if err := r.mayRemove(p); err != nil {
		return err
	}
	return r.keep(p, false)
}

func (r *Rules) mayRemove(p string) error {
	if slices.Contains(r.Granted, p) {
		return &Refusal{p, "was granted itself, so only its content may change"}
	}
	v := r.classify(p)
	own := v.gitDir != "" && (v.gitDir == r.GitDir || v.gitDir == r.Common)
	switch {
	case v.class == locked:
	case own:
		if v.class == gitData && fold(p[len(v.gitDir):]) != "/head" || v.class == linkProbe || v.class == gitFolder && p != v.gitDir {
			return nil
		}
	case v.class != protected, v.gitDir != "":
		return nil
	case r.checkoutOf(p) != "":
		r.log.removed[p] = v.why
		return nil
	}
	return &Refusal{p, v.why}
}

// checkoutOf returns the nested checkout that held p at the start, or "".
func (r *Rules) checkoutOf(p string) string {
	for above := range upward(path.Dir(p)) {
		if r.checkouts[Fold(above)] {
			return above
		}
	}
	return ""
}

// Changed records that p was made or written.
func (r *Rules) Changed(p string, kind fs.FileMode) {
	if !kind.IsDir() {
		if r.log.touched[p] = kind; r.OnChange != nil {
			r.OnChange(p)
		}
	} else if r.isGitDir(p) {
		r.created[p] = true
	}
}

// Touched reports whether the file at p was made, written or moved in this run.
func (r *Rules) Touched(p string) bool {
	_, touched := r.log.touched[p]
	return touched
}

// Move checks renaming what is at src to dst, with all that is in it. If it is
// allowed, the caller calls done once it has happened.
func (r *Rules) Move(src, dst string, kind fs.FileMode) (done func(), err error) {
	if err := r.mayRemove(src); err != nil {
		return nil, err
	}
	// A git folder stays where its entries were checked, and nothing unchecked becomes one.
	for _, p := range []string{src, dst} {
		if v := r.classify(p); v.class != lifted && v.class != ordinary && (v.class != gitData || kind.IsDir() && r.isGitDir(p)) {
			return nil, &Refusal{p, v.why}
		}
	}
	entries := []movedEntry{{kind: kind}}
	if kind.IsDir() {
		if entries, err = r.listMoved(src, dst, entries); err != nil {
			return nil, err
		}
	}
	for _, e := range entries {
		if e.isCheckout {
			continue
		}
		if err := r.Create(dst+e.rel, e.kind); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(r.keep(src, true), r.keep(dst, false)); err != nil {
		return nil, err
	}
	return func() {
		for _, e := range entries {
			if delete(r.log.touched, src+e.rel); e.isCheckout {
				r.log.follow(src+e.rel, dst+e.rel)
			} else {
				r.Changed(dst+e.rel, e.kind)
			}
		}
	}, nil
}

type movedEntry struct {
	rel  string
	kind fs.FileMode
	// isCheckout marks a .git, which is checked as a whole.
	isCheckout bool
}

// listMoved appends what is below the folder src, and checks that each entry may be moved away.
func (r *Rules) listMoved(src, dst string, entries []movedEntry) ([]movedEntry, error) {
	for i := 0; i < len(entries); i++ {
		if !entries[i].kind.IsDir() || entries[i].isCheckout {
			continue
		}
		children, err := os.ReadDir(src + entries[i].rel)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			rel := entries[i].rel + "/" + child.Name()
			switch v := r.classify(src + rel); {
			case v.class == dotGit:
				err = r.moveCheckout(src+rel, dst+rel, child.Type())
				entries = append(entries, movedEntry{rel, child.Type(), true})
			case v.class == lifted, v.class == ordinary, v.class == gitData:
				entries = append(entries, movedEntry{rel, child.Type(), false})
			default:
				err = &Refusal{src + rel, v.why}
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return entries, nil
}

// moveCheckout checks a .git that moves with the folder around it.
func (r *Rules) moveCheckout(src, dst string, kind fs.FileMode) error {
	if r.classify(dst).class != dotGit || kind&^fs.ModeDir != 0 {
		return &Refusal{dst, whyGit}
	}
	if secret := r.secretIn(src); secret != "" { // the next run might not find it
		return &Refusal{secret, "a hidden secret file"}
	}
	for _, inside := range []string{Fold(src) + "/", Fold(dst) + "/"} {
		for marked, v := range r.protectedPaths {
			if strings.HasPrefix(marked, inside) {
				return &Refusal{src, v.why}
			}
		}
	}
	if err := r.newCheckout(path.Dir(dst), kind.IsDir()); err != nil || kind.IsDir() {
		return err
	}
	content, err := readFile(src)
	if err != nil {
		return err
	}
	return r.acceptPointer(dst, content)
}

// secretIn returns a hidden file at or below p, or "".
func (r *Rules) secretIn(p string) (secret string) {
	if r.Secret == nil {
		return ""
	}
	_ = fs.WalkDir(os.DirFS(p), ".", func(rel string, _ fs.DirEntry, _ error) error {
		if entry := path.Join(p, rel); r.Secret(entry) {
			secret = entry
			return fs.SkipAll
		}
		return nil
	})
	return secret
}
