package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/git/history"
)

// A gitCopy is an object that holds a secret file but is in no commit of the
// user's: the file is staged or stashed, or was once.
type gitCopy struct {
	// File is the file's path, and Name is git's name for it.
	File, Name string
	Stashed    bool
	// staged is set if this run found it in the index.
	staged bool
}

// gitCopies are those of one repository. They are kept from run to run, since a
// command could drop the stash or commit the object, which needs only its id.
type gitCopies struct {
	commonDir, note string
	// usersOwn reports whether a commit or a stash that the user made has this content.
	usersOwn func(name string, content []byte) bool

	mu          sync.Mutex
	byID, saved map[gitobject.ID]gitCopy
}

func (p *plan) gitCopiesOf(commonDir string) *gitCopies {
	if c, ok := p.secrets.copies.Load(commonDir); ok {
		return c.(*gitCopies)
	}
	c := &gitCopies{commonDir: commonDir, note: p.Dirs.NoteFile("git-copies", commonDir), byID: map[gitobject.ID]gitCopy{}}
	if noted, err := os.ReadFile(c.note); err == nil {
		_ = json.Unmarshal(noted, &c.byID) // what is still staged or stashed is found again
	}
	c.saved = maps.Clone(c.byID)
	c.usersOwn = func(name string, content []byte) bool {
		if !p.dryRun {
			p.history.Begin(commonDir)
		}
		return p.history.Had(commonDir, name, history.Version{Kind: history.File, Content: content})
	}
	first, _ := p.secrets.copies.LoadOrStore(commonDir, c)
	return first.(*gitCopies)
}

func looseObject(commonDir string, id gitobject.ID) string {
	return filepath.Join(commonDir, "objects", string(id[:2]), string(id[2:]))
}

func (c *gitCopies) isLoose(id gitobject.ID) bool {
	_, err := os.Lstat(looseObject(c.commonDir, id))
	return err == nil
}

// hideUnless notes an object to be hidden, and reports whether it did. It does not if the
// object is committed, which for one that was hidden before must have been the user's doing.
func (c *gitCopies) hideUnless(isCommitted bool, objects *gitobject.Repository, id gitobject.ID, found gitCopy) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, wasHidden := c.byID[id]
	if isCommitted && wasHidden && c.isLoose(id) {
		blob, err := objects.Read(id)
		isCommitted = err == nil && !before.Stashed && c.usersOwn(before.Name, blob.Content)
	}
	if isCommitted {
		delete(c.byID, id)
		return false
	}
	found.Stashed, found.staged = found.Stashed || before.Stashed, found.staged || before.staged
	c.byID[id] = found
	return true
}

func (c *gitCopies) all() map[gitobject.ID]gitCopy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byID)
}

func (c *gitCopies) forget(id gitobject.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byID, id)
}

func (c *gitCopies) save() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if maps.Equal(c.byID, c.saved) {
		return nil
	}
	c.saved = maps.Clone(c.byID)
	data, err := json.Marshal(c.byID)
	return errors.Join(err, safefile.Replace(c.note, data))
}

// findGitCopies returns the objects to hide, by path, with the file that each holds.
// It fails for a staged or stashed secret in a pack, which cannot be hidden by itself.
func (p *plan) findGitCopies(committed *committed, secret []*hiddenFile) (map[string]string, error) {
	found := map[string]string{}
	var errs []error
	for _, dir := range p.secrets.gitDirs {
		objects, copies := gitobject.Open(dir, committed.options), p.gitCopiesOf(dir)
		p.noteStashedSecrets(objects, copies, committed)
		p.noteOldVersions(objects, copies, committed, secret)
		for id, c := range copies.all() {
			if p.secrets.Shows(c.File) {
				continue
			} else if copies.isLoose(id) {
				isCommitted := wasCommitted(objects, dir, c.Name, id)
				if copies.hideUnless(isCommitted, objects, id, c) {
					found[looseObject(dir, id)] = c.File
				}
			} else if _, err := objects.Read(id); err != nil || !c.Stashed && !c.staged || wasCommitted(objects, dir, c.Name, id) {
				copies.forget(id)
			} else if !p.settings.AcceptVisibleSecrets && (c.Stashed || committed.canRead(filepath.Join(dir, "objects"))) {
				errs = append(errs, fmt.Errorf("git has packed an uncommitted copy of %s, which cannot be hidden, so nothing was run.\n"+
					`Unstage it or pop its stash, and run "git gc --prune=now". To let the command read the file, list it under sandbox.show in %s`,
					p.secrets.rel(c.File), p.Dirs.UserFile()))
			}
		}
		if objects.Close(); !p.dryRun {
			errs = append(errs, copies.save())
		}
	}
	return found, errors.Join(errs...)
}

// noteStashedSecrets goes through what each stash has changed, staged, and taken of the untracked files.
func (p *plan) noteStashedSecrets(objects *gitobject.Repository, copies *gitCopies, committed *committed) {
	stashes, _ := objects.Stashes()
	if len(stashes) == 0 {
		return
	}
	top, catalogue := checkoutOfGitDir(copies.commonDir), p.secrets.Catalogue
	if top == "" || !safefile.Within(top, p.secrets.top) { // a linked worktree shares the stashes
		top = p.secrets.top
	}
	note := func(name string, id, base gitobject.ID) {
		f := &hiddenFile{Found: secretfile.Found{Path: filepath.Join(top, name)}}
		if f.Kind = catalogue.KindOf(f.Path); !safefile.Within(f.Path, p.Workspace) {
			f.Kind = (&secretfile.Catalogue{Workspace: top}).KindOf(f.Path)
		}
		if f.Kind == secretfile.Ordinary {
			return
		}
		blob, _ := objects.Read(id)
		before, _ := objects.Read(base)
		if f.Kind == secretfile.Suspect && !secretfile.IsSecretContent(f.Path, blob.Content) || slices.Contains(committed.own(), digestOf(blob.Content)) {
			return
		}
		if f.holdsSecrets(blob.Content, [][]byte{before.Content}) {
			copies.hideUnless(wasCommitted(objects, copies.commonDir, name, id), objects, id, gitCopy{File: f.Path, Name: name, Stashed: true})
		}
	}
	for _, id := range stashes {
		stash, err := objects.Commit(id)
		if err != nil || len(stash.Parents) == 0 {
			continue
		}
		base, _ := objects.Commit(stash.Parents[0])
		for _, part := range append([]gitobject.ID{id}, stash.Parents[1:min(len(stash.Parents), 3)]...) {
			commit, _ := objects.Commit(part)
			eachChange(objects, commit.Tree, base.Tree, note)
		}
	}
}

// eachChange calls visit for the files of tree that base lacks or has with another id.
func eachChange(objects *gitobject.Repository, tree, base gitobject.ID, visit func(name string, id, base gitobject.ID)) {
	const mostFolders = 20_000
	type folder struct {
		name       string
		tree, base gitobject.ID
	}
	for i, folders := 0, []folder{{"", tree, base}}; i < min(len(folders), mostFolders); i++ {
		dir, before := folders[i], map[string]gitobject.ID{}
		content, _ := objects.Tree(dir.base)
		_ = objects.Format().EachEntry(content, func(name string, e gitobject.Entry) bool { before[name] = e.ID; return true })
		content, _ = objects.Tree(dir.tree)
		_ = objects.Format().EachEntry(content, func(name string, e gitobject.Entry) bool {
			switch {
			case e.ID == before[name]:
			case e.Mode == gitobject.Folder && !secretfile.IsSkipped(name):
				folders = append(folders, folder{path.Join(dir.name, name), e.ID, before[name]})
			case e.Mode == gitobject.File || e.Mode == gitobject.Executable:
				visit(path.Join(dir.name, name), e.ID, before[name])
			}
			return true
		})
	}
}
