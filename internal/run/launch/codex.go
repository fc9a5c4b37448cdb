package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/hook/codex"
)

// codex passes what must hold as -c flags, which beat every file but the system's.
func (p *plan) codex() error {
	given, err := p.codexOverrides()
	if err != nil {
		return err
	}
	dir := p.agentDir("codex")
	files, effective := map[string]tree{}, tree{}
	names := []string{"config.toml"}
	for _, profile := range p.peek("-p", "--profile") {
		names = append(names, filepath.Base(profile)+".config.toml")
	}
	for _, name := range names {
		if files[name], err = p.readOwn(filepath.Join(dir, name)); err != nil {
			return err
		}
		if name != "config.toml" || p.given("--ignore-user-config") == "" {
			merge(effective, files[name])
		}
	}
	merge(effective, given)

	forced := p.codexPinned(effective, given)
	if err := p.codexModel(dir, effective, forced); err != nil {
		return err
	}
	p.codexSignIns(effective, forced)
	p.scrub(given, "")
	merge(given, forced)
	for _, key := range slices.Backward(keys(given)) {
		p.prepend("-c", key+"="+inlineTOML(given[key]))
	}
	if err := p.codexHome(dir, files); err != nil {
		return err
	}
	p.codexSetup(dir, files, given)
	return nil
}

// codexOverrides takes the user's own -c flags and the like, so that they can be
// given in one place with Cordon's. Codex drops those before a subcommand if
// there are any after it.
func (p *plan) codexOverrides() (tree, error) {
	given := tree{}
	for _, override := range p.take("-c", "--config") {
		key, text, ok := strings.Cut(override, "=")
		if !ok {
			return nil, errors.New("codex -c needs key=value")
		}
		var value any = strings.Trim(strings.TrimSpace(text), `"'`)
		if t, err := parseTree(".toml", []byte("v="+text)); err == nil {
			value = t["v"]
		}
		set(given, value, strings.Split(strings.TrimSpace(key), ".")...)
	}
	for _, name := range p.take("--enable") {
		set(given, true, "features", name)
	}
	for _, name := range p.take("--disable") {
		set(given, false, "features", name)
	}
	modes := append(p.take("-s", "--sandbox"), get[string](given, "sandbox_mode"))
	switch features := get[tree](given, "features"); {
	case features["hooks"] == false || features["codex_hooks"] == false:
		return nil, errors.New("turning off Codex's hooks feature switches Cordon's hooks off: leave that flag out")
	case slices.Contains(modes, "read-only"):
		return nil, errors.New("codex's read-only sandbox cannot run inside Cordon's: use cordon run --profile review")
	case len(p.dropped("web_search")) > 0:
		return given, p.refuse("needs web_search among the tools that this unattended run may keep", "--search")
	}
	return given, nil
}

func (p *plan) codexPinned(effective, given tree) tree {
	forced := p.forcedSettings()
	if get[string](effective, "sandbox_mode") == "read-only" {
		p.note("codex's read-only sandbox is off, since it cannot run inside Cordon's; --profile review keeps the workspace read-only")
	}
	if p.o.Unattended || effective["plugins"] == nil {
		set(forced, false, "features", "plugins") // or it fetches their catalogue
	}
	if len(p.dropped("web_search")) > 0 {
		forced["web_search"] = "disabled"
	}
	if !p.keepsConnectors() {
		set(forced, false, "features", "apps")
	}
	if p.o.Unattended {
		for _, source := range append(p.codexProjectFiles(), effective) {
			p.disableCodexServers(forced, get[tree](source, "mcp_servers"))
		}
	}
	for _, h := range codex.Handlers(p.hookCommand(codex.Adapter{})) {
		handler := tree{"type": h.Type, "command": h.Command, "timeout": h.Timeout}
		if h.OnFailure != "" {
			handler["onFailure"] = h.OnFailure
		}
		theirs := get[[]any](given, "hooks", h.Event)
		set(forced, append(theirs, tree{"hooks": []any{handler}}), "hooks", h.Event)
		key := codex.TrustKey("/<session-flags>/config.toml", h.Event, len(theirs), 0)
		set(forced, tree{"enabled": true, "trusted_hash": codex.TrustHash(h)}, "hooks", "state", key)
	}
	return forced
}

func (p *plan) disableCodexServers(forced, servers tree) {
	for name := range servers {
		// The file that defines it may not be loaded, and an entry needs a transport.
		off := tree{"enabled": false, "command": "false"}
		if get[string](servers, name, "url") != "" {
			off = tree{"enabled": false, "url": "http://disabled.invalid"}
		}
		if !p.keepsServer(name) {
			set(forced, off, "mcp_servers", name)
		}
	}
}

// codexProjectFiles reads the config.toml of the starting folder and those above it.
func (p *plan) codexProjectFiles() (files []tree) {
	for _, start := range append(p.peek("-C", "--cd"), ".") {
		for dir := p.abs(start); dir != p.o.RealHome && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			t, _ := readTree(filepath.Join(dir, ".codex", "config.toml")) // Codex stops at a broken one
			files = append(files, t)
		}
	}
	return files
}

// codexModel forces the provider and its address, and brokers its key. Codex
// ignores OPENAI_BASE_URL.
func (p *plan) codexModel(dir string, effective, forced tree) error {
	if used, err := p.codexLocal(effective, forced); used {
		return err
	}
	authFile := filepath.Join(dir, "auth.json")
	auth, err := p.readOwn(authFile)
	if err != nil {
		return err
	}
	name := cmp.Or(get[string](effective, "model_provider"), "openai")
	provider := get[tree](effective, "model_providers", name)
	usesAuth := name == "openai" || get[bool](provider, "requires_openai_auth")
	subscribed := usesAuth && p.getenv("CODEX_API_KEY") == "" && get[string](auth, "tokens", "access_token") != "" && auth["auth_mode"] != "apikey"
	base, setting := openAIURL, []string{"model_providers", name, "base_url"}
	if subscribed {
		base = "https://chatgpt.com/backend-api/codex"
	}
	if name == "openai" {
		setting = []string{"openai_base_url"}
	} else if provider == nil {
		return fmt.Errorf("codex's model_provider %q has no base_url in your config.toml, so Cordon cannot tell which host to open", name)
	}
	base = cmp.Or(get[string](effective, setting...), base)
	host, err := p.model(strings.Join(setting, "."), base)
	if err != nil {
		return err
	}
	forced["model_provider"] = name
	set(forced, base, setting...)

	p.brokerVariables(host, p.getenv, get[string](provider, "env_key"))
	for _, header := range keys(get[tree](provider, "env_http_headers")) {
		p.brokerVariables(host, p.getenv, get[string](provider, "env_http_headers", header))
	}
	if token := get[string](provider, "experimental_bearer_token"); token != "" {
		p.broker("experimental_bearer_token", token, host)
	}
	if !usesAuth {
		return nil
	}
	forced["cli_auth_credentials_store"] = "file"
	if subscribed {
		return p.brokerLogin(host)
	}
	p.brokerVariables(host, p.getenv, openAI().keyVariables...)
	if key := cmp.Or(p.getenv("CODEX_API_KEY"), get[string](auth, "OPENAI_API_KEY"), p.getenv("OPENAI_API_KEY")); key != "" {
		p.writeLogin(loginFiles["codex"], tree{"OPENAI_API_KEY": p.broker("OPENAI_API_KEY", key, host)})
	} else {
		p.note("found no key or login for codex in %s: log in outside the sandbox, or set CODEX_API_KEY", authFile)
	}
	return nil
}

func (p *plan) codexHome(dir string, files map[string]tree) error {
	private := filepath.Join(p.o.Home, ".codex")
	p.fillFolders()
	p.share(filepath.Join(dir, "plugins", "cache"), ".codex/plugins/cache")

	hooks, err := readTree(filepath.Join(dir, "hooks.json"))
	if err != nil {
		return err
	}
	if len(hooks) > 0 {
		dropInstalledHooks(hooks, codex.Adapter{})
		p.scrub(hooks, "")
		p.writeJSON(".codex/hooks.json", hooks)
	}
	for name, config := range files {
		p.narrowCodexConfig(config, dir, private)
		content, err := toml.Marshal(config)
		if err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		p.home.write(".codex/"+name, content, 0o600)
	}
	return nil
}

// narrowCodexConfig keeps of the user's config what concerns this workspace.
func (p *plan) narrowCodexConfig(config tree, dir, private string) {
	level := cmp.Or(get[string](config, "projects", p.o.Workspace, "trust_level"), "trusted")
	states := get[tree](config, "hooks", "state")
	delete(get[tree](config, "hooks"), "state")
	for _, key := range p.mainSettings().Drop {
		remove(config, key)
	}
	p.scrub(config, "")
	set(config, level, "projects", p.o.Workspace, "trust_level")
	for key, state := range states { // the user's own hooks stay trusted
		if rest, ok := strings.CutPrefix(key, dir+string(os.PathSeparator)); ok {
			set(config, state, "hooks", "state", filepath.Join(private, rest))
		} else if strings.HasPrefix(key, p.o.Workspace+string(os.PathSeparator)) || !filepath.IsAbs(key) {
			set(config, state, "hooks", "state", key)
		}
	}
}

// inlineTOML writes a value on one line.
func inlineTOML(value any) string {
	var parts []string
	switch v := value.(type) {
	case tree:
		for _, key := range keys(v) {
			parts = append(parts, inlineTOML(key)+"="+inlineTOML(v[key]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, inlineTOML(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case string:
		return strings.ReplaceAll(string(hook.Marshal(v)), "\x7f", `\u007f`)
	}
	line, _ := toml.Marshal(tree{"v": value})
	return strings.TrimSpace(strings.TrimPrefix(string(line), "v = "))
}
