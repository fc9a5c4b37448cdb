package gitobject

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Staged returns the entries in which a checkout's index differs from a commit, which is "" before the
// first. A deleted path has the zero Entry. Like a ref, the index can be forged.
func (r *Repository) Staged(gitDir string, commit ID) (map[string]Entry, error) {
	entries, err := os.ReadDir(gitDir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, e := range entries {
		if e.Name() == "index" || strings.HasPrefix(e.Name(), "sharedindex.") {
			files = append(files, filepath.Join(gitDir, e.Name()))
		}
	}
	base := cmp.Or(commit, r.Format().Sum(Object{Type: "tree"}))
	list, err := r.runGit("", files, "diff-index", "--cached", "-z", "--no-abbrev", string(base), "--")
	staged := map[string]Entry{}
	for list != "" {
		var change, path string
		change, list, _ = strings.Cut(list, "\x00")
		path, list, _ = strings.Cut(list, "\x00")
		fields := strings.Fields(change) // both modes, both ids and a letter
		if len(fields) != 5 {
			return nil, ErrMalformed
		}
		mode, _ := parseMode(fields[1])
		id, _ := ParseID(fields[3])
		staged[path] = Entry{mode, id}
	}
	return staged, err
}
