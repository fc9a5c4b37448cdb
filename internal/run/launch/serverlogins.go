package launch

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/egress/login"
)

// signInFiles holds where each agent keeps its sign-ins to MCP servers, in the private home.
var signInFiles = map[string]string{"claude": loginFiles["claude"], "codex": ".codex/.credentials.json", "gemini": ".gemini/mcp-oauth-tokens.json"}

// serversIn merges the MCP servers that each of the settings has under key.
func serversIn(key string, settings ...tree) tree {
	servers := tree{}
	for _, t := range settings {
		merge(servers, get[tree](t, key))
	}
	return servers
}

// brokerSignIns adds the sign-ins to the MCP servers that this run uses, and returns
// the entries for the agent's file. Those for other projects stay out of reach.
func (p *plan) brokerSignIns(uses func(login.Server) bool, clientSecret func(name string) string) tree {
	file := filepath.Join(p.agentDir(p.Agent), filepath.Base(signInFiles[p.Agent]))
	var servers []login.Server
	err := p.checkOwn(file)
	if err == nil {
		servers, err = login.OpenServers(p.Agent, file, clientSecret)
	}
	if err != nil {
		p.note("MCP servers that need a sign-in will fail: %v", err)
	}
	entries := tree{}
	for _, s := range servers {
		if !p.keepsServer(s.Name) || !uses(s) {
			continue
		}
		if s.URL == nil {
			p.note("the MCP server %s will fail, since its sign-in names no https address: sign in again outside the sandbox", s.Name)
			continue
		}
		shown := s.Mask(p.homeKey)
		maps.Copy(entries, shown.File)
		p.logins = append(p.logins, s.Login)
		p.SignIns = append(p.SignIns, SignIn{
			Server: s.Name, Placeholder: shown.Placeholder, Login: s.Login, URL: s.URL.String(),
			Path: strings.TrimSuffix(strings.TrimSuffix(s.URL.Path, "/"), "/sse"), // the older transport posts beside that
		})
	}
	return entries
}

func noClientSecret(string) string { return "" }

func (p *plan) claudeSignIns(state tree) {
	project, _ := readTree(filepath.Join(p.o.Workspace, ".mcp.json"))
	given, _ := p.inlineOrFiles("--mcp-config", p.peekList("--mcp-config")) // claudeServers reports a fault
	servers := serversIn("mcpServers", state, get[tree](state, "projects", p.o.Workspace), project, given)
	uses := func(s login.Server) bool { return servers[s.Name] != nil || strings.HasPrefix(s.Name, "plugin:") }
	if entries := p.brokerSignIns(uses, noClientSecret); len(entries) > 0 {
		p.writeLogin(signInFiles[p.Agent], tree{"mcpOAuth": entries})
	}
}

// codexSignIns passes each placeholder as a plain bearer token. Given a sign-in,
// Codex would first ask the issuer, whose host is closed.
func (p *plan) codexSignIns(config, forced tree) {
	servers := serversIn("mcp_servers", append(p.codexProjectFiles(), config)...)
	maps.DeleteFunc(servers, func(name string, _ any) bool {
		s := get[tree](servers, name)
		return s["url"] == nil || s["enabled"] == false || s["bearer_token_env_var"] != nil
	})
	p.brokerSignIns(func(s login.Server) bool {
		if servers[s.Name] == nil && config["plugins"] != nil {
			p.note("if the MCP server %s is a plugin's, it will fail: add it under mcp_servers in your config.toml", s.Name)
		}
		return servers[s.Name] != nil && (s.URL == nil || s.URL.String() == get[string](servers, s.Name, "url"))
	}, noClientSecret)
	for i, s := range p.SignIns {
		variable := fmt.Sprint("CORDON_MCP_TOKEN_", i)
		p.setenv(variable, s.Placeholder)
		set(forced, tree{"url": s.URL, "bearer_token_env_var": variable}, "mcp_servers", s.Server)
		delete(servers, s.Server)
	}
	if get[string](config, "mcp_oauth_credentials_store") != "file" {
		p.noteKeychain(slices.DeleteFunc(keys(servers), func(name string) bool {
			s := get[tree](servers, name)
			return s["http_headers"] != nil || s["env_http_headers"] != nil
		}), `mcp_oauth_credentials_store = "file"`)
	}
}

func (p *plan) geminiSignIns(settings tree) {
	others, _ := filepath.Glob(filepath.Join(p.agentDir(p.Agent), "extensions", "*", "gemini-extension.json"))
	all := []tree{settings}
	for _, file := range append(others, filepath.Join(p.o.Workspace, ".gemini", "settings.json")) {
		t, _ := readTree(file)
		all = append(all, t)
	}
	servers := serversIn("mcpServers", all...)
	if p.getenv("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE") == "true" {
		p.noteKeychain(slices.DeleteFunc(keys(servers), func(name string) bool { return get[string](servers, name, "command") != "" }),
			"GEMINI_FORCE_ENCRYPTED_FILE_STORAGE unset")
		return
	}
	entries := p.brokerSignIns(func(s login.Server) bool { return servers[s.Name] != nil },
		func(name string) string { return get[string](settings, "mcpServers", name, "oauth", "clientSecret") })
	if len(entries) > 0 {
		p.writeLogin(signInFiles[p.Agent], slices.Collect(maps.Values(entries)))
	}
}

func (p *plan) noteKeychain(servers []string, setting string) {
	if servers = slices.DeleteFunc(servers, func(name string) bool { return !p.keepsServer(name) }); len(servers) > 0 {
		p.note("a keychain is out of reach, so these MCP servers will fail if they need a sign-in: %s; sign in outside with %s", strings.Join(servers, ", "), setting)
	}
}
