package undo

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
)

const (
	maxCompared = 4 << 20  // the largest file whose content a Difference holds
	maxContents = 64 << 20 // of all its files
)

// Difference is how a workspace changed.
type Difference struct {
	// Files leaves out git's own, and folders whose content is known.
	Files []File
	// Unseen lists the folders that are not looked into, such as caches.
	Unseen []Skip
	// Refs holds HEAD and each of git's references, changed or not, by full name.
	Refs map[string]Ref
	// GitDir is the folder with the repository's objects, if there is one.
	GitDir string
}

// Ref is what a reference held before and after: nothing, an object's ID, or "ref: NAME".
type Ref struct{ Before, After string }

// File is one changed path. Before is nil if it is new, and After if it was deleted.
type File struct{ Before, After *Version }

// Path is the file's latest name.
func (f File) Path() string {
	if f.After != nil {
		return f.After.Path
	}
	return f.Before.Path
}

// Version is a file at one moment.
type Version struct {
	Path string // from the workspace, with slashes
	Mode fs.FileMode
	Size int64
	// Content is set if it was asked for. That of a symbolic link is its target.
	Content []byte
	// Missing says why Content is not set, although it was asked for.
	Missing string

	entry *entry
}

// SameContent reports whether only the name or the mode has changed.
func (f File) SameContent() bool {
	return f.Before != nil && f.After != nil && sameContent(f.Before.entry, f.After.entry)
}

func sameContent(a, b *entry) bool {
	switch {
	case a.mode.Type() != b.mode.Type():
		return false
	case a.omitted == kept && b.omitted == kept:
		return a.content == b.content && a.link == b.link
	}
	return a.stamp.inode == b.stamp.inode && a.stamp.size == b.stamp.size && a.stamp.mtime == b.stamp.mtime // a rename moves ctime
}

func inGitDir(p string) bool { return strings.Contains("/"+p+"/", "/.git/") }

func (s *store) difference(before, after *state, read func(File) bool) Difference {
	d := Difference{Files: changedFiles(before.files, after.files), Refs: map[string]Ref{}, GitDir: findRepository(s.workspace).common}
	room := int64(maxContents)
	for _, f := range d.Files {
		if read != nil && !f.SameContent() && read(f) {
			room -= s.readVersion(f.Before, room)
			room -= s.readVersion(f.After, room)
		}
	}
	for _, e := range after.files.entries {
		if e.isDir() && e.omitted != kept && e.omitted != largeParent && !inGitDir(e.path) {
			d.Unseen = append(d.Unseen, Skip{after.files.show(e), e.omitted.String()})
		}
	}
	git := gitState{store: s, dir: ".git", then: before.files, now: after.files}
	if before.git != nil && after.git != nil {
		git.dir, git.worktree, git.then, git.now = ".", before.Repository.Worktree, before.git, after.git
	}
	from, to := git.refs(git.then.at), git.refs(git.now.at)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(from)), slices.Collect(maps.Keys(to))) {
		d.Refs[name] = Ref{from[name], to[name]}
	}
	return d
}

// readVersion returns how many bytes it has read.
func (s *store) readVersion(v *Version, room int64) int64 {
	var err error
	switch {
	case v == nil:
	case v.Mode.Type() == fs.ModeSymlink:
		v.Content = []byte(v.entry.link)
	case !v.Mode.IsRegular():
		v.Missing = "not a regular file"
	case v.Size > maxCompared:
		v.Missing = "too large to compare"
	case v.entry.omitted != kept:
		v.Missing = v.entry.omitted.String()
	case v.Size > room:
		v.Missing = "too much has changed to compare it all, so ask for this file alone"
	default:
		if v.Content, err = s.read(v.entry.content); err != nil {
			v.Content, v.Missing = nil, damaged.String()
		}
		return v.Size
	}
	return 0
}

// changedFiles is sorted by path.
func changedFiles(before, after *tree) (files []File) {
	version := func(e *entry) *Version {
		if e == nil || e.isDir() || inGitDir(e.path) {
			return nil
		}
		return &Version{Path: e.path, Mode: e.mode, Size: e.stamp.size, entry: e}
	}
	for _, old := range before.entries {
		if now := after.at(old.path); now == nil || old.mode != now.mode || !sameContent(old, now) {
			if f := (File{version(old), version(now)}); f != (File{}) {
				files = append(files, f)
			}
		}
	}
	for _, now := range after.entries {
		if before.at(now.path) == nil && version(now) != nil {
			files = append(files, File{After: version(now)})
		}
	}
	files = pairRenames(files)
	slices.SortFunc(files, func(a, b File) int { return comparePaths(a.Path(), b.Path()) })
	return files
}

// pairRenames joins each new file to a deleted one with the same content.
func pairRenames(files []File) []File {
	type identity struct {
		content digest
		stamp   stamp
	}
	identify := func(v *Version) identity {
		if e := v.entry; v.Size > maxCompared || e.omitted != kept {
			return identity{stamp: stamp{inode: e.stamp.inode, size: e.stamp.size, mtime: e.stamp.mtime}}
		}
		return identity{content: v.entry.content}
	}
	deleted := map[identity][]int{}
	for i, f := range files {
		if f.After == nil && f.Before.Mode.IsRegular() && f.Before.Size > 0 {
			deleted[identify(f.Before)] = append(deleted[identify(f.Before)], i)
		}
	}
	for i, f := range files {
		if f.Before != nil || f.After == nil || !f.After.Mode.IsRegular() {
			continue
		} else if old := deleted[identify(f.After)]; len(old) > 0 {
			files[old[0]].After, files[i], deleted[identify(f.After)] = f.After, File{}, old[1:]
		}
	}
	return slices.DeleteFunc(files, func(f File) bool { return f == File{} })
}
