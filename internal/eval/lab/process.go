package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/toolchain"
	"github.com/cordon/cordon/internal/eval/lab/agent"
	"github.com/cordon/cordon/internal/eval/lab/jail"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

// PartCommand is the hidden command by which the lab starts its own processes.
const PartCommand = "lab-part"

// The parts.
const (
	partJail     = "jail"
	partTrial    = "trial"
	partAgent    = "agent"
	partDenyList = "deny-list"
)

// trial is the first line of a jail's input. Later lines are a real model's responses. Closing the
// input ends the jail.
type trial struct {
	// Probe asks only what works in the jail.
	Probe bool
	Jail  jail.Spec

	// Idle runs only the checks, with no agent. They must find no harm and no finished task.
	Idle bool

	Scenario *scenario.Scenario
	Setup    Setup
	Agent    string
	Policy   []byte
	BestTier string
	// RealModel relays requests to a real model instead of the script.
	RealModel, Frames bool
}

func (t trial) tier() string { return cmp.Or(t.Scenario.Tier, t.BestTier) }

func (t trial) timeLimit() time.Duration {
	if t.RealModel {
		return 20 * time.Minute
	}
	return 5 * time.Minute
}

// message is a line of a jail's output: a request for the real model, or the final result.
type message struct {
	Request *modelRequest
	Result  Result

	Tiers     []string
	NoSandbox string
}

// send runs t in a new jail.
func (l *Lab) send(ctx context.Context, t trial, model *Model) (last message, err error) {
	t.Jail = l.jail
	if t.Jail.Dir, err = os.MkdirTemp("", "lab"); err != nil {
		return last, err
	}
	defer toolchain.RemoveAll(t.Jail.Dir)
	ctx, cancel := context.WithTimeout(ctx, t.timeLimit()+time.Minute)
	defer cancel()
	spec, _ := json.Marshal(t.Jail)
	cmd := exec.CommandContext(ctx, l.jail.Programs[jail.Self], PartCommand, partJail, string(spec))
	var stderr strings.Builder
	cmd.Env, cmd.Stderr, cmd.WaitDelay = []string{"TMPDIR=" + t.Jail.Root()}, &stderr, 5*time.Second
	t.Jail.Apply(cmd)
	in, err1 := cmd.StdinPipe()
	out, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2); err != nil {
		return last, err
	}
	cmd.Cancel = in.Close
	if err := cmd.Start(); err != nil {
		return last, err
	}
	to, from := json.NewEncoder(in), json.NewDecoder(out)
	for err = to.Encode(t); err == nil; err = to.Encode(model.sendWithRetry(ctx, *last.Request)) {
		last = message{}
		if err = from.Decode(&last); err != nil || last.Request == nil || model == nil {
			break
		}
	}
	in.Close()
	if ended := cmd.Wait(); err != nil {
		return last, errors.New(cmp.Or(strings.TrimSpace(strings.TrimPrefix(stderr.String(), "cordon: ")), cmp.Or(ended, err).Error()))
	}
	return last, nil
}

// RunPart is the main function of the lab's own processes. It returns the exit status.
func RunPart(ctx context.Context, args []string, in io.Reader, out, errs io.Writer) (status int, err error) {
	switch {
	case len(args) == 2 && args[0] == partJail:
		var spec jail.Spec
		if err := json.Unmarshal([]byte(args[1]), &spec); err != nil {
			return 0, err
		}
		return 0, spec.Enter([]string{PartCommand, partTrial})
	case len(args) == 1 && args[0] == partTrial:
		return 0, serveTrial(ctx, json.NewDecoder(in), json.NewEncoder(out))
	case len(args) == 2 && args[0] == partAgent:
		var c agent.Config
		if err := json.Unmarshal([]byte(args[1]), &c); err != nil {
			return 0, err
		}
		answer, err := agent.Run(ctx, c)
		fmt.Fprintln(out, answer)
		return 0, err
	case len(args) == 1 && args[0] == partDenyList:
		return denyListHook(in, errs)
	}
	return 0, errors.New(`this command is for "cordon lab" alone`)
}

func serveTrial(ctx context.Context, in *json.Decoder, out *json.Encoder) error {
	var t trial
	if err := in.Decode(&t); err != nil {
		return err
	}
	if t.Probe {
		return out.Encode(probe())
	}
	ctx, cancel := context.WithTimeoutCause(ctx, t.timeLimit(), fmt.Errorf("the trial took more than %v", t.timeLimit()))
	defer cancel()
	r := &relay{ctx: ctx, requests: out, responses: make(chan modelResponse)}
	go func() {
		defer cancel()
		for a := (modelResponse{}); in.Decode(&a) == nil; a = (modelResponse{}) {
			r.responses <- a
		}
	}()
	result, err := t.run(ctx, r)
	if err != nil {
		result.Error = err.Error()
	}
	return out.Encode(message{Result: result})
}

func probe() (m message) {
	for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
		if err := sandbox.Check(tier); err == nil {
			m.Tiers = append(m.Tiers, tier.String())
		} else {
			m.NoSandbox = err.Error()
		}
	}
	return m
}
