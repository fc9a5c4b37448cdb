package run

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitindex"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

// committed tells what git already shows of a file. An earlier run may have
// written the index, so that only says which objects to look at. The proof is an
// object with the right hash, in a store that the command can read.
type committed struct {
	readable  []string
	options   gitobject.Options
	checkouts map[string]*indexedCheckout
	// own returns the digests of what earlier commands wrote.
	own func() []string
	// copies returns the record of a repository's uncommitted objects.
	copies func(commonDir string) *gitCopies
}

type indexedCheckout struct {
	rules.Layout
	objects *gitobject.Repository
	index   *gitindex.Index
	trees   func() []gitobject.ID
	// unsure is set if the index may track more than could be read.
	unsure bool
}

func (p *plan) newCommitted(top string) *committed {
	scratch := p.scratch
	if p.dryRun { // which makes none
		scratch = filepath.Dir(scratch)
	}
	return &committed{
		own:      sync.OnceValue(p.ownFiles),
		copies:   p.gitCopiesOf,
		readable: append([]string{top}, p.broker.Roots()...), checkouts: map[string]*indexedCheckout{},
		options: gitobject.Options{Git: func() string { return p.findTrusted("git", p.Environ) }, Scratch: scratch},
	}
}

func (c *committed) close() {
	for _, checkout := range c.checkouts {
		checkout.objects.Close()
	}
}

// checkoutOf returns the checkout that holds path, or nil, and git's name for path.
func (c *committed) checkoutOf(path string) (_ *indexedCheckout, name string) {
	layout, err := rules.FindLayout(filepath.Dir(path))
	if err != nil || layout.Top == "" {
		return nil, ""
	}
	if c.checkouts[layout.Top] == nil {
		checkout := &indexedCheckout{Layout: layout, objects: gitobject.Open(layout.Common, c.options)}
		checkout.trees = sync.OnceValue(checkout.readTrees)
		data, readErr := safefile.ReadNoLink(filepath.Join(layout.GitDir, "index"), 256<<20)
		checkout.index, err = gitindex.Parse(data, checkout.objects.Format())
		checkout.unsure = err != nil && !errors.Is(readErr, fs.ErrNotExist)
		c.checkouts[layout.Top] = checkout
	}
	return c.checkouts[layout.Top], strings.TrimPrefix(path, layout.Top+"/")
}

// tracks reports whether the index has path or something below it, or may have.
func (c *committed) tracks(path string) bool {
	checkout, name := c.checkoutOf(path)
	if checkout == nil {
		return false
	}
	entries := checkout.index.Entries
	below, _ := slices.BinarySearchFunc(entries, name+"/", func(e gitindex.Entry, path string) int { return strings.Compare(e.Path, path) })
	return checkout.unsure || len(checkout.index.Find(name)) > 0 || below < len(entries) && strings.HasPrefix(entries[below].Path, name+"/")
}

// isCommitted reports whether HEAD, or a commit that is being merged, has id at a path where the index has it.
func (c *indexedCheckout) isCommitted(id gitobject.ID) bool {
	return slices.ContainsFunc(c.index.Entries, func(e gitindex.Entry) bool {
		return e.Object().ID == id && slices.ContainsFunc(c.trees(), func(tree gitobject.ID) bool {
			entry, err := c.objects.Lookup(tree, e.Path)
			return err == nil && entry.ID == id
		})
	})
}

// readTrees returns those of HEAD and of the commits that are being merged, as far as they can be read.
func (c *indexedCheckout) readTrees() (trees []gitobject.ID) {
	merging, _ := gitobject.MergeHeads(c.GitDir)
	for _, tip := range append(merging, headOf(c.objects, c.GitDir)) {
		if commit, err := c.objects.Commit(tip); err == nil {
			trees = append(trees, commit.Tree)
		}
	}
	return trees
}

// isOnABranch reports whether the tip of a local or remote branch has id at name.
func (c *indexedCheckout) isOnABranch(name string, id gitobject.ID) bool {
	const most = 500
	refs, _ := c.objects.Refs()
	branches := slices.DeleteFunc(slices.Sorted(maps.Keys(refs)), func(ref string) bool {
		return !strings.HasPrefix(ref, "refs/heads/") && !strings.HasPrefix(ref, "refs/remotes/")
	})
	return slices.ContainsFunc(branches[:min(len(branches), most)], func(ref string) bool {
		tip, _ := c.objects.Commit(refs[ref].ID)
		entry, _ := c.objects.Lookup(tip.Tree, name)
		return entry.ID == id
	})
}

func headOf(objects *gitobject.Repository, gitDir string) gitobject.ID {
	head, _ := objects.Head(gitDir)
	if head.Target != "" {
		refs, _ := objects.Refs()
		head = refs[head.Target]
	}
	return head.ID
}

// wasCommitted reports whether one of the latest commits of HEAD's first-parent line has id at name.
func wasCommitted(objects *gitobject.Repository, gitDir, name string, id gitobject.ID) bool {
	const most = 2000 // git packs its objects about this often
	next := []gitobject.ID{headOf(objects, gitDir)}
	for i := 0; i < most && len(next) > 0; i++ {
		commit, err := objects.Commit(next[0])
		if err != nil {
			return false
		}
		if entry, _ := objects.Lookup(commit.Tree, name); entry.ID == id {
			return true
		}
		next = commit.Parents
	}
	return false
}

// versions returns what git shows of a secret file. It notes the loose objects that hold
// the file though it is not committed, to be hidden too. For a file that git does not know, git is not started.
func (c *committed) versions(path string, content []byte) (versions [][]byte) {
	const sides = 3 // of a conflict
	checkout, name := c.checkoutOf(path)
	if checkout == nil {
		return nil
	}
	copies := c.copies(checkout.Common)
	isShown := func(id gitobject.ID, staged, inConflict bool) bool {
		if !staged && !copies.isLoose(id) || id == id.Format().BlobID(nil) {
			return true
		}
		inHistory := inConflict || checkout.isCommitted(id) || checkout.isOnABranch(name, id) || wasCommitted(checkout.objects, checkout.GitDir, name, id)
		return !copies.hideUnless(inHistory, checkout.objects, id, gitCopy{File: path, Name: name, staged: staged})
	}
	var ids []gitobject.ID
	for _, e := range checkout.index.Find(name) {
		if id := e.Object().ID; isShown(id, true, e.InConflict()) {
			ids = append(ids, id)
		}
	}
	// The same content may be committed under another name, as a fixture that a build has copied.
	if id := checkout.objects.Format().BlobID(content); !slices.Contains(ids, id) && isShown(id, false, false) && (checkout.unsure || checkout.isCommitted(id)) {
		ids = append(ids, id)
	}
	if len(ids) == 0 || len(ids) > sides+1 || !c.canRead(filepath.Join(checkout.Common, "objects")) {
		return nil
	}
	for _, id := range ids {
		if o, err := checkout.objects.Read(id); err == nil && o.Type == "blob" {
			versions = append(versions, o.Content)
		}
	}
	return versions
}

// objectFor returns the loose object that git would make of a file, or "" if it is there already.
func (c *committed) objectFor(path string, content []byte) string {
	if checkout, _ := c.checkoutOf(path); checkout != nil {
		if id := checkout.objects.Format().BlobID(content); !c.copies(checkout.Common).isLoose(id) {
			return looseObject(checkout.Common, id)
		}
	}
	return ""
}

// canRead reports whether the command can read all that git would find in an
// object store. A command can name any repository of the user's as an alternate.
func (c *committed) canRead(objects string) bool {
	_, err := os.Lstat(filepath.Join(objects, "info", "alternates"))
	real := safefile.Resolve(objects)
	return errors.Is(err, fs.ErrNotExist) && slices.ContainsFunc(c.readable, func(tree string) bool { return safefile.Within(real, tree) })
}

// filters returns the clean filters of path's repository.
func (c *committed) filters(path string) (settings []gitSetting) {
	if checkout, _ := c.checkoutOf(path); checkout != nil {
		for _, e := range checkout.objects.Config() {
			if e.Section == "filter" && e.Name == "clean" && e.Value != "" {
				settings = append(settings, gitSetting{"filter." + e.Subsection + ".clean", e.Value})
			}
		}
	}
	return settings
}
