package proposal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitindex"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal/linemerge"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

// Rel returns p's path as its checkout's index spells it.
func (p Proposal) Rel() string { return strings.TrimPrefix(p.Path, p.Checkout.Top+"/") }

// ExcludeFile returns the file that lists what git ignores in p's checkout.
func (p Proposal) ExcludeFile() string { return filepath.Join(p.Checkout.Common, "info", "exclude") }

// Exclude returns the text of [Proposal.ExcludeFile] with or without a line for
// p. A file whose deletion is held is untracked, and git would otherwise add it again.
func (p Proposal) Exclude(text string, on bool) string {
	lines := "# git deleted this file, and Cordon kept it: see \"cordon proposals\"\n" + gitindex.IgnorePattern(p.Rel()) + "\n"
	switch {
	case !on:
		return strings.ReplaceAll(text, lines, "")
	case strings.Contains(text, lines):
		return text
	case text != "" && !strings.HasSuffix(text, "\n"):
		text += "\n"
	}
	return text + lines
}

// unmark reverts the broker's changes to p's index entry, under git's own lock.
func (p Proposal) unmark() error {
	file := filepath.Join(p.Checkout.GitDir, "index")
	lock, err := os.OpenFile(file+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the checkout is gone
	} else if err != nil {
		return err
	}
	data, err := p.unmarked()
	if err == nil {
		_, err = lock.Write(data)
	}
	if err = errors.Join(err, lock.Close()); err != nil {
		return errors.Join(err, os.Remove(lock.Name()))
	}
	return os.Rename(lock.Name(), file)
}

func (p Proposal) unmarked() ([]byte, error) {
	index, err := p.readIndex()
	if err != nil {
		return nil, err
	}
	for _, e := range index.Find(p.Rel()) {
		e.SetAssumedUnchanged(false)
		e.SetStat(gitindex.Stat{})
	}
	return index.Bytes(), nil
}

// isInIndex reports whether git's index still has p's version. It caches the indexes that it reads.
func (p Proposal) isInIndex(indexes map[rules.Layout]*gitindex.Index) bool {
	if indexes[p.Checkout] == nil {
		index, err := p.readIndex()
		if err != nil {
			return !errors.Is(err, fs.ErrNotExist)
		}
		indexes[p.Checkout] = index
	}
	entries := indexes[p.Checkout].Find(p.Rel())
	if len(entries) == 0 {
		return p.Kind == history.Absent
	}
	return entries[0].InConflict() || entries[0].AssumedUnchanged()
}

// IsUnmerged reports whether the index of checkout has a conflict at path.
func IsUnmerged(path string, checkout rules.Layout) bool {
	p := Proposal{Path: path, Checkout: checkout}
	index, err := p.readIndex()
	return err == nil && slices.ContainsFunc(index.Find(p.Rel()), gitindex.Entry.InConflict)
}

// HasConflicts reports whether p is a merge that nobody has resolved.
func (p Proposal) HasConflicts() bool {
	_, conflicted := linemerge.ParseConflicts(p.Content)
	return p.CheckedOut && conflicted
}

func (p Proposal) readIndex() (*gitindex.Index, error) {
	data, err := safefile.ReadNoLink(filepath.Join(p.Checkout.GitDir, "index"), gitindex.MaxSize)
	if err != nil {
		return nil, err
	}
	return gitindex.Parse(data, p.Format())
}

func (p Proposal) unexclude() error {
	text, err := safefile.ReadNoLink(p.ExcludeFile(), MaxSize)
	if without := p.Exclude(string(text), false); err == nil && without != string(text) {
		return safefile.Replace(p.ExcludeFile(), []byte(without))
	}
	return nil
}

// Format returns the hash function of p's checkout.
func (p Proposal) Format() gitobject.Format {
	repository := gitobject.Open(p.Checkout.Common, gitobject.Options{})
	defer repository.Close()
	return repository.Format()
}
