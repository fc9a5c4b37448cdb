package undo

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io/fs"
	"slices"
)

// A tree is stored in pages of about pageEntries entries, so that points share
// all but the pages that changed. Its own object is pagedTree and then the
// pages' digests. An object that starts otherwise is a tree of one page.
const (
	pageEntries = 512
	pagedTree   = 0 // a page starts with the length of a path
)

var errDamagedTree = errors.New("the list of files is damaged")

// endsPage depends only on the path, so that a new name does not move other page boundaries.
func endsPage(path string) bool {
	h := fnv.New32a()
	h.Write([]byte(path))
	hash := h.Sum32()
	return (hash^hash>>16)%pageEntries == 0
}

func (o *objects) putTree(t *tree) (digest, error) {
	var pages [][]*entry
	first := 0
	for i, e := range t.entries {
		if endsPage(e.path) || i == len(t.entries)-1 {
			pages, first = append(pages, t.entries[first:i+1]), i+1
		}
	}
	list := make([]byte, 1+len(pages)*sha256.Size)
	list[0] = pagedTree
	err := inParallel(len(pages), func(i int) error {
		buffer := buffers.Get().(*[maxPacked]byte)
		defer buffers.Put(buffer)
		d, err := o.putBytes(appendPage(buffer[:0], pages[i]))
		copy(list[1+i*sha256.Size:], d[:])
		return err
	})
	if err != nil {
		return digest{}, err
	}
	return o.putBytes(list)
}

// pages returns the digests of a tree's pages.
func (o *objects) pages(tree digest) (pages []digest, err error) {
	list, err := o.read(tree)
	switch {
	case err != nil:
		return nil, err
	case len(list) > 0 && list[0] != pagedTree:
		return []digest{tree}, nil
	case len(list)%sha256.Size != 1:
		return nil, errDamagedTree
	}
	for d := range slices.Chunk(list[1:], sha256.Size) {
		pages = append(pages, digest(d))
	}
	return pages, nil
}

func (o *objects) page(d digest) ([]*entry, error) {
	data, err := o.read(d)
	if err != nil {
		return nil, err
	}
	return decodePage(data)
}

func (o *objects) tree(d digest) (*tree, error) {
	pages, err := o.pages(d)
	if err != nil {
		return nil, err
	}
	entries := make([][]*entry, len(pages))
	err = inParallel(len(pages), func(i int) (err error) {
		entries[i], err = o.page(pages[i])
		return err
	})
	return &tree{entries: slices.Concat(entries...)}, err
}

// appendPage writes a format of its own because names need not be UTF-8, and
// because every run reads and writes one.
func appendPage(b []byte, entries []*entry) []byte {
	for _, e := range entries {
		var stable uint64
		if e.stable {
			stable = 1
		}
		for _, n := range [...]uint64{uint64(len(e.path)), uint64(len(e.link)), uint64(e.mode), uint64(e.uid), uint64(e.gid), e.stamp.inode,
			uint64(e.stamp.size), uint64(e.stamp.mtime), uint64(e.stamp.ctime), stable, uint64(e.omitted), uint64(e.grace)} {
			b = binary.AppendUvarint(b, n)
		}
		b = append(append(append(b, e.path...), e.link...), e.content[:]...)
	}
	return b
}

func decodePage(b []byte) (entries []*entry, err error) {
	for len(b) > 0 {
		var n [12]uint64
		for i := range n {
			var size int
			if n[i], size = binary.Uvarint(b); size <= 0 {
				return nil, errDamagedTree
			}
			b = b[size:]
		}
		if left := uint64(len(b)); n[0] > left || n[1] > left || n[0]+n[1]+sha256.Size > left || n[10] >= uint64(omissions) {
			return nil, errDamagedTree
		}
		e := &entry{path: string(b[:n[0]]), link: string(b[n[0] : n[0]+n[1]]), mode: fs.FileMode(n[2]), uid: uint32(n[3]), gid: uint32(n[4]),
			stamp: stamp{n[5], int64(n[6]), int64(n[7]), int64(n[8])}, stable: n[9] == 1, omitted: omission(n[10]), grace: uint8(n[11])}
		b = b[n[0]+n[1]:]
		b = b[copy(e.content[:], b):]
		entries = append(entries, e)
	}
	return entries, nil
}
