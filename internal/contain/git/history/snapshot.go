package history

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

const tracking = "refs/remotes/origin/"

// snapshot is a repository's tips at one moment.
type snapshot struct {
	// tips holds the refs by their names, and other tips under names with a
	// space, which no ref has.
	tips      map[string]gitobject.ID
	checkouts map[string]checkout // by git folder
	url       string              // origin's
	origin
}

// origin is what decides which tracking ref stands for origin's default branch.
type origin struct {
	URL, Refspecs string // digests, since a URL may hold a password
	Head          string
}

// The prefixes of the tips that are not refs.
const (
	headTip  = "head "
	stashTip = "stash "
	// An indirect tip is never the user's, but their next commit may build on it.
	indirectTip = "indirect "
)

// isLocal reports whether a tip counts as the user's if they moved it.
func isLocal(name string) bool {
	return strings.HasPrefix(name, "refs/heads/") || name == "refs/stash" || strings.HasPrefix(name, headTip) || strings.HasPrefix(name, stashTip)
}

func takeSnapshot(repo *gitobject.Repository) (snapshot, error) {
	refs, refsErr := repo.Refs()
	stashes, stashErr := repo.Stashes()
	gitDirs, dirsErr := repo.GitDirs()
	errs := []error{refsErr, stashErr, dirsErr}
	s := snapshot{tips: make(map[string]gitobject.ID, len(refs)), checkouts: map[string]checkout{}}
	indirect := func(id gitobject.ID) {
		if id != "" {
			s.tips[indirectTip+string(id)] = id
		}
	}
	for name, ref := range refs {
		if ref.ID != "" {
			s.tips[name] = ref.ID
		} else if isLocal(name) {
			indirect(resolve(refs, ref))
		}
	}
	for _, id := range stashes {
		s.tips[stashTip+string(id)] = id
	}
	for _, dir := range gitDirs {
		head, headErr := repo.Head(dir)
		merging, mergeErr := gitobject.MergeHeads(dir)
		errs = append(errs, headErr, mergeErr)
		s.checkouts[dir] = checkout{resolve(refs, head), statOf(filepath.Join(dir, "index"))}
		if head.ID != "" {
			s.tips[headTip+string(head.ID)] = head.ID
		} else if !isLocal(head.Target) {
			indirect(resolve(refs, head))
		}
		for _, id := range merging {
			indirect(id)
		}
	}
	s.readOrigin(repo)
	s.Head = refs[tracking+"HEAD"].Target
	return s, errors.Join(errs...)
}

func resolve(refs map[string]gitobject.Ref, ref gitobject.Ref) gitobject.ID {
	const maxDepth = 5 // as in git
	for i := 0; i < maxDepth && ref.Target != ""; i++ {
		ref = refs[ref.Target]
	}
	return ref.ID
}

func (s *snapshot) readOrigin(repo *gitobject.Repository) {
	var refspecs []string
	for _, e := range repo.Config() {
		switch _, to, _ := strings.Cut(e.Value, ":"); {
		case e.Key() == "remote.origin.url" && s.url == "":
			s.url = e.Value
		case e.Section != "remote" || e.Name != "fetch":
		case e.Subsection == "origin", strings.Contains(e.Subsection, "/"), !strings.HasPrefix(to, "refs/remotes/"+e.Subsection+"/"):
			refspecs = append(refspecs, e.Subsection, e.Value) // it may write origin's tracking refs
		}
	}
	s.URL, s.Refspecs = digest(s.url), digest(refspecs...)
}

// defaultBranch returns the name of the tracking ref, given origin/HEAD as the user set it.
func (s snapshot) defaultBranch(head string) string {
	switch {
	case strings.HasPrefix(head, tracking):
		return head
	case s.tips[tracking+"main"] != "":
		return tracking + "main"
	}
	return tracking + "master"
}

// moved returns the tips that differ from before, among those whose names fit.
func (s snapshot) moved(before map[string]gitobject.ID, fits func(name string) bool) []gitobject.ID {
	ids := map[gitobject.ID]bool{}
	for name, id := range s.tips {
		if before[name] != id && fits(name) {
			ids[id] = true
		}
	}
	return slices.Sorted(maps.Keys(ids))
}

// ancestors returns tips and their nearest ancestors, short of the known commits.
func ancestors(repo *gitobject.Repository, tips []gitobject.ID, known map[string]gitobject.ID) []gitobject.ID {
	const maxDepth, maxAdded = 32, 4096
	seen := map[gitobject.ID]bool{}
	for _, id := range known {
		seen[id] = true
	}
	level := slices.DeleteFunc(slices.Clone(tips), func(id gitobject.ID) bool { return seen[id] })
	all, failures := slices.Clone(tips), 0
	for depth := 0; depth < maxDepth; depth++ {
		var next []gitobject.ID
		for _, id := range level {
			if len(all) >= len(tips)+maxAdded || failures > 1 {
				return all
			}
			c, err := repo.Commit(id)
			if err != nil && !errors.Is(err, gitobject.ErrMissing) {
				failures++ // each may cost a timeout
			}
			for _, parent := range c.Parents {
				if !seen[parent] {
					seen[parent], next, all = true, append(next, parent), append(all, parent)
				}
			}
		}
		level = next
	}
	return all
}

// topOf returns the main checkout of a repository that has the usual layout, or "".
func topOf(gitDir string) string {
	if filepath.Base(gitDir) != ".git" {
		return ""
	}
	return filepath.Dir(gitDir)
}
