package rules

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

// A class is what a path is for, which decides the changes allowed there.
type class int

const (
	locked    class = iota // no change, ever
	protected              // only content that the user already had there; in a git folder, no change
	lifted                 // any change: the user lifted the protection
	ordinary               // any change that does not create a repository
	gitData                // the same, except symbolic links
	gitFolder              // a git folder or one of its structureFolders: created and removed, never moved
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

// A role says what a git folder belongs to.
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
	if withinAny(p, r.Granted) {
		return verdict{class: lifted}
	}
	if r.ReadOnly {
		return verdict{why: "the workspace is read-only"}
	}
	// A config is never written or linked, only replaced once it has been checked.
	if r.Secret != nil && r.Secret(p) && r.classifyByName(p).class != gitConfig {
		return verdict{why: "a hidden secret file"}
	}
	folded := Fold(p)
	byPath := r.verdictByPath(folded)
	if byPath.why != "" && byPath.class == locked {
		return byPath
	}
	if withinAny(p, r.Unprotected) {
		return verdict{class: lifted}
	}
	if byPath.why != "" {
		return byPath
	}
	return r.classifyFolded(p, folded)
}

// verdictByPath returns the strictest of protectedPaths at or above a folded path.
func (r *Rules) verdictByPath(folded string) (byPath verdict) {
	for above := range upward(folded) {
		if v, ok := r.protectedPaths[above]; ok && (byPath.why == "" || v.class == locked) {
			byPath = v
		}
	}
	return byPath
}

func (r *Rules) classifyByName(p string) verdict { return r.classifyFolded(p, Fold(p)) }

func (r *Rules) classifyFolded(p, folded string) verdict {
	base := r.Workspace
	if !safefile.Within(p, base) {
		if base = r.Common; base == "" || !safefile.Within(p, base) {
			return verdict{why: "outside the workspace"}
		}
	}
	if base != r.Workspace || r.bare[r.foldedWorkspace] {
		return classifyInGit(base, namesIn(p[len(base):]), repository)
	}
	belowPackages := -1 // how many names have followed a package folder, if any
	for end, foldedEnd := len(base), len(r.foldedWorkspace); end < len(p); {
		start := foldedEnd + 1
		end, foldedEnd = nameEnd(p, end+1), nameEnd(folded, start)
		name, here, rest := folded[start:foldedEnd], folded[:foldedEnd], p[end:]
		if belowPackages >= 0 {
			belowPackages++
		}
		switch why := protectedName(name); {
		case name == ".git" && rest == "":
			return verdict{class: dotGit, why: whyGit, gitDir: p}
		case name == ".git" || r.bare[here]:
			return classifyInGit(p[:end], namesIn(rest), repository)
		case name == ".claude" && safefile.Within(rest, "/worktrees"):
			// Claude Code keeps whole checkouts there.
		case why != "" && belowPackages < 2:
			return verdict{class: protected, why: why}
		case r.checkouts[here]:
			belowPackages = -1 // a checkout in a package folder is still protected
		case belowPackages < 0 && slices.Contains(packageFolders, name):
			belowPackages = 0
		}
	}
	return verdict{class: ordinary, packaged: belowPackages > 0}
}

// nameEnd returns where the name that starts at start in p ends.
func nameEnd(p string, start int) int {
	if i := strings.IndexByte(p[start:], '/'); i >= 0 {
		return start + i
	}
	return len(p)
}

// namesIn splits the rest of a path, which is empty or starts with a slash.
func namesIn(rest string) []string { return strings.Split(rest, "/")[1:] }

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
