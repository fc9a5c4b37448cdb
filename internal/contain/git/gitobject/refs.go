package gitobject

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

const (
	maxRefSize  = 4 << 10
	maxListSize = 256 << 20
)

// A Ref names an object or, if it is symbolic, another ref. The zero Ref names nothing.
type Ref struct {
	ID     ID
	Target string
}

// Refs returns the shared refs by their full names, such as "refs/heads/main".
// It leaves out those that git would call broken.
func (r *Repository) Refs() (map[string]Ref, error) {
	if r.usesReftable() {
		return r.reftableRefs()
	}
	refs := map[string]Ref{}
	// Loose refs come first: "git pack-refs" removes one only after it has packed it.
	err := filepath.WalkDir(filepath.Join(r.dir, "refs")+string(filepath.Separator), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || strings.HasSuffix(path, ".lock") {
			return ignoreAbsent(err)
		}
		if !d.Type().IsRegular() { // a link would let one ref pass for another
			return fmt.Errorf("%s is not a regular file", path)
		}
		ref, err := readRef(path)
		if name, _ := filepath.Rel(r.dir, path); ref != (Ref{}) {
			refs[filepath.ToSlash(name)] = ref
		}
		return err
	})
	packed, packedErr := safefile.Read(filepath.Join(r.dir, "packed-refs"), maxListSize)
	for line := range strings.Lines(string(packed)) {
		hash, name, _ := strings.Cut(strings.TrimRight(line, "\n"), " ")
		if id, ok := ParseID(strings.ToLower(hash)); ok && refs[name] == (Ref{}) {
			refs[name] = Ref{ID: id}
		}
	}
	return refs, errors.Join(err, ignoreAbsent(packedErr))
}

// Head returns HEAD of the checkout whose own git folder is gitDir.
func (r *Repository) Head(gitDir string) (Ref, error) {
	if r.usesReftable() {
		return r.reftableHead(gitDir)
	}
	return readRef(filepath.Join(gitDir, "HEAD"))
}

// GitDirs returns the git folder of each checkout, the main one first.
func (r *Repository) GitDirs() ([]string, error) {
	dirs := []string{r.dir}
	entries, err := os.ReadDir(filepath.Join(r.dir, "worktrees"))
	for _, e := range entries {
		if e.IsDir() {
			dirs = append(dirs, filepath.Join(r.dir, "worktrees", e.Name()))
		}
	}
	return dirs, ignoreAbsent(err)
}

// Stashes returns the commit of each stash entry, newest first.
func (r *Repository) Stashes() ([]ID, error) {
	if r.usesReftable() {
		return r.reftableStashes()
	}
	log, err := safefile.ReadNoLink(filepath.Join(r.dir, "logs", "refs", "stash"), maxListSize)
	var ids []ID
	for line := range bytes.Lines(log) {
		if fields := bytes.SplitN(line, []byte{' '}, 3); len(fields) == 3 {
			if id, ok := ParseID(strings.ToLower(string(fields[1]))); ok {
				ids = append(ids, id)
			}
		}
	}
	slices.Reverse(ids)
	return ids, ignoreAbsent(err)
}

// MergeHeads returns the further parents that a checkout's next commit will have.
func MergeHeads(gitDir string) ([]ID, error) {
	list, err := safefile.Read(filepath.Join(gitDir, "MERGE_HEAD"), 1<<20)
	return parseIDs(string(list)), ignoreAbsent(err)
}

func parseIDs(list string) (ids []ID) {
	for line := range strings.Lines(list) {
		if id := parseRef(line).ID; id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// AdvertisedHead returns HEAD from the start of a server's answer to
// "info/refs?service=git-upload-pack", where it comes first if it exists.
func AdvertisedHead(answer []byte) (ID, error) {
	const lengthSize = 4
	first, isSmart := strings.CutPrefix(string(answer), "001e# service=git-upload-pack\n0000")
	hash, _, isHead := strings.Cut(first[min(len(first), lengthSize):], " HEAD\x00")
	if id, ok := ParseID(hash); ok && isSmart && isHead {
		return id, nil
	}
	return "", ErrMalformed
}

func readRef(path string) (Ref, error) {
	content, err := safefile.Head(path, maxRefSize)
	return parseRef(string(content)), ignoreAbsent(err)
}

// parseRef is as lenient as git, which takes either case and ignores what follows a space.
func parseRef(content string) Ref {
	if target, ok := strings.CutPrefix(content, "ref:"); ok {
		return Ref{Target: strings.TrimSpace(target)}
	}
	if end := strings.IndexAny(content, " \t\r\n\x00"); end >= 0 {
		content = content[:end]
	}
	id, _ := ParseID(strings.ToLower(content))
	return Ref{ID: id}
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
