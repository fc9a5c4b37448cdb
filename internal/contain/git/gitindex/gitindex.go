// Package gitindex reads versions 2 to 4 of git's index, and edits entries in
// place, so that all else in the file stays as git wrote it.
package gitindex

import (
	"bytes"
	"crypto"
	_ "crypto/sha1" // the two hashes of git
	_ "crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// MaxSize bounds an index that is worth reading: some millions of paths.
const MaxSize = 512 << 20

// Offsets in an entry, and bits of the flags that follow its ID.
const (
	modeOffset, idOffset = 24, 40

	assumeUnchanged, extended, stageShift = 0x8000, 0x4000, 12
)

var errDamaged = errors.New("git's index is damaged")

// An Index is the content of an index file.
type Index struct {
	// Entries are in the order of their paths.
	Entries []Entry

	data []byte
	hash crypto.Hash
}

// An Entry is one path of an [Index], or one side of a conflict at a path.
type Entry struct {
	Path string
	raw  []byte // from its start to the end of its flags
}

// Parse reads an index, whose edits will change data. With an error it also
// returns the entries that came before it.
func Parse(data []byte, format gitobject.Format) (*Index, error) {
	const header, maxPath = 12, 4096
	hash := crypto.SHA1
	if format == gitobject.SHA256 {
		hash = crypto.SHA256
	}
	x := &Index{data: data, hash: hash}
	if len(data) < header+hash.Size() || string(data[:4]) != "DIRC" {
		return x, errDamaged
	}
	version, fixed := binary.BigEndian.Uint32(data[4:]), idOffset+hash.Size()+2
	if version < 2 || version > 4 {
		return x, fmt.Errorf("git's index has the unknown version %d", version)
	}
	rest, name, room := data[header:len(data)-hash.Size()], "", 16*len(data)
	for count := binary.BigEndian.Uint32(data[8:]); count > 0; count-- {
		if len(rest) < fixed+2 {
			return x, errDamaged
		}
		e, at, kept := Entry{raw: rest[:fixed]}, fixed, 0
		if e.flags()&extended != 0 {
			at += 2
		}
		if version == 4 { // only how the name differs from the one before
			drop := -1
			for more := true; more && at < len(rest) && drop < maxPath; at++ {
				drop, more = (drop+1)<<7|int(rest[at]&0x7f), rest[at]&0x80 != 0
			}
			kept = len(name) - max(drop, 0)
		}
		length := bytes.IndexByte(rest[at:], 0)
		if room -= kept; length < 0 || kept < 0 || room < 0 {
			return x, errDamaged
		}
		name = name[:kept] + string(rest[at:at+length])
		if at += length + 1; version != 4 {
			at = (at + 7) &^ 7
		}
		e.Path, rest = name, rest[min(at, len(rest)):]
		x.Entries = append(x.Entries, e)
	}
	for ; len(rest) >= 8; rest = rest[min(8+int64(binary.BigEndian.Uint32(rest[4:])), int64(len(rest))):] {
		if string(rest[:4]) == "link" {
			return x, errors.New("git's index is split in two files (core.splitIndex)")
		}
	}
	return x, nil
}

// Find returns the entry at path, or the sides of the conflict there.
func (x *Index) Find(path string) []Entry {
	first, _ := slices.BinarySearchFunc(x.Entries, path, func(e Entry, path string) int { return strings.Compare(e.Path, path) })
	end := first
	for end < len(x.Entries) && x.Entries[end].Path == path {
		end++
	}
	return x.Entries[first:end]
}

// Bytes returns the file with its edits and a new checksum.
func (x *Index) Bytes() []byte {
	h, end := x.hash.New(), len(x.data)-x.hash.Size()
	h.Write(x.data[:end])
	return h.Sum(x.data[:end])
}

func (e Entry) flags() uint16 { return binary.BigEndian.Uint16(e.raw[len(e.raw)-2:]) }

func (e Entry) id() []byte { return e.raw[idOffset : len(e.raw)-2] }

// Object returns what a commit would hold at e's path.
func (e Entry) Object() gitobject.Entry {
	return gitobject.Entry{Mode: gitobject.Mode(binary.BigEndian.Uint32(e.raw[modeOffset:])), ID: gitobject.ID(hex.EncodeToString(e.id()))}
}

// InConflict reports whether e is one side of a conflict.
func (e Entry) InConflict() bool { return e.flags()>>stageShift&3 != 0 }

// AssumedUnchanged reports whether git leaves the working file out of status, add and commit.
func (e Entry) AssumedUnchanged() bool { return e.flags()&assumeUnchanged != 0 }

// SetAssumedUnchanged does what "git update-index --assume-unchanged" does, or the reverse.
func (e Entry) SetAssumedUnchanged(on bool) {
	flags := e.flags() &^ assumeUnchanged
	if on {
		flags |= assumeUnchanged
	}
	binary.BigEndian.PutUint16(e.raw[len(e.raw)-2:], flags)
}

// SetObject points e at another object. Git must have dropped its cached trees for the path.
func (e Entry) SetObject(o gitobject.Entry) {
	binary.BigEndian.PutUint32(e.raw[modeOffset:], uint32(o.Mode))
	id, _ := hex.DecodeString(string(o.ID)) // an ID is hexadecimal
	copy(e.id(), id)
}

// Stat is what git remembers of a working file, to tell that it is unchanged without reading it.
type Stat struct {
	Changed, Modified       time.Time
	Device, Inode, UID, GID uint32
	Size                    uint32
}

// SetStat makes git take the file that s describes for e's content. With the zero Stat, git reads the file.
func (e Entry) SetStat(s Stat) {
	b := e.raw[:0]
	for _, field := range []uint32{
		uint32(s.Changed.Unix()), uint32(s.Changed.Nanosecond()), uint32(s.Modified.Unix()), uint32(s.Modified.Nanosecond()),
		s.Device, s.Inode, uint32(e.Object().Mode), s.UID, s.GID, s.Size,
	} {
		b = binary.BigEndian.AppendUint32(b, field)
	}
}

// IgnorePattern returns the line of an ignore file that fits the path of an entry.
func IgnorePattern(path string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?").Replace(path)
}
