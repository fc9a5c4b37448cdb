package run

import (
	"path/filepath"

	"github.com/cordon/cordon/internal/guard"
)

// joinRuns lets the user's grants reach this run, until leave is called.
func (s *supervisor) joinRuns() (leave func() error, _ error) {
	run := guard.Run{ID: s.Dirs.Run, Workspace: s.Workspace, Program: filepath.Base(s.Args[0])}
	if s.Profile.Unattended {
		run.Unattended = s.Profile.Name
	}
	return guard.Grants{Dirs: s.Dirs}.Join(run, func(guard.Change) []string { return nil })
}

func (s *supervisor) startGrants() (err error) {
	s.leaveRuns, err = s.joinRuns()
	return err
}
