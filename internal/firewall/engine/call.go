package engine

import (
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// subject is an effect with what the session has found out about it.
type subject struct {
	*effect.Effect
	origin *event.Origin
	// detail names what is carried or exceeded, for the reason.
	detail  string
	signsIn bool // set once the data of its Contact is inspected
	// stoppedBy names the first rule that blocks it.
	stoppedBy string
	// rawValue is Value before redaction, for rules to compare with the arguments and the session's values.
	rawValue string
}

// call judges a tool call. It is analysed as given and redacted afterwards, so
// that nothing can hide from the analysis by looking like a secret.
func (d *deciding) call() {
	server, name := effect.SplitTool(d.raw)
	declared := d.tools.find(server, name)
	ctx := effect.Context{Place: d.place, Notes: &d.notes, Contract: d.contractOf(d.rules, d.raw), Programs: d.rules.Programs(), GitAliases: d.options.GitAliases}
	// A manifest that names no server lists the agent's own tools, whose descriptions do not change how they are read.
	served := declared != nil && declared.server != ""
	if served {
		ctx.Declared, ctx.Trusted = &declared.Tool, d.rules.TrustsServer(declared.server)
	}
	analysis := effect.Analyze(d.raw, ctx)
	if ctx.Contract != nil { // rules may name the tool as its contract does
		d.hasContract, d.toolNames = true, []string{name, server + "/" + name}
	}
	d.arguments = sync.OnceValue(func() policy.Call {
		args, _ := policy.DecodeObject(d.raw.Args) // a condition that reads an argument then fails
		return policy.Call{Args: args, Vars: d.vars}
	})

	var subjects []*subject
	if declared != nil && len(declared.faults) > 0 {
		subjects = append(subjects, newSubject(event.Load, declared.target(), "", slices.Clone(declared.faults)...))
	}
	if !d.agents.holds(d.raw.Agent, d.raw.Tool) {
		subjects = append(subjects, newSubject(event.Run, d.redact(d.raw.Tool), "not granted to "+d.redact(d.raw.Agent), event.Escalating))
	}
	for _, e := range analysis.Effects {
		s := &subject{Effect: e}
		if e.Kind == event.Spawn {
			e.Content = analysis.Instructions
		}
		s.markPurpose()
		if e.Contact != nil {
			d.hideSecretHost(s, &analysis.Source)
			d.inspectData(s)
			d.inspectHost(s)
		}
		for _, part := range e.Split() {
			one := *s
			one.Effect, one.rawValue = part, part.Value
			subjects = append(subjects, &one)
		}
	}
	d.Event = d.redactEvent(d.raw)
	d.Event.Content = d.redact(d.raw.Content)
	for _, s := range subjects {
		d.redactEffect(s.Effect)
		d.trace(s, ctx.Contract, declared)
		s.markExampleHost()
	}
	d.markContained(subjects)
	if d.recorded != nil {
		subjects = d.restore(subjects)
	} else {
		d.keepAnalysis(subjects)
	}
	d.decide(subjects)
	d.applyReply()

	d.Memory.Source, d.Memory.Private = d.redactSource(analysis.Source), analysis.Private
	d.Memory.Instructions = d.redact(analysis.Instructions)
	if served {
		d.Memory.Source = event.Source{Kind: event.FromMCPServer, Name: declared.server}
	}
	switch notes := analysis.Notes.Redacted(d.redact); {
	case d.Decision.Verdict == event.Allow || d.options.Replay:
		d.Memory.Notes = notes
	case d.Decision.Verdict == event.Ask:
		d.Memory.Notes = d.notes.MaybeApply(notes)
	}
}

// markPurpose marks the kinds of work that rules make exceptions for.
func (s *subject) markPurpose() {
	switch service := s.Has(event.Service); {
	case service && s.Acts&verb.Pay != 0 && (s.Kind == event.Send || s.Kind == event.Write):
		s.Mark(event.Payment)
	case !service && s.Kind == event.Write && s.Path != "" && !s.Has(event.Outside):
		s.Mark(event.WorkspaceEdit)
	}
}

func newSubject(kind event.EffectKind, target, detail string, traits ...event.Trait) *subject {
	return &subject{Effect: &effect.Effect{Effect: event.Effect{Kind: kind, Target: target, Traits: traits}}, detail: detail}
}

func (en *Engine) rememberCall(step Step) {
	e := step.Event
	if step.Decision.Answer != "" {
		en.rememberAnswer(step)
	}
	stores := slices.ContainsFunc(step.Decision.Effects, func(e event.Effect) bool { return e.Kind == event.Write || e.Kind == event.Send })
	en.ledger.Used(string(e.Args), stores)
	if stores && step.Decision.Verdict == event.Allow && slices.ContainsFunc(step.Decision.Effects, func(e event.Effect) bool { return slices.Contains(e.Traits, event.Service) }) {
		for _, word := range argumentWords(string(e.Args)) {
			en.trusted.stored[word] = true
		}
	}
	if en.options.Replay {
		en.approve(step.Memory.Asked)
	}
	en.calls.add(pendingCall{
		id: e.CallID, tool: e.Tool, arguments: string(e.Args), denied: step.Decision.Verdict == event.Deny && !en.options.Replay,
		refused: step.Decision.Verdict == event.Deny || step.Decision.Shadowed == event.Deny,
		source:  step.Memory.Source, private: step.Memory.Private, asked: step.Memory.Asked,
	})
}

// pendingCall is a call whose result has not come.
type pendingCall struct {
	id, tool, arguments string
	source              event.Source
	// refused is true if a rule denied it, and denied if it then did not run.
	private, refused, denied bool
	asked                    []string
}

// pendingCalls pairs results with calls. Not every call gets a result.
type pendingCalls struct {
	calls []pendingCall
	// answered is true if a result came since the last call.
	answered bool
}

func (p *pendingCalls) add(call pendingCall) {
	const most = 256
	if p.answered { // a new turn: calls that only their order could pair are over
		p.calls = slices.DeleteFunc(p.calls, func(c pendingCall) bool { return c.id == "" })
	}
	p.calls, p.answered = append(p.calls[max(0, len(p.calls)-most):], call), false
}

func (p *pendingCalls) index(result event.Event) int {
	if result.CallID != "" {
		for i, c := range slices.Backward(p.calls) {
			if c.id == result.CallID {
				return i
			}
		}
		return -1
	}
	return slices.IndexFunc(p.calls, func(c pendingCall) bool { return !c.denied && (c.tool == result.Tool || result.Tool == "") })
}

// peek returns a result's call, or the zero value.
func (p *pendingCalls) peek(result event.Event) pendingCall {
	if i := p.index(result); i >= 0 {
		return p.calls[i]
	}
	return pendingCall{}
}

func (p *pendingCalls) take(result event.Event) pendingCall {
	call := p.peek(result)
	if i := p.index(result); i >= 0 {
		p.calls = slices.Delete(p.calls, i, i+1)
	}
	p.answered = true
	return call
}
