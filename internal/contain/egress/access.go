package egress

import (
	"net/netip"
	"slices"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
)

// access is what the configuration allows at one host and port, before any
// registry is considered.
type access struct {
	rule          string // the rule that set allowAll
	allowAll      bool   // any request may be sent
	limits        []Rule // otherwise, requests that match one of these
	brokered      bool   // otherwise, requests that a credential is for
	narrowed      bool   // the session is narrowed, so this host needs approval
	needsApproval bool   // narrowed, and would otherwise be allowed
	excluded      bool   // a "!" rule excludes the host
	viaGateway    bool   // the host is the model's, and its requests go to the Gateway
	policyBroken  bool   // the rules cannot be read
	reach         reach
	credentials   []Credential
}

func (a access) allowsAny() bool { return a.allowAll || a.brokered || len(a.limits) > 0 }

// tunnel reports whether the proxy has no need to see inside TLS.
func (a access) tunnel() bool { return a.allowAll && len(a.credentials) == 0 && !a.viaGateway }

// access judges a connection, without resolving its name.
func (p *Proxy) access(to host.Address) (access, *block) {
	a := p.configured(to)
	if a.allowsAny() || p.stubFor(to) != nil || slices.Contains(p.repositoryPorts(to.Name), to.Port) ||
		slices.Contains(p.registryPorts(to.Name, to.Port), to.Port) {
		return a, nil
	}
	return a, a.denial(to)
}

// Refuses reports whether no rule, credential or repository opens a host. It does not wait to learn whether that is a registry's.
func (p *Proxy) Refuses(to host.Address) bool {
	a := p.configured(to)
	return !a.allowsAny() && !a.needsApproval && len(p.repositoryPorts(to.Name)) == 0
}

// denial is the block for a host that nothing allows.
func (a access) denial(to host.Address) *block {
	if a.policyBroken { // the error's text could quote the user's file
		return &block{rule: RuleUndecided, reason: `it could not decide, since a policy file is broken; "cordon policy" shows the user where`}
	}
	if a.needsApproval {
		return &block{RuleNarrowed, "this session has read both untrusted text and private data, so sending needs the user's approval", allowSending(to)}
	}
	if isLocalhost(to.Name) && to.Port != 0 {
		return &block{RuleClosedPort, "the sandbox has a loopback of its own, and this port of the user's machine is closed to it", []grant.Grant{grant.Port(grant.HostPort, to.Port)}}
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
	a.viaGateway = isModel && p.config.Gateway != nil
	if p.config.Open {
		a.allowAll, a.rule, a.reach = true, RuleOpen, reachAll
		return a
	}
	if isModel {
		a.allowAll, a.rule, a.reach = true, RuleModel, how
		return a
	}
	rules, rulesErr := p.rules()
	a.excluded, a.policyBroken = excludes(rules, to), rulesErr != nil
	for _, rule := range rules {
		if a.excluded || !covers(rule.Host, to) {
			continue
		}
		a.reach = max(a.reach, reachOf(rule.Host))
		if !rule.isLimited() {
			a.allowAll, a.rule = true, RuleAllowed
		} else {
			a.limits = append(a.limits, rule)
		}
	}
	if isLocalhost(to.Name) && p.config.HostPorts != nil && slices.Contains(p.config.HostPorts(), to.Port) {
		a.allowAll, a.rule, a.reach = true, RuleHostPort, reachHostPort
	}
	for _, c := range a.credentials {
		if c.Allow && !a.allowsAny() && !a.policyBroken { // a rule's limits take precedence
			a.brokered = true
			_, a.reach = listed(c.Hosts, to)
		}
	}
	if p.config.Narrowed != nil && p.config.Narrowed(to) {
		return access{narrowed: true, needsApproval: a.allowsAny(), excluded: a.excluded, policyBroken: a.policyBroken, credentials: a.credentials}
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
	rules, rulesErr := p.rules()
	p.report(to, nil, "", access{excluded: excludes(rules, to), policyBroken: rulesErr != nil}.denial(to))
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
	rules, _ := p.rules() // Refused reports the error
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
	if p.stubFor(host.Address{Name: name, Port: 443}) != nil {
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
	ports = append(ports, p.repositoryPorts(name)...)
	if ports == nil && !isIP(name) { // an IP address is reported when it is dialled, with its port
		p.Refused(host.Address{Name: name})
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// covers is Pattern.Match, except that a pattern without a port matches only 80 and 443.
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
