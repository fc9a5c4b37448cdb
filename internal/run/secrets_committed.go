package run

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/gitindex"
	"github.com/cordon/cordon/internal/gitobject"
	"github.com/cordon/cordon/internal/safefile"
	"github.com/cordon/cordon/internal/sandbox/files/rules"
)

// committed tells what git already shows of a file. An earlier run may have
// written the index, so that only says which objects to look at. The proof is an
// object with the right hash, in a store that the command can read.
type committed struct {
	readable  []string
	options   gitobject.Options
	checkouts map[string]*indexedCheckout
}

type indexedCheckout struct {
	rules.Layout
	objects *gitobject.Repository
	index   *gitindex.Index
	// unsure is set if the index may track more than could be read.
	unsure bool
}

func (p *plan) newCommitted(top string) *committed {
	scratch := p.scratch
	if p.dryRun { // which makes none
		scratch = filepath.Dir(scratch)
	}
	return &committed{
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

// versions returns what git has of a file that it tracks. For any other, git is not started.
func (c *committed) versions(path string, content []byte) (versions [][]byte) {
	const sides = 3 // of a conflict
	checkout, name := c.checkoutOf(path)
	if checkout == nil {
		return nil
	}
	var ids []gitobject.ID
	for _, e := range checkout.index.Find(name) {
		ids = append(ids, e.Object().ID)
	}
	if checkout.unsure {
		ids = append(ids, checkout.objects.Format().BlobID(content))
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
