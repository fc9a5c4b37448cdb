package undo

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"path"
)

type digest [sha256.Size]byte

// omission says why a file, or the unlisted part of a folder, was not kept.
type omission uint8

const (
	kept omission = iota
	largeIgnored
	largeParent
	tooLarge
	tooDeep
	unreadable
	special
	ownState
	movedIn
	damaged
)

func (o omission) String() string {
	return [...]string{"kept", "ignored and large", "in a large folder", "too large", "nested too deep", "unreadable",
		"a socket, device or other worktree", "Cordon's own state", "moved here from a place that was not kept", "its copy is damaged"}[o]
}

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
	settled  bool   // the stamp was old enough that any later change alters it
	content  digest // of a file
	link     string // of a symbolic link
	omitted  omission
	// grace is for how many more snapshots this is kept although it is ignored,
	// so that editing .gitignore in one run does not expose it to the next.
	grace uint8
}

func (e *entry) isDir() bool      { return e != nil && e.mode.IsDir() }
func (e *entry) hasContent() bool { return e != nil && e.mode.IsRegular() && e.omitted == kept }

func (e *entry) same(other *entry) bool {
	return e.mode == other.mode && e.content == other.content && e.link == other.link
}

// tree is the content of a folder, parents first. A nil tree is empty.
type tree struct {
	entries []*entry
	index   map[string]int
	prefix  string // what to put before a path when showing it
	disk    *disk  // the folder itself, if the tree was just read from it
}

func newTree(entries []*entry) *tree {
	t := &tree{entries: entries, index: make(map[string]int, len(entries))}
	for i, e := range entries {
		t.index[e.path] = i
	}
	return t
}

func (t *tree) all() []*entry {
	if t == nil {
		return nil
	}
	return t.entries
}

func (t *tree) at(path string) *entry {
	if t != nil {
		if i, ok := t.index[path]; ok {
			return t.entries[i]
		}
	}
	return nil
}

// knows reports whether the tree says what was at p, if only that nothing was.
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

// encode writes a format of its own because names need not be UTF-8, and
// because every run reads and writes one.
func (t *tree) encode() (b []byte) {
	for _, e := range t.entries {
		var settled uint64
		if e.settled {
			settled = 1
		}
		for _, n := range [...]uint64{uint64(len(e.path)), uint64(len(e.link)), uint64(e.mode), uint64(e.uid), uint64(e.gid), e.stamp.inode,
			uint64(e.stamp.size), uint64(e.stamp.mtime), uint64(e.stamp.ctime), settled, uint64(e.omitted), uint64(e.grace)} {
			b = binary.AppendUvarint(b, n)
		}
		b = append(append(append(b, e.path...), e.link...), e.content[:]...)
	}
	return b
}

func decodeTree(b []byte) (*tree, error) {
	errDamaged := errors.New("the list of files is damaged")
	var entries []*entry
	for len(b) > 0 {
		var n [12]uint64
		for i := range n {
			var size int
			if n[i], size = binary.Uvarint(b); size <= 0 {
				return nil, errDamaged
			}
			b = b[size:]
		}
		if left := uint64(len(b)); n[0] > left || n[1] > left || n[0]+n[1]+sha256.Size > left || n[10] > uint64(damaged) {
			return nil, errDamaged
		}
		e := &entry{path: string(b[:n[0]]), link: string(b[n[0] : n[0]+n[1]]), mode: fs.FileMode(n[2]), uid: uint32(n[3]), gid: uint32(n[4]),
			stamp: stamp{n[5], int64(n[6]), int64(n[7]), int64(n[8])}, settled: n[9] == 1, omitted: omission(n[10]), grace: uint8(n[11])}
		b = b[n[0]+n[1]:]
		b = b[copy(e.content[:], b):]
		entries = append(entries, e)
	}
	return newTree(entries), nil
}
