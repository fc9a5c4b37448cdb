package run

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// lateSecrets hides the secret files that the user makes or saves during a run.
type lateSecrets struct {
	*plan
	process atomic.Pointer[sandbox.Process]
	// kinds has what the latest search found, also under names that tell nothing.
	kinds atomic.Pointer[map[string]secretfile.Kind]

	mu     sync.Mutex
	hidden []*hiddenFile
}

// watchForSecrets must come before the sandbox starts.
func (p *plan) watchForSecrets(tier sandbox.Tier) *lateSecrets {
	if tier == sandbox.Fallback && p.settings.AcceptVisibleSecrets {
		p.broker.FilterSecrets(files.SecretFilter{})
		return nil
	}
	l, kinds := &lateSecrets{plan: p}, map[string]secretfile.Kind{}
	for _, f := range p.secrets.hidden {
		l.expect(f, kinds)
	}
	l.kinds.Store(&kinds)
	p.broker.FilterSecrets(files.SecretFilter{MayBeSecret: func(path string) bool { return l.kindOf(path) != secretfile.Ordinary }, Hide: l.hide})
	return l
}

// expect adds a hidden file to kinds, with the object that git makes of it if the user stages or stashes it.
func (l *lateSecrets) expect(f *hiddenFile, kinds map[string]secretfile.Kind) {
	if kinds[f.Path] = f.Kind; f.object != "" {
		kinds[f.object] = secretfile.Whole
	}
}

func (l *lateSecrets) kindOf(path string) secretfile.Kind {
	s := &l.secrets
	kind := max((*l.kinds.Load())[path], s.KindOf(path))
	if (kind != secretfile.Ordinary || len(s.Hide) > 0) && s.isUncovered(path) {
		return secretfile.Ordinary
	}
	for dir := filepath.Dir(path); len(s.Hide) > 0 && len(dir) > len(s.Workspace); dir = filepath.Dir(dir) {
		if s.KindOf(dir) == secretfile.Chosen && !s.isShown(dir) {
			return secretfile.Chosen
		}
	}
	return kind
}

// hide judges the file at path, whose values in known are no secrets, and covers it if it can.
func (l *lateSecrets) hide(path string, known []byte) bool {
	info, err := os.Stat(path)
	if err != nil {
		return true // for now
	}
	if public := l.secrets.public[path]; public != nil { // the index may have lost it since, as in "git rm --cached"
		if content, _ := safefile.ReadNoLink(path, dotenv.MaxSize); bytes.Equal(content, public) {
			return false
		}
	}
	f := &hiddenFile{Found: secretfile.Found{Path: path, Kind: l.kindOf(path)}, info: info, known: known}
	committed := l.newCommitted(l.secrets.top)
	defer committed.close()
	if l.secrets.configs.Delete(path); !f.judge(committed, map[string]*hiddenFile{path: f}) {
		return false
	}
	l.secrets.guard.Load().add(f)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hidden = append(slices.DeleteFunc(l.hidden, func(other *hiddenFile) bool { return other.Path == path }), f)
	_ = l.cover(f) // the broker then refuses to open it
	return true
}

func (l *lateSecrets) cover(f *hiddenFile) error {
	process := l.process.Load()
	if process == nil || l.secrets.guard.Load().tier != sandbox.Full {
		return errors.ErrUnsupported
	}
	dir, err := os.MkdirTemp(l.shelf, "hidden-")
	if err != nil {
		return err
	}
	standIn := filepath.Join(dir, "file")
	if f.masked != nil || f.info.IsDir() {
		err = f.writeSubstitute(standIn)
	} else {
		err = os.WriteFile(standIn, nil, 0)
	}
	if err == nil {
		err = process.Cover(f.Path, standIn)
	}
	if err == nil {
		l.secrets.noteCover(f, standIn)
	}
	return err
}

// watch searches the workspace again and again, in a hundredth of the time, until stop is called.
func (l *lateSecrets) watch(process *sandbox.Process) (stop func()) {
	if l == nil {
		return func() {}
	}
	l.process.Store(process)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		for pause, since := l.secrets.searchTime, time.Now().Add(-time.Minute); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(max(100*pause, 500*time.Millisecond)):
			}
			start := time.Now()
			paths := l.search()
			_, _ = l.blankReflogs(since) // the next start reports what fails
			pause, since = time.Since(start), start.Add(-time.Second)
			for _, path := range paths {
				l.broker.Inspect(path)
			}
		}
	}()
	return func() {
		cancel()
		l.broker.FilterSecrets(files.SecretFilter{})
	}
}

// search returns the files that may be secret now. What it cannot reach, the next search may.
func (l *lateSecrets) search() (paths []string) {
	s, found, kinds := &l.secrets, map[string]*hiddenFile{}, map[string]secretfile.Kind{}
	entries, _ := s.candidates()
	_ = s.resolve(found, entries)
	for _, f := range slices.Concat(s.hidden, l.files()) {
		l.expect(f, kinds)
	}
	for path, f := range found {
		if f.info.Mode().IsRegular() && (s.KindOf(path) != secretfile.Ordinary || !l.broker.Touched(path)) {
			kinds[path], paths = f.Kind, append(paths, path)
		}
	}
	l.kinds.Store(&kinds)
	return paths
}

// files returns the latest version of each file that was hidden during the run.
func (l *lateSecrets) files() []*hiddenFile {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.hidden)
}
