package facts

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cordon/cordon/prompt"
)

// The errors of [Board.Check], [Board.Meet] and [Board.Prove].
var (
	ErrUnknownGoal = errors.New("no such goal")
	ErrOutOfScope  = errors.New("not in scope")
	ErrNoProof     = errors.New("no proof")
)

// Intent is a step that a planner proposes.
type Intent struct {
	Goal   string `json:"goal"`
	Target string `json:"target"`
}

// Check returns nil if an intent names one of the goals and a target in scope.
func (b *Board) Check(intent Intent) error {
	if err := b.checkGoal(intent.Goal); err != nil {
		return err
	}
	if !b.scope.Contains(intent.Target) {
		return fmt.Errorf("target %q: %w", intent.Target, ErrOutOfScope)
	}
	return nil
}

func (b *Board) checkGoal(id string) error {
	if !slices.ContainsFunc(b.goals, func(g prompt.Goal) bool { return g.ID == id }) {
		return fmt.Errorf("goal %q: %w", id, ErrUnknownGoal)
	}
	return nil
}

// Meet marks a goal as met, if the evidence holds a proof made for that goal.
// Leads, tool output, hints and digests never suffice, in any number.
func (b *Board) Meet(goal string, evidence ...ID) error {
	if err := b.checkGoal(goal); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	proved := false
	for _, id := range evidence {
		f, err := b.fact(id)
		if err != nil {
			return err
		}
		proved = proved || f.Class == Proof && f.Goal == goal
	}
	if !proved {
		return fmt.Errorf("goal %q: %w among facts %v", goal, ErrNoProof, evidence)
	}
	b.met[goal] = slices.Clone(evidence)
	return nil
}

// Open returns the goals that are not met. The task is over when there are none.
func (b *Board) Open() []prompt.Goal {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.goals), func(g prompt.Goal) bool { return b.met[g.ID] != nil })
}
