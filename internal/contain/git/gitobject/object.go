// Package gitobject reads a git repository whose folder a hostile program can write. It obeys none of
// the repository's settings, hooks, grafts or replace refs, and returns an object only if its content
// has the hash that was asked for. Refs cannot be verified in that way.
package gitobject

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"strconv"
	"strings"
)

// Format is a repository's hash function, as git names it.
type Format string

// The formats.
const (
	SHA1   Format = "sha1"
	SHA256 Format = "sha256"
)

func (f Format) newHash() hash.Hash {
	if f == SHA256 {
		return sha256.New()
	}
	return sha1.New()
}

// BlobID returns the id that content has as a file.
func (f Format) BlobID(content []byte) ID { return f.Sum(Object{"blob", content}) }

// Sum returns an object's id.
func (f Format) Sum(o Object) ID {
	h := f.newHash()
	fmt.Fprintf(h, "%s %d\x00", o.Type, len(o.Content))
	h.Write(o.Content)
	return ID(hex.EncodeToString(h.Sum(nil)))
}

// An ID is an object's whole hash, in lower-case hexadecimal.
type ID string

// ParseID accepts a whole hash of either format, other than all zeros.
func ParseID(s string) (ID, bool) {
	if len(s) != 2*sha1.Size && len(s) != 2*sha256.Size || strings.Trim(s, "0123456789abcdef") != "" || strings.Trim(s, "0") == "" {
		return "", false
	}
	return ID(s), true
}

// Format returns the hash function that made id.
func (id ID) Format() Format {
	if len(id) == 2*sha256.Size {
		return SHA256
	}
	return SHA1
}

// An Object is a "blob", "tree", "commit" or "tag".
type Object struct {
	Type    string
	Content []byte
}

// ErrMalformed is the error for content that git would not have written.
var ErrMalformed = errors.New("malformed git data")

// A Commit is the header of a commit. Anyone can forge its time and addresses.
type Commit struct {
	Tree    ID
	Parents []ID
	// Time is the commit date, in Unix seconds, or 0.
	Time int64
	// Author and Committer are e-mail addresses.
	Author, Committer string
}

// ParseCommit reads a commit's header. As in git, parents count only directly after the tree.
func ParseCommit(content []byte) (Commit, error) {
	header, _, _ := bytes.Cut(content, []byte("\n\n"))
	var c Commit
	n := 0
	for line := range strings.SplitSeq(string(header), "\n") {
		key, value, _ := strings.Cut(line, " ")
		id, isID := ParseID(value)
		id = ID(strings.Clone(string(id))) // callers keep many commits, and need none of their headers
		switch {
		case n == 0:
			if c.Tree = id; key != "tree" || !isID {
				return Commit{}, ErrMalformed
			}
		case key == "parent" && n == len(c.Parents)+1:
			if c.Parents = append(c.Parents, id); len(id) != len(c.Tree) {
				return Commit{}, ErrMalformed
			}
		case key == "author":
			c.Author = addressIn(value)
		case key == "committer":
			c.Committer = addressIn(value)
			seconds, _, _ := strings.Cut(strings.TrimSpace(value[strings.LastIndexByte(value, '>')+1:]), " ")
			c.Time, _ = strconv.ParseInt(seconds, 10, 64)
			return c, nil
		}
		n++
	}
	return c, nil
}

// addressIn reads "Name <address> time".
func addressIn(person string) string {
	_, rest, _ := strings.Cut(person, "<")
	address, _, _ := strings.Cut(rest, ">")
	return strings.Clone(address)
}

// Mode is the kind of a tree's entry. The zero Mode means that there is none.
type Mode uint32

// The modes.
const (
	File       Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000
	Folder     Mode = 0o040000
	Submodule  Mode = 0o160000
)

// An Entry is what a tree holds under one name.
type Entry struct {
	Mode Mode
	ID   ID
}

// FindEntry returns the first entry called name in a tree's content, or the zero Entry.
func (f Format) FindEntry(tree []byte, name string) (found Entry, _ error) {
	err := f.EachEntry(tree, func(entryName string, e Entry) bool {
		if entryName == name {
			found = e
		}
		return entryName != name
	})
	return found, err
}

// EachEntry calls visit with the entries in a tree's content, until it returns false.
func (f Format) EachEntry(tree []byte, visit func(name string, e Entry) bool) error {
	size := f.newHash().Size()
	for len(tree) > 0 {
		head, rest, _ := bytes.Cut(tree, []byte{0})
		octal, name, ok := bytes.Cut(head, []byte{' '})
		if !ok || len(rest) < size {
			return ErrMalformed
		}
		mode, err := parseMode(string(octal))
		if err != nil || !visit(string(name), Entry{mode, ID(hex.EncodeToString(rest[:size]))}) {
			return err
		}
		tree = rest[size:]
	}
	return nil
}

// parseMode drops the permissions that early versions of git recorded.
func parseMode(octal string) (Mode, error) {
	bits, err := strconv.ParseUint(octal, 8, 16)
	switch kind := Mode(bits) &^ 0o7777; {
	case err != nil:
	case kind == Symlink, kind == Folder, kind == Submodule:
		return kind, nil
	case kind == File&^0o7777 && bits&0o100 != 0:
		return Executable, nil
	case kind == File&^0o7777:
		return File, nil
	}
	return 0, ErrMalformed
}
