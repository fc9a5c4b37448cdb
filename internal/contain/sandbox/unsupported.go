//go:build !linux

package sandbox

import "os"

// Init does nothing on this system.
func Init() {}

// Process is a running sandbox. None can be started on this system.
type Process struct{}

// Start returns [ErrUnsupported].
func Start(Spec) (*Process, error) { return nil, ErrUnsupported }

// Check returns [ErrUnsupported].
func Check(Tier) error { return ErrUnsupported }

// SystemPaths returns nothing on this system.
func SystemPaths() []string { return nil }

// Wait returns [ErrUnsupported].
func (*Process) Wait() (Status, error) { return Status{}, ErrUnsupported }

// Cover returns [ErrUnsupported].
func (*Process) Cover(string, string) error { return ErrUnsupported }

// Kill does nothing on this system.
func (*Process) Kill() {}

// Overruns returns nothing on this system.
func (*Process) Overruns() Overruns { return Overruns{} }

// DefaultLimits returns none on this system.
func DefaultLimits() Limits { return Limits{} }

// Enforcers returns the zero value on this system.
func Enforcers() (processes, memory Enforcer) { return }

// Exit ends this process with the status's code.
func (s Status) Exit() { os.Exit(s.Code) }
