package grant

import (
	"errors"
	"fmt"
	"path/filepath"
)

// Scope says how long and where a grant holds.
type Scope string

// The scopes, from the narrowest.
const (
	Run       Scope = "run"       // until one run ends
	Workspace Scope = "workspace" // in every run and session of one workspace
	Always    Scope = "always"    // in all workspaces
)

// Scopes returns those to offer for a block's grants. Any other would do something else than its name says.
func Scopes(grants []Grant) []Scope {
	switch {
	case len(grants) == 0:
		return nil
	case grants[0].Kind == Send:
		return []Scope{Run}
	case grants[0].Kind == Repository:
		return []Scope{Workspace}
	case grants[0].Workspace != "":
		return []Scope{Run, Workspace}
	}
	return []Scope{Run, Workspace, Always}
}

// An Extent is a Scope with what it applies to. Fill in all that is known: the scope picks what counts.
type Extent struct {
	Scope Scope
	// Workspace is the workspace's absolute path, and Run the run's ID.
	Workspace, Run string
}

// Check reports what e lacks.
func (e Extent) Check() error {
	switch {
	case e.Scope != Run && e.Scope != Workspace && e.Scope != Always:
		return fmt.Errorf("%q is no scope: use run, workspace or always", e.Scope)
	case e.Scope == Run && (!filepath.IsLocal(e.Run) || filepath.Base(e.Run) != e.Run):
		return fmt.Errorf("%q is not a run's ID", e.Run)
	case e.Scope == Workspace && !filepath.IsAbs(e.Workspace):
		return errors.New("a grant for a workspace needs its absolute path")
	}
	return nil
}

// String describes e in words that can follow "allowed".
func (e Extent) String() string {
	switch e.Scope {
	case Run:
		return "for " + e.Run
	case Workspace:
		return "in " + e.Workspace
	}
	return "always"
}
