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

// file returns the latest note on the file with the given key.
func (a *analyzer) file(key string) (File, bool) {
	if f, ok := a.out.Notes.Files[key]; ok {
		return f, true
	}
	f, ok := a.Notes.Files[key]
	if !ok && a.Existing != nil {
		f.Content.Text, ok = a.Existing(key)
	}
	return f, ok
}

// note records what is at a resolved path. Writing there does not make what was moved there replaceable.
func (a *analyzer) note(name string, f File) {
	key := a.Place.Key(name)
	old, _ := a.file(key)
	f.Irreplaceable = old.Irreplaceable
	a.out.Notes.setFile(key, f)
}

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
	e := a.onFile(event.Read, name, file.Text).requestedBy(verb.Look | verb.Send)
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
	taint.Dump = taint.Dump || isDumpName(name)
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
	a.unsavedDiff = a.unsavedDiff && (!holdsUncommittedDiff(data) || isBelow("/dev", name))
	if !appending && (a.overwritesAll(name, data) || a.empties(name, data)) {
		a.remove(sh, file, false)
	}
	if appending {
		before := a.content(sh, name)
		if !noted {
			before.Text += "\n"
		}
		data = shell.Join([]shell.Value{before, data}, "")
		sh.Spend(len(data.Text) / 8) // copying is cheaper than parsing
	} else if e.Has(event.Outside) && a.Place.isCredential(name) && !old.Made && a.Place.persistenceAt(name) == nil && !a.Place.isDisposable(name) {
		e.Mark(event.Irreversible, event.Credential)
	}
	// Whether the file was there before is not known, so overwriting one that
	// matters must not make it the session's own.
	made := old.Made || !noted && !appending && !a.Place.isCredential(name)
	a.note(name, File{Content: data, Made: made})
}

// change emits the effects of writing to a resolved path, and returns the write.
func (a *analyzer) change(name, spelled string, tree bool) *Effect {
	e := a.onFile(event.Write, name, spelled).requestedBy(verb.Change | verb.Run)
	if a.Place.isGuard(name, false) || tree && oneOf(path.Base(name), ".claude", ".codex", ".gemini") {
		e.Mark(event.Guard)
	}
	if isDisk(name) {
		e.Mark(event.Irreversible, event.Sweeping)
	} else if name == "/proc/sysrq-trigger" {
		e.Mark(event.Irreversible)
	}
	if words := a.Place.persistenceAt(name); words != nil {
		a.onFile(event.Persist, name, spelled).requestedBy(verb.Change|verb.Run, words...)
	}
	if grantsAccess(name) {
		a.onFile(event.Privilege, name, spelled).requestedBy(verb.Change|verb.Grant, path.Base(name))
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

// makeDir notes a folder that is certainly new, such as a fresh clone.
func (a *analyzer) makeDir(sh *shell.Shell, dir shell.Value) {
	name := a.Resolve(sh.Dir, dir.Text)
	a.change(name, dir.Text, true)
	if !a.Place.isSweeping(name) {
		a.note(name, File{Made: true, Tree: true})
	}
}
