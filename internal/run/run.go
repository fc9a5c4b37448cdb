// Package run is the supervisor of "cordon run". It turns the policy into a plan,
// starts the command in the sandbox, and serves it from outside: the proxy, the
// file broker and the firewall all live in this process.
//
// Nothing that comes from inside can widen the plan. Only the user's flags,
// files and commands can.
package run

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/undo"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
)

// TimedOut is the status of a command that reached its time limit, as timeout(1) gives it.
const TimedOut = 124

// Failed is the status of Cordon's own failure, which a command is unlikely to use.
const Failed = 125

// Options is what the user asks for.
type Options struct {
	Args      []string
	Workspace string
	Environ   []string
	Dirs      config.Dirs
	Profile   policy.Profile

	// These add to the policy's.
	Hosts              host.List
	HostPorts, Publish []int
	// Tier overrides the policy's, unless it is empty.
	Tier string

	// Briefing, if set, says what the command's prompt is made of.
	Briefing *Briefing
	// Budget, if set, limits what the command may ask of its model.
	Budget *gateway.Budget
	// NeedsGateway refuses to run a command whose model would not be behind the gateway, and so outside Budget.
	NeedsGateway bool
	// OnReport, if set, is told what happened once the command has ended.
	OnReport func(Report)

	Stdin, Stdout, Stderr *os.File
	// Messages takes what Cordon itself has to say.
	Messages io.Writer
}

// Run contains a command and returns how it ended. After an error, the command
// is not running.
func Run(o Options) (sandbox.Status, error) {
	p, err := newPlan(o, false)
	if err != nil {
		return sandbox.Status{}, err
	}
	defer p.close()
	if o.NeedsGateway && len(p.model) == 0 {
		return sandbox.Status{}, fmt.Errorf("the limits on the model cannot be enforced, since Cordon does not know where %s finds its model: "+
			"write its agent profile (docs/reference/agent-profiles.md)", o.Args[0])
	}
	release, err := undo.Hold(p.Dirs.State, p.Workspace)
	if err != nil {
		return sandbox.Status{}, err
	}
	defer release()
	s, err := newSupervisor(p)
	if err == nil {
		err = p.finishSnapshot()
	}
	if err != nil {
		return sandbox.Status{}, errors.Join(err, s.close())
	}
	status, err := s.contain()
	if err := s.close(); err != nil {
		p.say("%v", err)
	}
	return status, err
}

// contain tries each tier until one starts, and waits for the command.
func (s *supervisor) contain() (sandbox.Status, error) {
	var refusals []error
	for _, tier := range s.tiers() {
		status, err := s.containIn(tier)
		if !errors.Is(err, sandbox.ErrUnavailable) {
			return status, err
		}
		refusals = append(refusals, err)
	}
	return sandbox.Status{}, fmt.Errorf("nothing was run, since it could not be contained:\n%w", errors.Join(refusals...))
}

func (s *supervisor) containIn(tier sandbox.Tier) (sandbox.Status, error) {
	spec, release, err := s.spec(tier)
	if err != nil {
		return sandbox.Status{}, err
	}
	defer release()
	spec.Network = s.network
	spec.Env = withTrust(spec.Env, s.proxyEnv)
	spec.Followed, spec.OnStale = slices.Concat(s.settings.Read, s.settings.Write), s.onRefuse
	s.grants.links = homeLinks{real: s.realHome, private: s.home, made: map[string]bool{}}
	s.grants.links.set(spec.Followed)
	defer s.grants.links.set(nil)
	spec.OnClipboard = s.journal.clipboardRefused
	spec.Prompt = s.questions.prompt
	isReady := false
	spec.OnReady = func() { isReady = true; s.announce(tier); s.startRecord(tier) }
	secrets := s.watchForSecrets(tier)
	process, err := sandbox.Start(spec)
	_, notExecuted := errors.AsType[*sandbox.ExecError](err)
	s.snapshot.isNeeded = isReady && !notExecuted
	if failed, ok := errors.AsType[*sandbox.ExecError](err); ok {
		if s.remark("%v", failed); len(s.Args) == 1 && strings.Contains(s.Args[0], " ") {
			s.remark("give the command as separate words, or run it with sh -c")
		}
		status := sandbox.Status{Code: failed.Code()}
		s.summarise(s.endRecord(status, false, nil))
		return status, nil
	} else if err != nil {
		if isReady {
			s.remark("%v", err)
			s.endRecord(sandbox.Status{Code: Failed}, false, nil)
		}
		return sandbox.Status{}, err
	}
	var late atomic.Bool
	if limit := s.settings.TimeLimit; limit > 0 {
		defer time.AfterFunc(limit, func() { late.Store(true); process.Kill() }).Stop()
	}
	stopWatching := secrets.watch(process)
	stopFollowing := s.grants.attach(process, tier, secrets)
	status, err := process.Wait()
	stopFollowing()
	stopWatching()
	if late.Load() {
		s.remark("the command was ended at its time limit of %s", s.settings.TimeLimit)
		status = sandbox.Status{Code: TimedOut}
	}
	s.noteOwnFiles()
	s.restoreSecrets(secrets.files())
	s.noteOverruns(spec.Limits, process.Overruns())
	r := s.endRecord(status, late.Load(), secrets.files())
	s.summarise(r)
	s.sayResume()
	s.report(r)
	return status, err
}

// say prints one message. Its arguments may be hostile.
func (p *plan) say(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		fmt.Fprintln(p.Messages, "cordon:", printable.Line(strings.TrimRight(line, "\n")))
	}
}
