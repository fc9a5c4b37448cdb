//go:build !linux

package sandbox

import "os"

// Process is a running sandbox. None can be started on this system.
type Process struct{}

func Init()                                                  {}
func Start(Spec) (*Process, error)                           { return nil, ErrUnsupported }
func Check(Tier) error                                       { return ErrUnsupported }
func SystemPaths() []string                                  { return nil }
func DefaultLimits() Limits                                  { return Limits{} }
func Enforcers() (processes, memory Enforcer)                { return }
func (*Process) Wait() (Status, error)                       { return Status{}, ErrUnsupported }
func (*Process) Cover(string, string) error                  { return ErrUnsupported }
func (*Process) Kill()                                       {}
func (*Process) Overruns() Overruns                          { return Overruns{} }
func (s Status) Exit()                                       { os.Exit(s.Code) }
func (*Process) Uncover(string) error                        { return ErrUnsupported }
func (*Process) Publish([]int) map[int]error                 { return nil }
func (*Process) Grant(read, write []string) map[string]error { return nil }
func (*Process) CanGrant(path string) bool                   { return false }
func (*Process) Allows(path string, write bool) bool         { return false }
