package launch

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
)

// localServers opens the model servers that need no key: Ollama, and any on loopback that a provider's
// base URL names, such as llama.cpp.
func (p *plan) localServers(env lookup) error {
	for _, name := range []string{"OLLAMA_HOST", "OLLAMA_API_BASE", "OLLAMA_BASE_URL"} {
		base := ollamaURL(env(name))
		if base == "" || p.isOwnPort(base) {
			continue
		}
		address, err := p.model(name, base)
		if err != nil {
			return err
		}
		p.setenv(name, base)
		p.brokerVariables(address, env, "OLLAMA_API_KEY")
	}
	for _, name := range []string{"OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"} {
		if u, err := url.Parse(env(name)); err != nil || !host.IsLoopback(u.Hostname()) || p.isOwnPort(env(name)) {
			continue
		}
		if _, err := p.model(name, env(name)); err != nil {
			return err
		}
	}
	return nil
}

// ollamaURL reads OLLAMA_HOST as Ollama's client does. The variable also tells the server where to
// listen, so it may name every address.
func ollamaURL(value string) string {
	if value = strings.TrimSpace(value); value == "" {
		return ""
	}
	port := ""
	if !strings.Contains(value, "://") {
		value, port = "http://"+value, "11434"
	}
	u, err := url.Parse(value)
	if err != nil {
		return value
	}
	name := u.Hostname()
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name, u.Host = "127.0.0.1", strings.TrimSuffix("127.0.0.1:"+u.Port(), ":")
	}
	if port = cmp.Or(u.Port(), port); port != "" {
		u.Host = net.JoinHostPort(name, port)
	}
	return u.String()
}

// isOwnPort reports whether the user has opened or published a URL's port, which then stays as they asked.
func (p *plan) isOwnPort(base string) bool {
	u, err := url.Parse(base)
	if err != nil {
		return false
	}
	port, _ := strconv.Atoi(u.Port())
	return host.IsLoopback(u.Hostname()) && slices.Contains(p.o.OwnPorts, port)
}

// codexLocal handles --oss and Codex's built-in local providers, and reports whether one is used. Their
// address comes only from the environment.
func (p *plan) codexLocal(effective, forced tree) (used bool, _ error) {
	if p.given("--oss") != "" {
		given := append([]string{get[string](effective, "oss_provider")}, p.peek("--local-provider")...)
		name := given[len(given)-1]
		if name == "" {
			return true, errors.New("codex --oss does not say which server to open: add --local-provider ollama or lmstudio, or set oss_provider in config.toml")
		}
		effective["model_provider"], forced["oss_provider"] = name, name
	}
	name := get[string](effective, "model_provider")
	port, builtIn := map[string]string{"ollama": "11434", "lmstudio": "1234"}[name]
	if !builtIn || get[string](effective, "model_providers", name, "base_url") != "" {
		return false, nil
	}
	const variable = "CODEX_OSS_BASE_URL"
	base := cmp.Or(p.getenv(variable), "http://localhost:"+cmp.Or(p.getenv("CODEX_OSS_PORT"), port)+"/v1")
	forced["model_provider"] = name
	p.setenv(variable, base)
	_, err := p.model(variable, base)
	return true, err
}
