package run

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// restoreSecrets runs once the command has ended, before the summary. It puts
// real values into copies of masked files, and names every other file in which
// the command left a placeholder.
func (p *plan) restoreSecrets(late []*hiddenFile) {
	s, g := &p.secrets, p.secrets.guard.Load()
	say := func(format string, paths []string) {
		if len(paths) > 0 {
			p.remark(format, s.list(paths))
		}
	}
	say("hidden from when it appeared or changed during the run: %s", mapped(late, func(f *hiddenFile) string { return f.Path }))
	if g == nil || len(g.owners) == 0 {
		return
	}
	say("git was kept from storing placeholders in place of the secret values of %s: leave that file and its copies out, "+
		"or add or stash them outside", g.keptFromGit())

	var masked []*dotenv.Masked
	var stale, restored, left []string
	candidates := p.broker.Written()
	for _, f := range slices.Concat(late, s.hidden) {
		if f.masked == nil {
			continue
		}
		masked = append(masked, f.masked)
		if slices.ContainsFunc(late, func(newer *hiddenFile) bool { return newer != f && newer.Path == f.Path }) {
			continue
		} else if now, _ := safefile.ReadNoLink(f.Path, dotenv.MaxSize); !bytes.Equal(now, f.content) {
			if s.isShown(f.Path) {
				continue
			}
			stale = append(stale, f.Path)
		} else if f.hasLeftovers() && !p.Profile.ReadOnly {
			candidates = append(candidates, f.Path)
		}
	}
	restored, left = p.restoreSubmoduleLogins()
	committed := p.newCommitted(p.Workspace)
	defer committed.close()
	for _, path := range distinct(candidates) {
		holdsPlaceholder := func() bool {
			content, _ := safefile.Head(path, maxScanned)
			return g.ownerIn(content) != ""
		}
		if !holdsPlaceholder() {
			continue
		}
		// Without its dot, as in public/app.env, the file might be served or shipped.
		if s.KindOf(path) == secretfile.Env && filepath.Base(path)[0] == '.' && !committed.tracks(path) && !p.anotherRunReaches(path) {
			changed, err := secretfile.Rewrite(path, dotenv.MaxSize, func(content []byte) []byte { return dotenv.Restore(content, masked) })
			if err != nil {
				p.remark("putting the real values into %s: %v", s.rel(path), err)
			} else if changed {
				restored = append(restored, path)
			}
		}
		if holdsPlaceholder() {
			left = append(left, path)
		}
	}
	say("%s changed during the run, and the command did not see the change", stale)
	say("the real values now stand in place of the placeholders in %s", restored)
	say("placeholders stand in place of secret values in %s: make that again outside before you use it", left)
}

// hasLeftovers reports whether the real file holds a placeholder, as after a run that was killed.
func (f *hiddenFile) hasLeftovers() bool { return len(dotenv.FindPlaceholders(f.content)) > 0 }

// reachFile, in a run's scratch folder, lists the trees that its command can read.
const reachFile = "reach"

func (p *plan) noteReach(top string) error {
	if p.dryRun {
		return nil
	}
	trees := slices.Concat([]string{top}, p.settings.Read, p.settings.Write)
	if granted := p.granted.Load(); granted != nil {
		trees = slices.Concat(trees, granted.read, granted.write)
	}
	return safefile.Replace(filepath.Join(p.scratch, reachFile), []byte(strings.Join(trees, "\x00")))
}

type grantedPaths struct{ read, write []string }

// noteGranted must come before the command gets a path. One that is taken back stays noted,
// since what the command did there remains.
func (p *plan) noteGranted(read, write []string) error {
	before := p.granted.Load()
	old := cmp.Or(before, &grantedPaths{distinct(p.settings.Read), distinct(p.settings.Write)})
	now := &grantedPaths{distinct(old.read, read), distinct(old.write, write)}
	if len(now.read) == len(old.read) && len(now.write) == len(old.write) {
		return nil
	}
	p.granted.Store(now)
	err := p.noteReach(p.secrets.top)
	if err != nil {
		p.granted.Store(before)
	}
	return err
}

// anotherRunReaches reports whether a command that is still running may be able
// to read path. Its run hides only what was there when it started.
func (p *plan) anotherRunReaches(path string) bool {
	notes, err := os.ReadDir(p.scratchNotes())
	return err != nil || slices.ContainsFunc(notes, func(entry os.DirEntry) bool {
		note := filepath.Join(p.scratchNotes(), entry.Name())
		removeIfAbandoned(note)
		// A run that has not written these yet has not searched yet, and will find the file.
		scratch, _ := os.ReadFile(note)
		if len(scratch) == 0 || string(scratch) == p.scratch {
			return false
		}
		trees, _ := os.ReadFile(filepath.Join(string(scratch), reachFile))
		return slices.ContainsFunc(strings.Split(string(trees), "\x00"), func(tree string) bool { return safefile.Within(path, tree) })
	})
}
