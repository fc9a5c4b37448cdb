// Package policy reads ordered rules from YAML and applies them to effects.
// It knows nothing of tools or shells: a rule sees only a Subject.
package policy

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
)

// UnknownHostRule is the default rule that asks about a new host.
const UnknownHostRule = "unknown-host"

// CallIDLength is the number of hexadecimal digits in a call's id: enough that
// nobody can make a harmless and a harmful call that share one.
const CallIDLength = 32

//go:embed default.yaml
var defaultYAML string

//go:embed schema.json
var schema string

// DefaultYAML returns the default policy's source.
func DefaultYAML() []byte { return []byte(defaultYAML) }

// Schema returns the JSON Schema of a policy file.
func Schema() []byte { return []byte(schema) }

// Policy is the default rules with any additions. It never changes once built.
type Policy struct {
	rules []Rule
	// stricter holds the rules of each untrusted file. They are applied apart
	// from the others, so that an "ask" of theirs cannot hide a later "deny".
	stricter        [][]Rule
	exceptions      []Exception
	contracts       map[string]event.Contract
	programs        cmdtable.Table
	hosts           host.List
	servers         []string
	calls           []string
	shadow          bool
	ignored         []string
	untrustedIssues bool
	sandbox         Sandbox
	judge           Judge
	issues          []func(*Issues)
	profiles        map[string]Sandbox

	approvals approvals
	retention time.Duration
}

// Rule gives a verdict to the effects that match it.
type Rule struct {
	Name   string
	Reason string
	OWASP  string
	// Verdict is the rule's action, or its fallback if it escalates.
	Verdict  event.Verdict
	Escalate bool
	// JudgeMayClear lets the judge's Allow stand in place of a fallback of Ask.
	JudgeMayClear bool

	when      condition
	isDefault bool
}

// ReadsArguments reports whether r has an "if", so that its verdict on one call says nothing of another with the same target.
func (r *Rule) ReadsArguments() bool { return r.when.expression != nil }

// Exception makes one rule skip one target.
type Exception struct{ Rule, Target string }

// Default returns the shipped policy.
func Default() *Policy { return loadDefault() }

var loadDefault = sync.OnceValue(func() *Policy {
	p, err := new(Policy).Extend("default.yaml", DefaultYAML())
	if err != nil {
		panic("bug: the embedded policy is invalid: " + err.Error())
	}
	for i := range p.rules {
		p.rules[i].isDefault = true
	}
	return p
})

// Extend returns p with the additions of a trusted file, whose rules go first.
// The name is used in errors.
func (p *Policy) Extend(name string, source []byte) (*Policy, error) {
	f, err := parse(name, source)
	if err != nil {
		return nil, err
	}
	next := *p
	next.rules = slices.Concat(f.rules, p.rules)
	next.exceptions = slices.Concat(p.exceptions, f.exceptions)
	next.contracts = map[string]event.Contract{}
	maps.Copy(next.contracts, p.contracts)
	maps.Copy(next.contracts, f.contracts)
	next.programs = p.programs.Plus(f.programs)
	next.hosts = slices.Concat(p.hosts, f.hosts)
	next.servers = slices.Concat(p.servers, f.servers)
	next.calls = slices.Concat(p.calls, f.calls)
	next.sandbox, next.profiles = p.sandbox.plus(f.sandbox), map[string]Sandbox{}
	for _, profile := range Profiles() {
		next.profiles[profile.Name] = p.profiles[profile.Name].plus(f.profiles[profile.Name])
	}
	next.issues = slices.Concat(p.issues, f.issues)
	next.judge = cmp.Or(f.judge, p.judge)
	next.approvals, next.retention = cmp.Or(f.approvals, p.approvals), cmp.Or(f.retention, p.retention)
	if f.mode != "" {
		next.shadow = f.mode == modeShadow
	}
	return &next, nil
}

// Tighten returns p with those parts of an untrusted file that can only make a
// verdict stricter. Ignored lists the rest.
func (p *Policy) Tighten(name string, source []byte) (*Policy, error) {
	f, err := parse(name, source)
	if err != nil {
		return nil, err
	}
	next := *p
	next.stricter = append(slices.Clone(p.stricter), f.rules)
	next.ignored = slices.Clone(p.ignored)
	ignore := func(present bool, what string) {
		if present {
			next.ignored = append(next.ignored, fmt.Sprintf("%s: %s is ignored until the file is trusted", name, what))
		}
	}
	ignore(f.mode == modeShadow, "mode: shadow")
	ignore(len(f.hosts) > 0, "allow_hosts")
	ignore(len(f.servers) > 0, "trusted_servers")
	ignore(len(f.exceptions) > 0, "exceptions")
	ignore(len(f.contracts) > 0, "tools")
	strict, whole := f.programs.Strict()
	next.programs = p.programs.Plus(strict)
	ignore(!whole, "all of programs but destroys")
	ignore(len(f.calls) > 0, "allow_calls")
	ignore(f.judge != Judge{}, "judge")
	ignore(f.approvals != approvals{}, "approvals")
	ignore(f.retention != 0, "retention")
	next.untrustedIssues = p.untrustedIssues || len(f.issues) > 0
	next.issues = append(slices.Clone(p.issues), stricterDispatch(f.issues))
	ignore(len(f.profiles) > 0, "profiles")
	next.sandbox, f.sandbox.Hide = p.sandbox.plus(Sandbox{Hide: f.sandbox.Hide}), nil
	ignore(!reflect.ValueOf(f.sandbox).IsZero(), "allow_network, and all of sandbox but hide,")
	for _, r := range f.rules {
		ignore(r.Verdict == event.Allow && !r.Escalate, fmt.Sprintf("the power of rule %q to allow what other files stop", r.Name))
		ignore(r.Escalate, fmt.Sprintf("the judge's say on rule %q", r.Name))
	}
	if f.mode == modeEnforce {
		next.shadow = false
	}
	return &next, nil
}

// Ignored describes each setting that Tighten left out.
func (p *Policy) Ignored() []string { return slices.Clone(p.ignored) }

// HasUntrustedIssues reports whether Tighten met settings for issues. They are meant for
// the workflow, which trusts the default branch, so Ignored does not trouble agents with them.
func (p *Policy) HasUntrustedIssues() bool { return p.untrustedIssues }

// Shadow reports whether verdicts are only recorded, not enforced.
func (p *Policy) Shadow() bool { return p.shadow }

// Hosts returns the allowed hosts.
func (p *Policy) Hosts() host.List { return p.hosts }

// Programs returns what the policy adds to the shipped table of programs.
func (p *Policy) Programs() cmdtable.Table { return p.programs }

// TrustsServer reports whether an MCP server's own annotations are believed.
func (p *Policy) TrustsServer(name string) bool { return slices.Contains(p.servers, name) }

// AllowsCall reports whether the user has let one exact call through.
func (p *Policy) AllowsCall(id string) bool { return slices.Contains(p.calls, id) }

// Excepts reports whether a rule skips a target.
func (p *Policy) Excepts(rule, target string) bool {
	return slices.Contains(p.exceptions, Exception{rule, target})
}

// RuleNames lists the rules in the order in which they are tried.
func (p *Policy) RuleNames() []string {
	var names []string
	for _, r := range slices.Concat(p.rules, slices.Concat(p.stricter...)) {
		names = append(names, r.Name)
	}
	return names
}

// UnknownRules lists the names in exceptions that no rule has. That is no error,
// since the rule may be another workspace's.
func (p *Policy) UnknownRules() (names []string) {
	known := p.RuleNames()
	for _, e := range p.exceptions {
		if !slices.Contains(known, e.Rule) && !slices.Contains(names, e.Rule) {
			names = append(names, e.Rule)
		}
	}
	return names
}
