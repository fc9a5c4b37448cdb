// Package proposal keeps the changes to protected files that a sandbox was not
// allowed to make, until the user accepts or drops them.
package proposal

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitindex"
	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

// MaxSize is the size of the largest file that is kept.
const MaxSize = 16 << 20

// A Proposal is what a sandbox would have put at Path. Both can hold any text.
type Proposal struct {
	Path string `json:"-"`
	history.Version
	// Why the path is protected.
	Why string
	// Base is the [Digest] of what stayed at Path.
	Base string
	// Checkout is the checkout that holds Path, if any.
	Checkout rules.Layout
	// CheckedOut is set if git wrote it, and so believes that the working tree has it.
	CheckedOut bool
}

// InHistory returns the repository and the path under which the user's history knows p's file.
func (p Proposal) InHistory(workspace string) (repository, rel string) {
	return cmp.Or(p.Checkout.Common, workspace), strings.TrimPrefix(p.Path, cmp.Or(p.Checkout.Top, workspace)+"/")
}

// Describe says in a few words what p would do, and where it comes from.
func (p Proposal) Describe() string {
	what := "change"
	if p.Kind == history.Absent {
		what = "deletion"
	} else if p.Base == Digest(history.Version{Kind: history.Absent}) {
		what = "new file"
	}
	switch {
	case p.HasConflicts():
		return "unresolved conflict that the file does not show; " + p.Why + "; accept it before you go on with the merge"
	case p.CheckedOut && what == "change":
		return "change that git checked out; " + p.Why + "; git overlooks your edits to the file while this is held"
	case p.CheckedOut:
		what += " that git checked out"
	}
	return what + "; " + p.Why
}

// Digest tells versions apart.
func Digest(v history.Version) string {
	sum := sha256.Sum256(append([]byte{byte(v.Kind)}, v.Content...))
	return hex.EncodeToString(sum[:])
}

// record is a Proposal as it is stored. JSON's strings would spoil a path that is not UTF-8.
type record struct {
	Proposal
	RawPath []byte
}

// A Store is the folder with one workspace's proposals. A path can have two: one
// that git checked out, and one that was written in any other way.
type Store string

func (s Store) file(p Proposal) string {
	sum := sha256.Sum256(fmt.Append(nil, p.CheckedOut, p.Path))
	return filepath.Join(string(s), hex.EncodeToString(sum[:16])+".json")
}

// List returns the proposals sorted by path, except those from a commit that git has since left.
func (s Store) List() (all []Proposal, err error) {
	entries, err := os.ReadDir(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	indexes := map[rules.Layout]*gitindex.Index{}
	for _, e := range entries {
		if filepath.Ext(e.Name()) != ".json" {
			continue
		}
		var r record
		file := filepath.Join(string(s), e.Name())
		data, err := safefile.Read(file, 2*MaxSize)
		if errors.Is(err, fs.ErrNotExist) {
			continue // another run has just withdrawn it
		} else if err == nil {
			err = json.Unmarshal(data, &r)
		}
		if err != nil {
			return all, fmt.Errorf("the proposal in %s cannot be read, so delete that file: %w", file, err)
		}
		if r.Path = string(r.RawPath); !r.CheckedOut || r.isInIndex(indexes) {
			all = append(all, r.Proposal)
		}
	}
	slices.SortFunc(all, func(a, b Proposal) int {
		if a.Path == b.Path && a.CheckedOut {
			return -1
		}
		return cmp.Or(strings.Compare(a.Path, b.Path), 1)
	})
	return all, nil
}

// Put stores p in place of any other of its kind at its path.
func (s Store) Put(p Proposal) error {
	data, err := json.Marshal(record{p, []byte(p.Path)})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return err
	}
	// Not flushed, since one checkout can make thousands.
	temp := s.file(p) + "." + rand.Text()
	if err := os.WriteFile(temp, data, 0o600); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return os.Rename(temp, s.file(p))
}

// Drop forgets p.
func (s Store) Drop(p Proposal) error {
	if err := os.Remove(s.file(p)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Use marks s as in use by a run, until release is called.
func (s Store) Use() (release func() error, err error) {
	lock := flock.New(string(s) + ".lock")
	return lock.Close, lock.RLock()
}

// Reserve keeps runs from changing s until release is called. It fails while a
// run uses s, whose command could swap a proposal that the user has just read.
func (s Store) Reserve() (release func() error, err error) {
	lock := flock.New(string(s) + ".lock")
	if free, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !free {
		return nil, errors.New("a run in this workspace is still going, and could change its proposals: end it first")
	}
	return lock.Close, nil
}
