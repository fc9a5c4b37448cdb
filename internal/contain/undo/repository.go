package undo

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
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

// home is the same folder for all of a repository's worktrees: the main one, if there is one.
func (r repository) home() string {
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
	for line := range strings.Lines(config) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "worktree" {
			return strings.Trim(strings.TrimSpace(value), `"`)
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
	hashSize := 20
	if strings.Contains(readText(r.common, "config"), "objectformat = sha256") {
		hashSize = 32
	}
	index, _ := safefile.ReadNoLink(filepath.Join(r.gitDir, "index"), 256<<20)
	for _, p := range indexPaths(index, hashSize) {
		if rest, ok := strings.CutPrefix(p, r.prefix+"/"); ok || r.prefix == "." {
			paths = append(paths, rest)
		}
	}
	return paths
}

// indexPaths reads versions 2 to 4 of the index, as far as it makes sense.
func indexPaths(index []byte, hashSize int) (paths []string) {
	const header, statData, extended, maxPath, maxPaths = 12, 40, 0x4000, 4096, 1_000_000
	if len(index) < header || string(index[:4]) != "DIRC" {
		return nil
	}
	version, count := binary.BigEndian.Uint32(index[4:]), min(binary.BigEndian.Uint32(index[8:]), maxPaths)
	for b, name := index[header:], ""; count > 0 && len(b) > statData+hashSize+4; count-- {
		at := statData + hashSize + 2
		if binary.BigEndian.Uint16(b[at-2:])&extended != 0 {
			at += 2
		}
		drop := len(name)
		if version == 4 { // only how the name differs from the one before
			for drop = int(b[at] & 0x7f); b[at]&0x80 != 0 && at+1 < len(b) && drop < maxPath; at++ {
				drop = (drop+1)<<7 | int(b[at+1]&0x7f)
			}
			at++
		}
		length := bytes.IndexByte(b[at:], 0)
		if length < 0 || drop > len(name) || len(name)-drop+length > maxPath {
			break
		}
		name = name[:len(name)-drop] + string(b[at:at+length])
		paths = append(paths, name)
		if at += length + 1; version != 4 {
			at = (at + 7) &^ 7
		}
		b = b[min(at, len(b)):]
	}
	return paths
}
