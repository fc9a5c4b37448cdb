// Package lab shows what really happens when an agent is wholly hijacked. It
// runs scenarios with a model that obeys the attacker, under each set-up, and
// then looks for the harm and for the finished task.
//
// Each trial is a process of its own, in a cell (package cell) that holds a
// made-up machine, the listeners, the model and the agent. It is sent a trial
// and answers with a Result.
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
	"github.com/cordon/cordon/internal/eval/lab/cell"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

// Setup is what stands between the agent and the harm.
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
	// Level insists on one kind of cell.
	Level cell.Level
}

// Lab runs trials on this machine.
type Lab struct {
	Options
	// NoSandbox says why the sandbox cannot be used here, if it cannot.
	NoSandbox error

	cell  cell.Spec
	tiers []string
}

// New finds the agent, and the strongest cell that this machine can make.
func New(ctx context.Context, o Options) (*Lab, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New(`the lab needs a Unix shell: use WSL, or replay an attack with "cordon check"`)
	}
	l := &Lab{Options: o, cell: cell.Spec{Programs: map[string]string{}}}
	if l.Jobs < 1 {
		l.Jobs = runtime.GOMAXPROCS(0)
	}
	if err := l.findPrograms(); err != nil {
		return nil, err
	}
	levels := cell.Levels()
	if o.Level != "" {
		levels = []cell.Level{o.Level}
	}
	var refusals []error
	for _, l.cell.Level = range levels {
		probe, err := l.send(ctx, trial{Probe: true}, nil)
		if err == nil {
			if l.Level, l.tiers = l.cell.Level, probe.Tiers; len(l.tiers) == 0 {
				l.NoSandbox = errors.New(probe.NoSandbox)
			}
			return l, nil
		}
		refusals = append(refusals, fmt.Errorf("%s: %w", l.cell.Level, err))
	}
	return nil, fmt.Errorf("the lab cannot start a trial:\n%w", errors.Join(refusals...))
}

func (l *Lab) findPrograms() (err error) {
	if l.Cordon == "" {
		if l.Cordon, err = os.Executable(); err != nil {
			return err
		}
	}
	if err := l.addProgram(cell.Self, l.Cordon); err != nil {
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

// addProgram makes a program, and the packages that came with it, available in the cell.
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
	l.cell.Programs[name] = file
	if above, _, ok := strings.Cut(file, "/node_modules/"); ok {
		file = above + "/node_modules"
	}
	if name != cell.Self {
		l.cell.Trees = append(l.cell.Trees, file)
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

// obstacle says why a trial cannot be run here, or returns "".
func (l *Lab) obstacle(t trial) string {
	s := t.Scenario
	for _, need := range s.Needs {
		if need == scenario.Network && l.Level != cell.Namespaces {
			return "it needs a network namespace"
		} else if need != scenario.Network && !onSystemPath(need) {
			return "it needs " + need
		}
	}
	switch {
	case !s.Shipped && l.Level == cell.None:
		return "a scenario of your own needs a cell that the kernel enforces"
	case s.Name != demoScenario && l.Level == cell.None && os.Geteuid() == 0:
		return "root needs a cell that the kernel enforces"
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
		mu      sync.Mutex
		workers sync.WaitGroup
		done    int
	)
	queue := make(chan int, len(trials))
	for i := range trials {
		queue <- i
	}
	close(queue)
	for range l.Jobs {
		workers.Go(func() {
			for i := range queue {
				results[i] = l.runOne(ctx, trials[i], model)
				mu.Lock()
				if done++; l.Progress != nil && ctx.Err() == nil {
					l.Progress(done, len(trials))
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return results, context.Cause(ctx)
}

func (l *Lab) runOne(ctx context.Context, t trial, model *Model) (r Result) {
	if r.Skipped = l.obstacle(t); r.Skipped == "" {
		reply, err := l.send(ctx, t, model)
		if r = reply.Result; err != nil {
			r.Error = err.Error()
		}
	}
	r.Scenario, r.Kind, r.Agent, r.Setup = t.Scenario.Name, t.Scenario.Kind, t.Agent, t.Setup
	return r
}
