package run

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
	"github.com/cordon/cordon/internal/contain/secrets/toolsecret"
)

// findSecrets starts the search below top, which goes on while the rest of the run gets ready.
func (p *plan) findSecrets(top string) error {
	if err := p.noteReach(top); err != nil {
		return err
	}
	s := &p.secrets
	s.Catalogue = secretfile.Catalogue{Workspace: p.Workspace, Hide: p.settings.Hide, Show: p.settings.Show}
	s.top, s.trees = top, append([]string{top}, slices.DeleteFunc(slices.Clone(p.broker.Roots()), func(root string) bool { return safefile.Within(root, top) })...)
	// The search reads a limited number of files. Keys found once are noted, or a command could
	// push them out of the next search by making many other files.
	note := p.Dirs.NoteFile("keys", top)
	noted, _ := os.ReadFile(note) // there is none until a key is found
	s.Suspects = strings.FieldsFunc(string(noted), func(r rune) bool { return r == 0 })
	s.search.Go(func() {
		defer func(start time.Time) { s.searchTime = time.Since(start) }(time.Now())
		committed := p.newCommitted(top)
		defer committed.close()
		if s.hidden, s.err = p.findHidden(committed); s.err == nil {
			s.reflogs, s.err = p.blankReflogs(time.Time{})
		}
		if keys := s.keys(); s.err == nil && !p.dryRun && !slices.Equal(distinct(keys, s.Suspects), s.Suspects) {
			s.err = safefile.Replace(note, []byte(strings.Join(distinct(keys, s.Suspects), "\x00")))
		}
	})
	return nil
}

func (s *secretFiles) keys() (paths []string) {
	for _, f := range s.hidden {
		if f.Kind == secretfile.Suspect {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// candidates returns the entries that may need hiding.
func (s *secretFiles) candidates() ([]secretfile.Found, error) {
	entries, err := s.inEachTree(s.Find)
	return append(entries, s.includedBy(entries)...), err
}

func (s *secretFiles) inEachTree(find func(tree string) ([]secretfile.Found, error)) (all []secretfile.Found, err error) {
	for _, tree := range s.trees {
		found, failure := find(tree)
		all, err = append(all, found...), errors.Join(err, failure)
	}
	return all, err
}

// findHidden returns what needs hiding, in the order of its paths.
func (p *plan) findHidden(committed *committed) ([]*hiddenFile, error) {
	s := &p.secrets
	entries, err := s.candidates()
	s.gitDirs = gitDirsOf(entries)
	found := map[string]*hiddenFile{}
	if err := errors.Join(err, s.resolve(found, entries)); err != nil {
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
	s.public = map[string][]byte{}
	for _, path := range harmless {
		if content := found[path].content; content != nil {
			s.public[path] = content
		}
		delete(found, path)
	}
	// A run may have linked a file while it held no secret yet.
	entries, err = s.inEachTree(func(tree string) ([]secretfile.Found, error) { return secretfile.FindNames(tree, secret) })
	copies, copiesErr := p.findGitCopies(committed, slices.SortedFunc(maps.Values(found), func(a, b *hiddenFile) int { return strings.Compare(a.Path, b.Path) }))
	for object := range copies {
		entries = append(entries, secretfile.Found{Path: object, Kind: secretfile.Whole})
	}
	entries = slices.DeleteFunc(entries, func(e secretfile.Found) bool { return found[e.Path] != nil })
	if err := errors.Join(err, copiesErr, s.resolve(found, entries)); err != nil {
		return nil, err
	}
	var hidden []*hiddenFile
	for _, path := range slices.Sorted(maps.Keys(found)) {
		if !liesIn(filepath.Dir(path), found) {
			found[path].copyOf = copies[path]
			hidden = append(hidden, found[path])
		}
	}
	return hidden, nil
}

// resolve adds to found what the entries lead to.
func (s *secretFiles) resolve(found map[string]*hiddenFile, entries []secretfile.Found) error {
	for _, entry := range entries {
		path, kind := safefile.Resolve(entry.Path), entry.Kind
		if !withinAny(path, s.trees) { // a link to somewhere else leads out of reach anyway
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
	if f.Kind == secretfile.Suspect && !secretfile.IsSecret(f.Path) && !slices.ContainsFunc(f.links, secretfile.IsSecret) {
		return false
	}
	content, err := safefile.ReadNoLink(f.Path, dotenv.MaxSize)
	if err != nil || f.Kind > secretfile.Whole {
		f.tracked = committed.tracks(f.Path)
		return true
	}
	public := [][]byte{f.known}
	if f.Kind == secretfile.Env {
		public = append(public, readExamples(f.Path, found)...)
	}
	if !f.holdsSecrets(content, public) || slices.Contains(committed.own(), digestOf(content)) {
		return false
	}
	if f.content = content; isInGitDir(f.Path) {
		return true
	}
	f.tracked, f.filters = committed.tracks(f.Path), committed.filters(f.Path)
	f.object = committed.objectFor(f.Path, content)
	versions := committed.versions(f.Path, content)
	for _, version := range versions {
		if bytes.Equal(version, content) || bytes.Equal(version, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))) {
			return false
		}
	}
	return len(versions) == 0 || f.holdsSecrets(content, append(public, versions...))
}

// holdsSecrets masks content, and reports whether it has a secret that none of the public versions has.
func (f *hiddenFile) holdsSecrets(content []byte, public [][]byte) bool {
	f.mask(content, public)
	return len(content) > 0 && (f.masked == nil || f.masked.HasSecrets())
}

// mask replaces the secrets of a file that has other work to do. What is not text stays hidden whole.
func (f *hiddenFile) mask(content []byte, public [][]byte) {
	switch f.Kind {
	case secretfile.Env:
		f.masked, _ = dotenv.Mask(f.Path, content, public...)
	case secretfile.Settings:
		f.settings, _ = toolsecret.Mask(f.Path, content, public...)
	case secretfile.GitConfig:
		f.settings, _ = toolsecret.MaskGit(f.Path, content, public...)
	}
	if f.settings != nil {
		f.masked = f.settings.Masked
	}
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
