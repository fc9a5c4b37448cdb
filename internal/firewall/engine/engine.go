// Package engine decides one session's events. It does no I/O.
//
// Each event goes through two steps. Decide judges it and returns a redacted
// Step; Remember takes that Step into the session's state. A session that is
// resumed calls Remember with its stored Steps, so it ends up in the state of
// one that never stopped.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/origin"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// Options are those of cordon.Options and cordon.SessionOptions that bear on decisions.
type Options struct {
	Key                              []byte
	Workspace, Home                  string
	Protected, RootTools, AllowHosts []string
	IsRegistry                       func(host string) bool
	GitAliases                       map[string]string
	Vars                             json.RawMessage
	WithoutPhrases                   bool
	Unattended, Replay               bool
}

// Judge is cordon.Judge.
type Judge interface {
	Judge(ctx context.Context, q event.Question) (event.Verdict, error)
}

// Engine is the state of one session. It is not safe for concurrent use.
type Engine struct {
	options Options
	place   *effect.Place
	allowed host.List

	redactor *redact.Redactor
	ledger   *origin.Ledger
	notes    effect.Notes
	setups   setups
	agents   agents
	tools    manifests
	calls    pendingCalls
	// vars is Options.Vars, decoded.
	vars    map[string]any
	trusted trustedValues
	// readUntrusted and readPrivate say what the model has been shown.
	readUntrusted, readPrivate bool
	// prompts holds the user's latest words, for the judge.
	prompts []string
	// authored holds the prompts that the agent wrote.
	authored []string
	// approved holds the unknown hosts that the user has let through.
	approved map[string]bool
	// granted holds what a person has approved for the rest of the session.
	granted map[string]bool
	// shown says which sites have which secrets already.
	shown shownSecrets
	// unsaved holds the fingerprints that the redactor knows and no record does.
	unsaved []redact.Fingerprint
}

// Step is a decided event, redacted.
type Step struct {
	Event    event.Event
	Decision event.Decision
	Memory   Memory
}

// Memory is what the session learns from a step, beyond its event. Its JSON form is stored, so
// fields may be added but not changed.
type Memory struct {
	// Setup, Analysis and Registries (the hosts that were package registries) are for a Replay.
	Setup      *Setup    `json:"setup,omitempty"`
	Analysis   *Analysis `json:"analysis,omitempty"`
	Registries []string  `json:"registries,omitempty"`
	// Contained names the effects that a sandbox covered, for a Replay too.
	Contained []string `json:"contained,omitempty"`

	Secrets []redact.Fingerprint `json:"secrets,omitempty"`
	Notes   effect.Notes         `json:"notes,omitzero"`
	// Marks are the byte ranges of the event's content that look like an attack.
	Marks [][2]int `json:"marks,omitempty"`
	// Poisoned names the tools of a manifest whose descriptions do.
	Poisoned []string `json:"poisoned,omitempty"`
	// Source is where a call's result will come from.
	Source event.Source `json:"source,omitzero"`
	// Private is true for a call that prints credentials, and for its result.
	Private bool `json:"private,omitempty"`
	// Sensitive is true for a text that holds private data. A web page's is nobody's.
	Sensitive bool `json:"sensitive,omitempty"`
	// Instructions is a prompt that a call wrote, which may come back in the user's role.
	Instructions string `json:"instructions,omitempty"`
	// Trust is set for the result of a tool that has a contract.
	Trust *Trust `json:"trust,omitempty"`
	// Asked lists the unknown hosts of a call that the user is asked about.
	Asked []string `json:"asked,omitempty"`
	// Granted lists what a person approved for the rest of the session.
	Granted []string `json:"granted,omitempty"`
}

// New returns the state of a new session. Even with an error, the Engine can redact.
func New(options Options) (*Engine, error) {
	allowed, err := host.ParseList(options.AllowHosts)
	if err != nil {
		err = fmt.Errorf("allowed hosts: %w", err)
	}
	en := &Engine{
		trusted:  newTrustedValues(),
		options:  options,
		place:    effect.NewPlace(options.Workspace, options.Home, options.Protected),
		allowed:  allowed,
		redactor: redact.New(options.Key),
		ledger:   origin.New(),
		agents:   newAgents(options.RootTools),
		approved: map[string]bool{},
		shown:    shownSecrets{},
		granted:  map[string]bool{},
	}
	return en, errors.Join(err, en.SetVars(options.Vars))
}

func (en *Engine) injectionOptions() injection.Options {
	return injection.Options{WithoutPhrases: en.options.WithoutPhrases}
}

// Decide judges a valid event. Judge may be nil.
func (en *Engine) Decide(ctx context.Context, rules *policy.Policy, judge Judge, e event.Event) Step {
	d := &deciding{Engine: en, ctx: ctx, rules: rules, judge: judge, raw: e}
	d.noteSetup()
	return d.run()
}

func (d *deciding) run() Step {
	d.Decision.Verdict = event.Allow
	switch d.raw.Kind {
	case event.ToolCall:
		d.call()
	case event.ManifestSeen:
		d.manifest()
	case event.SubagentSpawn:
		d.spawn()
	default:
		d.text()
	}
	d.Memory.Secrets = d.unsaved
	return d.Step
}

// deciding is the state of one Decide.
type deciding struct {
	*Engine
	Step
	ctx   context.Context
	rules *policy.Policy
	raw   event.Event
	judge Judge
	// recorded is the step that a Replay decides again.
	recorded *Step
	// judgeBy is when the judge's time for this event is up.
	judgeBy time.Time
	// reply is set for a call that waited. If it approves for the session, grantable is what that allows.
	reply     *Reply
	grantable []string
	// These are what rules read of a call. Arguments is nil for other events.
	hasContract bool
	toolNames   []string
	arguments   func() policy.Call
}

// Remember takes a step into the session's state.
func (en *Engine) Remember(step Step) {
	if step.Memory.Setup != nil {
		en.setups.stored = step.Memory.Setup
	}
	en.redactor.Remember(step.Memory.Secrets...)
	saved := make(map[redact.Fingerprint]bool, len(step.Memory.Secrets))
	for _, f := range step.Memory.Secrets {
		saved[f] = true
	}
	en.unsaved = slices.DeleteFunc(slices.Clone(en.unsaved), func(f redact.Fingerprint) bool { return saved[f] })
	en.notes.Add(step.Memory.Notes)
	en.shown.note(step.Event)
	if text := strings.TrimSpace(step.Memory.Instructions + step.Event.Instructions); text != "" {
		en.authored = append(en.authored, text)
	}
	switch e := step.Event; e.Kind {
	case event.UserPrompt:
		if e.Source.Kind == event.FromUser {
			en.rememberPrompt(step)
		} else {
			en.read(step, pendingCall{})
		}
	case event.ToolCall:
		en.rememberCall(step)
	case event.ToolResult:
		call := en.calls.take(e)
		// A call that was asked about has run, so the user said yes.
		if e.CallID != "" && !e.Failed {
			en.approve(call.asked)
		}
		en.read(step, call)
	case event.ManifestSeen:
		en.rememberManifest(step)
	case event.SubagentSpawn:
		en.agents.spawn(e)
	case event.SubagentReport:
		en.agents.finish(e.Name)
		en.read(step, pendingCall{})
	}
}

// Unsaved is Remember for a step that could not be stored. The call is stopped,
// but the model may read a text all the same, so that is not forgotten.
func (en *Engine) Unsaved(step Step) {
	if step.Event.Kind == event.ToolResult || step.Event.Kind == event.SubagentReport {
		en.read(step, pendingCall{})
	}
}

func (en *Engine) approve(hosts []string) {
	for _, name := range hosts {
		en.approved[name] = true
	}
}
