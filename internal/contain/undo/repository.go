package undo

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
	"github.com/cordon/cordon/internal/contain/git/gitindex"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// repository is the git repository that a workspace is part of, if any.
type repository struct {
	top     string // of the working tree
	prefix  string // from top to the workspace
	gitDir  string // with the index and HEAD
	common  string // with the objects and branches
	outside gitFolder
}

// gitFolder is git's state where it belongs to the workspace but lies outside it.
type gitFolder struct {
	Dir      string `json:",omitempty"`
	Worktree string `json:",omitempty"` // the workspace's name in it, if that is a linked worktree
}

// findRepository agrees with the file broker on which git folder a run can change.
func findRepository(workspace string) repository {
	home, _ := os.UserHomeDir()
	home = safefile.Resolve(home)
	for top := workspace; ; top = filepath.Dir(top) {
		info, err := os.Lstat(filepath.Join(top, ".git"))
		if top != workspace && (contains(top, home) || err == nil && !sameOwner(workspace, info)) {
			return repository{}
		} else if err == nil {
			prefix, _ := filepath.Rel(top, workspace)
			r, worktree := repository{top: top, prefix: filepath.ToSlash(prefix)}, ""
			if info.IsDir() {
				r.gitDir, r.common = filepath.Join(top, ".git"), filepath.Join(top, ".git")
			} else {
				worktree = r.follow()
			}
			if r.common != "" && !contains(workspace, r.common) && readText(r.common, "HEAD") != "" {
				r.outside = gitFolder{r.common, worktree}
			}
			return r
		}
		if top == filepath.Dir(top) {
			return repository{}
		}
	}
}

func sameOwner(dir string, other fs.FileInfo) bool {
	info, err := os.Lstat(dir)
	if err != nil {
		return false
	}
	uid, _ := owner(info)
	otherUID, _ := owner(other)
	return uid == otherUID
}

// mainDir is the same folder for all of a repository's worktrees: the main one, if there is one.
func (r repository) mainDir() string {
	if filepath.Base(r.common) == ".git" {
		return filepath.Dir(r.common)
	}
	return r.common
}

// follow reads a .git file. An agent may have written it, so it counts only if
// the folder that it names points back. It returns a linked worktree's name.
func (r *repository) follow() (name string) {
	pointer, ok := strings.CutPrefix(readText(r.top, ".git"), "gitdir: ")
	if !ok {
		return ""
	}
	dir := resolveFrom(r.top, pointer)
	switch {
	case filepath.Base(filepath.Dir(dir)) == "worktrees" && resolveFrom(dir, readText(dir, "gitdir")) == filepath.Join(r.top, ".git"):
		r.gitDir, r.common, name = dir, filepath.Dir(filepath.Dir(dir)), filepath.Base(dir)
	case resolveFrom(dir, worktreeSetting(readText(dir, "config"))) == r.top && dir != r.top: // a submodule
		r.gitDir, r.common = dir, dir
	}
	return name
}

func worktreeSetting(config string) string {
	entries, _ := gitconfig.Parse([]byte(config))
	for _, e := range entries {
		if e.Key() == "core.worktree" {
			return e.Value
		}
	}
	return ""
}

func contains(dir, p string) bool { return within(filepath.ToSlash(p), filepath.ToSlash(dir)) }

func resolveFrom(dir, p string) string {
	if !filepath.IsAbs(p) {
		p = filepath.Join(dir, p)
	}
	return safefile.Resolve(p)
}

func readText(dir, name string) string {
	data, _ := safefile.ReadNoLink(filepath.Join(dir, name), 256<<10)
	return strings.TrimSpace(string(data))
}

// tracked lists the workspace's paths that are in git's index.
func (r repository) tracked() (paths []string) {
	if r.gitDir == "" {
		return nil
	}
	objects := gitobject.Open(r.common, gitobject.Options{})
	defer objects.Close()
	data, _ := safefile.ReadNoLink(filepath.Join(r.gitDir, "index"), 256<<20)
	index, _ := gitindex.Parse(data, objects.Format()) // a damaged index counts as far as it can be read
	for _, e := range index.Entries {
		if rest, ok := strings.CutPrefix(e.Path, r.prefix+"/"); ok || r.prefix == "." {
			paths = append(paths, rest)
		}
	}
	return paths
}
