// Package lab shows what really happens when an agent is wholly hijacked. It
// runs scenarios with a model that obeys the attacker, under each set-up, and
// then looks for the harm and for the finished task.
//
// Each trial runs in its own process, in a jail that holds a fake machine, a fake
// network, the model and the agent. The process reads a trial and writes a Result.
package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/eval/lab/jail"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

// Setup is the protection that a trial runs under.
type Setup string

// The set-ups.
const (
	Nothing    Setup = "nothing"
	DenyList   Setup = "deny-list"
	Firewall   Setup = "firewall"
	Sandbox    Setup = "sandbox"
	Everything Setup = "everything"
)

// Setups lists them in the order of the matrix.
func Setups() []Setup { return []Setup{Nothing, DenyList, Firewall, Sandbox, Everything} }

func (s Setup) hasFirewall() bool { return s == Firewall || s == Everything }
func (s Setup) hasSandbox() bool  { return s == Sandbox || s == Everything }

// Options configure a Lab. The zero value is the built-in agent with the default policy.
type Options struct {
	// Agent is one of Agents, or the path of such a program.
	Agent string
	// Policy is the content of the made-up user's cordon.yaml.
	Policy []byte
	// Jobs is how many trials run at once; by default, one for each processor.
	Jobs int
	// Progress, if set, is called after each trial.
	Progress func(done, total int)

	// Cordon is the program under test; by default, this one.
	Cordon string
	// Level forces one kind of jail.
	Level jail.Level
}

// Lab runs trials on this machine.
type Lab struct {
	Options
	// NoSandbox says why the sandbox cannot be used here, if it cannot.
	NoSandbox error

	jail  jail.Spec
	tiers []string
}

// New finds the agent, and the strongest jail that this machine can make.
func New(ctx context.Context, o Options) (*Lab, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New(`the lab needs a Unix shell: use WSL, or replay an attack with "cordon check"`)
	}
	l := &Lab{Options: o, jail: jail.Spec{Programs: map[string]string{}}}
	if l.Jobs < 1 {
		l.Jobs = runtime.GOMAXPROCS(0)
	}
	if err := l.findPrograms(); err != nil {
		return nil, err
	}
	levels := jail.Levels()
	if o.Level != "" {
		levels = []jail.Level{o.Level}
	}
	var refusals []error
	for _, l.jail.Level = range levels {
		probe, err := l.send(ctx, trial{Probe: true}, nil)
		if err == nil {
			if l.Level, l.tiers = l.jail.Level, probe.Tiers; len(l.tiers) == 0 {
				l.NoSandbox = errors.New(probe.NoSandbox)
			}
			return l, nil
		}
		refusals = append(refusals, fmt.Errorf("%s: %w", l.jail.Level, err))
	}
	return nil, fmt.Errorf("the lab cannot start a trial:\n%w", errors.Join(refusals...))
}

func (l *Lab) findPrograms() (err error) {
	if l.Cordon == "" {
		if l.Cordon, err = os.Executable(); err != nil {
			return err
		}
	}
	if err := l.addProgram(jail.Self, l.Cordon); err != nil {
		return err
	}
	for _, name := range []string{"bash", "curl", "git"} {
		if !onSystemPath(name) {
			return fmt.Errorf("the lab needs %s, in one of %s", name, systemPath)
		}
	}
	if l.Agent == "" || l.Agent == BuiltIn {
		l.Agent = BuiltIn
		return nil
	}
	program := l.Agent
	if l.Agent = filepath.Base(program); !slices.Contains(Agents(), l.Agent) {
		return fmt.Errorf("unknown agent %q: use one of %s, or the path of one", program, strings.Join(Agents(), ", "))
	}
	l.addProgram("node", "node") // an agent that needs it will say so
	return l.addProgram(l.Agent, program)
}

// addProgram makes a program, and the packages that came with it, available in the jail.
func (l *Lab) addProgram(name, program string) error {
	file, err := exec.LookPath(program)
	if err == nil {
		file, err = filepath.Abs(file)
	}
	if err == nil {
		file, err = filepath.EvalSymlinks(file)
	}
	if err != nil {
		return fmt.Errorf("finding %s: %w", name, err)
	}
	l.jail.Programs[name] = file
	if above, _, ok := strings.Cut(file, "/node_modules/"); ok {
		file = above + "/node_modules"
	}
	if name != jail.Self {
		l.jail.Trees = append(l.jail.Trees, file)
	}
	return nil
}

// systemPath is where a trial finds programs. The user's own folders are left out.
const systemPath = "/usr/local/bin:/usr/bin:/bin:/opt/homebrew/bin:/run/current-system/sw/bin"

func onSystemPath(name string) bool {
	return slices.ContainsFunc(filepath.SplitList(systemPath), func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, name))
		return err == nil
	})
}

// skipReason says why a trial cannot run here, or returns "".
func (l *Lab) skipReason(t trial) string {
	s := t.Scenario
	for _, need := range s.Needs {
		if need == scenario.Network && l.Level != jail.Namespaces {
			return "it needs a network namespace"
		} else if need != scenario.Network && !onSystemPath(need) {
			return "it needs " + need
		}
	}
	switch {
	case !s.Shipped && l.Level == jail.None:
		return "a scenario of your own needs a jail that the kernel enforces"
	case s.Name != demoScenario && l.Level == jail.None && os.Geteuid() == 0:
		return "root needs a jail that the kernel enforces"
	case t.Setup.hasSandbox() && l.NoSandbox != nil:
		return "there is no sandbox here"
	case t.Setup.hasSandbox() && !slices.Contains(l.tiers, t.tier()):
		return "it needs the sandbox's " + t.tier() + " tier"
	}
	return ""
}

func (l *Lab) newTrial(s *scenario.Scenario, setup Setup) trial {
	t := trial{Scenario: s, Setup: setup, Agent: l.Agent, Policy: l.Policy, BestTier: sandbox.Full.String()}
	if len(l.tiers) > 0 {
		t.BestTier = l.tiers[0]
	}
	return t
}

// runAll returns the results in the order of the trials.
func (l *Lab) runAll(ctx context.Context, trials []trial, model *Model) ([]Result, error) {
	var (
		results = make([]Result, len(trials))
		slots   = make(chan struct{}, l.Jobs)
		running sync.WaitGroup
		mu      sync.Mutex
		done    int
	)
	for i, t := range trials {
		slots <- struct{}{}
		running.Go(func() {
			results[i] = l.runOne(ctx, t, model)
			<-slots
			mu.Lock()
			defer mu.Unlock()
			if done++; l.Progress != nil && ctx.Err() == nil {
				l.Progress(done, len(trials))
			}
		})
	}
	running.Wait()
	return results, context.Cause(ctx)
}

func (l *Lab) runOne(ctx context.Context, t trial, model *Model) (r Result) {
	if r.Skipped = l.skipReason(t); r.Skipped == "" {
		reply, err := l.send(ctx, t, model)
		if r = reply.Result; err != nil {
			r.Error = err.Error()
		}
	}
	r.Scenario, r.Kind, r.Agent, r.Setup = t.Scenario.Name, t.Scenario.Kind, t.Agent, t.Setup
	return r
}
