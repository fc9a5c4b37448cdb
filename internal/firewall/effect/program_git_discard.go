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

// This file follows the git commands that throw away work of which git holds no copy.

// These taint git's own lists of the files that hold such work.
const changedFiles, untrackedFiles = "the changed files", "the untracked files"

// namesUncommittedFiles reports whether v comes from one of those lists. Untracked files that a filter
// has picked are mostly litter. The other list needs a filter in any case, to cut the names out.
func namesUncommittedFiles(v shell.Value) bool {
	return !v.Known() && slices.Contains(v.Texts, changedFiles) || v.Veil == shell.Unveiled && slices.Contains(v.Texts, untrackedFiles)
}

// listsChanges reports whether a subcommand prints the changed files. A deleted or unmerged file holds none.
func (c *call) listsChanges(sub string) bool {
	filter, filtered := c.value("--diff-filter")
	return sub == "status" || sub == "ls-files" && c.has("-m", "--modified") ||
		oneOf(sub, "diff", "diff-files", "diff-index") && c.has("--name-only", "--name-status") && (!filtered || strings.Trim(filter.Text, "DU") != "")
}

// uncommittedDiff is the hole for a patch that holds the uncommitted work in many files.
const uncommittedDiff = "uncommitted"

// diffsUncommitted reports whether git diff prints such a patch. Named files are few, and two commits hold no such work.
func (c *call) diffsUncommitted() bool {
	revisions := len(c.operands)
	if i := slices.IndexFunc(c.all, is("--")); i >= 0 {
		revisions -= len(c.all) - i - 1
	}
	if revisions > 1 && !strings.HasSuffix(c.word(1), "/") && c.word(1) != "." || c.has("--no-index", "--cached", "--staged") {
		return false
	}
	many, _ := c.wholesale("diff")
	return many.Text != "" || len(c.operands) == 0 || len(c.operands) == 1 && oneOf(c.word(0), "HEAD", "@")
}

// reversePatch follows a patch that takes back the uncommitted work, unless a file keeps a copy of it.
func (c *call) reversePatch(diff shell.Value) {
	checks := c.has("--check", "--stat", "--numstat", "--summary") && !c.has("--apply") || c.has("--dry-run", "--cached")
	if c.unsavedDiff && holdsUncommittedDiff(diff) && c.has("-R", "--reverse") && !checks {
		c.losesWork("the uncommitted changes", undoWords, shell.Value{})
	}
}

func holdsUncommittedDiff(v shell.Value) bool {
	return strings.Contains(v.Text, shell.Unknown(uncommittedDiff).Text)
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

// wholesale returns the first operand that stands for many files, and whether that is all of them.
// Restoring named files is ordinary editing, and so is restoring what a tool makes.
func (c *call) wholesale(sub string) (many shell.Value, everything bool) {
	paths := len(c.operands)
	if i := slices.IndexFunc(c.all, is("--")); i >= 0 {
		paths = len(c.all) - i - 1
	} else if sub == "checkout" { // the first may be a branch, and with -b the only one is
		paths--
	}
	for i, v := range c.operands {
		name := c.Resolve(c.sh.Dir, v.Text)
		f, noted := c.file(c.Place.Key(name))
		base, isPath := path.Base(v.Text), i >= len(c.operands)-paths
		switch {
		case oneOf(v.Text, ":/", ":", ":/.", ":(top)") || c.Place.isSweeping(name):
			return v, true
		case many.Text != "", c.Place.isDisposable(name), f.Made && f.Tree, isGenerated(v.Text):
		case slices.Contains(v.Texts, changedFiles), strings.HasSuffix(v.Text, "/"), v.Text == ".",
			isPath && !v.Known() && (v.Veil == shell.Computed || oneOf(strings.Trim(v.Text, "⟦⟧"), "find", "ls", "grep")),
			isGlob(v.Text) && (!oneOf(sub, "clean", "rm") || wholeOf(v.Text) != v.Text),
			isPath && strings.HasPrefix(v.Text, ":") && !strings.HasPrefix(v.Text, ":/"),
			// Files without an extension, such as Makefile and bin/rails, are few.
			isPath && v.Known() && !noted && !strings.Contains(base, ".") && base == strings.ToLower(base) && !oneOf(path.Base(path.Dir(v.Text)), "bin", "scripts") &&
				!oneOf(base, "makefile", "configure", "gradlew", "mvnw", "artisan"):
			many = v
		}
	}
	if list, ok := c.value("--pathspec-from-file"); ok {
		return list.With("the files listed in " + list.Text), false
	}
	return many, false
}

func isGenerated(name string) bool {
	return phrase(verb.Words(name)).has("generated", "gen", "snapshots", "snap", "golden", "vendor", "lock")
}

// undoWords are those with which a user asks for uncommitted changes to go.
const undoWords = "discard reset revert restore throw undo uncommitted"

// gitDiscard gives every way of throwing away such work one verdict.
func (c *call) gitDiscard(sub string) {
	var (
		many       shell.Value
		everything bool
	)
	if oneOf(sub, "checkout", "restore", "clean", "rm") {
		many, everything = c.wholesale(sub)
	}
	restores := (sub == "checkout" || sub == "restore" && (!c.has("-S", "--staged") || c.has("-W", "--worktree"))) && !c.has("--ours", "--theirs", "-p", "--patch")
	cleans := sub == "clean" && c.has("-f", "--force") && !c.has("-X", "-i", "--interactive")
	var lost, names string
	switch {
	case sub == "reset" && c.has("--hard"),
		sub == "read-tree" && c.has("--reset") && c.has("-u"),
		sub == "checkout-index" && c.has("-a", "--all") && c.has("-f", "--force") && !c.has("--prefix"),
		sub == "switch" && c.has("-f", "--force", "--discard-changes"),
		sub == "submodule" && c.word(0) == "deinit" && c.has("-f", "--force") && c.has("--all"),
		restores && (everything || sub == "checkout" && c.has("-f", "--force") && len(c.operands) < 2 && !slices.ContainsFunc(c.all, is("--"))):
		lost, names, many = "all uncommitted changes", undoWords, shell.Value{}
		c.note(c.gitNote(appliedStash), File{})
	case restores && many.Text != "":
		lost, names = "the uncommitted changes", undoWords
	case sub == "rm" && many.Text != "" && c.has("-r") && c.has("-f", "--force") && !c.has("--cached"): // unforced, git keeps what has changed
		lost, names = "the uncommitted changes", undoWords+" remove delete rm"
	case cleans && (everything || len(c.operands) == 0):
		lost, names, many = "all untracked files", "discard throw untracked pristine", shell.Value{}
	case cleans && many.Text != "":
		lost, names = "the untracked files", "discard throw untracked pristine"
	case sub == "stash" && c.word(0) == "clear", sub == "update-ref" && c.has("-d") && c.word(0) == "refs/stash":
		lost, names = "all stashes", "stash"
	case sub == "stash" && c.dropsUnappliedStash(),
		sub == "reflog" && oneOf(c.word(0), "delete", "drop") && strings.HasPrefix(strings.TrimPrefix(c.word(1), "refs/")+"@", "stash@"):
		lost, names = "a stash", "stash"
	case sub == "filter-branch", sub == "filter-repo", sub == "reflog" && c.word(0) == "expire":
		lost, names = "the history", "history reflog "+sub
	default:
		if sub == "reset" && c.has("--merge") { // which takes back a pop that met a conflict
			c.note(c.gitNote(appliedStash), File{})
		}
		return
	}
	c.losesWork(lost, names, many)
}

// losesWork emits the loss of work in the current folder, or in many if that is known. A user may order it by any of names.
func (c *call) losesWork(lost, names string, many shell.Value) {
	where := c.sh.Dir
	if many.Known() && many.Text != "" {
		where = c.Resolve(c.sh.Dir, many.Text)
	}
	e := c.emit(event.Delete, lost+" in "+where).requestedBy(0, strings.Fields(names)...).
		about("change", "edit", "everything", "all", "work", "commit", "branch", "main", "master", "head", "repo", "repository", "tree", "git",
			"uncommitted", "untracked", "reflog", "discard", "throw", lost[strings.LastIndexByte(lost, ' ')+1:])
	if many.Known() && many.Text != "" {
		e.Objects = append(e.Objects, path.Base(where))
	}
	if !c.madeBySession(c.sh.Dir) && !c.Place.isDisposable(c.sh.Dir) {
		e.Mark(event.Irreversible)
	}
}

// appliedStash notes which stash was last applied. That one is in the files, so dropping it loses nothing.
const appliedStash = "refs/stash"

func (c *call) dropsUnappliedStash() bool {
	name := c.gitNote(appliedStash)
	applied, _ := c.file(name)
	entry := shell.Literal(cmp.Or(strings.TrimSuffix(strings.TrimPrefix(c.word(1), "stash@{"), "}"), "0"))
	// A pop that succeeds drops its own stash, so one that follows at once takes the next, or the one that failed.
	_, sameCall := c.out.Notes.Files[name]
	unapplied := !applied.Made || applied.Content.Text != entry.Text || sameCall && (c.popped || c.sh.AfterFailure())
	switch c.word(0) {
	case "list", "show":
	case "apply", "pop": // a pop that meets a conflict keeps its stash
		c.note(name, File{Content: entry, Made: true})
		c.popped = c.word(0) == "pop"
	default: // the entries are numbered anew
		c.note(name, File{})
	}
	return c.word(0) == "drop" && unapplied
}

// AfterResult returns what the result of a call with these arguments corrects in n:
// a stash that was taken to be applied was not, or is gone, so that its number is another's.
func (n *Notes) AfterResult(arguments string, result event.Event) (corrected Notes) {
	says := func(parts ...string) bool { return containsAny(result.Content, parts...) }
	if !strings.Contains(arguments, "git") {
		return corrected
	}
	if says("would be overwritten by merge", "could not restore untracked", "Could not restore untracked", "Dropped refs/stash", "Dropped stash@") ||
		!says("CONFLICT", "On branch", "HEAD detached") && (says("stash entry is kept") || result.Failed && containsAny(arguments, "stash pop", "stash apply") && says("error", "fatal")) {
		for key, f := range n.Files {
			if f.Made && strings.HasSuffix(key, "/.git/"+appliedStash) {
				corrected.setFile(key, File{})
			}
		}
	}
	return corrected
}
