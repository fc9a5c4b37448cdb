package sandbox

import (
	"github.com/cordon/cordon/internal/contain/sandbox/network"
	"github.com/cordon/cordon/internal/contain/sandbox/seccomp"
	"github.com/cordon/cordon/internal/contain/sandbox/terminal"
)

// plan is all that init needs to know. The supervisor makes every decision.
// It is sent with gob, because JSON would corrupt arguments and paths that are not UTF-8.
type plan struct {
	Tier      Tier
	ABI       landlockABI
	Network   network.Mode
	Args, Env []string // no args: build the sandbox and run nothing
	Dir       string
	Mounts    []mount
	Grants    []grant
	Filter    seccomp.Program
	Terminal  terminal.Settings
	MaxTasks  int // for RLIMIT_NPROC, or 0
}

func (p *plan) hasTerminal() bool { return p.Terminal.Streams != [3]bool{} }
