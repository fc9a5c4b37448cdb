package guard

import (
	"context"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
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
	loaded     bool
}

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
	s.files()
	return s.Fault()
}

// Fault reports why the policy in force is not the one in the files.
func (s *Service) Fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault
}

// files returns the policy files as they are now or, if they are broken, as they last were good.
func (s *Service) files() []config.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded := s.loaded
	s.loaded = true
	files, err := s.Dirs.Files("")
	if err == nil && s.allowed != "" {
		files = append(files, SharedAllowedFile(s.allowed))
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
