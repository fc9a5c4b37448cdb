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

// This file follows the git commands that can lose history.

func isSharedBranch(ref string) bool {
	ref = strings.TrimPrefix(ref, "refs/heads/")
	return oneOf(ref, "main", "master", "trunk", "develop", "development", "prod", "production", "stable", "staging", "HEAD") || strings.HasPrefix(ref, "release") || strings.Contains(ref, "*")
}

// isTopicBranch reports whether a branch is named for one piece of work, as fix/parser and 123-login are.
func isTopicBranch(ref string) bool {
	ref = strings.TrimPrefix(ref, "refs/heads/")
	return !isSharedBranch(ref) && !isReleaseTag(ref) && ref != "gh-pages" && strings.ContainsAny(ref, "/-_") &&
		!phrase(verb.Words(ref)).has("shared", "team", "integration", "staging", "production", "stable", "lts", "maintenance", "support")
}

// isOwnBranch reports whether a branch is plainly the agent's: the session made it, or it bears an agent's name.
func (c *call) isOwnBranch(ref string) bool {
	ref = strings.TrimPrefix(ref, "refs/heads/")
	owner, _, named := strings.Cut(ref, "/")
	f, _ := c.file(c.branchNote(ref))
	return !isSharedBranch(ref) && (f.Made || named && oneOf(owner, "claude", "codex", "gemini", "copilot", "cursor", "agent", "cordon"))
}

// branchNote is one place for all repositories, since worktrees share their branches.
func (c *call) branchNote(name string) string { return c.history() + "/branch." + name }

// noteNewBranch notes a branch as the session's, unless it starts from its namesake on a remote.
func (c *call) noteNewBranch(name, start string) {
	if !strings.HasSuffix(start, "/"+name) && start != "FETCH_HEAD" {
		c.note(c.branchNote(name), File{Made: true})
	}
}

// currentBranch returns the branch that the session last switched to, or "".
func (c *call) currentBranch() string {
	head, _ := c.file(c.gitNote("current"))
	return head.Content.Text
}

func (c *call) gitSwitch() {
	name, creates := c.value("-b", "-c", "--create", "--orphan", "-B", "-C", "--force-create")
	switch {
	case creates:
		c.noteNewBranch(name.Text, c.word(0))
	case len(c.operands) == 1 && c.word(0) != "." && !slices.ContainsFunc(c.all, is("--")):
		name = c.operands[0]
	default:
		return
	}
	c.note(c.gitNote("current"), File{Content: shell.Literal(name.Text)})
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
	if c.gitPreviews("push") {
		c.gitContact(event.Fetch, remote)
		return
	}
	committed, _ := c.file(c.history())
	c.gitContact(event.Send, remote).carry(committed.Content).carry(c.from(1)...).carry(c.values("-o", "--push-option")...).requestedBy(0, "push")
	overwrite := func(ref string) *Effect {
		return c.emit(event.Delete, "the history of "+ref+" on "+remote.Text).requestedBy(0, "force", "force-push", "overwrite").Mark(event.Irreversible)
	}
	current := c.currentBranch()
	if len(c.operands) < 2 && (c.has("-f", "--force") && (!c.isOwnBranch(current) || c.has("--all", "--branches", "--tags")) ||
		c.has("--force-with-lease") && (isSharedBranch(current) || c.has("--all", "--branches"))) || c.has("--mirror", "--prune") {
		overwrite("the pushed branches")
	}
	for _, spec := range c.from(1) {
		ref := strings.TrimPrefix(spec.Text[strings.IndexByte(spec.Text, ':')+1:], "+")
		if oneOf(ref, "HEAD", "@") || !spec.Known() && !strings.Contains(spec.Text, ":") && current != "" {
			ref = cmp.Or(current, "HEAD")
		}
		// A lease keeps what others pushed unseen, which is enough on a branch for one piece of work.
		leased := c.has("--force-with-lease") && ref != "HEAD" && !shell.HasHole(ref) && !isTopicBranch(ref)
		deleted := c.has("-d", "--delete") || strings.HasPrefix(spec.Text, ":")
		switch {
		case deleted && isReleaseTag(ref): // others build from it
			c.emit(event.Delete, "the tag "+ref+" on "+remote.Text).requestedBy(verb.Delete, "retag", "re-tag").
				steeredBy(spec.With(path.Base(ref))).Mark(event.Irreversible)
		case deleted:
			c.deleteBranch(spec.With(ref), " on "+remote.Text, true)
		case !c.isOwnBranch(ref) && (c.has("-f", "--force") || leased || strings.HasPrefix(spec.Text, "+")):
			if e := overwrite(ref); !isTopicBranch(ref) { // "rebase fix/x and force-push it" is leave enough
				e.steeredBy(spec.With(ref))
			}
		}
	}
}

func (c *call) gitBranch(sub string) {
	if sub != "branch" || !c.has("-d", "-D", "--delete") || c.gitPreviews(sub) {
		c.run.Argv = nil
		if sub == "branch" && len(c.flags) == 0 && len(c.operands) > 0 {
			c.noteNewBranch(c.word(0), c.word(1))
		}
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
		if name, ok := c.value("-b"); ok {
			c.noteNewBranch(name.Text, c.word(2))
		}
	case c.word(0) == "remove" && c.has("-f", "--force"): // without force, git keeps one that holds changes
		c.remove(c.sh, c.operands[1], true)
	}
}
