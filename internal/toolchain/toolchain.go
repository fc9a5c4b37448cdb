// Package toolchain makes the user's toolchains work in a sandbox with a private home.
package toolchain

import "os"

// Options describe one run.
type Options struct {
	RealHome  string
	Home      string // private, kept between runs, and written by the agent
	Temp      string
	Workspace string
	Environ   []string // the user's own environment
	Command   string   // the program to run, as typed
	Overlays  bool     // whether the sandbox can mount overlays
	DryRun    bool     // plan only, and write nothing
}

// Overlay shows Lower at Target, and keeps changes in Upper.
type Overlay struct{ Lower, Upper, Work, Target string }

// Plan is what the sandbox must provide.
type Plan struct {
	ReadOnly, Hidden []string
	Env              []string // NAME=VALUE, each replacing the user's variable of that name
	Overlays         []Overlay
}

// Close releases the overlays for another run. Call it when the sandbox has ended.
func (p Plan) Close() {}

// Prepare fills the private home and returns the plan.
func Prepare(o Options) (Plan, error) { return Plan{}, nil }

// RemoveAll removes dir, read-only folders included.
func RemoveAll(dir string) error { return os.RemoveAll(dir) }
