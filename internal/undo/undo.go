// Package undo keeps copies of a workspace and puts them back.
package undo

import (
	"errors"
	"time"
)

// ErrTooLarge is wrapped by the error for a workspace that is too large to keep.
var ErrTooLarge = errors.New("too large to keep for undo")

// Point is a saved state of a workspace.
type Point struct {
	ID    int
	Time  time.Time
	Label string
	// Skipped names what was not kept, and so cannot be brought back.
	Skipped []Skip
}

// Skip is a path that undo leaves alone, and the reason.
type Skip struct{ Path, Why string }

// Snapshot saves the state of workspace under stateDir.
func Snapshot(stateDir, workspace, label string) (Point, error) {
	return Point{}, errors.ErrUnsupported
}
