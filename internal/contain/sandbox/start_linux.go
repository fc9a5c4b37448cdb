package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/cordon/cordon/internal/base/environ"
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
	p, err := start(&Spec{Tier: tier, Temp: temp, Network: &network.Config{Gateway: closedGateway{}}}, workspace{})
	if err != nil {
		return err
	}
	_, err = p.Wait()
	return err
}

func start(spec *Spec, ws workspace) (*Process, error) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return nil, ErrUnsupported
	}
	if spec.Tier != Full && spec.Tier != Fallback {
		return nil, fmt.Errorf("no sandbox tier has the number %d", spec.Tier)
	}
	abi, err := probeLandlock()
	if err = cmp.Or(err, checkNotNested(), settings(readSetting).brokerable(spec.Tier, os.Geteuid() == 0)); err != nil {
		return nil, err
	}
	p := &Process{tier: spec.Tier, signals: make(chan os.Signal, 16)}
	p.network, err = network.New(network.Options{
		Config: spec.Network, Namespaces: spec.Tier == Full, Sockets: spec.Sockets,
	})
	if err != nil {
		return nil, err
	}
	if ws.borrowSockets != nil {
		ws.borrowSockets(p.network.Socket)
	}
	if err := p.start(spec, ws, abi); err != nil {
		p.abandon()
		return nil, err
	}
	return p, nil
}

func (p *Process) start(spec *Spec, ws workspace, abi landlockABI) error {
	plan := &plan{tier: spec.Tier, abi: abi, network: p.network.Mode(), args: spec.Args, dir: spec.Dir}
	// Looking at the files takes about as long as init takes to come up.
	planned := make(chan error, 1)
	go func() { planned <- p.planFiles(plan, spec, ws.roots) }()
	shape := shape{spec.Tier, plan.network == network.Isolated, [3]*os.File{spec.Stdin, spec.Stdout, spec.Stderr}}
	init, err := spec.Spare.takeOrSpawn(shape)
	networkLink := init.networkLink
	if err == nil {
		defer func() { networkLink.Close() }()
		p.init, p.link, p.terminal = init.pid, init.link, terminal.Find(shape.streams)
		catch(p.signals, forwardedSignals()...)
		p.limiter, plan.maxTasks = newLimiter(spec.Limits, p), spec.Limits.maxTasks(spec.Tier)
	}
	if err := cmp.Or(<-planned, err); err != nil {
		return err
	}
	traps := restart.Protect(append(p.traps(abi), ws.traps...))
	if plan.filter, err = seccomp.Assemble(filterRules(spec.Tier, abi, traps)); err != nil {
		return err
	}
	plan.env = environ.With(spec.Env, p.network.Env()...)
	if p.terminal != nil {
		plan.terminal = p.terminal.Settings
	}
	var c codec
	if plan.code(&c); c.err != nil {
		return c.err
	}
	_ = p.link.send(message{kind: sendPlan, body: c.data}) // if init is gone, expect says why
	m, err := p.expect(confined)
	if err != nil {
		return err
	}
	p.limiter.begin()
	if spec.OnReady != nil {
		spec.OnReady()
	}
	_ = p.link.send(message{kind: proceed})
	attached := networkLink
	networkLink = nil
	if err := p.serve(m.fds, attached, traps, spec.OnClipboard); err != nil {
		return err
	}
	_, err = p.expect(started)
	return err
}

func (p *Process) planFiles(plan *plan, spec *Spec, roots []string) error {
	v, err := newView(spec, roots)
	if err != nil {
		return err
	}
	p.followed = followedFiles{v.follow(spec.Followed), spec.OnStale}
	grants := v.grants()
	if spec.Tier == Fallback {
		plan.grants = append(grants, hostGrants()...)
		return nil
	}
	plan.mounts, plan.grants = v.layout(spec.Overlays, p.network.Files())
	for i, m := range plan.mounts {
		if substitute, ok := spec.Substitutes[m.target]; ok && m.kind == mountMask {
			plan.mounts[i] = mountOf(mountReadOnly, m.target, substitute)
			grants = append(grants, grant{m.target, readAccess}) // a read-only tree's grants go around it
		}
	}
	plan.grants = append(plan.grants, grants...)
	p.sealed, p.hasOverlays = v.sealedRoots(), len(spec.Overlays) > 0
	return nil
}

func (p *Process) traps(abi landlockABI) []notify.Trap {
	traps := slices.Concat(p.network.Traps(), sealedTraps(p.sealed), p.followed.traps(p.tier))
	if p.tier == Fallback {
		p.standIns.shared = map[string]int{}
		traps = slices.Concat(traps, family(p.init).traps(abi), p.standIns.traps())
	}
	return traps
}

// serve takes over what init handed out.
func (p *Process) serve(fds []int, networkLink *os.File, traps []notify.Trap, onClipboard func()) error {
	if len(fds) == 0 || p.terminal != nil && len(fds) < 2 {
		networkLink.Close()
		return errors.New("receive the sandbox's descriptors: too many open files")
	}
	p.listener = os.NewFile(uintptr(fds[0]), "seccomp listener")
	err := p.network.Attach(networkLink)
	if p.terminal != nil {
		err = errors.Join(err, p.terminal.Start(fds[1], onClipboard))
	}
	if err != nil {
		return err
	}
	p.brokenBroker = make(chan error, 1)
	go func() {
		if err := notify.Serve(p.listener, traps); err != nil {
			p.brokenBroker <- fmt.Errorf("answer the sandbox's system calls: %w", err)
			p.Kill()
		}
	}()
	return nil
}

func (p *Process) expect(want kind) (message, error) {
	m, err := p.link.receive()
	switch {
	case err != nil:
		return m, fmt.Errorf("the sandbox's init ended early: %w", err)
	case m.kind == failed:
		return m, m.failure()
	case m.kind != want:
		return m, fmt.Errorf("the sandbox's init sent message %d instead of %d", m.kind, want)
	}
	return m, nil
}
