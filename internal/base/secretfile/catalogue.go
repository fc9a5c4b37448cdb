// Package secretfile is the one catalogue of the files that hold secrets. The
// firewall asks it about names, and the sandbox has it search a workspace.
package secretfile

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/glob"
)

// Kind says how much of a file is secret. A greater Kind hides more.
type Kind int

// The kinds.
const (
	Ordinary Kind = iota
	// Suspect is a file that is secret as a whole if [IsSecret] says so, as a private key is.
	Suspect
	// Settings is a tool's settings, which may have a token among them.
	Settings
	// GitConfig is the settings of a repository, which git must be able to change.
	GitConfig
	// Env is a file of variables, some of which are secret.
	Env
	// Whole is a file of credentials alone.
	Whole
	// Chosen is a file or folder that the user asked to hide.
	Chosen
	// Unsearched is a folder that may hold any of these: it is closed, or what it holds is too deep to be named.
	Unsearched
)

// IsSkipped reports whether a folder of this name is left unsearched: it is huge, and holds nothing of the user's.
func IsSkipped(name string) bool {
	return name == "node_modules" || name == "site-packages" || name == "__pycache__"
}

// A Catalogue is the built-in names with the user's changes.
type Catalogue struct {
	// Workspace is where the patterns start.
	Workspace string
	// Hide and Show match as in .gitignore: a pattern with no slash fits a name at any depth.
	Hide, Show []string
	// Suspects are files that are read for a key, whatever their names and neighbours.
	Suspects []string
}

// kind applies the user's changes to the built-in kind of one entry. It asks for the entry's path only if it must.
func (c *Catalogue) kind(name string, builtIn Kind, fullPath func() string) Kind {
	if builtIn == Ordinary && !slices.ContainsFunc(c.Hide, func(pattern string) bool { return mayEndIn(pattern, name) }) {
		return Ordinary
	}
	file := fullPath()
	switch rel := strings.TrimPrefix(file, c.Workspace+"/"); {
	case strings.HasPrefix(c.Workspace+"/", file+"/"), c.shows(rel, builtIn):
		return Ordinary
	case matchesAny(c.Hide, rel) && !strings.Contains("/"+rel+"/", "/.git/"): // git would stop working
		return Chosen
	case builtIn <= Settings && isVendoredOrTranslation(rel), builtIn != GitConfig && slices.Contains(c.Show, showAll):
		return Ordinary
	}
	return builtIn
}

// showAll turns off the built-in names. What the user chose to hide stays hidden.
const showAll = "*"

// shows reports whether the user has made rel ordinary. Nobody means git's settings by "config".
func (c *Catalogue) shows(rel string, kind Kind) bool {
	return slices.ContainsFunc(c.Show, func(pattern string) bool {
		return pattern != showAll && (kind != GitConfig || strings.Contains(pattern, "/")) && matchesAny([]string{pattern}, rel)
	})
}

// Shows reports whether the user has made a file ordinary, whatever it is.
func (c *Catalogue) Shows(file string) bool {
	return c.shows(strings.TrimPrefix(file, c.Workspace+"/"), Ordinary)
}

// KindOf returns what [Catalogue.Find] would take a regular file in the workspace
// for, without reading it. Find also reads some files whose names say nothing.
func (c *Catalogue) KindOf(file string) Kind {
	rel, ok := strings.CutPrefix(file, c.Workspace+"/")
	folders, name := strings.Split(path.Dir(rel), "/"), path.Base(file)
	if !ok || len(file) > maxPath || slices.ContainsFunc(folders, IsSkipped) {
		return Ordinary
	}
	kind := kindOfName(name)
	if slices.ContainsFunc(folders, isToolFolder) {
		kind = max(kind, kindOfPath(rel))
	}
	if isGitConfigName(name) && isGitDir(path.Dir(file)) {
		kind = GitConfig
	} else if i := slices.Index(folders, ".git"); i >= 0 && i+1 < len(folders) && isGitData(folders[i+1]) {
		return Ordinary
	}
	return c.kind(name, kind, func() string { return file })
}

func isGitDir(dir string) bool {
	_, err := os.Lstat(dir + "/HEAD")
	return err == nil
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
		return glob.Path(strings.TrimPrefix(pattern, "/"), rel)
	})
}

// maxPath is the length of the longest path that is reported. System calls take a little more.
const maxPath = 4000

// A Found is an entry that [Catalogue.Find] found. It may be a symbolic link.
type Found struct {
	Path string
	Kind Kind
}
