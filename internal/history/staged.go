package history

import (
	"fmt"
	"path/filepath"

	"github.com/cordon/cordon/internal/gitobject"
	"github.com/cordon/cordon/internal/safefile"
)

func stagedKey(rel string, e gitobject.Entry) gitobject.ID {
	return gitobject.ID(digest(rel, fmt.Sprint(e.Mode), string(e.ID)))
}

// statIndexes returns how each checkout's index stands, by its git folder.
func (r *repository) statIndexes() map[string]fileStat {
	dirs, _ := r.objects.GitDirs() // a snapshot fails on the same error
	stats := map[string]fileStat{}
	for _, dir := range append(dirs, r.gitDir) {
		stats[dir] = statOf(filepath.Join(dir, "index"))
	}
	return stats
}

// stagedSince returns the keys of what is staged in the indexes that have
// changed. The user's next commit takes that in without a look at the working
// tree, so what does stand there is left out.
func (r *repository) stagedSince(before map[string]fileStat) (keys []gitobject.ID) {
	var refs map[string]gitobject.Ref
	for dir, now := range r.statIndexes() {
		if now == before[dir] {
			continue
		}
		if refs == nil {
			refs, _ = r.objects.Refs()
		}
		head, _ := r.objects.Head(dir)
		changes, _ := r.objects.Staged(dir, resolve(refs, head)) // an index that git cannot read, it cannot commit
		for rel, e := range changes {
			if e.Mode != 0 && !standsAt(topOf(dir), rel, e) {
				keys = append(keys, stagedKey(rel, e))
			}
		}
	}
	return keys
}

func standsAt(top, rel string, e gitobject.Entry) bool {
	if top == "" || e.Mode != gitobject.File || !filepath.IsLocal(rel) {
		return false
	}
	path := filepath.Join(top, rel)
	if safefile.Resolve(path) != path {
		return false
	}
	content, err := safefile.ReadNoLink(path, 1<<20)
	return err == nil && e.ID.Format().BlobID(content) == e.ID
}
