// Package secretfile knows which files of a project hold secrets, and finds them.
package secretfile

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/policy"
)

// Kind says how much of a file is secret. A greater Kind hides more.
type Kind int

// The kinds.
const (
	Ordinary Kind = iota
	// Env is a file of variables, some of which are secret.
	Env
	// Whole is a file of credentials alone.
	Whole
	// Chosen is a file or folder that the user asked to hide.
	Chosen
	// Unsearched is a folder that may hold any of these: it is closed, or what it holds is too deep to be named.
	Unsearched
)

// kindOfName says what files of this name hold in any project. Keys and
// certificates are left out, since tests ship them.
func kindOfName(name string) Kind {
	if name[0] != '.' {
		return Ordinary
	}
	switch name = strings.ToLower(name); name {
	case ".env", ".dev.vars":
		return Env
	case ".netrc", ".pgpass", ".pypirc", ".git-credentials":
		return Whole
	}
	rest, ok := strings.CutPrefix(name, ".env.")
	if ok && !slices.ContainsFunc(exampleWords, func(word string) bool { return strings.Contains(rest, word) }) {
		return Env
	}
	return Ordinary
}

var exampleWords = []string{"example", "sample", "template", "tpl", "dist", "defaults", "schema"}

// Examples returns where the examples of an [Env] file would be.
func Examples(file string) (paths []string) {
	for _, word := range exampleWords {
		paths = append(paths, path.Dir(file)+"/.env."+word, file+"."+word)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// isSkipped reports whether a folder of this name is left unsearched: it is huge, and holds nothing of the user's.
func isSkipped(name string) bool {
	return name == ".git" || name == "node_modules" || name == "site-packages" || name == "__pycache__"
}

// A Catalogue is the built-in names with the user's changes.
type Catalogue struct {
	// Workspace is where the patterns start.
	Workspace string
	// Hide and Show match as in .gitignore: a pattern with no slash fits a name at any depth.
	Hide, Show []string
}

// kind judges one entry. It asks for the entry's path only if it must.
func (c *Catalogue) kind(name string, isDir bool, fullPath func() string) Kind {
	kind := Ordinary
	if !isDir {
		kind = kindOfName(name)
	}
	if kind == Ordinary && !slices.ContainsFunc(c.Hide, func(pattern string) bool { return mayEndIn(pattern, name) }) {
		return Ordinary
	}
	file := fullPath()
	switch rel := strings.TrimPrefix(file, c.Workspace+"/"); {
	case strings.HasPrefix(c.Workspace+"/", file+"/"), matchesAny(c.Show, rel):
		return Ordinary
	case matchesAny(c.Hide, rel):
		return Chosen
	}
	return kind
}

// KindOf returns what [Catalogue.Find] would take a regular file in the workspace for.
func (c *Catalogue) KindOf(file string) Kind {
	rel, ok := strings.CutPrefix(file, c.Workspace+"/")
	if !ok || len(file) > maxPath || slices.ContainsFunc(strings.Split(path.Dir(rel), "/"), isSkipped) {
		return Ordinary
	}
	return c.kind(path.Base(file), false, func() string { return file })
}

// mayEndIn is a quick test by the plain text at the ends of a pattern's last name.
func mayEndIn(pattern, name string) bool {
	last := path.Base(pattern)
	first := strings.IndexByte(last, '*')
	if first < 0 {
		return last == name
	}
	return strings.HasPrefix(name, last[:first]) && strings.HasSuffix(name, last[strings.LastIndexByte(last, '*')+1:])
}

func matchesAny(patterns []string, rel string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if pattern = strings.TrimSuffix(pattern, "/"); !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		return policy.MatchPath(strings.TrimPrefix(pattern, "/"), rel)
	})
}

// maxPath is the length of the longest path that is reported. System calls take a little more.
const maxPath = 4000

// A Found is an entry that [Catalogue.Find] found. It may be a symbolic link.
type Found struct {
	Path string
	Kind Kind
}
