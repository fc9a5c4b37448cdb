package undo

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// gitState is a git folder at the target point, at present, and as it should become.
type gitState struct {
	store     *store
	root, dir string // the tree's folder, and git's folder in it
	worktree  string // the workspace's name, if it is a linked worktree
	since     time.Time

	then, now           *tree
	goal                map[string]*entry
	thenFiles, nowFiles *tree // the workspace
}

// view looks up a path in one of then, now and goal.
type view func(path string) *entry

func (g *gitState) inGoal(p string) *entry { return g.goal[p] }

func (g *gitState) text(v view, name ...string) string {
	return g.store.text(v(path.Join(g.dir, path.Join(name...))))
}

// ownDir returns the folder, within git's, that holds the workspace's HEAD and index.
func (g *gitState) ownDir() string {
	if g.worktree == "" {
		return "."
	}
	return "worktrees/" + g.worktree
}

// names lists the paths in git's folder, then or now, parents first.
func (g *gitState) names() []string {
	set := map[string]bool{}
	for _, e := range slices.Concat(g.then.entries, g.now.entries) {
		if within(e.path, g.dir) && e.path != g.dir {
			set[strings.TrimPrefix(e.path, g.dir+"/")] = true
		}
	}
	return sortedPaths(set)
}

// packed returns the entries of packed-refs, each with its lines.
func (g *gitState) packed(v view) map[string]string {
	refs, last := map[string]string{}, ""
	for line := range strings.Lines(g.text(v, "packed-refs")) {
		if _, name, ok := strings.Cut(strings.TrimSpace(line), " "); ok && line[0] != '#' {
			last, refs[name] = name, line
		} else if line[0] == '^' && last != "" {
			refs[last] += line
		}
	}
	return refs
}

// refs returns what HEAD and each reference point to.
func (g *gitState) refs(v view) map[string]string {
	refs := g.packed(v)
	for name, lines := range refs {
		refs[name], _, _ = strings.Cut(lines, " ")
	}
	for _, name := range g.names() {
		if within(name, "refs") && !strings.HasSuffix(name, ".lock") && v(path.Join(g.dir, name)).hasContent() {
			refs[name] = strings.TrimSpace(g.text(v, name))
		}
	}
	refs["HEAD"] = strings.TrimSpace(g.text(v, g.ownDir(), "HEAD"))
	return refs
}

// describe lists the changes in git's terms: branches, tags, the stash and the index.
func (g *gitState) describe() (lines []string) {
	from, to := g.refs(g.now.at), g.refs(g.inGoal)
	all := maps.Clone(from)
	maps.Copy(all, to)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		what := strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ", "refs/remotes/", "remote branch ").Replace(name)
		if from[name] != to[name] && name != "refs/stash" {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", what, shortRef(from[name]), shortRef(to[name])))
		}
	}
	if from, to := g.text(g.now.at, stashLog), g.text(g.inGoal, stashLog); from != to {
		lines = append(lines, fmt.Sprintf("stash entries: %d -> %d", strings.Count(from, "\n"), strings.Count(to, "\n")))
	}
	for _, name := range []string{path.Join(g.ownDir(), "index"), "config"} {
		if from, to := g.now.at(path.Join(g.dir, name)), g.goal[path.Join(g.dir, name)]; to != nil && (from == nil || from.content != to.content) {
			lines = append(lines, path.Base(name))
		}
	}
	return lines
}

func shortRef(value string) string {
	if name, ok := strings.CutPrefix(value, "ref: "); ok {
		return strings.TrimPrefix(name[:min(len(name), 200)], "refs/heads/")
	} else if value == "" {
		return "(none)"
	}
	return value[:min(len(value), 10)]
}
