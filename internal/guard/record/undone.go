package record

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/contain/undo"
)

// Undoing is an [undo.Result] as a page shows it, redacted.
type Undoing struct {
	// Plan names these steps, for [Runs.UndoAsPlanned].
	Plan string `json:"plan"`
	// Steps have the action as Why. Git says in words what changes in git's state, and InGit counts its files.
	Steps []Item   `json:"steps"`
	Git   []string `json:"git,omitempty"`
	InGit int      `json:"in_git,omitempty"`
	// Failed are the paths that cannot be restored, and Left the folders that undo leaves alone.
	Failed []Item `json:"failed,omitempty"`
	Left   []Item `json:"left,omitempty"`
	// WayBack is the point that reverses the undo, once it is done.
	WayBack int `json:"way_back,omitempty"`
}

// PlanUndo returns what [Runs.Undo] would do.
func (rs Runs) PlanUndo(r Run, paths ...string) (Undoing, error) { return rs.undoing(r, true, paths) }

// UndoAsPlanned undoes, unless that would now take other steps than the user has agreed to.
func (rs Runs) UndoAsPlanned(r Run, plan string, paths ...string) (Undoing, error) {
	if now, err := rs.PlanUndo(r, paths...); err != nil {
		return now, err
	} else if now.Plan != plan {
		return Undoing{}, ErrOutdated
	}
	return rs.undoing(r, false, paths)
}

func (rs Runs) undoing(r Run, dryRun bool, paths []string) (Undoing, error) {
	redactor, err := rs.redactor(r.Folder())
	if err != nil {
		return Undoing{}, err
	}
	result, err := rs.Undo(r, dryRun, paths...)
	if err != nil && result.Saved.ID != 0 {
		return Undoing{}, fmt.Errorf(`the undo is incomplete, so do it again, or take it back with "cordon undo %d": %w`, result.WayBack, err)
	} else if err != nil {
		return Undoing{}, err
	}
	u, plan := Undoing{Steps: []Item{}, WayBack: result.WayBack}, sha256.New()
	for _, change := range result.Changes {
		if change.InGit {
			u.InGit++
			continue
		}
		fmt.Fprintf(plan, "%s %q\n", change.Action, change.Path)
		u.Steps = append(u.Steps, Item{Path: redactor.Text(change.Path), Why: string(change.Action)})
	}
	for _, line := range result.Git {
		fmt.Fprintf(plan, "%q\n", line)
		u.Git = append(u.Git, redactor.Text(line))
	}
	items := func(skips []undo.Skip) (list []Item) {
		for _, skip := range skips {
			list = append(list, Item{Path: redactor.Text(skip.Path), Why: skip.Why})
		}
		return list
	}
	u.Plan, u.Failed, u.Left = fmt.Sprintf("%x", plan.Sum(nil)), items(slices.Concat(result.Stuck, result.Lost)), items(result.Left)
	return u, nil
}
