package rules

import (
	"os"
	"path"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

// A Layout says where the workspace's repository is. Without one it is empty.
type Layout struct {
	Top    string // the checkout's top folder: the workspace, or one above it
	GitDir string // holds the checkout's HEAD and index
	Common string // holds the objects and config; GitDir, except in a linked worktree
}

// FindLayout finds the repository of workspace, a path free of symbolic links.
// It ignores a repository that spans the home folder or has another owner.
// A .git that points elsewhere counts only if the folder there points back,
// since an earlier run, or an unpacked archive, could have put it there.
func FindLayout(workspace string) (Layout, error) {
	home, _ := os.UserHomeDir()
	home = resolved(home)
	for top := range upward(workspace) {
		info, err := os.Lstat(top + "/.git")
		switch {
		case top != workspace && (safefile.Within(home, top) || err == nil && !sameOwner(workspace, info)):
			return Layout{}, nil
		case err != nil:
			continue
		case info.IsDir():
			return Layout{top, top + "/.git", top + "/.git"}, nil
		}
		dir := gitDirOf(top)
		if l := (Layout{top, dir, commonDirOf(dir)}); l.pointsBack() || safefile.Within(l.GitDir, workspace) && safefile.Within(l.Common, workspace) {
			return l, nil
		}
		return Layout{}, &Refusal{top + "/.git", "points to a git folder that does not point back, so that folder stays out of reach; try git worktree repair"}
	}
	return Layout{}, nil
}

func (l Layout) pointsBack() bool {
	if !exists(l.GitDir+"/HEAD") || !isDir(l.Common+"/objects") {
		return false
	}
	if l.Common != l.GitDir {
		return path.Dir(l.GitDir) == l.Common+"/worktrees" && backlinkOf(l.GitDir) == l.Top+"/.git"
	}
	data, _ := readFile(l.GitDir + "/config")
	entries, _ := gitconfig.Parse(data)
	for _, e := range entries {
		if e.Key() == "core.worktree" && resolved(absFrom(l.GitDir, e.Value)) == l.Top {
			return true
		}
	}
	return false
}

// gitDirOf returns the folder that top/.git is or points to.
func gitDirOf(top string) string {
	if target, ok := strings.CutPrefix(readLine(top+"/.git"), "gitdir: "); ok {
		return resolved(absFrom(top, target))
	}
	return resolved(top + "/.git")
}

func commonDirOf(gitDir string) string {
	return resolved(absFrom(gitDir, readLine(gitDir+"/commondir")))
}

// backlinkOf returns the .git file to which a linked worktree's folder belongs.
func backlinkOf(gitDir string) string { return resolved(absFrom(gitDir, readLine(gitDir+"/gitdir"))) }
