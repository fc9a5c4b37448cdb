package egress

import (
	"net/netip"
	"slices"

	"github.com/cordon/cordon/internal/base/host"
)

// access is what the configuration allows at one host and port, before any
// registry is considered.
type access struct {
	rule        string // the reason for whole
	whole       bool   // anything may be sent
	limits      []Rule // otherwise, requests that match one of these
	brokered    bool   // otherwise, requests that a credential is for
	narrowed    bool   // the host needs approval
	withheld    bool   // and would be allowed without that
	excluded    bool   // a rule takes the host out
	gatewayed   bool   // the host is the model's, and a Gateway reads its traffic
	undecided   bool   // the rules cannot be read
	reach       reach
	credentials []Credential
}

func (a access) opens() bool { return a.whole || a.brokered || len(a.limits) > 0 }

// tunnel reports whether the proxy has no need to see inside TLS.
func (a access) tunnel() bool { return a.whole && len(a.credentials) == 0 && !a.gatewayed }

// access judges a connection, without resolving its name.
func (p *Proxy) access(to host.Address) (access, *block) {
	a := p.configured(to)
	if a.opens() || p.standInFor(to) != nil || slices.Contains(p.registryPorts(to.Name, to.Port), to.Port) {
		return a, nil
	}
	return a, a.closed(to)
}

// closed is the block for a host that nothing opens.
func (a access) closed(to host.Address) *block {
	if a.undecided { // the fault's own text could quote the user's file
		return &block{rule: RuleUndecided, reason: `it could not decide, since a policy file is broken; "cordon policy" shows the user where`}
	}
	if a.withheld {
		return &block{RuleNarrowed, "this session has read both untrusted text and private data, so sending needs the user's approval", allowSending(to)}
	}
	if a.excluded { // allowing it as well would change nothing
		return &block{rule: RuleUnknownHost, reason: `an entry of the allowlist that starts with "!" excludes the host`}
	}
	return &block{RuleUnknownHost, "the host is not on the allowlist", allow(to)}
}

func (p *Proxy) configured(to host.Address) access {
	var a access
	for _, c := range p.config.Credentials {
		if found, _ := listed(c.Hosts, to); found {
			a.credentials = append(a.credentials, c)
		}
	}
	isModel, how := listed(p.config.Model, to)
	a.gatewayed = isModel && p.config.Gateway != nil
	if p.config.Open {
		a.whole, a.rule, a.reach = true, RuleOpen, reachAll
		return a
	}
	if isModel {
		a.whole, a.rule, a.reach = true, RuleModel, how
		return a
	}
	rules, fault := p.rules()
	a.excluded, a.undecided = excludes(rules, to), fault != nil
	for _, rule := range rules {
		if a.excluded || !covers(rule.Host, to) {
			continue
		}
		a.reach = max(a.reach, reachOf(rule.Host))
		if !rule.isLimited() {
			a.whole, a.rule = true, RuleAllowed
		} else {
			a.limits = append(a.limits, rule)
		}
	}
	if isLocalhost(to.Name) && slices.Contains(p.config.HostPorts, to.Port) {
		a.whole, a.rule, a.reach = true, RuleHostPort, reachHostPort
	}
	for _, c := range a.credentials {
		if c.Allow && !a.opens() && !a.undecided { // a rule may have limited it
			a.brokered = true
			_, a.reach = listed(c.Hosts, to)
		}
	}
	if p.config.Narrowed != nil && p.config.Narrowed(to) {
		return access{narrowed: true, withheld: a.opens(), excluded: a.excluded, undecided: a.undecided, credentials: a.credentials}
	}
	return a
}

func (p *Proxy) rules() ([]Rule, error) {
	if p.config.Rules == nil {
		return nil, nil
	}
	rules, err := p.config.Rules()
	if err != nil {
		return nil, err
	}
	return rules, nil
}

func excludes(rules []Rule, to host.Address) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return host.List{r.Host}.Excludes(to) })
}

// Refused reports a connection that was turned away because Ports lacks its port.
func (p *Proxy) Refused(to host.Address) {
	rules, fault := p.rules()
	p.report(to, nil, "", access{excluded: excludes(rules, to), undecided: fault != nil}.closed(to))
}

// Ports returns the ports that name may be reached on, or nil. It does not
// resolve name. A narrowed host keeps its ports, so that a client learns why it
// is refused.
func (p *Proxy) Ports(name string) []int {
	name, err := host.Canonical(name)
	if err != nil {
		return nil
	}
	patterns := slices.Clone(p.config.Model)
	rules, _ := p.rules() // Refused names the fault
	for _, rule := range rules {
		patterns = append(patterns, rule.Host)
	}
	for _, c := range p.config.Credentials {
		if c.Allow {
			patterns = append(patterns, c.Hosts...)
		}
	}
	var ports []int
	if p.config.Open {
		ports = []int{80, 443}
	}
	if p.standInFor(host.Address{Name: name, Port: 443}) != nil {
		ports = append(ports, 443)
	}
	for _, pattern := range patterns {
		for _, port := range []int{80, 443, pattern.Port} {
			if covers(pattern, host.Address{Name: name, Port: port}) {
				ports = append(ports, port)
			}
		}
	}
	if ports == nil {
		ports = p.registryPorts(name, 0)
	}
	if ports == nil && !isIP(name) { // an address is not looked up but dialled, with a port
		p.Refused(host.Address{Name: name})
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// covers is Pattern.Match, except that no port means the web's two.
func covers(pattern host.Pattern, to host.Address) bool {
	if pattern.Port == 0 && !isWebPort(to.Port) {
		return false
	}
	if !pattern.Wildcard && isLocalhost(pattern.Name) && isLocalhost(to.Name) {
		to.Name = pattern.Name
	}
	return pattern.Match(to)
}

func listed(list host.List, to host.Address) (found bool, how reach) {
	if list.Excludes(to) {
		return false, how
	}
	for _, pattern := range list {
		if covers(pattern, to) {
			found, how = true, max(how, reachOf(pattern))
		}
	}
	return found, how
}

func isWebPort(port int) bool { return port == 80 || port == 443 }

func isLocalhost(name string) bool {
	return name == "localhost" || name == "127.0.0.1" || name == "::1"
}

func isIP(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}
