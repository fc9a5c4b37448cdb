package policy

import (
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/yamlfile"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
)

const (
	modeEnforce = "enforce"
	modeShadow  = "shadow"
	escalate    = "escalate"
)

// file is the content of one policy file.
type file struct {
	mode       string
	hosts      host.List
	servers    []string
	calls      []string
	exceptions []Exception
	rules      []Rule
	contracts  map[string]event.Contract
	programs   cmdtable.Table
	sandbox    Sandbox
	judge      Judge
	approvals  approvals
	retention  time.Duration
	issues     []func(*Issues)
	profiles   map[string]Sandbox
}

type node = yamlfile.Node

func parse(name string, source []byte) (file, error) {
	var f file
	err := yamlfile.Read(name, source, func(n node) { n.Map(f.fields()) })
	return f, err
}

func (f *file) fields() yamlfile.Fields {
	return yamlfile.Fields{
		"mode":            func(n node) { f.mode = yamlfile.OneOf(modeEnforce, modeShadow)(n) },
		"allow_hosts":     func(n node) { f.hosts = yamlfile.List(n, readHost) },
		"trusted_servers": func(n node) { f.servers = yamlfile.List(n, node.Pattern) },
		"exceptions":      func(n node) { f.exceptions = yamlfile.List(n, readException) },
		"allow_calls":     func(n node) { f.calls = yamlfile.List(n, readCallID) },
		"allow_network":   f.sandbox.fields()["allow_network"],
		"sandbox":         func(n node) { n.Map(f.sandbox.fields()) },
		"profiles":        func(n node) { f.profiles = readProfiles(n) },
		"judge":           func(n node) { f.judge = readJudge(n) },
		"approvals":       func(n node) { f.approvals = readApprovals(n) },
		"retention":       func(n node) { f.retention = readRetention(n) },
		"issues":          func(n node) { f.issues = readIssues(n) },
		"tools":           func(n node) { f.contracts = readContracts(n) },
		"programs":        func(n node) { f.programs = cmdtable.Read(n) },
		"rules":           func(n node) { f.rules = readRules(n) },
	}
}

func readHost(n node) host.Pattern {
	pattern, err := host.ParsePattern(n.Text())
	if err != nil {
		n.Fail("%v", err)
	}
	return pattern
}

// CheckCallID reports why id is not a call's id, or nil if it is.
func CheckCallID(id string) error {
	if len(id) != CallIDLength || strings.Trim(id, "0123456789abcdef") != "" {
		return fmt.Errorf("%q is not a call's id, which is the %d digits that a block prints after --call", id, CallIDLength)
	}
	return nil
}

func readCallID(n node) string {
	id := n.Text()
	if err := CheckCallID(id); err != nil {
		n.Fail("%v", err)
	}
	return id
}

func readException(n node) Exception {
	var e Exception
	n.Map(yamlfile.Fields{
		"rule":   func(n node) { e.Rule = n.Text() },
		"target": func(n node) { e.Target = n.Pattern() },
	})
	if e.Rule == "" || e.Target == "" {
		n.Fail("an exception needs a rule and a target")
	}
	return e
}

func readRules(list node) []Rule {
	seen := map[string]bool{}
	return yamlfile.List(list, func(n node) Rule {
		r := readRule(n)
		if seen[r.Name] {
			n.Fail("two rules are named %q", r.Name)
		}
		seen[r.Name] = true
		return r
	})
}

func readRule(n node) Rule {
	var (
		r                Rule
		action, fallback event.Verdict
		hasWhen          bool
	)
	n.Map(yamlfile.Fields{
		"name":            func(n node) { r.Name = n.Text() },
		"reason":          func(n node) { r.Reason = n.Text() },
		"when":            func(n node) { r.when, hasWhen = readCondition(n), true },
		"action":          func(n node) { action = yamlfile.OneOf(event.Allow, event.Ask, event.Deny, escalate)(n) },
		"fallback":        func(n node) { fallback = yamlfile.OneOf(event.Allow, event.Ask, event.Deny)(n) },
		"judge_may_clear": func(n node) { r.JudgeMayClear = n.Bool() },
		"owasp": func(n node) {
			r.OWASP = yamlfile.OneOf("LLM01", "LLM02", "LLM03", "LLM04", "LLM05", "LLM06", "LLM07", "LLM08", "LLM09", "LLM10")(n)
		},
	})
	r.Verdict, r.Escalate = action, action == escalate
	switch {
	case r.Name == "":
		n.Fail("a rule needs a name")
	case !hasWhen:
		n.Fail(`rule %q needs "when"; to match every effect, write when: {target: "*"}`, r.Name)
	case action == "":
		n.Fail("rule %q needs an action: allow, ask, deny or escalate", r.Name)
	case r.Escalate && fallback == "":
		n.Fail("rule %q escalates, so it needs a fallback: allow, ask or deny", r.Name)
	case !r.Escalate && fallback != "":
		n.Fail("rule %q has a fallback, which only an escalate rule takes", r.Name)
	case r.JudgeMayClear && fallback != event.Ask:
		n.Fail("rule %q has judge_may_clear, which needs action: escalate and fallback: ask", r.Name)
	case r.Escalate:
		r.Verdict = fallback
	}
	if r.Reason == "" {
		r.Reason = "the policy has a rule against it"
	}
	if r.OWASP == "" {
		r.OWASP = "LLM06" // Excessive Agency: a call that the user does not want made
	}
	return r
}

func readCondition(n node) condition {
	var c condition
	trait := yamlfile.OneOf(event.Traits()...)
	n.Map(yamlfile.Fields{
		"effect":   func(n node) { c.effects = yamlfile.List(n, yamlfile.OneOf(event.EffectKinds()...)) },
		"is":       func(n node) { c.is = yamlfile.List(n, trait) },
		"not":      func(n node) { c.not = yamlfile.List(n, trait) },
		"tool":     func(n node) { c.tools = yamlfile.List(n, node.Pattern) },
		"program":  func(n node) { c.programs = yamlfile.List(n, node.Pattern) },
		"path":     func(n node) { c.paths = yamlfile.List(n, node.Pattern) },
		"target":   func(n node) { c.targets = yamlfile.List(n, node.Pattern) },
		"host":     func(n node) { c.hosts = yamlfile.List(n, readHost) },
		"if":       func(n node) { c.expression = readExpression(n) },
		"not_host": func(n node) { c.notHosts = yamlfile.List(n, readHost) },
	})
	// A half-written allow rule must not allow everything.
	if c.effects == nil && c.hosts == nil && c.notHosts == nil && c.tools == nil && c.programs == nil && c.paths == nil && c.targets == nil &&
		c.expression == nil && len(c.is)+len(c.not) == 0 {
		n.Fail(`"when" is empty; to match every effect, write when: {target: "*"}`)
	}
	return c
}
