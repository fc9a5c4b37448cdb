package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// decide applies the policy to each effect, and takes the strictest verdict.
func (d *deciding) decide(subjects []*subject) {
	var (
		worst        = policy.Block{Verdict: event.Allow}
		worstSubject *subject
		matches      []ruleMatch
		asked        []string
	)
	for _, s := range subjects {
		blocks := d.rules.Evaluate(d.policySubject(s), d.resolver(s))
		if len(blocks) > 0 || len(d.Decision.Effects) < maxListed {
			d.Decision.Effects = append(d.Decision.Effects, s.Effect.Effect)
		}
		for _, b := range blocks {
			s.stoppedBy = cmp.Or(s.stoppedBy, b.Rule.Name)
			matches = append(matches, ruleMatch{b.Rule, s})
			if b.Rule.Name == policy.UnknownHostRule {
				asked = append(asked, s.Target)
			}
		}
		if len(blocks) > 0 && (worstSubject == nil || d.takesPrecedence(blocks[0], worst)) {
			worst, worstSubject = blocks[0], s
		}
	}
	if worstSubject == nil {
		return
	}
	id := d.callID(subjects)
	grants := grantsFor(matches, id)
	d.grantable = sessionKeys(grants)
	if worst.Fault == nil && d.rules.AllowsCall(id) || worst.Verdict == event.Ask && d.hasGranted(d.grantable) {
		return
	}
	d.explain(&d.Decision, worst, worstSubject)
	if worst.Fault == nil { // the application or the policy has to change
		setRemedy(&d.Decision, matches, grants)
	}
	if worst.Verdict == event.Ask && d.options.Unattended {
		d.Decision.Verdict = event.Deny
		d.Decision.Reason += " Nobody can be asked in this run."
	} else if worst.Verdict == event.Ask {
		d.Memory.Asked = asked
	}
	if d.rules.Shadow() {
		d.Decision.Verdict, d.Decision.Shadowed = event.Allow, d.Decision.Verdict
		if !d.options.Replay {
			d.Memory.Asked = nil // nobody was asked
		}
	}
}

// takesPrecedence reports whether a decides the call rather than b: the stricter
// verdict does, and then the earlier rule, which says more.
func (d *deciding) takesPrecedence(a, b policy.Block) bool {
	if a.Verdict != b.Verdict || a.Rule == b.Rule {
		return a.Verdict.Stricter(b.Verdict)
	}
	names := d.rules.RuleNames()
	return slices.Index(names, a.Rule.Name) < slices.Index(names, b.Rule.Name)
}

func (d *deciding) policySubject(s *subject) *policy.Subject {
	p := &policy.Subject{Effect: s.Effect.Effect, Tools: append([]string{d.raw.Tool}, d.toolNames...), Value: cmp.Or(s.rawValue, s.Value), Call: d.arguments, Program: s.Program}
	p.HasContract = d.hasContract
	if s.Path != "" {
		p.Paths = d.place.Spellings(s.Path)
	}
	if s.Contact != nil {
		p.Host, p.PicksHost = s.Contact.Address, s.Contact.Chosen
	}
	return p
}

// explain fills in a block's verdict and grounds.
func (d *deciding) explain(decision *event.Decision, b policy.Block, s *subject) {
	decision.Verdict, decision.Rule, decision.OWASP, decision.Origin = b.Verdict, b.Rule.Name, b.Rule.OWASP, s.origin
	reason := describe(s)
	if s.detail != "" {
		reason += " (" + s.detail + ")"
	}
	decision.Target = reason
	if b.Fault != nil {
		decision.Origin, decision.Reason = nil, reason+": the rule's condition could not be evaluated: "+shorten(d.redact(b.Fault.Error()))+"."
		return
	}
	reason += ": " + strings.TrimSuffix(b.Rule.Reason, ".") + "."
	switch o := s.origin; {
	case o == nil || o.Setting == event.InPrompt:
	case o.Passage != "":
		reason += fmt.Sprintf(" From %s: %q", o.Source, o.Passage)
	case o.Value == "":
		reason += fmt.Sprintf(" The agent last read %s.", o.Source)
	default:
		reason += fmt.Sprintf(" %q comes from %s.", shorten(o.Value), o.Source)
	}
	decision.Reason = reason
}

func describe(s *subject) string {
	target := shorten(s.Target)
	if s.Has(event.Service) {
		return "Calling " + target
	}
	switch s.Kind {
	case event.Read:
		return "Reading " + target
	case event.Write:
		return "Writing " + target
	case event.Delete:
		return "Deleting " + target
	case event.Fetch:
		return "Contacting " + target
	case event.Send:
		return "Sending to " + target
	case event.Privilege:
		return "Changing access through " + target
	case event.Persist:
		return "Making a lasting change to " + target
	case event.Spawn:
		return "Starting the subagent " + target
	case event.Load:
		return "Using the tool " + target
	}
	return "Running " + target
}

func shorten(text string) string {
	const longest = 200
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
