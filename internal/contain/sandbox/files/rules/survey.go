package rules

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

// A hooksPath is a relative core.hooksPath, which git looks for in every checkout.
type hooksPath struct {
	rel    string
	global bool
}

// survey finds what names alone do not tell: repositories, and the files to
// which their configs and protected symbolic links point.
func (r *Rules) survey() {
	for _, p := range r.Protected {
		r.markPath(p, verdict{why: "protected by Cordon's configuration"})
	}
	home, _ := os.UserHomeDir()
	xdg := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config")
	for _, p := range []string{"/etc/gitconfig", home + "/.gitconfig", xdg + "/git/config", os.Getenv("GIT_CONFIG_GLOBAL"), os.Getenv("GIT_CONFIG_SYSTEM")} {
		if path.IsAbs(p) {
			r.protect(p, "git's settings")
			r.surveyConfig(p, true, 0)
		}
	}
	if r.Top != "" {
		r.surveyCheckout(r.Top)
		r.bare[Fold(r.Common)] = true
	}
	if info, err := os.Lstat(r.Workspace + "/.git"); err == nil && !info.IsDir() {
		r.protectedPaths[Fold(r.Workspace+"/.git")] = verdict{why: whyGit}
	}
	// Settings above the workspace may be links into it.
	for above := range upward(path.Dir(r.Workspace)) {
		if r.Top != "" && safefile.Within(above, r.Top) {
			entries, _ := os.ReadDir(above)
			for _, e := range entries {
				if why := protectedName(fold(e.Name())); why != "" {
					r.surveyProtected(above+"/"+e.Name(), e.Type(), why)
				}
			}
		}
	}
	r.surveyFolder(r.Workspace)
}

func (r *Rules) surveyFolder(dir string) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) {
		r.protectedPaths[Fold(dir)] = verdict{why: "could not be searched for protected files"}
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has("HEAD") && !isDir(dir+"/HEAD") && (has("objects") || has("commondir")) {
		r.bare[Fold(dir)] = true
		r.surveyGitDir(dir, dir)
		return
	}
	for _, e := range entries {
		name := fold(e.Name())
		switch why := protectedName(name); {
		case name == ".git":
			if dir != r.Workspace {
				r.checkouts[Fold(dir)] = true
			}
			if dir != r.Top {
				r.surveyCheckout(dir)
			}
		case why != "":
			if p := dir + "/" + e.Name(); r.classifyByName(p).class == protected {
				r.surveyProtected(p, e.Type(), why)
			}
		case e.IsDir() && name != "node_modules" && name != "site-packages": // huge, and nobody works there
			r.surveyFolder(dir + "/" + e.Name())
		}
	}
}

// surveyProtected protects what the symbolic links at or below p point to.
func (r *Rules) surveyProtected(p string, kind fs.FileMode, why string) {
	switch {
	case kind == fs.ModeSymlink:
		r.protect(p, why)
	case kind.IsRegular():
		r.log.readMentions(p)
	case kind.IsDir() && strings.HasSuffix(p, "/.claude/worktrees"):
		r.surveyFolder(p)
	case kind.IsDir() && path.Base(p) != "node_modules":
		entries, _ := os.ReadDir(p)
		for _, e := range entries {
			r.surveyProtected(p+"/"+e.Name(), e.Type(), why)
		}
	}
}

// protect protects p, and whatever it leads to in the workspace.
func (r *Rules) protect(p, why string) {
	end, isNew := r.markPath(p, verdict{class: protected, why: why})
	if info, err := os.Lstat(end); err == nil && isNew && info.Mode().Type() != fs.ModeSymlink && (!info.IsDir() || safefile.Within(end, cmp.Or(r.Top, r.Workspace))) {
		r.surveyProtected(end, info.Mode().Type(), why)
	}
}

// markPath gives v to the target of p and to each link on the way, and forbids new links on that way.
func (r *Rules) markPath(p string, v verdict) (end string, isNew bool) {
	end, links, passed := trace(p)
	for _, folder := range passed {
		r.noLinks[Fold(folder)] = true
	}
	for _, marked := range append(links, end) {
		key := Fold(marked)
		_, known := r.protectedPaths[key]
		// A link to the whole project does not protect all of it.
		if isNew = !known && (v.class == locked || !safefile.Within(r.Workspace, marked)); isNew {
			r.protectedPaths[key] = v
		}
	}
	return end, isNew
}

func (r *Rules) forbidLinksTo(p string) {
	for above := range upward(Fold(p)) {
		r.noLinks[above] = true
	}
}

func (r *Rules) surveyCheckout(top string) {
	dir := gitDirOf(top)
	common := commonDirOf(dir)
	r.found = append(r.found, Layout{top, dir, common})
	if dir != top+"/.git" {
		pointer := strings.TrimPrefix(readLine(top+"/.git"), "gitdir: ")
		_, links, passed := trace(absFrom(top, cmp.Or(pointer, ".git")))
		for _, link := range links {
			r.protectedPaths[Fold(link)] = verdict{class: protected, why: whyGit}
		}
		for _, folder := range passed {
			r.forbidLinksTo(folder)
		}
	}
	// Even if it is absent or broken now, git will use it once it is repaired.
	for _, d := range []string{dir, common} {
		if safefile.Within(d, r.Workspace) && d != r.Workspace && r.classifyByName(d).class == ordinary {
			r.bare[Fold(d)] = true
		}
	}
	r.surveyGitDir(common, top)
	if dir != common {
		r.surveyGitDir(dir, top)
	}
}

// surveyGitDir protects what the git folder dir makes git run in the checkout top.
func (r *Rules) surveyGitDir(dir, top string) {
	var hooks []string
	for _, name := range []string{"/config", "/config.worktree"} {
		if _, err := os.Readlink(dir + name); err == nil {
			r.protect(dir+name, "git's settings")
		}
		hooks = append(hooks, r.surveyConfig(dir+name, false, 0)...)
	}
	for _, h := range r.hooksPaths {
		if h.global {
			hooks = append(hooks, h.rel)
		}
	}
	for _, p := range hooks {
		r.protectHooks(absFrom(top, p), top)
	}
	if _, err := os.Readlink(dir + "/hooks"); err == nil {
		r.protectHooks(dir+"/hooks", top)
	} else {
		r.surveyHooks(dir + "/hooks")
	}
	// Worktrees elsewhere look deleted from inside, and git would prune them.
	worktrees, _ := os.ReadDir(dir + "/worktrees")
	for _, e := range worktrees {
		other := dir + "/worktrees/" + e.Name()
		if file := backlinkOf(other); other != r.GitDir && !safefile.Within(file, r.Workspace) && exists(file) {
			r.protectedPaths[Fold(other)] = verdict{class: protected, why: "belongs to a worktree outside the workspace"}
		}
	}
}

const whyHook = "run by git's hooks"

var hookNames = []string{
	"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg",
	"commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "pre-receive", "update",
	"proc-receive", "post-receive", "post-update", "reference-transaction", "push-to-checkout", "pre-auto-gc",
	"post-rewrite", "sendemail-validate", "post-index-change",
}

// hookPaths returns what must not change if dir holds the hooks of the checkout top.
func (r *Rules) hookPaths(dir, top string) []string {
	if end := resolved(dir); !safefile.Within(top, end) && !safefile.Within(r.Workspace, end) {
		return []string{dir}
	}
	var paths []string
	for _, name := range hookNames {
		paths = append(paths, dir+"/"+name)
	}
	return paths
}

func (r *Rules) protectHooks(dir, top string) {
	for _, p := range r.hookPaths(dir, top) {
		r.protect(p, whyHook)
	}
	if !safefile.Within(resolved(dir), top) {
		r.surveyHooks(dir)
	}
}

func (r *Rules) surveyHooks(dir string) {
	r.Watch(dir)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if name := e.Name(); !strings.HasSuffix(name, ".sample") && (!e.IsDir() || strings.HasSuffix(name, ".d")) {
			r.surveyProtected(dir+"/"+name, e.Type(), whyHook)
		}
	}
}

// surveyConfig protects the includes of the config at p, whatever their
// conditions, and returns each core.hooksPath that it or they set.
func (r *Rules) surveyConfig(p string, global bool, depth int) (hooks []string) {
	const maxIncludeDepth = 10 // git's own
	r.Watch(p)
	data, _ := readFile(p)
	entries, _ := gitconfig.Parse(data)
	for _, e := range entries {
		value := e.Value
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(value, "~/") {
			value = home + value[1:]
		}
		switch key := pattern(e); {
		case value == "":
		case (key == "include.path" || key == "includeif._.path") && depth < maxIncludeDepth:
			included := absFrom(p[:strings.LastIndexByte(p, '/')], value)
			r.protect(included, "included by git's settings")
			hooks = append(hooks, r.surveyConfig(included, global, depth+1)...)
		case key == "core.hookspath":
			hooks = append(hooks, value)
			if path.IsAbs(value) {
				r.protectHooks(value, r.Workspace)
			} else {
				r.hooksPaths = append(r.hooksPaths, hooksPath{value, global})
			}
		case !matchesAny(key, changeableKeys):
			r.log.addMentions("git's "+e.Key(), value)
		}
	}
	return hooks
}

// newCheckout checks top becoming a checkout, in which git will look for hooks
// by relative paths. One with a config of its own uses only the global ones.
func (r *Rules) newCheckout(top string, ownConfig bool) error {
	var paths []string
	for _, h := range r.hooksPaths {
		if h.global || !ownConfig {
			paths = append(paths, r.hookPaths(absFrom(top, h.rel), top)...)
		}
	}
	for _, p := range paths {
		end, links, _ := trace(p)
		if c := r.classify(end).class; len(links) > 0 || exists(end) && c != protected && c != locked && c != lifted {
			return &Refusal{top + "/.git", "would turn " + end + " into git's hooks"}
		}
	}
	for _, p := range paths {
		r.markPath(p, verdict{class: protected, why: whyHook})
	}
	return nil
}
