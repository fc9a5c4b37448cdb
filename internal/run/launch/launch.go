// Package launch gets a command ready to run in the sandbox. Any command gets
// placeholders for the model keys in its environment. An agent with a profile gets
// a private home that holds the user's settings but none of their secrets or other
// projects. Claude Code, Codex and Gemini CLI also get Cordon's hooks for that one run.
//
// The private home is the agent's to write. Nothing in it is obeyed here, and
// nothing leaves it.
package launch

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/login"
	"github.com/cordon/cordon/internal/run/agentprofile"
)

// Options describe one run. Its paths are absolute, and the same inside and out.
type Options struct {
	Agents agentprofile.Set
	// Args is the command, and Environ the user's own environment.
	Args, Environ []string
	RealHome      string
	// Home is the private home, which lasts from run to run of one workspace.
	Home string
	// KeyFile lasts as long as Home, but is out of the command's reach.
	KeyFile string
	// ReadOnlyDir is for this run's files. The command can read but not write it.
	ReadOnlyDir string
	// Workspace is the folder in which the command starts.
	Workspace string
	// Cordon is the program that answers hooks. The caller must set CORDON_SOCKET.
	Cordon string
	// Unattended takes away the MCP servers and web tools that are not listed.
	Unattended        bool
	MCPServers, Tools []string
	Outside           Outside
	// KeepEnv names the variables that the user passes in as they are, and OwnPorts the ports that they
	// have opened or published.
	KeepEnv  []string
	OwnPorts []int
	// FindProgram returns the path of a program that is safe to run outside, or "", and the environment for it.
	FindProgram func(name string) (path string, environ []string)
	// DryRun writes nothing and runs nothing.
	DryRun bool
	// Placeholder makes the stand-in for a secret.
	Placeholder func(secret string) string
}

// Launch is how to start the command.
type Launch struct {
	// Agent names the command's agent profile, if it has one.
	Agent string
	Args  []string
	// Env holds variables to add or override, after secrets have been removed.
	Env []string
	// Unset names the variables to take away before that.
	Unset []string
	// ReadOnly lists further paths that the command must be able to read.
	ReadOnly []string
	// Hidden are the secret files among those, and Listable the folders around them.
	Hidden, Listable []string
	// Model holds the base URLs of the model. They come from the
	// user's environment, flags and settings, never from the workspace.
	Model       []string
	Credentials []Credential
	Stubs       []egress.Stub
	SignIns     []SignIn
	// Notes are what the user must be told at the start. They may hold any text.
	Notes []string
	// Finish must be called once everything in the sandbox has ended, or if it
	// never started. It is not nil.
	Finish func() error

	resume []string // see ResumeArgs
}

// Credential is a secret for which the command holds a placeholder.
type Credential struct {
	Name, Secret, Placeholder string
	// Hosts, each as host:port, may be sent the secret.
	Hosts []string
	// Login is set if the secret is a subscription's, which changes.
	Login egress.Login
	// Signer is set if the secret signs requests.
	Signer egress.Signer
}

// SignIn is the user's sign-in to an MCP server, for which the command holds a placeholder.
type SignIn struct {
	Server, Placeholder string
	// URL is the server's, and Path what of its host may be sent the token.
	URL, Path string
	Login     egress.Login
}

// plan is a Launch in the making.
type plan struct {
	Launch
	o       Options
	profile *agentprofile.Profile
	// flags are the arguments that the agent itself gets.
	flags []string
	home  *home
	// withheld names the settings that were left out as secret.
	withheld []string
	logins   []*login.Login
	homeKey  string
	// cloudFromWorkspace names a cloud's setting that came from a file in the workspace.
	cloudFromWorkspace string
}

// Prepare works out the launch and, unless o.DryRun, fills the private home.
func Prepare(o Options) (Launch, error) {
	if len(o.Args) == 0 {
		return Launch{}, errors.New("no command was given")
	}
	profile, n := o.Agents.Recognise(o.Args)
	p := &plan{o: o, profile: profile, flags: slices.Clone(o.Args[n:])}
	if profile != nil {
		p.Agent = profile.Name
	}
	var err error
	if p.home, err = openHome(o.Home, o.DryRun); err != nil {
		return Launch{}, err
	}
	if err := p.readHomeKey(); err != nil {
		p.home.close()
		return Launch{}, err
	}
	p.home.clearLogins()
	if profile == nil {
		err = p.otherCommand()
	} else {
		err = p.applyProfile()
	}
	if err = errors.Join(err, p.home.err); err != nil {
		p.home.close()
		return Launch{}, err
	}
	if len(p.withheld) > 0 {
		slices.Sort(p.withheld)
		p.note("left out of %s's settings as secret: %s", p.Agent, strings.Join(slices.Compact(p.withheld), ", "))
	}
	p.Args = slices.Concat(o.Args[:n], p.flags)
	p.Finish = func() error {
		defer p.home.close()
		return p.finishLogins()
	}
	return p.Launch, nil
}

func (p *plan) getenv(name string) string { return environ.Get(p.o.Environ, name) }

func (p *plan) setenv(name, value string) { p.Env = environ.With(p.Env, name+"="+value) }

func (p *plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// userDir is the folder that variable names, or else underHome in the real home.
func (p *plan) userDir(variable, underHome string) string {
	if dir := p.getenv(variable); dir != "" {
		return p.abs(dir)
	}
	return filepath.Join(p.o.RealHome, underHome)
}

func (p *plan) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.o.Workspace, path)
}

func (p *plan) hookCommand(a hook.Adapter) string {
	p.ReadOnly = append(p.ReadOnly, p.o.Cordon)
	return hook.HookCommand(a, p.o.Cordon, "")
}

func (p *plan) keepsServer(name string) bool {
	return !p.o.Unattended || slices.Contains(p.o.MCPServers, name)
}

// keepsConnectors reports whether the agent may use the MCP servers of the user's
// account, which the provider would call from outside the sandbox.
func (p *plan) keepsConnectors() bool {
	return !p.o.Unattended && slices.Contains(p.o.Tools, "remote_mcp")
}

// dropped returns those of an agent's web tools that the run may not keep.
func (p *plan) dropped(tools ...string) []string {
	return slices.DeleteFunc(tools, func(tool string) bool { return !p.o.Unattended || slices.Contains(p.o.Tools, tool) })
}
