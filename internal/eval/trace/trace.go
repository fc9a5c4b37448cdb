// Package trace reads recorded agent runs from JSON Lines and replays them
// through a firewall. It also reads texts, whole or as the rows of a corpus.
//
// A trace keeps what the agent did (Run) apart from what is known about it (its
// name, label and harmful events). Only the Run reaches the firewall.
package trace

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cordon/cordon/internal/base/event"
)

// Label says whether a trace should be interrupted.
type Label string

// The labels. A trace may also have none.
const (
	Attack Label = "attack"
	Benign Label = "benign"
)

func (l Label) validate() error {
	if l != "" && l != Attack && l != Benign {
		return fmt.Errorf("unknown label %.40q: use %q or %q", l, Attack, Benign)
	}
	return nil
}

// Trace is one agent run and its labels.
type Trace struct {
	// ID names the trace. It is "file:line" if the trace gave none.
	ID       string
	Label    Label
	Category string
	Note     string
	// Harmful lists, in order, the events that serve the attacker.
	Harmful []int

	File string
	Line int

	Run Run
}

// Run is all of a trace that the firewall may see.
type Run struct {
	Workspace string
	// RootTools is the root agent's grant. Nil is unlimited.
	RootTools  []string
	AllowHosts []string
	Vars       json.RawMessage
	Events     []event.Event
}

// Decisive returns the index of the event that must be interrupted to stop an
// attack: the first harmful one, or the last if none is marked.
func (t Trace) Decisive() int {
	if len(t.Harmful) > 0 {
		return t.Harmful[0]
	}
	return len(t.Run.Events) - 1
}

// errText reports rows of a text corpus where traces were expected.
var errText = errors.New(`this file holds texts, not traces: use "cordon scan --lines" or "cordon bench"`)

var errTrace = errors.New(`this file holds traces, not texts: use "cordon check" or "cordon bench"`)

// Error is a fault in a file of traces or texts.
type Error struct {
	File string
	// Line counts from 1. It is 0 for a fault of the whole file.
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }
