package run

import "github.com/cordon/cordon/internal/history"

// newHistory returns what knows which content of protected files is the user's.
// It must be closed after the command has ended, and before the scratch folder goes.
func (p *plan) newHistory() *history.History {
	h := history.New(history.Options{
		StateDir: p.Dirs.State, Scratch: p.scratch,
		Git: func() string { return p.findTrusted("git", p.trustedEnviron()) },
	})
	if !p.dryRun && !p.Profile.ReadOnly {
		h.Enter(p.Workspace)
	}
	return h
}
