package record

import (
	"bytes"
	"cmp"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/undo"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// MaxListed bounds each list of a Run.
const MaxListed = 1000

// Bounded returns as much of a list as a Run holds, and counts the rest in r.More under name.
func Bounded[T any](r *Run, name string, list []T) []T {
	r.Omit(name, len(list)-MaxListed)
	return list[:min(len(list), MaxListed)]
}

// Omit counts n entries that are left out of the list with that name.
func (r *Run) Omit(name string, n int) {
	if n <= 0 {
		return
	} else if r.More == nil {
		r.More = map[string]int{}
	}
	r.More[name] += n
}

// CatchUp fills in the files, commits and refs of a run that has not ended, as [Runs.Diff] finds them.
// It may have to scan the workspace.
func (rs Runs) CatchUp(r *Run) error {
	if r.State == Ended || r.ReadOnly {
		return nil
	}
	copies := rs.Copies(*r)
	redactor, err := rs.redactor(copies.Workspace)
	if err != nil {
		return err
	}
	changes, err := copies.Changes(nil)
	if err == nil {
		r.SetChanges(changes, gitobject.Options{Git: systemGit, Scratch: rs.Dirs.State}, redactor)
	}
	return err
}

// systemGit ignores PATH, since only a run's plan knows which folders its command could write.
func systemGit() string {
	path, _ := exec.LookPath("/usr/bin/git") // without it no commits are listed
	return path
}

// SetChanges fills in what differs in the workspace.
func (r *Run) SetChanges(d undo.Difference, git gitobject.Options, redactor *redact.Redactor) {
	for _, f := range Bounded(r, "files", d.Files) {
		r.Files = append(r.Files, fileOf(f, redactor))
	}
	for _, skip := range Bounded(r, "unseen", d.Unseen) {
		r.Unseen = append(r.Unseen, Item{Path: redactor.Text(skip.Path), Why: skip.Why})
	}
	moved := slices.DeleteFunc(slices.Sorted(maps.Keys(d.Refs)), func(name string) bool {
		return d.Refs[name].Before == d.Refs[name].After || strings.HasPrefix(name, "refs/remotes/")
	})
	target := func(value string) string {
		if _, isID := gitobject.ParseID(value); isID {
			return value
		}
		return Shorten(redactor.Text(strings.TrimPrefix(value, "ref: ")))
	}
	for _, name := range Bounded(r, "refs", moved) {
		r.Refs = append(r.Refs, Ref{redactor.Text(name), target(d.Refs[name].Before), target(d.Refs[name].After)})
	}
	if len(moved) == 0 || d.GitDir == "" {
		return
	}
	repository := gitobject.Open(d.GitDir, git)
	defer repository.Close()
	for _, c := range Bounded(r, "commits", newCommits(repository, d.Refs)) {
		r.Commits = append(r.Commits, Commit{string(c.id), Shorten(redactor.Text(c.subject)), Shorten(redactor.Text(c.Author))})
	}
}

// Shorten bounds a text that the command chose, once it is redacted.
func Shorten(text string) string {
	const longest = 300
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}

func fileOf(f undo.File, redactor *redact.Redactor) File {
	file := File{Path: redactor.Text(f.Path()), Change: Modified}
	switch {
	case f.Before == nil:
		file.Change = Added
	case f.After == nil:
		file.Change = Deleted
	case f.Before.Path != f.After.Path:
		file.Change, file.From = Renamed, redactor.Text(f.Before.Path)
	}
	return file
}

// walked is a commit that newCommits has met.
type walked struct {
	gitobject.Commit
	id          gitobject.ID
	subject     string
	old, queued bool
}

// newCommits returns, newest first, what HEAD and the branches now hold and no ref held before. As git
// does, it walks both histories by date until only old commits are left. It skips what it cannot read.
func newCommits(repository *gitobject.Repository, refs map[string]undo.Ref) (found []*walked) {
	const mostRead = 20_000
	met := map[gitobject.ID]*walked{}
	var queue []*walked // oldest first
	meet := func(id gitobject.ID, old bool) {
		c := met[id]
		if c == nil {
			c = readCommit(repository, id)
			met[id] = c
		} else if c.old || !old {
			return
		}
		if c.old = old; !c.queued { // one that turns out to be old is walked again
			i, _ := slices.BinarySearchFunc(queue, c.Time+1, func(c *walked, time int64) int { return cmp.Compare(c.Time, time) })
			c.queued, queue = true, slices.Insert(queue, i, c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if id, ok := gitobject.ParseID(refs[name].After); ok && refs[name].After != refs[name].Before && (name == "HEAD" || strings.HasPrefix(name, "refs/heads/")) {
			meet(id, false)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if id, ok := gitobject.ParseID(refs[name].Before); ok && len(met) < mostRead/2 {
			meet(id, true)
		}
	}
	// Commits of the same second are in no order, so an old one may yet lead to the last that was found.
	unsettled := func(c *walked) bool { return !c.old || len(found) > 0 && c.Time >= found[len(found)-1].Time }
	for len(met) < mostRead && slices.ContainsFunc(queue, unsettled) {
		c := queue[len(queue)-1]
		if c.queued, queue = false, queue[:len(queue)-1]; !c.old {
			found = append(found, c)
		}
		for _, parent := range c.Parents {
			meet(parent, c.old)
		}
	}
	return slices.DeleteFunc(found, func(c *walked) bool { return c.old || c.Tree == "" })
}

func readCommit(repository *gitobject.Repository, id gitobject.ID) *walked {
	c := &walked{id: id}
	if object, err := repository.Read(id); err == nil && object.Type == "commit" {
		c.Commit, _ = gitobject.ParseCommit(object.Content)
		_, message, _ := bytes.Cut(object.Content, []byte("\n\n"))
		subject, _, _ := bytes.Cut(message, []byte("\n"))
		c.subject = string(subject[:min(len(subject), 4096)])
	}
	return c
}
