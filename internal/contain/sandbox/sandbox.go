// Package sandbox runs a command so that the kernel limits what it can reach.
//
// Three processes take part. The supervisor, which calls [Start], holds the
// brokers and the user's terminal. It re-executes its own binary as init (see
// [Init]), which builds the sandbox, starts the command in it, and kills
// everything inside when the command ends or the supervisor is gone.
package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/cordon/cordon/internal/contain/sandbox/files"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
	"github.com/cordon/cordon/internal/contain/sandbox/terminal"
)

// Tier is a set of kernel features that contain a command.
type Tier int

const (
	// Full is user, mount, PID, IPC and network namespaces, Landlock and seccomp.
	Full Tier = iota
	// Fallback is Landlock and seccomp alone, for hosts that restrict user namespaces.
	Fallback
)

func (t Tier) String() string {
	if t == Full {
		return "full"
	}
	return "fallback"
}

var (
	// ErrUnavailable means that this host cannot provide the tier. The command
	// was not started, so another tier may be tried.
	ErrUnavailable = errors.New("sandbox tier unavailable")
	// ErrUnsupported means that this system has no tier at all.
	ErrUnsupported = errors.New("the sandbox needs Linux on amd64 or arm64")
)

// Spec says what to run and what it may reach. All paths are absolute. Grants
// add up: a ReadOnly path inside a writable tree stays writable.
type Spec struct {
	// Tier is the one tier to use.
	Tier Tier
	// Args is the command. Args[0] is looked up inside, in Env's PATH.
	Args []string
	// Env is the whole environment, except the proxy variables that Start
	// adds unless Network is nil.
	Env []string
	// Dir is the working folder. It must lie in a granted tree.
	Dir string
	// Files returns the workspace trees, which are written only through it.
	Files *files.Broker
	// ReadOnly are files and trees to read and execute, beyond [SystemPaths].
	// Missing ones are skipped.
	ReadOnly []string
	// Listable are folders around parts of ReadOnly. The fallback lets the names below them be
	// listed. In the full tier, they list just those parts.
	Listable []string
	// Writable are trees that are written directly. None may hold a workspace tree.
	Writable []string
	// Followed are the paths in ReadOnly and Writable, free of links, that the user may replace by rename
	// during the run. If one is a single file, every open is trapped. OnStale is called when a use of the
	// new file has to fail.
	Followed []string
	OnStale  func(path, why string)
	// MayGrant lets [Process.Grant] work. It needs Files, and has every open trapped.
	MayGrant bool
	// Temp is a private writable folder, which the full tier also shows as /tmp.
	Temp string
	// Hidden are files or folders in readable trees that must be unreadable.
	// The fallback cannot hide those in the workspace or a writable tree.
	Hidden []string
	// Substitutes gives, for some of Hidden, a file or folder of the host that
	// the full tier shows in its place, read-only.
	Substitutes map[string]string
	// OnReady, if set, is called once the sandbox is built, before the command starts and before the
	// terminal is changed.
	OnReady func()
	// Overlays are mounted in the full tier, where the kernel allows it.
	Overlays []Overlay
	// Sockets are the host's Unix sockets that may be connected to.
	Sockets []string
	// Network says what can be reached. Nil means the host's whole network, except Unix sockets.
	Network *network.Config
	// Limits bounds the processes and memory of all that runs inside.
	Limits Limits
	// The streams of the command; nil is the null device. Those that are
	// terminals are replaced by a terminal of the sandbox's own.
	Stdin, Stdout, Stderr *os.File
	// OnClipboard, if set, is called for each attempt to use the clipboard through that terminal.
	OnClipboard func()
	// Prompt, if set, holds questions for the user at that terminal.
	Prompt *terminal.Prompt
}

// Overlay shows the folder Lower at Target, and sends changes to Upper. Work
// is an empty folder on Upper's file system. If the kernel refuses the overlay,
// Target shows Upper alone. Twin, if set, is a second place for the same folder.
type Overlay struct{ Lower, Upper, Work, Target, Twin string }

// Status is how a command ended: by Signal if that is set, and else with Code.
// After a signal, Code is what a shell would report, 128 plus its number.
type Status struct {
	Code   int
	Signal syscall.Signal
}

// ExecError means that the sandbox was built but the command could not be
// executed in it. It matches [fs.ErrNotExist] if the command was not found.
type ExecError struct {
	Name string
	Err  error
}

func (e *ExecError) Error() string {
	if errors.Is(e.Err, fs.ErrNotExist) {
		return fmt.Sprintf("%s: command not found in the sandbox", e.Name)
	}
	return fmt.Sprintf("%s: cannot be executed in the sandbox: %v", e.Name, e.Err)
}

func (e *ExecError) Unwrap() error { return e.Err }

// Code is the status that a shell gives: 127 for not found, and else 126.
func (e *ExecError) Code() int {
	if errors.Is(e.Err, fs.ErrNotExist) {
		return 127
	}
	return 126
}
