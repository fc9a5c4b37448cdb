package undo

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

const stashLog = "logs/refs/stash"

// otherWorktrees is the git state that belongs to the repository's other worktrees.
type otherWorktrees struct {
	folders  map[string]bool // their folders in git's; false for one that was removed properly
	branches map[string]bool // by full name
}

// ownsRef includes the remote branches, which any worktree may have fetched.
func (o otherWorktrees) ownsRef(name string) bool {
	return o.branches[name] || within(name, "refs/remotes")
}

// preserveOtherWorktrees changes the goal so that it takes nothing from worktrees that share the
// repository, though it still restores what they lost.
func (g *gitState) preserveOtherWorktrees(r *Result) error {
	if !g.goal[g.dir].isDir() {
		return nil
	}
	o := g.findOthers()
	if len(o.folders) == 0 {
		return nil
	}
	present := g.refs(g.now.at)
	wrecked := g.now.at(path.Join(g.dir, "HEAD")) == nil
	for _, name := range g.names() {
		p := path.Join(g.dir, name)
		then, now := g.then.at(p), g.now.at(p)
		top, rest, _ := strings.Cut(name, "/")
		admin, _, _ := strings.Cut(rest, "/")
		alive, isOther := o.folders["worktrees/"+admin]
		switch ref := strings.TrimPrefix(name, "logs/"); {
		case top == "worktrees" && isOther:
			g.preserve(p, alive && g.now.at(path.Join(g.dir, top, admin, "HEAD")) == nil)
		case top == "worktrees", name == "config", name == "packed-refs":
		case top == "objects" && admin != "info" && path.Base(name) != "multi-pack-index":
			if then == nil { // their commits may need it
				g.preserve(p, false)
			}
		case o.ownsRef(ref):
			g.preserve(p, present[ref] == "" && !now.isDir())
		case within(ref, "refs") && !isPerWorktree(ref):
		case top == "objects", top == "lfs", top == "reftable", g.worktree != "":
			g.preserve(p, wrecked || top == "lfs" || then.isDir() && (top == "objects" || name == "logs"))
		}
	}
	if e := g.now.at(path.Join(g.dir, "reftable")); e != nil {
		const tables = "reftable/tables.list"
		list := &r.Left
		if g.text(g.then.at, tables) != g.text(g.now.at, tables) {
			list = &r.Lost
		}
		*list = append(*list, Skip{g.now.show(e), "branches in this format are shared with other worktrees"})
	}
	return cmp.Or(g.mergePackedRefs(o, present), g.mergeStash(o), g.mergeConfig(o))
}

func isPerWorktree(ref string) bool {
	return within(ref, "refs/bisect") || within(ref, "refs/worktree") || within(ref, "refs/rewritten")
}

// preserve leaves p as it is now. If it is missing and fill is set, it is restored.
func (g *gitState) preserve(p string, fill bool) {
	if g.now.at(p) == nil {
		if !fill {
			delete(g.goal, p)
		}
		return
	}
	g.goal[p] = g.now.at(p)
	g.keepParents(p)
}

func (g *gitState) keepParents(p string) {
	for p = path.Dir(p); !g.goal[p].isDir(); p = path.Dir(p) {
		if g.goal[p] = g.now.at(p); !g.goal[p].isDir() {
			g.goal[p] = &entry{path: p, mode: g.goal[g.dir].mode, uid: g.goal[g.dir].uid, gid: g.goal[g.dir].gid}
		}
	}
}

func (g *gitState) findOthers() otherWorktrees {
	o := otherWorktrees{map[string]bool{}, map[string]bool{}}
	if g.worktree != "" {
		o.folders["."] = true
	}
	for _, name := range g.names() {
		if path.Dir(name) != "worktrees" || name == g.ownDir() {
			continue
		}
		admin := filepath.Join(g.root, g.dir, name)
		pointer := cmp.Or(g.text(g.then.at, name, "gitdir"), g.text(g.now.at, name, "gitdir"))
		tree := filepath.Dir(resolveFrom(admin, strings.TrimSpace(pointer)))
		if inside, err := filepath.Rel(g.store.workspace, tree); err == nil && contains(g.store.workspace, tree) &&
			g.thenFiles.knows(filepath.ToSlash(inside)) && g.nowFiles.knows(filepath.ToSlash(inside)) {
			continue // its files are restored too
		}
		alive := resolveFrom(tree, strings.TrimPrefix(readText(tree, ".git"), "gitdir: ")) == admin
		if alive || g.then.at(path.Join(g.dir, name)) != nil {
			o.folders[name] = alive
		}
	}
	ours := strings.TrimPrefix(strings.TrimSpace(g.text(g.then.at, g.ownDir(), "HEAD")), "ref: ")
	for folder := range o.folders {
		for _, branch := range append(g.visited(folder), g.checkedOut(g.then.at, folder)...) {
			o.branches[branch] = o.branches[branch] || branch != ours
		}
		for _, branch := range g.checkedOut(g.now.at, folder) {
			o.branches[branch] = true
		}
	}
	return o
}

// checkedOut returns the branch that a worktree is on, or is rebasing.
func (g *gitState) checkedOut(v view, folder string) (branches []string) {
	for _, name := range []string{"HEAD", "rebase-merge/head-name", "rebase-apply/head-name"} {
		if ref := strings.TrimPrefix(strings.TrimSpace(g.text(v, folder, name)), "ref: "); within(ref, "refs/heads") {
			branches = append(branches, ref)
		}
	}
	return branches
}

// visited returns the branches that a worktree has switched between since the point.
func (g *gitState) visited(folder string) (branches []string) {
	before := g.text(g.then.at, folder, "logs/HEAD")
	for line := range strings.Lines(strings.TrimPrefix(g.text(g.now.at, folder, "logs/HEAD"), before)) {
		if _, move, ok := strings.Cut(strings.TrimSpace(line), "\tcheckout: moving from "); ok && logTime(line) >= g.since.Unix() {
			from, to, _ := strings.Cut(move, " to ")
			branches = append(branches, "refs/heads/"+from, "refs/heads/"+to)
		}
	}
	return branches
}

// logTime reads "OLD NEW NAME <EMAIL> TIME ZONE\tMESSAGE".
func logTime(line string) int64 {
	_, rest, _ := strings.Cut(line, "> ")
	field, _, _ := strings.Cut(rest, " ")
	seconds, _ := strconv.ParseInt(field, 10, 64)
	return seconds
}

// rewrite sets a file's content in the goal. Empty text removes the file.
func (g *gitState) rewrite(name, text string) (err error) {
	p := path.Join(g.dir, name)
	like := cmp.Or(g.then.at(p), g.now.at(p), g.goal[path.Join(g.dir, "HEAD")])
	if text == g.text(g.inGoal, name) || !like.hasContent() {
		return nil
	} else if text == "" {
		delete(g.goal, p)
		return nil
	}
	e := *like
	e.path = p
	e.content, err = g.store.putBytes([]byte(text))
	g.goal[p] = &e
	g.keepParents(p)
	return err
}

func (g *gitState) mergePackedRefs(o otherWorktrees, present map[string]string) error {
	then := g.packed(g.then.at)
	refs := maps.Clone(then)
	maps.DeleteFunc(refs, func(name, _ string) bool { return o.ownsRef(name) && present[name] != "" })
	for name, lines := range g.packed(g.now.at) {
		if o.ownsRef(name) {
			refs[name] = lines
		}
	}
	if maps.Equal(refs, then) {
		return nil
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		text.WriteString(refs[name])
	}
	if maps.Equal(refs, g.packed(g.now.at)) {
		g.preserve(path.Join(g.dir, "packed-refs"), false)
		return nil
	}
	return g.rewrite("packed-refs", text.String())
}

// mergeStash keeps the other worktrees' new stash entries, which it recognises by the branch in the message.
func (g *gitState) mergeStash(o otherWorktrees) error {
	theirs := func(line string) bool {
		_, message, _ := strings.Cut(line, "\t")
		branch, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(message, "WIP on "), "On "), ":")
		return o.branches["refs/heads/"+branch]
	}
	// An entry that they have dropped comes back: it may as well have been the agent that did it.
	then := g.text(g.then.at, stashLog)
	log, top := then, ""
	for line := range strings.Lines(g.text(g.now.at, stashLog)) {
		if fields := strings.Fields(line); len(fields) > 2 && theirs(line) && !strings.Contains(then, " "+fields[1]+" ") {
			log, top = log+line, fields[1]
		}
	}
	if top == "" {
		return nil
	}
	return cmp.Or(g.rewrite(stashLog, log), g.rewrite("refs/stash", top+"\n"))
}

// mergeConfig keeps the present settings of the other worktrees' branches.
func (g *gitState) mergeConfig(o otherWorktrees) error {
	split := func(v view) (ours, theirs string) {
		var parts [2]strings.Builder
		part := &parts[0]
		for line := range strings.Lines(g.text(v, "config")) {
			if header := strings.TrimSpace(line); strings.HasPrefix(header, "[") {
				part = &parts[0]
				entries, _ := gitconfig.Parse([]byte(header + "\nname"))
				if len(entries) > 0 && entries[0].Section == "branch" && o.branches["refs/heads/"+entries[0].Subsection] {
					part = &parts[1]
				}
			}
			part.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
		return parts[0].String(), parts[1].String()
	}
	ours, before := split(g.then.at)
	switch oursNow, theirs := split(g.now.at); {
	case theirs == before || theirs == "":
		return nil
	case oursNow == ours:
		g.preserve(path.Join(g.dir, "config"), true)
		return nil
	default:
		return g.rewrite("config", ours+theirs)
	}
}
