package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
)

const (
	anthropicURL = "https://api.anthropic.com"
	openAIURL    = "https://api.openai.com/v1"
	geminiURL    = "https://generativelanguage.googleapis.com"
)

// A provider is a model's API as the environment describes it.
type provider struct {
	urlVariable, defaultURL string
	keyVariables            []string
}

func anthropic() provider {
	return provider{"ANTHROPIC_BASE_URL", anthropicURL, []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}}
}

func openAI() provider {
	return provider{"OPENAI_BASE_URL", openAIURL, []string{"OPENAI_API_KEY", "CODEX_API_KEY"}}
}

func google() provider {
	return provider{"GOOGLE_GEMINI_BASE_URL", geminiURL, []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}}
}

// otherCommand brokers the keys that are set. A provider without one stays closed.
func (p *plan) otherCommand() error {
	for _, pr := range []provider{anthropic(), openAI(), google()} {
		if !slices.ContainsFunc(pr.keyVariables, func(name string) bool { return p.getenv(name) != "" }) {
			continue
		}
		host, err := p.model(pr.urlVariable, cmp.Or(p.getenv(pr.urlVariable), pr.defaultURL))
		if err != nil {
			return err
		}
		p.brokerVariables(host, p.getenv, pr.keyVariables...)
	}
	p.otherProviders()
	return nil
}

// model opens the base URL that a setting gives, and returns its host:port.
func (p *plan) model(setting, base string) (string, error) {
	u, err := url.Parse(base)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return "", fmt.Errorf("%s is not an http or https URL", setting)
	case u.User != nil:
		return "", fmt.Errorf("%s holds a login, which the command would see: give the key in its own variable", setting)
	case p.o.Placeholder == nil:
		return "", errors.New("launch: Options.Placeholder is not set")
	}
	if !slices.Contains(p.Model, base) {
		p.Model = append(p.Model, base)
	}
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), nil
}

// brokerVariables gives the command a placeholder in each variable that is set.
func (p *plan) brokerVariables(host string, getenv func(string) string, names ...string) {
	for _, name := range names {
		if secret := getenv(name); secret != "" {
			p.setenv(name, p.broker(name, secret, host))
		}
	}
}

// broker returns the placeholder for a secret that host may be sent.
func (p *plan) broker(name, secret, host string) string {
	for i, c := range p.Credentials {
		if c.Secret == secret {
			if !slices.Contains(c.Hosts, host) {
				p.Credentials[i].Hosts = append(c.Hosts, host)
			}
			return c.Placeholder
		}
	}
	c := Credential{Name: name, Secret: secret, Placeholder: p.o.Placeholder(secret), Hosts: []string{host}}
	p.Credentials = append(p.Credentials, c)
	return c.Placeholder
}
