package run

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
	"github.com/cordon/cordon/internal/run/agentprofile"
	"github.com/cordon/cordon/internal/run/launch"
)

// plan is all that is settled before the command starts.
type plan struct {
	Options
	dryRun   bool
	files    []config.File
	policy   *policy.Policy
	settings policy.Sandbox

	self     string // this program, which is the hook too
	realHome string
	// home is the command's HOME: private, and kept from one run in this workspace to the next.
	home string
	// scratch lasts for this run. It holds temp, which the command can write,
	// and shelf, which it can only read.
	scratch, temp, shelf string
	scratchNote          *os.File

	agents agentprofile.Set
	// agent is the command's agent profile, which is empty if it has none.
	agent   *agentprofile.Profile
	launch  launch.Launch
	env     []string
	removed []string // the names of variables
	secrets secretFiles
	broker  *files.Broker
	history *history.History
	// onRefuse hears of what the broker refuses.
	onRefuse func(path, why string)
	// onUnsigned hears why git got no signature.
	onUnsigned  func(why string)
	credentials []egress.Credential
	model       []host.Address
	repository  *repository
	gitHub      gitHubLimit
	notes       []string
	remarks     []string // for the end of the run
	snapshot    snapshot
	toolNotes   []string // of the tier that was last planned
	git         gitPlan
	news        news
	// granted are the paths that the settings have named so far, during the run too.
	granted atomic.Pointer[grantedPaths]
}

func newPlan(o Options, dryRun bool) (_ *plan, err error) {
	if runtime.GOOS != "linux" {
		return nil, fmt.Errorf(`%w, so "cordon run" is unsupported here. The hooks do work: see "cordon install"`, sandbox.ErrUnsupported)
	}
	p := &plan{Options: o, dryRun: dryRun}
	p.news.out, p.news.newline = o.Messages, "\n"
	if o.Stderr != nil && printable.IsTerminal(o.Stderr) {
		p.news.newline = "\r\n" // it may be in raw mode
	}
	p.Dirs.Run = store.RunPrefix + strings.ToLower(rand.Text()[:12])
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	for _, step := range []func() error{p.locate, p.findAgent, p.readPolicy, p.makeFolders, p.startSnapshot, p.openWorkspace, p.prepareAgent, p.brokerCredentials, p.removeCopies, p.brokerLogins, p.noteUnknownAgent} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *plan) close() {
	err := p.snapshot.close()
	p.git.close()
	if p.launch.Finish != nil {
		err = errors.Join(err, p.launch.Finish())
	}
	if p.broker != nil {
		err = errors.Join(err, p.broker.Close())
	}
	if p.history != nil {
		err = errors.Join(err, p.history.Close())
	}
	if p.scratch != "" && !p.dryRun {
		err = errors.Join(err, p.removeScratch())
	}
	if err != nil {
		p.say("%v", err)
	}
}

func (p *plan) getenv(name string) string { return environ.Get(p.Environ, name) }

// label names the run in undo's list, by the program alone: arguments may be secret.
func (p *plan) label() string { return "cordon run -- " + filepath.Base(p.Args[0]) }

func (p *plan) locate() (err error) {
	if p.Workspace, err = filepath.EvalSymlinks(p.Workspace); err != nil {
		return err
	}
	if p.self, err = os.Executable(); err != nil {
		return err
	}
	p.realHome = safefile.Resolve(cmp.Or(p.getenv("HOME"), "/nonexistent"))
	if safefile.Within(p.realHome, p.Workspace) {
		return fmt.Errorf("the workspace would be %s, which holds your home folder: run this from a project's folder", p.Workspace)
	}
	return p.Dirs.CheckOutside(p.Workspace, "the workspace")
}

func (p *plan) readPolicy() (err error) {
	if p.files, err = p.Dirs.Files(p.Workspace); err != nil {
		return err
	}
	if p.policy, err = config.Settings(p.files); err != nil {
		return err
	}
	s := p.policy.Sandbox(p.Profile)
	s.Tier, s.HostPorts, s.Publish = cmp.Or(p.Tier, s.Tier), distinct(s.HostPorts, p.HostPorts), distinct(s.Publish, p.Publish)
	p.settings, p.notes = s, append(p.policy.Ignored(), p.Dirs.Misnamed(p.Workspace)...)
	return p.resolvePaths()
}

func distinct[T cmp.Ordered](lists ...[]T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func (p *plan) makeFolders() (err error) {
	p.home = safefile.Resolve(homeOf(p.Dirs, p.Profile, p.Workspace))
	base, err := p.scratchBase()
	if err != nil {
		return err
	}
	if p.scratch = filepath.Join(base, "cordon-XXXX"); !p.dryRun {
		if p.scratch, err = os.MkdirTemp(base, scratchPrefix); err != nil {
			return err
		}
	}
	p.temp, p.shelf = filepath.Join(p.scratch, "tmp"), filepath.Join(p.scratch, "shelf")
	if p.dryRun {
		return nil
	}
	return errors.Join(p.Dirs.MakeState(), os.MkdirAll(p.home, 0o700), os.Chmod(p.home, 0o700), // the last command may have closed it
		os.Mkdir(p.temp, 0o700), os.Mkdir(p.shelf, 0o700), p.noteScratch())
}

func (p *plan) openWorkspace() (err error) {
	p.history = p.newHistory()
	p.onRefuse = func(path, why string) { p.notes = append(p.notes, path+" "+why) } // until there is a journal
	c := files.Config{
		Workspace: p.Workspace, ReadOnly: p.Profile.ReadOnly, Secret: p.secrets.has, Masked: p.secrets.maskedConfig, Keep: p.snapshot.keep,
		Protected: slices.Concat(egress.RootFiles(p.Environ), []string{p.self}, p.obeyedByAgent()), Direct: slices.Concat(p.settings.Write, []string{p.home, p.temp}),
		History: p.history, Proposals: record.Proposals(p.Dirs, p.Workspace),
		OnRefuse: func(path, why string) { p.onRefuse(path, why) },
	}
	if !p.dryRun {
		c.Lock = filepath.Join(p.Dirs.State, "brokers.lock")
	}
	c.Unprotected = p.inWorkspace(p.settings.Unprotect)
	if p.broker, err = files.New(c); err != nil {
		return err
	}
	// Git needs to read the whole checkout, unless that is a home folder kept in git.
	if top := p.broker.Checkout(); top != "" && !safefile.Within(p.realHome, top) && p.Dirs.CheckOutside(top, "") == nil {
		p.settings.Read = append(p.settings.Read, top)
		return p.findSecrets(top)
	}
	return p.findSecrets(p.Workspace)
}

func (p *plan) inWorkspace(paths []string) []string {
	return mapped(paths, func(path string) string { return filepath.Join(p.Workspace, path) })
}

func (p *plan) socket() string { return filepath.Join(p.shelf, "hook.sock") }

func (p *plan) prepareAgent() (err error) {
	p.launch, err = launch.Prepare(launch.Options{
		Agents: p.agents, Args: p.Args, Environ: p.Environ, RealHome: p.realHome, Home: p.home, ReadOnlyDir: p.shelf, Workspace: p.Workspace, Cordon: p.self,
		Unattended: p.Profile.Unattended, MCPServers: p.settings.MCPServers, Tools: p.settings.Tools, DryRun: p.dryRun,
		KeyFile: p.Dirs.NoteFile("key", p.home), Placeholder: egress.Placeholder, Outside: p.outside(),
		KeepEnv: p.settings.KeepEnv, OwnPorts: slices.Concat(p.settings.HostPorts, p.settings.Publish), FindProgram: p.findHelper,
	})
	p.notes = append(p.notes, p.launch.Notes...)
	if namesDescriptor(p.Args) || strings.Contains(p.getenv("MAKEFLAGS"), "--jobserver") {
		p.notes = append(p.notes, "only standard input, output and error are passed in, so <(...), /dev/fd/3 and an outer make's job server are out of reach")
	}
	p.env, p.removed = filterEnvironment(p.Environ, p.settings.KeepEnv)
	p.env = environ.With(p.env, "HOME="+p.home, "TMPDIR="+p.temp, "PWD="+p.Workspace, daemon.SocketVariable+"="+p.socket())
	return err
}

// namesDescriptor reports whether an argument is the path of a descriptor beyond the standard three.
func namesDescriptor(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		dir, number := filepath.Split(arg)
		n, _ := strconv.Atoi(number)
		return n > 2 && (strings.HasSuffix(dir, "/dev/fd/") || strings.HasSuffix(dir, "/proc/self/fd/"))
	})
}

func (p *plan) tiers() []sandbox.Tier {
	switch p.settings.Tier {
	case sandbox.Full.String():
		return []sandbox.Tier{sandbox.Full}
	case sandbox.Fallback.String():
		return []sandbox.Tier{sandbox.Fallback}
	}
	return []sandbox.Tier{sandbox.Full, sandbox.Fallback}
}

// spec returns the plan for one tier, without the brokers. The caller must release it.
func (p *plan) spec(tier sandbox.Tier) (_ sandbox.Spec, release func(), err error) {
	spec := sandbox.Spec{
		Tier: tier, Files: p.broker, MayGrant: true, Args: p.launch.Args, Dir: p.Workspace, Temp: p.temp, Env: p.env,
		ReadOnly: slices.Concat(p.reachable(p.launch.ReadOnly), p.settings.Read, []string{p.self, p.shelf}),
		Writable: distinct(p.settings.Write, []string{p.home}),
		Hidden:   slices.Clone(p.launch.Hidden),
		Listable: p.launch.Listable,
		Sockets:  []string{p.socket()},
		Limits:   limitsOf(p.settings.Limits),
		Stdin:    p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr,
	}
	if release, err = p.addToolchains(&spec); err != nil {
		return sandbox.Spec{}, nil, err
	}
	spec.Env = slices.DeleteFunc(slices.Clone(spec.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(p.launch.Unset, name)
	})
	spec.Env = environ.With(spec.Env, p.launch.Env...)
	for _, add := range []func(*sandbox.Spec) error{p.addGit, p.addSecrets} {
		if err := add(&spec); err != nil {
			release()
			return sandbox.Spec{}, nil, err
		}
	}
	spec.ReadOnly, spec.Hidden = distinct(spec.ReadOnly), distinct(spec.Hidden)
	return spec, release, nil
}

// reachable drops a discovered tree that would show Cordon's own files, as a
// toolchain installed straight into ~/.local would.
func (p *plan) reachable(trees ...[]string) []string {
	return slices.DeleteFunc(slices.Concat(trees...), func(tree string) bool {
		return p.Dirs.CheckOutside(tree, "") != nil && !safefile.Within(tree, p.home)
	})
}
