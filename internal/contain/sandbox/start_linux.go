package sandbox

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
	"github.com/cordon/cordon/internal/contain/sandbox/restart"
	"github.com/cordon/cordon/internal/contain/sandbox/seccomp"
	"github.com/cordon/cordon/internal/contain/sandbox/terminal"
)

// Start builds a sandbox and starts the command in it. From then until
// [Process.Wait] returns, which the caller must call, the signals that end or
// suspend a job go to the command, and the terminal may be in raw mode.
//
// The error matches [ErrUnavailable] if the host cannot give spec.Tier, and is
// an [*ExecError] if the command is missing or cannot be executed.
func Start(spec Spec) (*Process, error) {
	if len(spec.Args) == 0 {
		return nil, errors.New("no command to run in the sandbox")
	}
	var ws workspace
	if spec.Files != nil {
		if spec.MayGrant {
			spec.Files.ExpectGrants(spec.Tier == Fallback)
		}
		ws = workspace{spec.Files.Roots(), spec.Files.Traps(spec.Stdin, spec.Stdout, spec.Stderr), spec.Files.BorrowSockets}
	}
	return start(&spec, ws)
}

// workspace is what a sandbox needs of the file broker.
type workspace struct {
	roots         []string
	traps         []notify.Trap
	borrowSockets func(func(*notify.Call) (*os.File, error))
}

// Check builds a whole sandbox of the tier, and runs nothing in it.
func Check(tier Tier) error {
	temp, err := os.MkdirTemp("", "cordon-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	p, err := start(&Spec{Tier: tier, Temp: temp, Network: &network.Config{Egress: closedEgress{}}}, workspace{})
	if err != nil {
		return err
	}
	_, err = p.Wait()
	return err
}

// closedEgress lets nothing out.
type closedEgress struct{}

func (closedEgress) ServeProxy(net.Conn)                {}
func (closedEgress) Ports(string) []int                 { return nil }
func (closedEgress) ServeDirect(net.Conn, host.Address) {}

func start(spec *Spec, ws workspace) (*Process, error) {
	if spec.Tier != Full && spec.Tier != Fallback {
		return nil, fmt.Errorf("no sandbox tier has the number %d", spec.Tier)
	}
	abi, err := probeLandlock()
	if err = cmp.Or(err, checkNotNested(), hostSettings(readKernelFile).checkPtraceScope(spec.Tier, os.Geteuid() == 0)); err != nil {
		return nil, err
	}
	p := &Process{tier: spec.Tier, signals: make(chan os.Signal, 16)}
	p.network, err = network.New(network.Options{
		Config: spec.Network, Namespaces: spec.Tier == Full, Sockets: spec.Sockets, LandlockCoversUnix: abi >= abiUnix,
	})
	if err != nil {
		return nil, err
	}
	if ws.borrowSockets != nil {
		ws.borrowSockets(p.network.Socket)
	}
	if err := p.start(spec, ws, abi); err != nil {
		p.abortStart()
		return nil, err
	}
	return p, nil
}

func (p *Process) start(spec *Spec, ws workspace, abi landlockABI) error {
	plan := &plan{Tier: spec.Tier, ABI: abi, Network: p.network.Mode(), Args: spec.Args, Dir: spec.Dir}
	streams := [3]*os.File{spec.Stdin, spec.Stdout, spec.Stderr}
	p.terminal = terminal.Find(streams)
	// Creating the namespaces takes about as long as looking at the files.
	spawned := make(chan error, 1)
	go func() { spawned <- p.spawn(streams) }()
	traps, err := p.planFiles(plan, spec, ws.roots)
	if err := cmp.Or(err, <-spawned); err != nil {
		return err
	}
	catchSignals(p.signals, forwardedSignals()...)
	p.limiter, plan.MaxTasks = startLimiter(spec.Limits, p), spec.Limits.maxTasks(spec.Tier)
	if p.tier == Fallback {
		p.devices.shared = map[string]int{}
		traps = slices.Concat(traps, processTree(p.init).traps(abi), p.devices.traps())
	}
	traps = restart.Protect(slices.Concat(p.network.Traps(), traps, ws.traps))
	if plan.Filter, err = seccomp.Assemble(filterRules(spec.Tier, abi, traps)); err != nil {
		return err
	}
	plan.Env = environ.With(spec.Env, p.network.Env()...)
	if p.terminal != nil {
		plan.Terminal = p.terminal.Settings
		p.terminal.Ask(spec.Prompt)
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(plan); err != nil {
		return err
	}
	_ = p.link.Send(message{Kind: sendPlan, Body: encoded.Bytes()}) // if init is gone, expect says why
	m, err := p.expect(confined)
	if err != nil {
		return err
	}
	if spec.OnReady != nil {
		spec.OnReady()
	}
	_ = p.link.Send(message{Kind: proceed})
	if err := p.serve(m.FDs, traps, spec.OnClipboard); err != nil {
		return err
	}
	_, err = p.expect(started)
	return err
}

// planFiles fills in the mounts and Landlock rules, and returns the traps that they need.
func (p *Process) planFiles(plan *plan, spec *Spec, roots []string) ([]notify.Trap, error) {
	v, err := newView(spec, roots)
	if err != nil {
		return nil, err
	}
	followed := &followedFiles{v.follow(spec.Followed), spec.OnStale}
	grants := v.grants()
	p.paths.view, p.paths.files = v, spec.Files
	if spec.Tier == Fallback {
		plan.Grants = append(grants, hostGrants()...)
		return followed.traps(Fallback), nil
	}
	plan.Mounts, plan.Grants = v.layout(spec.Overlays, p.network.Files())
	for i, m := range plan.Mounts {
		if substitute, ok := spec.Substitutes[m.Target]; ok && m.Kind == mountMask {
			plan.Mounts[i] = mountOf(mountReadOnly, m.Target, substitute)
			grants = append(grants, grant{m.Target, readAccess}) // the enclosing tree's grants leave out hidden paths
		}
	}
	plan.Grants, p.paths.atStart = append(plan.Grants, grants...), plan.Mounts
	return append(readOnlyRootTraps(v.readOnlyRoots()), followed.traps(Full)...), nil
}

// serve starts to use the descriptors that init sent: the seccomp listener, and the pty's master.
func (p *Process) serve(fds []int, traps []notify.Trap, onClipboard func()) error {
	if len(fds) == 0 || p.terminal != nil && len(fds) < 2 {
		return errors.New("receive the sandbox's descriptors: too many open files")
	}
	p.listener = os.NewFile(uintptr(fds[0]), "seccomp listener")
	err := p.network.Attach(p.networkLink)
	if p.terminal != nil {
		err = errors.Join(err, p.terminal.Start(fds[1], onClipboard))
	}
	if err != nil {
		return err
	}
	p.serveFailed = make(chan error, 1)
	go func() {
		if err := notify.Serve(p.listener, traps); err != nil {
			p.serveFailed <- fmt.Errorf("answer the sandbox's system calls: %w", err)
			p.Kill()
		}
	}()
	return nil
}

func (p *Process) expect(want ipc.Kind) (message, error) {
	m, err := p.link.Receive()
	switch {
	case err != nil:
		return m, fmt.Errorf("the sandbox's init ended early: %w", err)
	case m.Kind == failed:
		return m, failureIn(m)
	case m.Kind != want:
		return m, fmt.Errorf("the sandbox's init sent message %d instead of %d", m.Kind, want)
	}
	return m, nil
}
