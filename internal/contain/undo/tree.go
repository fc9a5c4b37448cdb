package undo

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"sort"
)

// omission says why a file, or the unlisted part of a folder, was not kept.
type omission uint8

// The numbers are stored.
const (
	kept         omission = iota
	largeIgnored          // only in points of the first release
	largeParent
	tooLarge
	tooDeep
	unreadable
	special
	ownState
	movedIn
	damaged
	cache
	deferred // to be copied at its first change
	journal
	omissions
)

func (o omission) String() string {
	return [omissions]string{"kept", "ignored and large", "in a large folder", "too large", "nested too deep", "unreadable",
		"a socket, device or other worktree", "Cordon's own state", "moved here from a place that was not kept", "its copy is damaged",
		"a cache or build output", "too large to copy", "its database cannot be restored"}[o]
}

// isReadOnly reports whether a run must leave such a thing alone, since it may be precious and cannot be copied.
func (o omission) isReadOnly() bool { return o == tooLarge || o == tooDeep || o == unreadable }

// stamp is what tells, without reading it, that a file is unchanged.
type stamp struct {
	inode              uint64
	size, mtime, ctime int64
}

// entry is one name in a tree.
type entry struct {
	path     string // with slashes; "." is the top
	mode     fs.FileMode
	uid, gid uint32
	stamp    stamp
	stable   bool   // the stamp was old enough that any later change alters it
	content  digest // of a file
	link     string // of a symbolic link
	omitted  omission
	// grace is for how many more snapshots this is kept although it lies in a cache. Otherwise one run
	// could mark a folder as a cache, and the next destroy it.
	grace   uint8
	inexact bool // the content is from after the point; see pool.lateCopies
}

func (e *entry) setInfo(info fs.FileInfo) {
	e.mode, e.stamp = info.Mode(), stampOf(info)
	e.uid, e.gid = owner(info)
}

func (e *entry) isDir() bool      { return e != nil && e.mode.IsDir() }
func (e *entry) hasContent() bool { return e != nil && e.mode.IsRegular() && e.omitted == kept }

func (e *entry) same(other *entry) bool {
	return e.mode == other.mode && e.content == other.content && e.link == other.link
}

// tree is the content of a folder, in the order of comparePaths. A nil tree is empty.
type tree struct {
	entries []*entry
	prefix  string        // what to put before a path when showing it
	disk    *untrustedDir // the folder itself, if the tree was just read from it
	next    int           // the entry after the last that was asked for
}

// comparePaths orders by name, with all of a folder's content right after it.
func comparePaths(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == ".":
		return -1
	case b == ".":
		return 1
	}
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// child is path.Join for a name that needs no cleaning.
func child(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *tree) all() []*entry {
	if t == nil {
		return nil
	}
	return t.entries
}

// at is quickest when paths are asked for in order.
func (t *tree) at(path string) *entry {
	if t == nil {
		return nil
	}
	i, found := t.next, t.next < len(t.entries) && t.entries[t.next].path == path
	if !found {
		i, found = slices.BinarySearchFunc(t.entries, path, func(e *entry, path string) int { return comparePaths(e.path, path) })
	}
	if t.next = i; !found {
		return nil
	}
	t.next++
	return t.entries[i]
}

// below returns all that lies in a folder.
func (t *tree) below(dir string) []*entry {
	if t.at(dir) == nil {
		return nil
	}
	rest := t.entries[t.next:]
	return rest[:sort.Search(len(rest), func(i int) bool { return !within(rest[i].path, dir) })]
}

// knows reports whether the tree records what was at p, even if that is nothing.
func (t *tree) knows(p string) bool {
	for ; ; p = path.Dir(p) {
		if e := t.at(p); e != nil || p == "." {
			return e == nil || e.omitted == kept
		}
	}
}

func (t *tree) show(e *entry) string {
	if e.isDir() {
		return t.prefix + e.path + "/"
	}
	return t.prefix + e.path
}
