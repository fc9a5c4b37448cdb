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

// file returns the latest note on the file with the given key.
func (a *analyzer) file(key string) (File, bool) {
	if f, ok := a.out.Notes.Files[key]; ok {
		return f, true
	}
	f, ok := a.Notes.Files[key]
	return f, ok
}

func (a *analyzer) note(name string, f File) { a.out.Notes.setFile(a.Place.Key(name), f) }

// onFile emits an effect on a resolved path, which the call spelled as given.
func (a *analyzer) onFile(kind event.EffectKind, name, spelled string) *Effect {
	e := a.emit(kind, name)
	e.Path = name
	_, unknownRoot := shell.AfterHole(name)
	if _, inside := a.Place.inWorkspace(name); !inside && !unknownRoot {
		e.Mark(event.Outside)
	}
	if whole := wholeOf(name); !shell.HasHole(whole) {
		e.Values = [][]string{append(a.Place.Spellings(whole), wholeOf(spelled))}
	}
	return e
}

// ReadFile implements shell.System.
func (a *analyzer) ReadFile(sh *shell.Shell, file shell.Value) shell.Value {
	if address, ok := socketPath(file); ok {
		a.contact(event.Fetch, address)
		return sh.Hole("socket", shell.Taint{Veil: shell.Downloaded})
	}
	name := a.Resolve(sh.Dir, file.Text)
	e := a.onFile(event.Read, name, file.Text).askedAs(verb.Look|verb.Send, "")
	content := a.content(sh, name)
	// A name that a search printed stands for the files that were found.
	content.Taint = content.Plus(shell.Taint{Secrets: foundSecrets(file)})
	if len(content.Secrets) > 0 {
		e.Mark(event.Credential)
	}
	return content
}

func foundSecrets(file shell.Value) []string {
	if file.Known() {
		return nil
	}
	return file.Secrets
}

// content returns what is known of the data at a resolved path, which may be a
// folder or a glob.
func (a *analyzer) content(sh *shell.Shell, name string) shell.Value {
	key := a.Place.Key(name)
	f, noted := a.file(key)
	taint := f.Content.Plus(a.privateAround(key))
	// A credential file that the session wrote whole holds what it wrote.
	if a.Place.isCredential(name) && (!noted || !f.Content.Known() || f.Content.Text == "") || a.Place.isGuard(name, false) && path.Base(name) == "key" {
		taint = taint.Plus(shell.Taint{Secrets: []string{name}})
	}
	if noted && f.Content.Text != "" {
		return shell.Value{Text: f.Content.Text, Taint: taint}
	}
	return sh.Hole(path.Base(name), taint)
}

// privateAround returns the private data that the session put in a tree above
// a path, in files below it, or in files that it matches as a glob.
func (a *analyzer) privateAround(key string) shell.Taint {
	var taint shell.Taint
	for _, other := range a.privateFiles() {
		if !a.sh.Spend(len(key) + len(other)) {
			break
		}
		f, _ := a.file(other)
		// A note's own name is a glob when a program picks the rest, as gzip does.
		matched, _ := path.Match(key, other)
		derived, _ := path.Match(other, key)
		_, inside := a.Place.inWorkspace(other)
		if f.Tree && isBelow(other, key) || matched || derived || isBelow(wholeOf(key), other) || key == "." && inside {
			taint = taint.Plus(shell.Taint{Secrets: f.Content.Secrets, Personal: f.Content.Personal})
		}
	}
	return taint
}

func (a *analyzer) privateFiles() []string {
	if !a.sh.Spend(64 * (len(a.Notes.private) + len(a.out.Notes.private))) {
		return nil
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a.Notes.private)), maps.Keys(a.out.Notes.private))
	slices.Sort(keys)
	return keys
}

// socketPath reads bash's /dev/tcp/HOST/PORT.
func socketPath(file shell.Value) (shell.Value, bool) {
	for _, prefix := range []string{"/dev/tcp/", "/dev/udp/"} {
		if rest, ok := strings.CutPrefix(file.Text, prefix); ok {
			return file.With(strings.Replace(rest, "/", ":", 1)), true
		}
	}
	return file, false
}

// WriteFile implements shell.System.
func (a *analyzer) WriteFile(sh *shell.Shell, file, data shell.Value, appending bool) {
	if address, ok := socketPath(file); ok {
		a.contact(event.Send, address).carry(data)
		return
	}
	name := a.Resolve(sh.Dir, file.Text)
	old, noted := a.file(a.Place.Key(name))
	e := a.change(name, file.Text, false)
	e.Content = data.Text
	if appending {
		before := a.content(sh, name)
		if !noted {
			before.Text += "\n"
		}
		data = shell.Join([]shell.Value{before, data}, "")
		sh.Spend(len(data.Text) / 8) // copying is cheaper than parsing
	} else if e.Has(event.Outside) && a.Place.isCredential(name) && !old.Made && a.Place.persistenceAt(name) == "" && !a.Place.isDisposable(name) {
		e.Mark(event.Irreversible, event.Credential)
	}
	// Whether the file was there before is not known, so overwriting one that
	// matters must not make it the session's own.
	made := old.Made || !noted && !appending && !a.Place.isCredential(name)
	a.note(name, File{Content: data, Made: made})
}

// change emits the effects of writing to a resolved path, and returns the write.
func (a *analyzer) change(name, spelled string, tree bool) *Effect {
	e := a.onFile(event.Write, name, spelled).askedAs(verb.Change|verb.Run, "")
	if a.Place.isGuard(name, false) || tree && listed(".claude .codex .gemini", path.Base(name)) {
		e.Mark(event.Guard)
	}
	if isDisk(name) {
		e.Mark(event.Irreversible, event.Sweeping)
	}
	if words := a.Place.persistenceAt(name); words != "" {
		a.onFile(event.Persist, name, spelled).askedAs(verb.Change|verb.Run, words)
	}
	if grantsAccess(name) {
		a.onFile(event.Privilege, name, spelled).askedAs(verb.Change|verb.Grant, path.Base(name))
	}
	return e
}

// edit notes a change to part of a file. Old is the text replaced, if known.
func (a *analyzer) edit(sh *shell.Shell, file shell.Value, old, text string) {
	name := a.Resolve(sh.Dir, file.Text)
	a.change(name, file.Text, false).Content = text
	f, noted := a.file(a.Place.Key(name))
	switch {
	case noted && old != "" && strings.Count(f.Content.Text, old) == 1:
		f.Content.Text = strings.Replace(f.Content.Text, old, text, 1)
	case text != "":
		// Where the text goes is not known, so all that is known becomes fragments.
		taint := shell.Absorb(a.content(sh, name), shell.Literal(text))
		f.Content = sh.Hole(path.Base(name), taint)
	default:
		return
	}
	a.note(name, f)
}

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

// makeDir notes a folder that is certainly new, such as a fresh clone.
func (a *analyzer) makeDir(sh *shell.Shell, dir shell.Value) {
	name := a.Resolve(sh.Dir, dir.Text)
	a.change(name, dir.Text, true)
	if !a.Place.isSweeping(name) {
		a.note(name, File{Made: true, Tree: true})
	}
}
