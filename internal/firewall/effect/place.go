package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// Place is where a session works. It resolves paths by their text alone.
type Place struct {
	workspace string // "." if it is not known
	// home is the real home folder, or "~" to keep it symbolic.
	home string
	// likelyHome is what "~" is compared as: the real home, or else the one
	// that the workspace lies in.
	likelyHome string
	protected  []string
	// windows is true if the session runs there.
	windows bool
}

// symbolicHome stands for "~" when nothing hints at where it is.
const symbolicHome = "/home/~"

// NewPlace returns a place. Workspace and home may be empty; protected lists
// files and folders that belong to the guard.
func NewPlace(workspace, home string, protected []string) *Place {
	p := &Place{workspace: ".", home: "~", likelyHome: symbolicHome, windows: isWindowsPath(workspace) || isWindowsPath(home)}
	if home != "" {
		p.home = path.Clean(p.slashed("", home))
		p.likelyHome = p.home
	} else if h, ok := p.homeOf(p.slashed("", workspace)); ok {
		p.likelyHome = h
	}
	p.workspace = p.Resolve(".", workspace)
	for _, name := range protected {
		p.protected = append(p.protected, strings.ToLower(p.Key(p.Resolve(p.workspace, name))))
	}
	return p
}

// homeOf returns the home folder in which an absolute path lies, by convention.
func (p *Place) homeOf(name string) (string, bool) {
	drive, name, _ := p.cutDrive(name)
	parts := strings.SplitN(name, "/", 4)
	switch {
	case len(parts) > 1 && parts[0] == "" && parts[1] == "root":
		return drive + "/root", true
	case len(parts) > 2 && parts[0] == "" && (parts[1] == "home" || strings.EqualFold(parts[1], "users")):
		return drive + strings.Join(parts[:3], "/"), true
	}
	return "", false
}

// Resolve returns the path that name means in the folder dir.
func (p *Place) Resolve(dir, name string) string {
	name = p.slashed(dir, name)
	_, unknownRoot := shell.AfterHole(name)
	switch first, rest, _ := strings.Cut(name, "/"); {
	case first == "~":
		name = p.home + "/" + rest
	case first == "~root":
		name = "/root/" + rest
	case strings.HasPrefix(first, "~") && !strings.ContainsAny(first, "$."):
		name = "/home/" + first[1:] + "/" + rest
	case !path.IsAbs(name) && !unknownRoot:
		name = dir + "/" + name
	}
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		name = path.Join(p.likelyHome, rest)
		if rel, ok := below(p.likelyHome, name); ok {
			return path.Join("~", rel)
		}
	}
	return path.Clean(name)
}

// InWorkspace returns the path that name means in the workspace.
func (p *Place) InWorkspace(name string) string { return p.Resolve(p.workspace, name) }

// IsCredential reports whether a file holds secrets, by its name.
func (p *Place) IsCredential(name string) bool { return p.isCredential(p.InWorkspace(name)) }

// Key returns the one spelling of a resolved path.
func (p *Place) Key(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return p.likelyHome + name[1:]
	}
	return name
}

// below returns name relative to dir, if it is dir or lies in it.
func below(dir, name string) (rel string, ok bool) {
	if name == dir {
		return ".", true
	}
	return strings.CutPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

func isBelow(dir, name string) bool {
	_, ok := below(dir, name)
	return ok
}

// inWorkspace returns a resolved path relative to the workspace, if it is in it.
func (p *Place) inWorkspace(name string) (rel string, ok bool) {
	if name = p.Key(name); p.workspace == "." {
		_, unknownRoot := shell.AfterHole(name)
		return name, !path.IsAbs(name) && !isBelow("..", name) && !unknownRoot
	}
	return below(p.Key(p.workspace), name)
}

// inHome returns a resolved path relative to the home folder, anyone's, that it is in.
func (p *Place) inHome(name string) (rel string, ok bool) {
	name = p.Key(name)
	if rel, ok := below(p.likelyHome, name); ok {
		return rel, true
	}
	if home, ok := p.homeOf(name); ok {
		return below(home, name)
	}
	return "", false
}

// Spellings returns the ways to write a resolved path: as it is, absolute,
// from "~", from the workspace, and with a drive letter.
func (p *Place) Spellings(name string) []string {
	all := []string{name, p.Key(name)}
	if rel, ok := below(p.likelyHome, p.Key(name)); ok {
		all = append(all, path.Join("~", rel))
	}
	if rel, ok := p.inWorkspace(name); ok {
		all = append(all, rel)
	}
	return slices.Compact(append(all, p.windowsSpellings(name)...))
}
