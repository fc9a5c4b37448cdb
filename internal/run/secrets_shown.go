package run

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

// isShown reports whether the user has shown the file or folder at path since the start.
func (s *secretFiles) isShown(path string) bool {
	c := s.shown.Load()
	return c != nil && c.Shows(path)
}

// isUncovered is isShown, but for git's copies of those files too.
func (s *secretFiles) isUncovered(path string) bool {
	return s.shown.Load() != nil && (s.isShown(path) ||
		slices.ContainsFunc(s.hidden, func(f *hiddenFile) bool { return f.Path == path && f.copyOf != "" && s.isShown(f.copyOf) }))
}

// showSecrets uncovers the hidden files that patterns show, and hides those again that they no longer do.
// Only one goroutine may call it at a time.
func (p *plan) showSecrets(patterns []string, process *sandbox.Process, late *lateSecrets) map[grant.Grant]error {
	s, failures := &p.secrets, map[grant.Grant]error{}
	if patterns = added(s.Show, patterns); len(patterns) == 0 && s.shown.Load() == nil {
		return nil
	}
	s.shown.Store(&secretfile.Catalogue{Workspace: s.Workspace, Show: patterns})
	for _, f := range slices.Concat(s.hidden, late.files()) {
		switch _, was := s.uncovered.Load(f); {
		case s.isUncovered(f.Path) && !was:
			if err := process.Uncover(f.Path); err != nil && !errors.Is(err, errors.ErrUnsupported) {
				failures[grant.Shown(s.rel(f.Path))] = fmt.Errorf("uncover it: %w", err)
				continue
			}
			s.uncovered.Store(f, true)
			s.configs.Delete(f.Path)
			s.guard.Load().remove(f)
		case !s.isUncovered(f.Path) && was:
			s.uncovered.Delete(f)
			s.guard.Load().add(f)
			if late != nil && f.info.IsDir() {
				_ = late.cover(f) // without a mount, the broker still refuses its files
			} else if late != nil {
				p.broker.Inspect(f.Path)
			}
		}
	}
	return failures
}

// whyHidden says why showing one path would leave it hidden, if it would.
func (p *plan) whyHidden(pattern string) error {
	path := filepath.Join(p.Workspace, strings.TrimPrefix(pattern, "/"))
	if real := safefile.Resolve(path); real != path {
		return fmt.Errorf("it leads through a link: if you mean %s, name that", real)
	}
	for _, f := range p.secrets.hidden {
		if f.Path != path && safefile.Within(path, f.Path) && !p.secrets.isShown(f.Path) {
			return fmt.Errorf("it lies in the hidden folder %s, which can only be shown whole", p.secrets.rel(f.Path))
		}
	}
	return nil
}
