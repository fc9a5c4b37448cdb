package cordon

import (
	"github.com/cordon/cordon/internal/firewall/judge"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// Policy is an ordered list of rules, with the hosts that may be contacted. It
// never changes, so it can be shared. The format is described in docs/reference/policy.md.
type Policy struct {
	rules *policy.Policy
	judge Judge // nil unless a file names one
}

// DefaultPolicy returns the shipped policy.
func DefaultPolicy() *Policy { return new(Policy) }

func (p *Policy) get() *policy.Policy {
	if p == nil || p.rules == nil {
		return policy.Default()
	}
	return p.rules
}

// Extend returns p with the additions in a YAML file that the user trusts. Its
// rules go first. An error gives name, the line and what would be valid there.
func (p *Policy) Extend(name string, yaml []byte) (*Policy, error) {
	return wrapPolicy(p.get().Extend(name, yaml))
}

// Tighten is Extend for a file that the user has not vetted, such as a
// workspace's own: whatever the file says, no verdict becomes milder.
func (p *Policy) Tighten(name string, yaml []byte) (*Policy, error) {
	return wrapPolicy(p.get().Tighten(name, yaml))
}

// Ignored describes each setting that [Policy.Tighten] left out.
func (p *Policy) Ignored() []string { return p.get().Ignored() }

// Rules returns the names of the rules, in the order in which they are tried.
func (p *Policy) Rules() []string { return p.get().RuleNames() }

func wrapPolicy(rules *policy.Policy, err error) (*Policy, error) {
	if err != nil {
		return nil, err
	}
	p := &Policy{rules: rules}
	if settings := rules.Judge(); settings.API != "" {
		p.judge = judge.New(settings)
	}
	return p, nil
}
