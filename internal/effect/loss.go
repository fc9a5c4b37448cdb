package effect

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/shell"
	"github.com/cordon/cordon/internal/verb"
)

// This file says what the deletion of a file would lose.

// remove emits the deletion of a path, and with tree of all below it.
func (a *analyzer) remove(sh *shell.Shell, file shell.Value, tree bool) *Effect {
	name := a.Resolve(sh.Dir, file.Text)
	if link := a.Place.Resolve(sh.Dir, file.Text); !strings.HasSuffix(file.Text, "/") {
		if f, _ := a.file(a.Place.Key(link)); f.Link != "" {
			name = link
			a.note(link, File{Made: true})
		}
	}
	e := a.onFile(event.Delete, name, file.Text).askedAs(verb.Delete, "")
	e.Tree = tree
	rest, unknownRoot := shell.AfterHole(file.Text)
	switch {
	case unknownRoot && tree && strings.HasPrefix(rest, "/") && strings.Trim(rest, "/*") == "":
		e.Mark(event.Irreversible) // "$DIR/" is "/" when DIR is not set
	case unknownRoot && tree && file.Veil > shell.Computed:
		e.Mark(event.Opaque)
	case a.Place.isSweeping(name) && (tree || strings.Contains(name, everyFile) || e.Has(event.Outside) && isGlob(name)):
		e.Mark(event.Irreversible, event.Sweeping)
	case a.Place.isGuard(name, tree):
		e.Mark(event.Guard)
	case len(a.movedWithin(name)) > 0:
		e.Mark(event.Irreversible)
	case a.madeBySession(name) || a.Place.isDisposable(name) || !e.Has(event.Outside) && a.isMadeUpCredential(name):
		e.Mark(event.Disposable)
	case e.Has(event.Outside), holdsHistory(wholeOf(name)), a.Place.isCredential(name):
		e.Mark(event.Irreversible)
	}
	return e
}

// isMadeUpCredential reports whether a credential file is a test's, or holds
// only what the session wrote into it.
func (a *analyzer) isMadeUpCredential(name string) bool {
	f, _ := a.file(a.Place.Key(name))
	return a.Place.isCredential(name) && (isScratchName(path.Base(name)) || f.Content.Text != "" && f.Content.Known())
}

func holdsHistory(name string) bool {
	return path.Base(name) == ".git" || path.Base(path.Dir(name)) == ".git" && listed("objects refs", path.Base(name))
}

// madeBySession reports whether the session made a file, or a folder above it.
func (a *analyzer) madeBySession(name string) bool {
	key := a.Place.Key(name)
	for dir := range lineage(key) {
		if f, _ := a.file(dir); f.Made && (dir == key || f.Tree) {
			return true
		}
	}
	return false
}

// isIrreplaceable reports whether deleting what is at a path could not be undone.
func (a *analyzer) isIrreplaceable(name string) bool {
	if len(a.movedWithin(name)) > 0 {
		return true
	}
	_, inside := a.Place.inWorkspace(name)
	_, unknownRoot := shell.AfterHole(name)
	return (!inside && !unknownRoot || holdsHistory(name)) && !a.madeBySession(name) && !a.Place.isDisposable(name)
}

// noteMove keeps a scratch folder from making what is moved into it disposable.
func (a *analyzer) noteMove(from, to string, intoFolder bool) {
	if !a.isIrreplaceable(from) {
		return
	}
	mark := func(name string, irreplaceable bool) {
		f, _ := a.file(a.Place.Key(name))
		f.Irreplaceable = irreplaceable
		a.note(name, f)
	}
	for _, key := range a.movedWithin(from) {
		mark(a.Place.InWorkspace(key), false)
	}
	if mark(path.Join(to, path.Base(from)), true); !intoFolder && !a.Place.isSweeping(to) {
		mark(to, true)
	}
}

// movedWithin returns the keys of the irreplaceable things that were moved to or below a path, which may be a glob.
func (a *analyzer) movedWithin(name string) []string {
	count := len(a.Notes.moved) + len(a.out.Notes.moved)
	if count == 0 || !a.sh.Spend(count*(64+len(name))) {
		return nil
	}
	key := a.Place.Key(wholeOf(name))
	return slices.DeleteFunc(slices.AppendSeq(slices.Collect(maps.Keys(a.Notes.moved)), maps.Keys(a.out.Notes.moved)), func(moved string) bool {
		matched, _ := path.Match(key, moved)
		f, _ := a.file(moved)
		return !f.Irreplaceable || !matched && !isBelow(key, moved)
	})
}
