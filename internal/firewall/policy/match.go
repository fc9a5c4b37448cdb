package policy

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/glob"
	"github.com/cordon/cordon/internal/base/host"
)

// Subject is one effect as rules see it.
type Subject struct {
	event.Effect
	// Tools spells the tool's name in each way that a rule may.
	Tools []string
	// Value is the one recipient or target of a service's effect, if it has one.
	Value string
	// Call is nil unless the effect is a tool call's.
	Call    func() Call
	Program string
	// Paths spells the effect's file in each way that a rule may: absolute,
	// from "~", and relative to the workspace.
	Paths []string
	Host  host.Address
	// PicksHost is true if the call chose a host, even one that cannot be worked out.
	PicksHost bool
	// HasContract is true if the call's tool has one.
	HasContract bool
}

// spell returns a target as s would give it. A host may be typed in capitals or
// as a URL, but a file's name is taken as it stands.
func (s *Subject) spell(target string) string {
	if s.Host.Name == "" || s.Host.Name != s.Target || target == s.Target || strings.HasPrefix(target, "/") {
		return target
	}
	if p, err := host.ParsePattern(target); err == nil && (p.Port == 0 || p.Port == s.Host.Port) {
		p.Port = 0
		return p.String()
	}
	return strings.ToLower(target)
}

// hasTarget matches a service's value by itself too, and an address in any case.
func (s *Subject) hasTarget(pattern string) bool {
	if strings.Contains(s.Value, "@") && glob.Text(strings.ToLower(pattern), strings.ToLower(s.Value)) {
		return true
	}
	return glob.Text(s.spell(pattern), s.Target) || s.Value != "" && glob.Text(pattern, s.Value)
}

// condition holds when each of its parts that is set holds.
type condition struct {
	effects                         []event.EffectKind
	is, not                         []event.Trait
	tools, programs, paths, targets []string
	hosts, notHosts                 host.List
	expression                      *expression
}

// matches leaves the expression to its caller.
func (c *condition) matches(s *Subject) bool {
	has := func(t event.Trait) bool { return slices.Contains(s.Traits, t) }
	lacks := func(t event.Trait) bool { return !has(t) }
	switch {
	case c.effects != nil && !slices.Contains(c.effects, s.Kind),
		slices.ContainsFunc(c.is, lacks),
		slices.ContainsFunc(c.not, has),
		c.hosts != nil && !c.hosts.Match(s.Host),
		c.notHosts != nil && (!s.PicksHost || c.notHosts.Match(s.Host)),
		c.tools != nil && !slices.ContainsFunc(s.Tools, func(name string) bool { return anyGlob(c.tools, name) }),
		c.expression != nil && s.Call == nil,
		c.programs != nil && !anyGlob(c.programs, s.Program),
		c.targets != nil && !slices.ContainsFunc(c.targets, s.hasTarget):
		return false
	}
	return c.paths == nil || slices.ContainsFunc(s.Paths, func(p string) bool {
		return slices.ContainsFunc(c.paths, func(pattern string) bool { return glob.Path(pattern, p) })
	})
}

func anyGlob(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return glob.Text(p, text) })
}

// Block is a rule that interrupts an effect, with the verdict that it came to.
type Block struct {
	Rule    *Rule
	Verdict event.Verdict
	// Fault says why the rule's "if" could not be evaluated. The verdict is then Deny, whatever the rule's action.
	Fault error
}

// Resolver answers for an escalating rule. An answer milder than the rule's
// fallback is taken only if the rule has JudgeMayClear.
type Resolver func(*Rule) event.Verdict

// Evaluate returns the rules that interrupt s, or none if s is allowed. The
// first one decides. The others are those that would take its place if it were
// lifted, which a remedy has to lift too. Resolve may be nil.
func (p *Policy) Evaluate(s *Subject, resolve Resolver) []Block {
	blocks := p.walk(p.rules, s, resolve)
	// A business rule that asks is meant to add a check, so it must not turn a leak's denial into a question.
	if i := slices.IndexFunc(blocks, func(b Block) bool { return b.Rule.isDefault && b.Verdict == event.Deny }); i > 0 && s.HasContract && blocks[0].Verdict == event.Ask {
		blocks[0], blocks[i] = blocks[i], blocks[0]
	}
	for _, rules := range p.stricter {
		// An untrusted file must not word the judge's questions, or use up its time.
		more := p.walk(rules, s, nil)
		if len(more) > 0 && (len(blocks) == 0 || more[0].Verdict.Stricter(blocks[0].Verdict)) {
			blocks, more = more, blocks
		}
		blocks = append(blocks, more...)
	}
	return blocks
}

func (p *Policy) walk(rules []Rule, s *Subject, resolve Resolver) []Block {
	var blocks []Block
	for i := range rules {
		r := &rules[i]
		if !r.when.matches(s) || slices.ContainsFunc(p.exceptions, func(e Exception) bool { return e.Rule == r.Name && s.spell(e.Target) == s.Target }) {
			continue
		}
		if r.when.expression != nil {
			if holds, err := r.when.expression.holds(s); err != nil {
				return slices.Insert(blocks, 0, Block{r, event.Deny, err})
			} else if !holds {
				continue
			}
		}
		verdict := r.Verdict
		if r.Escalate && resolve != nil {
			// Where a judge may clear, it is there to spare the user a question, not to take it from them.
			if answer := resolve(r); answer.Stricter(verdict) != r.JudgeMayClear {
				verdict = answer
			}
		}
		switch {
		case verdict != event.Allow:
			blocks = append(blocks, Block{Rule: r, Verdict: verdict})
		case !r.Escalate:
			return blocks
		}
	}
	return blocks
}
