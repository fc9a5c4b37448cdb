package rules

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/safefile"
)

// A class is what a path is for, which settles what may be done there.
type class int

const (
	locked    class = iota // nothing, ever
	protected              // nothing, but to go with a nested repository that is removed
	lifted                 // anything: the user said so
	ordinary               // anything that does not make a repository
	gitData                // the same, but for symbolic links
	gitFolder              // a git folder, or a folder that gives it structure: made and removed, never moved
	linkProbe              // where git init tries whether symbolic links work

	// The rest are checked by content.
	gitConfig
	dotGit // a git folder, or a file that points to one
	commonLink
	backlink
)

type verdict struct {
	class
	why    string // of a refusal
	gitDir string // the innermost git folder at or above the path, if any
	role   role   // of gitDir
	// packaged marks a path in an installed package.
	packaged bool
}

// A role says whom a git folder serves.
type role int

const (
	repository role = iota
	submodule
	worktree
)

func (v verdict) checked() bool { return v.class >= gitConfig }

const whyGit = "git would obey it outside the sandbox"

var (
	dataFolders = []string{
		"objects", "refs", "logs", "info", "reftable", "rebase-merge", "rebase-apply", "sequencer", "rr-cache",
		"lfs", "lost-found", "notes_merge_worktree",
	}
	dataFiles = []string{
		"head", "*_head", "merge_*", "auto_merge", "bisect_*", "notes_*", "*_editmsg", "squash_msg", "edit_description",
		"index", "index.*", "sharedindex*", "packed-refs", "packed-refs.new", "shallow", "shallow_*", "gc.pid", "gc.log",
		"description", "locked", "add_edit.patch", "addp-hunk-edit.diff", "head-name", "*.lock", "*.swp",
	}
	structureFolders = []string{"hooks", "branches", "modules", "worktrees"}
)

func (r *Rules) classify(p string) verdict {
	if r.ReadOnly {
		return verdict{why: "the workspace is read-only"}
	}
	if r.Secret != nil && r.Secret(p) {
		return verdict{why: "a hidden secret file"}
	}
	pin := r.pinAt(p)
	if pin.why != "" && pin.class == locked {
		return pin
	}
	if withinAny(p, r.Unprotected) {
		return verdict{class: lifted}
	}
	if pin.why != "" {
		return pin
	}
	return r.classifyByName(p)
}

// pinAt returns the strictest pin at or above p.
func (r *Rules) pinAt(p string) (pin verdict) {
	for above := range upward(foldPath(p)) {
		if v, ok := r.pins[above]; ok && (pin.why == "" || v.class == locked) {
			pin = v
		}
	}
	return pin
}

func (r *Rules) classifyByName(p string) verdict {
	base := r.Workspace
	if !safefile.Within(p, base) {
		if base = r.Common; base == "" || !safefile.Within(p, base) {
			return verdict{why: "outside the workspace"}
		}
	}
	if base != r.Workspace || r.bare[foldPath(base)] {
		return classifyInGit(base, strings.Split(p[len(base):], "/")[1:], repository)
	}
	names, folded := strings.Split(p, "/"), foldAll(p)
	packages := len(names) // the index of a package folder above
	for i := strings.Count(base, "/") + 1; i < len(names); i++ {
		name, here := folded[i], strings.Join(folded[:i+1], "/")
		switch {
		case name == ".git" && i == len(names)-1:
			return verdict{class: dotGit, why: whyGit, gitDir: p}
		case name == ".git" || r.bare[here]:
			return classifyInGit(strings.Join(names[:i+1], "/"), names[i+1:], repository)
		case name == ".claude" && i+1 < len(names) && names[i+1] == "worktrees":
			// Claude Code keeps whole checkouts there.
		case i < packages+2 && protectedName(name) != "":
			return verdict{class: protected, why: protectedName(name)}
		case r.checkouts[here]:
			packages = len(names) // someone works here after all
		case slices.Contains(packageFolders, name):
			packages = min(packages, i)
		}
	}
	return verdict{class: ordinary, packaged: packages < len(names)-1}
}

// classifyInGit classifies the path that names lead to from the git folder dir.
func classifyInGit(dir string, names []string, role role) verdict {
	v := verdict{class: protected, why: whyGit, gitDir: dir, role: role}
	if len(names) == 0 {
		v.class = gitFolder
		return v
	}
	first := fold(names[0])
	switch {
	case slices.ContainsFunc(names, func(name string) bool { return fold(name) == ".git" }):
	case slices.Contains(dataFolders, first):
		v.class = gitData
	case len(names) == 1:
		v.class = classOfGitEntry(first, role == worktree)
	case first == "hooks" && len(names) == 2 && strings.HasSuffix(names[1], ".sample"):
		v.class = gitData
	case first == "worktrees":
		return classifyInGit(path.Join(dir, names[0], names[1]), names[2:], worktree)
	case first == "modules":
		return classifyInModules(path.Join(dir, names[0]), names[1:])
	}
	return v
}

func classOfGitEntry(name string, linked bool) class {
	switch {
	case name == "config" || name == "config.worktree":
		return gitConfig
	case linked && name == "commondir":
		return commonLink
	case linked && name == "gitdir":
		return backlink
	case slices.Contains(structureFolders, name):
		return gitFolder
	case matchesAny(name, dataFiles):
		return gitData
	case len(name) == len("tXXXXXX") && name[0] == 't':
		return linkProbe
	}
	return protected
}

// classifyInModules splits names into a submodule's name, which may hold
// slashes, and a path in its git folder. It goes by the names alone, so that no
// later change can turn what was written as data into a config or a hook.
func classifyInModules(modules string, names []string) verdict {
	n := 1
	for ; n < len(names); n++ {
		if name := fold(names[n]); slices.Contains(dataFolders, name) || slices.Contains(structureFolders, name) || n == len(names)-1 {
			break
		}
	}
	return classifyInGit(path.Join(modules, path.Join(names[:n]...)), names[n:], submodule)
}

// isGitDir reports whether git's rules apply to the entries of the folder p.
func (r *Rules) isGitDir(p string) bool {
	v := r.classify(p + "/config")
	return v.class == gitConfig && v.gitDir == p
}
