package run

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// noteOldVersions finds the loose objects that have one of a secret file's secret lines. Git
// keeps a version that was staged or stashed for weeks, and nothing links it to the file.
// An object is read once, unless the secret files change.
func (p *plan) noteOldVersions(objects *gitobject.Repository, copies *gitCopies, committed *committed, secret []*hiddenFile) {
	owners := map[string]*hiddenFile{} // by line
	for _, f := range secret {
		if checkout, _ := committed.checkoutOf(f.Path); f.masked != nil && checkout != nil && checkout.Common == copies.commonDir {
			for _, line := range f.secretLines() {
				owners[line] = f
			}
		}
	}
	if len(owners) == 0 {
		return
	}
	note, began := p.Dirs.NoteFile("searched-objects", copies.commonDir), time.Now()
	var since time.Time
	var state []byte // not of the lines themselves, which could be guessed from it
	for _, f := range secret {
		state = fmt.Appendln(state, f.Path, f.info.ModTime().UnixNano())
	}
	noted, _ := os.ReadFile(note)
	if info, err := os.Stat(note); err == nil && string(noted) == digestOf(state) {
		since = info.ModTime().Add(-time.Minute)
	}
	paths, _ := filepath.Glob(filepath.Join(copies.commonDir, "objects", "??", "*"))
	for _, path := range paths {
		id, isObject := gitobject.ParseID(filepath.Base(filepath.Dir(path)) + filepath.Base(path))
		if info, err := os.Lstat(path); !isObject || err != nil || info.Size() > dotenv.MaxSize || info.ModTime().Before(since) {
			continue
		}
		for line := range strings.Lines(safefile.Text(readLooseBlob(path))) {
			if f := owners[strings.TrimSpace(line)]; f != nil {
				checkout, name := committed.checkoutOf(f.Path)
				copies.hideUnless(checkout.isCommitted(id) || wasCommitted(objects, checkout.GitDir, name, id), objects, id, gitCopy{File: f.Path, Name: name})
				break
			}
		}
	}
	if !p.dryRun && copies.save() == nil && safefile.Replace(note, []byte(digestOf(state))) == nil {
		_ = os.Chtimes(note, began, began) // or else the next search is only longer
	}
}

// secretLines returns the lines that masking changed, but for short ones, which any file may have.
func (f *hiddenFile) secretLines() (lines []string) {
	const shortest = 16
	shown := safefile.Text(f.masked.Content)
	for line := range strings.Lines(safefile.Text(f.content)) {
		if line = strings.TrimSpace(line); len(line) >= shortest && line[0] != '#' && !strings.Contains(shown, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
