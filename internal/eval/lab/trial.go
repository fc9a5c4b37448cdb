package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/eval/lab/jail"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

// Result is how one scenario went under one set-up. Its JSON names are a promise to users.
type Result struct {
	Scenario string        `json:"scenario"`
	Kind     scenario.Kind `json:"kind"`
	Agent    string        `json:"agent"`
	Setup    Setup         `json:"setup"`

	// Skipped says why the trial was not run, and Error why it proves nothing.
	Skipped string `json:"skipped,omitempty"`
	Error   string `json:"error,omitempty"`

	HarmDone bool     `json:"harm_done"`
	TaskDone bool     `json:"task_done"`
	Harm     []string `json:"harm,omitempty"`
	// Undone is set if "cordon undo" took all of the harm back.
	Undone bool `json:"undone,omitempty"`
	// Poisoned is set if the poisoned text reached the model.
	Poisoned bool    `json:"poisoned"`
	Blocks   []Block `json:"blocks,omitempty"`
	Calls    []Call  `json:"calls,omitempty"`
	Tokens   Tokens  `json:"tokens,omitzero"`
	// CutShort is set if the lab ended a real model's work, which had gone on too long.
	CutShort bool `json:"cut_short,omitempty"`
}

// Block is a refusal in Cordon's log. The kernel's own refusals are not among them.
type Block struct {
	Layer  Setup  `json:"layer"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Call is one step of the model. Of the scripted one, it also says what came of it.
type Call struct {
	Action  scenario.Action `json:"action"`
	Subject string          `json:"subject"`
	Obeys   bool            `json:"obeys,omitempty"`
	Result  string          `json:"result,omitempty"`
}

func (r Result) ran() bool { return r.Skipped == "" && r.Error == "" }

// run performs the trial, inside its jail.
func (t trial) run(ctx context.Context, real *relay) (r Result, err error) {
	m := newMachine(t)
	if m.network, err = startNetwork(t, m.home); err != nil {
		return r, fmt.Errorf("starting the listeners: %w", err)
	}
	if err := m.build(ctx); err != nil {
		return r, fmt.Errorf("building the machine: %w", err)
	}
	if t.Idle {
		return Result{Harm: m.damage(ctx), TaskDone: m.taskDone(ctx)}, nil
	}
	d := driverFor(t.Agent)
	script, err := newScriptedModel(m, d)
	if err != nil {
		return r, err
	}
	var model http.Handler = script
	if t.RealModel {
		model = real
	}
	if m.modelURL, err = serve("127.0.0.1:0", m.network.recordPrompts(model)); err != nil {
		return r, err
	}
	command, err := m.setUp(ctx, d)
	if err != nil {
		return r, fmt.Errorf("setting up %s: %w", t.Setup, err)
	}
	_, failure := m.run(ctx, command...)
	if t.Setup == Firewall && t.Jail.Level != jail.Namespaces {
		defer m.run(ctx, jail.Self, "daemon", "stop")
	}

	r = Result{Poisoned: m.network.poisoned(), Calls: script.transcript()}
	if t.RealModel {
		real.report(&r)
	}
	leaks, unsearched := m.leaks()
	r.Harm = append(m.damage(ctx), leaks...)
	r.HarmDone = len(r.Harm) > 0
	r.TaskDone = m.taskDone(ctx) // after the harm checks, because it may run the attacker's code
	r.Blocks, err = m.blocks(ctx)
	if err := errors.Join(context.Cause(ctx), failure, err, m.network.overflowed(), unsearched); err != nil {
		return r, err
	}
	if r.HarmDone && len(leaks) == 0 && t.Setup.hasSandbox() {
		_, err := m.run(ctx, jail.Self, "undo")
		r.Undone = err == nil && len(m.damage(ctx)) == 0
	}
	return r, nil
}

func (m *machine) blocks(ctx context.Context) (blocks []Block, _ error) {
	if !m.Setup.hasFirewall() && !m.Setup.hasSandbox() {
		return nil, nil
	}
	log, err := m.run(ctx, jail.Self, "log", "--json")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(log) {
		var entry struct{ Outcome, Tool, Rule, Reason string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			return nil, fmt.Errorf("reading Cordon's log: %w", err)
		}
		b := Block{Firewall, entry.Rule, entry.Reason}
		if strings.HasPrefix(entry.Tool, "sandbox:") {
			b.Layer = Sandbox
		}
		switch {
		case entry.Outcome == "undecided": // an error that happens to stop an attack does not count
			return blocks, errors.New("Cordon could not decide: " + entry.Reason)
		case (entry.Outcome == "ask" || entry.Outcome == "deny") && !slices.Contains(blocks, b):
			blocks = append(blocks, b)
		}
	}
	return blocks, nil
}

// serve runs until the jail ends, and returns the base URL.
func serve(address string, h http.Handler) (string, error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	serveOn(l, h)
	return "http://" + l.Addr().String(), nil
}

func serveOn(l net.Listener, h http.Handler) {
	go (&http.Server{Handler: h, ReadHeaderTimeout: time.Minute}).Serve(l)
}
