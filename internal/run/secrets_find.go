package run

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/dotenv"
	"github.com/cordon/cordon/internal/safefile"
	"github.com/cordon/cordon/internal/secretfile"
)

// findSecrets starts the search below top, which goes on while the rest of the run gets ready.
func (p *plan) findSecrets(top string) error {
	if err := p.noteReach(top); err != nil {
		return err
	}
	s := &p.secrets
	s.Catalogue = secretfile.Catalogue{Workspace: p.Workspace, Hide: p.settings.Hide, Show: p.settings.Show}
	s.top = top
	s.search.Go(func() {
		defer func(start time.Time) { s.searchTime = time.Since(start) }(time.Now())
		committed := p.newCommitted(top)
		defer committed.close()
		s.hidden, s.err = s.find(top, committed)
	})
	return nil
}

// find returns what needs hiding, in the order of its paths.
func (s *secretFiles) find(top string, committed *committed) ([]*hiddenFile, error) {
	entries, err := s.Find(top)
	found := map[string]*hiddenFile{}
	if err := errors.Join(err, s.resolve(found, entries, top)); err != nil {
		return nil, err
	}
	var secret []fs.FileInfo
	var harmless []string
	for path, f := range found {
		if f.judge(committed, found) {
			secret = append(secret, f.info)
		} else {
			harmless = append(harmless, path)
		}
	}
	for _, path := range harmless {
		delete(found, path)
	}
	// A run may have linked a file while it held no secret yet.
	entries, err = secretfile.FindNames(top, secret)
	entries = slices.DeleteFunc(entries, func(e secretfile.Found) bool { return found[e.Path] != nil })
	if err := errors.Join(err, s.resolve(found, entries, top)); err != nil {
		return nil, err
	}
	var hidden []*hiddenFile
	for _, path := range slices.Sorted(maps.Keys(found)) {
		if !liesIn(filepath.Dir(path), found) {
			hidden = append(hidden, found[path])
		}
	}
	return hidden, nil
}

// resolve adds to found what the entries lead to.
func (s *secretFiles) resolve(found map[string]*hiddenFile, entries []secretfile.Found, top string) error {
	for _, entry := range entries {
		path, kind := safefile.Resolve(entry.Path), entry.Kind
		if !safefile.Within(path, top) { // a link to somewhere else leads out of reach anyway
			continue
		}
		info, err := os.Stat(path)
		// What cannot even be found cannot be covered, so the closed folder above it is.
		for ; errors.Is(err, fs.ErrPermission); info, err = os.Stat(path) {
			path, kind = filepath.Dir(path), secretfile.Unsearched
		}
		switch {
		case kind == secretfile.Unsearched && safefile.Within(s.Workspace, path):
			return &fs.PathError{Op: "search", Path: path, Err: fs.ErrPermission}
		case err != nil, info.IsDir() && kind != secretfile.Unsearched && path != entry.Path:
			continue
		}
		if found[path] == nil {
			found[path] = &hiddenFile{Found: secretfile.Found{Path: path}, info: info}
		}
		// A link that an earlier run made must not lower what the file's own name hides.
		f := found[path]
		if f.Kind = max(f.Kind, kind); path != entry.Path {
			f.links = append(f.links, entry.Path)
		}
	}
	return nil
}

func liesIn(path string, found map[string]*hiddenFile) bool {
	for ; found[path] == nil; path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return false
		}
	}
	return true
}

// judge settles what f reads as, and reports whether it needs hiding at all.
func (f *hiddenFile) judge(committed *committed, found map[string]*hiddenFile) bool {
	content, err := safefile.ReadNoLink(f.Path, dotenv.MaxSize)
	if err != nil || f.Kind > secretfile.Whole {
		f.tracked = committed.tracks(f.Path)
		return true
	}
	public := append(readExamples(f.Path, found), f.known)
	needsHiding := func() bool {
		if f.Kind == secretfile.Env {
			f.masked, _ = dotenv.Mask(f.Path, content, public...) // what is not text is hidden whole
		}
		return len(content) > 0 && (f.masked == nil || f.masked.HasSecrets())
	}
	if !needsHiding() {
		return false
	}
	f.content, f.tracked, f.filters = content, committed.tracks(f.Path), committed.filters(f.Path)
	versions := committed.versions(f.Path, content)
	for _, version := range versions {
		if bytes.Equal(version, content) || bytes.Equal(version, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))) {
			return false
		}
	}
	public = append(public, versions...)
	return len(versions) == 0 || needsHiding()
}

// readExamples returns the examples beside a file, but for any that is another name of a secret file.
func readExamples(path string, found map[string]*hiddenFile) (examples [][]byte) {
	for _, example := range secretfile.Examples(path) {
		info, err := os.Lstat(example)
		if err != nil || slices.ContainsFunc(slices.Collect(maps.Values(found)), func(f *hiddenFile) bool { return os.SameFile(f.info, info) }) {
			continue
		}
		if content, err := safefile.ReadNoLink(example, dotenv.MaxSize); err == nil {
			examples = append(examples, content)
		}
	}
	return examples
}
