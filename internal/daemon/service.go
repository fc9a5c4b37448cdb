package daemon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/store"
)

// Service is the policy of a server. Unlike one user's daemon, a server does not
// stop everybody's calls over a mistake in a file: it keeps the last good policy.
type Service struct {
	Dirs config.Dirs
	// Shared, if set, holds the entries of "cordon allow" that all replicas follow.
	Shared *store.Store
	// Report is told of each change of the policy, with the fault that refused it, if any.
	Report func(fault error)

	sharing sync.Mutex // keeps an old read of Shared from overtaking a newer one

	mu         sync.Mutex
	allowed    string // Shared's entries
	seen, good []config.File
	fault      error
	read       time.Time // zero until the files have been read
}

// SharedAllowedName stands for a shared store's entries where a file would be named.
const SharedAllowedName = "the store's allowed.yaml"

// Refresh reads the shared entries and the files, and reports why they are not in
// force. It must succeed once before a Guard uses s.
func (s *Service) Refresh(ctx context.Context) error {
	if s.Shared != nil {
		s.sharing.Lock()
		defer s.sharing.Unlock()
		allowed, err := s.Shared.Allowed(ctx)
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.allowed = allowed
		s.mu.Unlock()
	}
	s.files(0)
	return s.Fault()
}

// Fault reports why the policy in force is not the one in the files.
func (s *Service) Fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault
}

// A server reads its policy for every request, but with more than busyFrom in hand
// only once in busyPolicyAge: those reads would take a good part of its time.
const (
	busyFrom      = 8
	busyPolicyAge = 20 * time.Millisecond
)

// files returns the policy files as they were at most maxAge ago, or as they last were good.
func (s *Service) files(maxAge time.Duration) []config.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, loaded := time.Now(), !s.read.IsZero()
	if loaded && now.Sub(s.read) < maxAge {
		return s.good
	}
	s.read = now
	files, err := s.Dirs.Files("")
	if err == nil && s.allowed != "" {
		files = append(files, config.File{Path: SharedAllowedName, Content: s.allowed, Trusted: true})
	}
	if err != nil {
		files = []config.File{{Content: err.Error()}} // so that the same fault is reported once
	}
	if loaded && slices.Equal(files, s.seen) {
		return s.good
	}
	if err == nil {
		_, err = config.Build(files)
	}
	if err == nil {
		s.good = slices.Clip(files)
	}
	if loaded && s.Report != nil {
		s.Report(err)
	}
	s.seen, s.fault = files, err
	return s.good
}

func (s *Service) editAllowed(ctx context.Context, edit func(*config.Allowed) error) error {
	if s.Shared == nil {
		return s.Dirs.EditAllowed(edit)
	}
	if err := EditSharedAllowed(ctx, s.Shared, edit); err != nil {
		return err
	}
	s.Refresh(ctx) // if this fails, the next one brings the entry
	return nil
}

// EditSharedAllowed is config.Dirs.EditAllowed for the entries in a shared store.
func EditSharedAllowed(ctx context.Context, shared *store.Store, edit func(*config.Allowed) error) error {
	return shared.EditAllowed(ctx, func(old []byte) ([]byte, error) {
		a, err := config.ParseAllowed(SharedAllowedName, old)
		if err == nil {
			err = edit(&a)
		}
		if err != nil {
			return nil, err
		}
		return a.Encode(SharedAllowedName)
	})
}

// files reads the policy files that apply to a request of a session in workspace.
func (g *Guard) files(req Request, workspace string) ([]config.File, error) {
	if g.Service == nil {
		return g.Dirs.Files(workspace)
	}
	var maxAge time.Duration
	if g.deciding.Load() > busyFrom {
		maxAge = busyPolicyAge
	}
	files := g.Service.files(maxAge)
	if len(req.WorkspacePolicy) > config.MaxWorkspaceFile {
		return nil, fmt.Errorf("%s is larger than %d KiB", config.WorkspaceFileName, config.MaxWorkspaceFile>>10)
	}
	if len(req.WorkspacePolicy) > 0 {
		files = append(files, config.File{Path: config.WorkspaceFileName, Content: string(req.WorkspacePolicy)})
	}
	return files, nil
}

// onThisMachine reports whether the paths of a request mean this machine's files.
func (g *Guard) onThisMachine(req Request) bool {
	return g.Service == nil || req.Client == store.LocalClient
}
