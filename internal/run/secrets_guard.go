package run

import (
	"bytes"
	"compress/zlib"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// maxScanned is how much of a file is searched for placeholders.
const maxScanned = 64 << 20

// secretGuard tells the broker which changes to refuse: those to hidden files,
// and git's storing a placeholder.
//
// Git stores every file as an object before it changes the index, a ref or the
// working tree. So when the object is refused, any command fails with nothing
// applied, whatever the file is called, while status and diff go on working.
type secretGuard struct {
	tier sandbox.Tier

	mu      sync.Mutex
	files   map[string]bool
	folders []string // each ends in a slash
	// owners has the file that each placeholder is from.
	owners map[string]string
	// visible are the untracked files that the fallback tier leaves readable.
	visible []*hiddenFile
	// refused has the file that each object was refused for, and passed is the latest that was not.
	refused map[string]string
	passed  string
}

func newSecretGuard(hidden []*hiddenFile, tier sandbox.Tier) *secretGuard {
	g := &secretGuard{tier: tier, files: map[string]bool{}, owners: map[string]string{}, refused: map[string]string{}}
	for _, f := range hidden {
		// Where git sees the real file, it must be able to stash it and switch it.
		if tier == sandbox.Full || !f.tracked {
			g.add(f)
		}
	}
	return g
}

func (g *secretGuard) add(f *hiddenFile) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, path := range append([]string{f.Path}, f.links...) {
		g.files[path] = true
	}
	if f.info.IsDir() {
		g.folders = append(g.folders, f.Path+"/")
	}
	if g.tier == sandbox.Fallback && len(f.content) > 0 && !slices.ContainsFunc(g.visible, func(v *hiddenFile) bool { return bytes.Equal(v.content, f.content) }) {
		g.visible = append(g.visible, f)
	}
	if f.masked != nil && g.tier == sandbox.Full {
		for _, placeholder := range f.masked.Placeholders() {
			g.owners[placeholder] = f.Path
		}
	}
}

// remove lets f be changed. Its placeholders are still kept from git.
func (g *secretGuard) remove(f *hiddenFile) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, path := range append([]string{f.Path}, f.links...) {
		delete(g.files, path)
	}
	g.folders = slices.DeleteFunc(g.folders, func(folder string) bool { return folder == f.Path+"/" })
	g.visible = slices.DeleteFunc(g.visible, func(v *hiddenFile) bool { return v.Path == f.Path })
	maps.DeleteFunc(g.refused, func(_, source string) bool { return source == f.Path })
}

func (g *secretGuard) refuses(path string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.files[path] || slices.ContainsFunc(g.folders, func(folder string) bool { return strings.HasPrefix(path, folder) }) ||
		len(g.owners)+len(g.visible) > 0 && g.refusesObject(path)
}

// refusesObject reports whether path is the name that git is about to give to
// an object with a placeholder. Git has written it under another name beside it.
func (g *secretGuard) refusesObject(path string) bool {
	dir, rest := filepath.Split(path)
	if len(dir) < len("/ab/") || dir[len(dir)-len("/ab/")] != '/' {
		return false
	}
	id, ok := gitobject.ParseID(filepath.Base(dir) + rest)
	if !ok {
		return false
	}
	if g.refused[path] != "" || g.passed == path {
		return g.refused[path] != ""
	}
	// "git stash --all" would go on to remove the file, and stop half way.
	if i := slices.IndexFunc(g.visible, func(f *hiddenFile) bool { return id.Format().BlobID(f.content) == id }); i >= 0 {
		g.refused[path] = g.visible[i].Path
		return true
	} else if len(g.owners) == 0 {
		return false
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "tmp_obj_") {
			continue
		}
		blob := readLooseBlob(dir + entry.Name())
		// Another git may be storing another object beside it.
		if owner := g.ownerIn(blob); owner != "" && (len(blob) == maxScanned || id.Format().BlobID(blob) == id) {
			g.refused[path] = owner
			return true
		}
		g.passed = path
	}
	return false
}

// readLooseBlob returns the start of a file's content as git has stored it, or nil.
func readLooseBlob(path string) []byte {
	stored, _ := safefile.Head(path, maxScanned)
	object, err := zlib.NewReader(bytes.NewReader(stored))
	if err != nil {
		return nil
	}
	const longestHeader = 32
	data, _ := io.ReadAll(io.LimitReader(object, longestHeader+maxScanned))
	if header, content, _ := bytes.Cut(data, []byte{0}); bytes.HasPrefix(header, []byte("blob ")) {
		return content[:min(len(content), maxScanned)]
	}
	return nil
}

// ownerIn returns the file of the first placeholder in content, or "".
func (g *secretGuard) ownerIn(content []byte) string {
	for _, placeholder := range dotenv.FindPlaceholders(content) {
		if owner := g.owners[placeholder]; owner != "" {
			return owner
		}
	}
	return ""
}

// sourceOf returns the file that an object was refused for, and any other path as it is.
func (g *secretGuard) sourceOf(path string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if source := g.refused[path]; source != "" {
		return source
	}
	return path
}

// keptFromGit returns the files whose placeholders git tried to store.
func (g *secretGuard) keptFromGit() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return distinct(slices.Collect(maps.Values(g.refused)))
}

// passingPlaceholders wraps each clean filter so that it leaves a file with a placeholder as
// it is. Encrypted, as by git-crypt, the placeholder would get past the guard.
func passingPlaceholders(filters []gitSetting) (wrapped []gitSetting) {
	for _, f := range filters {
		wrapped = append(wrapped, gitSetting{f.key, "if grep -qsF -e " + dotenv.PlaceholderPrefix + " ./%f; then cat; else\n" + f.value + "\nfi"})
	}
	return wrapped
}
