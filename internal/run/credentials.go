package run

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/run/launch"
)

// brokerCredentials gives the command a placeholder for each secret that its
// work needs. The proxy alone holds the real ones.
func (p *plan) brokerCredentials() error {
	for _, base := range p.launch.Model {
		address, err := host.SplitURL(base).Address()
		if err != nil {
			return fmt.Errorf("the model's URL: %w", err)
		}
		if !slices.Contains(p.model, address) {
			p.model = append(p.model, address)
		}
		if host.IsLoopback(address.Name) {
			p.settings.HostPorts = distinct(p.settings.HostPorts, []int{address.Port})
		}
	}
	for _, c := range p.launch.Credentials {
		hosts, err := host.ParseList(c.Hosts)
		if err != nil {
			return fmt.Errorf("the host for %s: %w", c.Name, err)
		}
		p.credentials = append(p.credentials, egress.Credential{Name: c.Name, Secret: c.Secret, Placeholder: c.Placeholder, Hosts: hosts, Model: true, Login: c.Login, Signer: c.Signer})
	}
	for _, s := range p.launch.SignIns {
		if err := p.brokerSignIn(s); err != nil {
			p.notes = append(p.notes, fmt.Sprintf("the MCP server %s will fail: %v", s.Server, err))
		}
	}
	for _, c := range p.settings.Credentials {
		if value := p.getenv(c.Variable); value == "" {
			p.notes = append(p.notes, c.Variable+" is not set, so it is not brokered")
		} else {
			p.addCredential(egress.Credential{Name: c.Variable, Secret: value, Hosts: c.Hosts}, c.Variable)
		}
	}
	if err := p.brokerGitHub(); err != nil {
		return err
	}
	p.brokerForges()
	p.planSSH()
	p.findDependencies()
	return nil
}

// brokerSignIn leaves it to the user to open the server's host: there, any command
// could act as the user.
func (p *plan) brokerSignIn(s launch.SignIn) error {
	address, err := host.SplitURL(s.URL).Address()
	if err != nil {
		return err
	}
	p.credentials = append(p.credentials, egress.Credential{
		Name: "the sign-in to " + s.Server, Secret: s.Login.Secrets()[0], Placeholder: s.Placeholder,
		Hosts: host.List{{Address: address}}, Login: s.Login, Under: s.Path,
	})
	open := p.settings.AllowNetwork || host.IsLoopback(address.Name) && slices.Contains(p.settings.HostPorts, address.Port) ||
		slices.ContainsFunc(p.rulesUnder(p.policy), func(r egress.Rule) bool { return !r.Host.Excluded && r.Host.Match(address) })
	if !open {
		return fmt.Errorf("its host is closed; to open it: %s", p.remedy(grant.Grant{Kind: grant.Host, Value: strings.TrimSuffix(address.String(), ":443")}))
	}
	return nil
}

// addCredential adds a credential, whose placeholder goes in each of the variables. Its
// hosts open for the requests that use it, and no others.
func (p *plan) addCredential(c egress.Credential, variables ...string) {
	c.Placeholder, c.Allow = egress.Placeholder(c.Secret), true
	p.credentials = append(p.credentials, c)
	for _, name := range variables {
		p.env = environ.With(p.env, name+"="+c.Placeholder)
	}
}

// removeCopies removes the variables that hold a brokered secret under another name.
func (p *plan) removeCopies() error {
	const shortest = 8 // a shorter one may be there by chance
	p.env = slices.DeleteFunc(p.env, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		holds := func(c egress.Credential) bool {
			return slices.ContainsFunc(c.Secrets(), func(secret string) bool { return len(secret) >= shortest && strings.Contains(value, secret) })
		}
		if !slices.ContainsFunc(p.credentials, holds) || slices.Contains(p.settings.KeepEnv, name) {
			return false
		}
		p.removed = distinct(p.removed, []string{name})
		return true
	})
	return nil
}

// origin returns a URL's scheme and host.
func origin(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return nil, errors.New("it is not a URL") // and may hold a password
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}
