package effect

import (
	"maps"
	"path"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// Notes is what calls leave behind for later ones. Its JSON form is stored.
type Notes struct {
	// Files is keyed by Place.Key.
	Files map[string]File `json:"files,omitempty"`
	// Variables holds the taint of shell variables.
	Variables map[string]shell.Taint `json:"variables,omitempty"`
	// Values holds their text. It serves only to name a program, since only some
	// agents' shells live from one call to the next.
	Values map[string]string `json:"values,omitempty"`
	// Remotes holds the URL of each git remote that the session set.
	Remotes map[string]string `json:"remotes,omitempty"`
	// Dir is the working folder of a shell that lives on.
	Dir string `json:"dir,omitempty"`

	// private lists the keys of the files that hold private data.
	private map[string]bool
	// moved lists those of the files that are Irreplaceable.
	moved map[string]bool
}

// File is what is known of a file or folder that the session wrote or read.
type File struct {
	Content shell.Value `json:"content,omitzero"`
	// Made is true if the session made it, so that deleting it loses nothing
	// of the user's.
	Made bool `json:"made,omitempty"`
	// Tree is true if Content's taint holds for every file below, too.
	Tree bool `json:"tree,omitempty"`
	// Irreplaceable is true if it was moved from a place where deleting it could not be undone.
	Irreplaceable bool `json:"irreplaceable,omitempty"`
	// Link is the target of a symbolic link.
	Link string `json:"link,omitempty"`
}

// Add takes over later notes.
func (n *Notes) Add(later Notes) {
	for key, f := range later.Files {
		n.setFile(key, f)
	}
	maps.DeleteFunc(n.Values, func(name, _ string) bool { return !later.Variables[name].Empty() })
	n.Variables, n.Values = merged(n.Variables, later.Variables), merged(n.Values, later.Values)
	n.Remotes = merged(n.Remotes, later.Remotes)
	if later.Dir != "" {
		n.Dir = later.Dir
	}
}

func merged[V any](into, from map[string]V) map[string]V {
	if into == nil {
		return maps.Clone(from)
	}
	maps.Copy(into, from)
	return into
}

func (n *Notes) setFile(key string, f File) {
	if n.Files == nil {
		n.Files, n.private, n.moved = map[string]File{}, map[string]bool{}, map[string]bool{}
	}
	n.Files[key] = f
	if len(f.Content.Secrets)+len(f.Content.Personal) > 0 {
		n.private[key] = true
	} else {
		delete(n.private, key)
	}
	if f.Irreplaceable {
		n.moved[key] = true
	} else {
		delete(n.moved, key)
	}
}

// MaybeApply returns later as it should be remembered if its call may not have run:
// each file is taken to hold both what it held and what the call would write.
func (n *Notes) MaybeApply(later Notes) Notes {
	hedged := Notes{Variables: later.Variables, Remotes: later.Remotes}
	for key, f := range later.Files {
		if old, ok := n.Files[key]; ok && old.Content.Text != f.Content.Text {
			f.Content = shell.Join([]shell.Value{old.Content, f.Content}, "\n")
		}
		f.Made, f.Irreplaceable = n.Files[key].Made, f.Irreplaceable || n.Files[key].Irreplaceable
		hedged.setFile(key, f)
	}
	return hedged
}

// Holding returns the note that the file at key was seen to hold private data.
func (n *Notes) Holding(key string, taint shell.Taint) Notes {
	f, ok := n.Files[key]
	if !ok {
		f.Content = shell.Unknown(path.Base(key))
	}
	f.Content.Taint = f.Content.Plus(taint)
	return Notes{Files: map[string]File{key: f}}
}

// Redacted returns n with every text passed through redact.
func (n *Notes) Redacted(redact func(string) string) Notes {
	all := func(texts []string) (out []string) {
		for _, text := range texts {
			out = append(out, redact(text))
		}
		return out
	}
	taint := func(t shell.Taint) shell.Taint {
		return shell.Taint{Secrets: all(t.Secrets), Personal: all(t.Personal), Texts: all(t.Texts), Veil: t.Veil, Picked: t.Picked}
	}
	clean := Notes{Dir: redact(n.Dir), Variables: maps.Clone(n.Variables), Values: maps.Clone(n.Values), Remotes: maps.Clone(n.Remotes)}
	for key, f := range n.Files {
		f.Content, f.Link = shell.Value{Text: redact(f.Content.Text), Taint: taint(f.Content.Taint)}, redact(f.Link)
		clean.setFile(redact(key), f)
	}
	for name, t := range clean.Variables {
		clean.Variables[name] = taint(t)
	}
	// A value may be a secret only by its name, and a secret names no program.
	maps.DeleteFunc(clean.Values, func(name, value string) bool { return redact(name+"="+value) != name+"="+value })
	for name, url := range clean.Remotes {
		clean.Remotes[name] = redact(url)
	}
	return clean
}
