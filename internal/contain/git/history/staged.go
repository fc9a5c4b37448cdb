package history

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

func stagedKey(rel string, e gitobject.Entry) gitobject.ID {
	return gitobject.ID(digest(rel, fmt.Sprint(e.Mode), string(e.ID)))
}

// checkout is the state of a checkout's HEAD and index.
type checkout struct {
	head  gitobject.ID
	index fileStat
}

// stagedBetween returns the keys of the versions that a run has put in an index and not in the working
// tree. The user's next commit, amend or squash would include them unnoticed.
func (r *repository) stagedBetween(before, after map[string]checkout) (keys []gitobject.ID) {
	const few = 256
	for dir, now := range after {
		if now.index == before[dir].index {
			continue
		}
		changes, err := r.objects.Staged(dir, before[dir].head)
		if err != nil {
			changes, _ = r.objects.Staged(dir, "") // if this fails too, git cannot commit the index either
		}
		for rel, e := range changes {
			matters := len(changes) <= few || r.h.options.Protects == nil || r.h.options.Protects(rel)
			if matters && e.Mode != 0 && !inWorkingTree(topOf(dir), rel, e) {
				keys = append(keys, stagedKey(rel, e))
			}
		}
	}
	return keys
}

func inWorkingTree(top, rel string, e gitobject.Entry) bool {
	if top == "" || !filepath.IsLocal(rel) {
		return false
	}
	path := filepath.Join(top, rel)
	if safefile.Resolve(path) != path {
		return false
	}
	content, err := safefile.ReadNoLink(path, 1<<20)
	info, statErr := os.Lstat(path)
	return err == nil && statErr == nil && (info.Mode()&0o100 != 0) == (e.Mode == gitobject.Executable) &&
		e.Mode != gitobject.Symlink && e.ID.Format().BlobID(content) == e.ID
}
