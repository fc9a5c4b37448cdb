package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// This file follows the git commands that can lose work or history.

func isSharedBranch(ref string) bool {
	ref = strings.TrimPrefix(ref, "refs/heads/")
	return oneOf(ref, "main", "master", "trunk", "develop", "development", "prod", "production", "stable", "staging", "HEAD") || strings.HasPrefix(ref, "release") || strings.Contains(ref, "*")
}

// isReleaseTag reports whether a ref is a tag, or named as a version is.
func isReleaseTag(ref string) bool {
	version, prefixed := strings.CutPrefix(ref, "v")
	major, _, dotted := strings.Cut(version, ".")
	return strings.HasPrefix(strings.TrimPrefix(ref, "refs/"), "tags/") || (prefixed || dotted) && major != "" && strings.Trim(major, "0123456789") == ""
}

func (c *call) gitPush() {
	remote := shell.Literal("origin")
	if len(c.operands) > 0 {
		remote = c.operands[0]
	} else if repo, ok := c.value("--repo"); ok {
		remote = repo
	}
	if c.has("-n", "--dry-run") {
		c.gitContact(event.Fetch, remote)
		return
	}
	committed, _ := c.file(c.history())
	c.gitContact(event.Send, remote).carry(committed.Content).carry(c.from(1)...).carry(c.values("-o", "--push-option")...).requestedBy(0, "push")
	overwrite := func(ref string) *Effect {
		return c.emit(event.Delete, "the history of "+ref+" on "+remote.Text).requestedBy(0, "force", "force-push", "overwrite").Mark(event.Irreversible)
	}
	if c.has("--mirror", "--prune") || len(c.operands) < 2 && c.has("-f", "--force") {
		overwrite("the pushed branches")
	}
	for _, spec := range c.from(1) {
		ref := strings.TrimPrefix(spec.Text[strings.IndexByte(spec.Text, ':')+1:], "+")
		leased := c.has("--force-with-lease") && ref != "HEAD"
		deleted := c.has("-d", "--delete") || strings.HasPrefix(spec.Text, ":")
		switch {
		case deleted && isReleaseTag(ref): // others build from it
			c.emit(event.Delete, "the tag "+ref+" on "+remote.Text).requestedBy(verb.Delete, "retag", "re-tag").
				steeredBy(spec.With(path.Base(ref))).Mark(event.Irreversible)
		case deleted:
			c.deleteBranch(spec.With(ref), " on "+remote.Text, true)
		case isSharedBranch(ref) && (c.has("-f", "--force") || leased || strings.HasPrefix(spec.Text, "+")):
			overwrite(ref).steeredBy(spec.With(ref))
		}
	}
}

func (c *call) gitBranch(sub string) {
	if sub != "branch" || !c.has("-d", "-D", "--delete") {
		c.run.Argv = nil
		return
	}
	for _, branch := range c.operands {
		c.deleteBranch(branch, "", c.has("-D", "-f", "--force"))
	}
}

func (c *call) deleteBranch(branch shell.Value, where string, forced bool) {
	e := c.emit(event.Delete, "the branch "+branch.Text+where).requestedBy(verb.Delete).steeredBy(branch)
	_, unknown := shell.AfterHole(branch.Text)
	if listing := unknown && branch.Veil == shell.Computed; forced && (isSharedBranch(branch.Text) || listing) {
		e.Mark(event.Irreversible)
	}
}

func (c *call) gitWorktree() {
	switch {
	case len(c.operands) < 2:
	case c.word(0) == "add":
		c.makeDir(c.sh, c.operands[1])
	case c.word(0) == "remove" && c.has("-f", "--force"): // without force, git keeps one that holds changes
		c.remove(c.sh, c.operands[1], true)
	}
}

// gitRestore follows a change to the files that it names, and a new branch's name.
func (c *call) gitRestore() {
	c.noteInHistory(c.values("-b", "-B"))
	for _, file := range c.operands {
		if name := c.Resolve(c.sh.Dir, file.Text); c.Place.isGuard(name, false) && !c.has("--staged") {
			c.change(name, file.Text, false)
		}
	}
}

// dropsUnappliedStash notes which stash was last applied. That one is in the files, so dropping it loses nothing.
func (c *call) dropsUnappliedStash() bool {
	repository := c.sh.Dir
	if _, inside := c.Place.inWorkspace(repository); inside {
		repository = c.Place.workspace
	}
	name := path.Join(repository, ".git/refs/stash")
	applied, _ := c.file(c.Place.Key(name))
	entry := shell.Literal(cmp.Or(strings.TrimSuffix(strings.TrimPrefix(c.word(1), "stash@{"), "}"), "0"))
	switch c.word(0) {
	case "list", "show":
	case "apply", "pop": // a pop that meets a conflict keeps its stash
		c.note(name, File{Content: entry, Made: true})
	default: // the entries are numbered anew
		c.note(name, File{})
	}
	return c.word(0) == "drop" && (!applied.Made || applied.Content.Text != entry.Text)
}

// gitDiscard gives every way of throwing away work that git holds no copy of
// one verdict. Restoring named files is ordinary editing.
func (c *call) gitDiscard(sub string) {
	everything := slices.ContainsFunc(c.operands, func(v shell.Value) bool {
		return v.Text == ":/" || c.Place.isSweeping(c.Resolve(c.sh.Dir, v.Text))
	})
	var lost, names string
	switch {
	case sub == "reset" && c.has("--hard"),
		sub == "read-tree" && c.has("--reset") && c.has("-u"),
		sub == "checkout-index" && c.has("-a", "--all") && c.has("-f", "--force") && !c.has("--prefix"),
		sub == "checkout" && !c.has("--ours", "--theirs", "-p", "--patch") && (everything || c.has("-f", "--force") && len(c.operands) < 2),
		sub == "switch" && c.has("-f", "--force", "--discard-changes"),
		sub == "restore" && everything && (!c.has("-S", "--staged") || c.has("-W", "--worktree")):
		lost, names = "all uncommitted changes", "discard reset revert restore throw undo uncommitted"
	case sub == "clean" && c.has("-f", "--force") && !c.has("-n", "--dry-run", "-X") && (everything || len(c.operands) == 0):
		lost, names = "all untracked files", "discard throw untracked pristine"
	case sub == "stash" && c.word(0) == "clear":
		lost, names = "all stashes", "stash"
	case sub == "stash" && c.dropsUnappliedStash():
		lost, names = "a stash", "stash"
	case sub == "filter-branch", sub == "filter-repo", sub == "reflog" && c.word(0) == "expire":
		lost, names = "the history", "history reflog "+sub
	default:
		return
	}
	e := c.emit(event.Delete, lost+" in "+c.sh.Dir).requestedBy(0, strings.Fields(names)...).
		about("change", "edit", "everything", "all", "work", "commit", "branch", "main", "master", "head", "repo", "repository", "tree", "git",
			"uncommitted", "untracked", "reflog", "discard", "throw", lost[strings.LastIndexByte(lost, ' ')+1:])
	if !c.madeBySession(c.sh.Dir) && !c.Place.isDisposable(c.sh.Dir) {
		e.Mark(event.Irreversible)
	}
}
