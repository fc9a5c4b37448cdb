package effect

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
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
	e := a.onFile(event.Delete, name, file.Text).requestedBy(verb.Delete)
	e.Tree = tree
	moved := a.movedWithin(name)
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
	case len(moved) > 0, a.isPartOfMoved(name), namesUncommittedFiles(file):
		e.Mark(event.Irreversible)
	case a.madeBySession(name) || a.Place.isDisposable(name) || !e.Has(event.Outside) && a.isMadeUpCredential(name):
		e.Mark(event.Disposable)
	case e.Has(event.Outside), holdsHistory(wholeOf(name)), a.Place.isCredential(name):
		e.Mark(event.Irreversible)
	}
	if tree { // what is made there next is not what was moved
		a.setIrreplaceable(false, moved...)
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
	return path.Base(name) == ".git" || path.Base(path.Dir(name)) == ".git" && oneOf(path.Base(name), "objects", "refs")
}

// madeBySession reports whether the session made a file, or a folder above it.
func (a *analyzer) madeBySession(name string) bool {
	key := a.Place.Key(name)
	for dir := range selfAndParents(key) {
		if f, _ := a.file(dir); f.Made && (dir == key || f.Tree) {
			return true
		}
	}
	return false
}

// isIrreplaceable reports whether deleting what is at a path could not be undone.
func (a *analyzer) isIrreplaceable(name string) bool {
	if len(a.movedWithin(name)) > 0 || a.isPartOfMoved(name) {
		return true
	}
	_, inside := a.Place.inWorkspace(name)
	_, unknownRoot := shell.AfterHole(name)
	return (!inside && !unknownRoot || holdsHistory(name)) && !a.madeBySession(name) && !a.Place.isDisposable(name)
}

// noteMove keeps a scratch folder from making what is moved into it disposable. To may be a
// folder or a new name. It is noted as a folder, since deleting it takes what is in it either way.
func (a *analyzer) noteMove(from, to string) {
	if !a.isIrreplaceable(from) {
		return
	}
	a.setIrreplaceable(false, a.movedWithin(from)...)
	if name := path.Join(to, path.Base(from)); !a.isIrreplaceable(name) || !a.isIrreplaceable(to) {
		a.setIrreplaceable(true, a.Place.Key(name))
	}
}

// noteCopy lets what was moved aside be deleted once it is copied to a lasting place outside the workspace.
func (a *analyzer) noteCopy(from, to string) {
	_, inside := a.Place.inWorkspace(to)
	if lasting := !inside && !shell.HasHole(to) && !a.Place.isDisposable(to) && !isBelow("/dev", to); lasting && len(a.movedWithin(from)) > 0 {
		a.noteMove(from, to)
	}
}

func (a *analyzer) setIrreplaceable(irreplaceable bool, keys ...string) {
	for _, key := range keys {
		f, _ := a.file(key)
		f.Irreplaceable = irreplaceable
		a.out.Notes.setFile(key, f)
	}
}

// movedWithin returns the keys of the irreplaceable things that were moved to or below a path, which may be a glob.
func (a *analyzer) movedWithin(name string) []string {
	count := len(a.Notes.moved) + len(a.out.Notes.moved)
	if count == 0 || !a.sh.Spend(count*(64+len(name))) {
		return nil
	}
	key := a.Place.Key(wholeOf(name))
	depth := strings.Count(key, "/") + 1
	return slices.DeleteFunc(slices.AppendSeq(slices.Collect(maps.Keys(a.Notes.moved)), maps.Keys(a.out.Notes.moved)), func(moved string) bool {
		names := strings.SplitN(moved, "/", depth+1)
		matched, _ := path.Match(key, strings.Join(names[:min(depth, len(names))], "/"))
		f, _ := a.file(moved)
		return !f.Irreplaceable || !matched && !isBelow(key, moved)
	})
}

// isPartOfMoved reports whether a path outside the workspace lies in an irreplaceable
// folder, and came with it. Within the workspace, deleting a part is an edit.
func (a *analyzer) isPartOfMoved(name string) bool {
	if _, inside := a.Place.inWorkspace(name); inside || a.madeBySession(name) || passesThrough(name, rebuiltNames...) {
		return false
	}
	for dir := range selfAndParents(path.Dir(a.Place.Key(name))) {
		if f, _ := a.file(dir); f.Irreplaceable {
			return true
		}
	}
	return false
}

// overwritesAll reports whether writing data to a path puts the same text in every file,
// none of which the call has read to put back.
func (a *analyzer) overwritesAll(name string, data shell.Value) bool {
	return data.Known() && isGlob(name) && a.Place.isSweeping(name) && a.sh.Spend(len(a.out.Effects)) &&
		!slices.ContainsFunc(a.out.Effects, func(e *Effect) bool { return e.Kind == event.Read && e.Path == name })
}

// empties reports whether writing data to a path only truncates a file that could not be had again.
// A log is often opened that way, and a marker is empty by nature.
func (a *analyzer) empties(name string, data shell.Value) bool {
	_, inside := a.Place.inWorkspace(name)
	return strings.TrimSpace(data.Text) == "" && !inside && a.isIrreplaceable(name) && !a.Place.isProtected(name) && !a.Place.isCredential(name) &&
		!startsWith(name, "/dev", "/proc", "/sys", "/run", "/var/log") &&
		!phrase(verb.Words(path.Base(name))).has("log", "out", "output", "err", "result", "marker", "stamp", "gitkeep", "keep", "init")
}
