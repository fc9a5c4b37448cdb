package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/hook/claude"
)

// claude passes what must hold in --settings, which beats the project's files
// and the private home's.
func (p *plan) claude() error {
	dir, stateFile := p.agentDir("claude"), filepath.Join(p.userDir("CLAUDE_CONFIG_DIR", ""), ".claude.json")
	user, err1 := p.readOwn(filepath.Join(dir, "settings.json"))
	state, err2 := p.readOwn(stateFile)
	run, err3 := p.inlineOrFiles("--settings", p.take("--settings"))
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	forced, err := p.claudeModel(user, run, state)
	if err != nil {
		return err
	}
	for _, settings := range []tree{user, run} {
		maps.DeleteFunc(get[tree](settings, "env"), func(name string, _ any) bool { return steersClaude(name) && !strings.Contains(name, "_USE_") })
		delete(settings, "apiKeyHelper")
		dropInstalledHooks(settings, claude.Adapter{})
		p.scrub(settings, "")
	}
	state = p.claudeState(state)
	p.claudeSignIns(state)
	if err := errors.Join(p.claudeSettings(run, user, forced), p.claudeServers(state)); err != nil {
		return err
	}
	p.claudeSources()

	p.fillFolders()
	p.home.reserve(".claude", "settings.json", ".claude.json")
	p.claudeSetup(dir, user, state, stateFile)
	p.writeJSON(".claude/settings.json", user)
	p.writeJSON(".claude/.claude.json", state)
	return nil
}

// inlineOrFiles merges the values of a flag that takes JSON or a file's name.
func (p *plan) inlineOrFiles(flag string, values []string) (tree, error) {
	all := tree{}
	for _, value := range values {
		t, err := parseTree("", []byte(value))
		if !strings.HasPrefix(strings.TrimSpace(value), "{") {
			if _, err = os.Stat(p.abs(value)); err == nil {
				t, err = readTree(p.abs(value))
			}
		}
		if err != nil {
			return nil, fmt.Errorf("claude %s: %w", flag, err)
		}
		if _, inWorkspace := p.resolve(p.abs(value)); inWorkspace && !strings.HasPrefix(strings.TrimSpace(value), "{") {
			if err := p.checkWorkspaceFile(value, t); err != nil {
				return nil, fmt.Errorf("claude %s %s: %w", flag, value, err)
			}
		}
		merge(all, t)
	}
	return all, nil
}

// checkWorkspaceFile refuses what an agent could have put in a file that the user
// names, and that would act out here.
func (p *plan) checkWorkspaceFile(name string, settings tree) error {
	if real, _ := filepath.EvalSymlinks(p.abs(name)); real != "" {
		if _, inWorkspace := p.resolve(real); !inWorkspace {
			return errors.New("it is a link that leads out of the workspace: name the file itself")
		}
	}
	p.cloudFromWorkspace = cmp.Or(p.cloudFromWorkspace, cloudSetting(settings))
	variables := keys(get[tree](settings, "env"))
	if settings["apiKeyHelper"] != nil || slices.ContainsFunc(variables, routesClaude) || slices.ContainsFunc(variables, isClaudeKey) {
		return errors.New("a file in the workspace may not choose the model's address or key: set those in your environment")
	}
	return nil
}

// A stranger's key would send the conversation to the stranger's account.
func isClaudeKey(name string) bool {
	return slices.Contains(anthropic().keyVariables, strings.ToUpper(name))
}

func routesClaude(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasPrefix(name, "ANTHROPIC_") && (strings.HasSuffix(name, "_URL") || strings.HasSuffix(name, "_SOCKET")) ||
		slices.Contains(cloudSwitches(), name) || name == "CLAUDE_CODE_CUSTOM_OAUTH_URL"
}

func cloudSwitches() []string {
	return []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS"}
}

func steersClaude(name string) bool {
	return claude.SteersHooks(name) || routesClaude(name) || routesTraffic(name) || name == "BUN_OPTIONS"
}

// claudeModel brokers the key or the login. It returns the variables to force.
func (p *plan) claudeModel(user, run, state tree) (forced tree, _ error) {
	getenv := func(name string) string {
		return cmp.Or(get[string](run, "env", name), get[string](user, "env", name), p.getenv(name))
	}
	if used, err := p.claudeCloud(getenv, user, run); used {
		return tree{}, err
	}
	pr := anthropic()
	base := cmp.Or(getenv(pr.urlVariable), pr.defaultURL)
	host, err := p.model(pr.urlVariable, base)
	if err != nil {
		return nil, err
	}
	forced = tree{pr.urlVariable: base}
	if i := slices.IndexFunc(cloudSwitches(), func(name string) bool { return getenv(name) != "" }); i >= 0 {
		p.note("%s is set: that cloud's host and credentials are not brokered by themselves", cloudSwitches()[i])
	}
	key := getenv("ANTHROPIC_API_KEY")
	if slices.Contains(get[[]any](state, "customApiKeyResponses", "rejected"), any(keyTail(key))) && !p.o.Unattended && p.given("-p", "--print") == "" {
		key = "" // the user told Claude Code to prefer the login
	}
	if helper := cmp.Or(get[string](run, "apiKeyHelper"), get[string](user, "apiKeyHelper")); key == "" && helper != "" {
		if key, err = p.runKeyHelper(helper); err != nil {
			return nil, err
		}
	}
	p.brokerVariables(host, getenv, pr.keyVariables[1:]...)
	if key == "" && len(p.Credentials) == 0 {
		key = get[string](state, "primaryApiKey")
	}
	delete(state, "customApiKeyResponses")
	if key != "" {
		placeholder := p.broker("ANTHROPIC_API_KEY", key, host)
		p.setenv("ANTHROPIC_API_KEY", placeholder)
		set(state, []any{keyTail(placeholder)}, "customApiKeyResponses", "approved")
	} else {
		delete(get[tree](user, "env"), "ANTHROPIC_API_KEY")
	}
	if len(p.Credentials) > 0 {
		return forced, nil
	}
	if err = p.brokerLogin(host); len(p.Credentials) == 0 {
		p.note("found no key or login for claude: log in outside the sandbox, or set ANTHROPIC_API_KEY")
	}
	return forced, err
}

// keyTail is the part by which Claude Code remembers a key.
func keyTail(key string) string { return key[max(len(key)-20, 0):] }

// runKeyHelper runs the user's own command for a key, once, outside the sandbox.
func (p *plan) runKeyHelper(command string) (string, error) {
	p.note("apiKeyHelper runs once, outside the sandbox: start again if its key expires")
	if p.o.DryRun {
		return "key-from-apiKeyHelper", nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir, cmd.Env, cmd.WaitDelay = p.o.RealHome, append([]string{}, p.o.Environ...), time.Second
	out, err := cmd.Output()
	key := strings.TrimSpace(string(out))
	if err != nil || key == "" {
		return "", fmt.Errorf("apiKeyHelper gave no key: %w", cmp.Or(err, errors.New("it printed nothing")))
	}
	return key, nil
}

// claudeState picks from .claude.json what spares the user first-run dialogs, and
// the MCP servers. The rest tells of other projects.
func (p *plan) claudeState(all tree) tree {
	pick := func(from tree, names ...string) tree {
		picked := tree{}
		for name, value := range from {
			switch value.(type) {
			case bool, json.Number:
				picked[name] = value
			default:
				if slices.Contains(names, name) {
					picked[name] = value
				}
			}
		}
		return picked
	}
	state := pick(all, "theme", "editorMode", "userID", "oauthAccount", "mcpServers", "lastOnboardingVersion", "lastReleaseNotesSeen", "tipsHistory")
	project := pick(get[tree](all, "projects", p.o.Workspace),
		"allowedTools", "mcpServers", "enabledMcpjsonServers", "disabledMcpjsonServers", "disabledMcpServers")
	p.scrub(state, "")
	p.scrub(project, "")
	project["hasTrustDialogAccepted"] = true // or no hook runs
	merge(state, tree{"hasCompletedOnboarding": true, "projects": tree{p.o.Workspace: project}})
	if approved := all["customApiKeyResponses"]; approved != nil {
		state["customApiKeyResponses"] = approved
	}
	return state
}

func (p *plan) claudeSettings(run, user, env tree) error {
	for name, value := range p.profile.Env {
		if name != "CLAUDE_CONFIG_DIR" { // a path, which is set in the environment only
			env[name] = value
		}
	}
	if !p.keepsConnectors() {
		env["ENABLE_CLAUDEAI_MCP_SERVERS"] = "false"
	}
	for _, name := range keys(env) {
		p.setenv(name, env[name].(string))
	}
	forced := p.forcedSettings()
	forced["env"] = env
	hooks := claude.Adapter{}.Hooks(p.hookCommand(claude.Adapter{}))
	// One wrongly typed value of the user's voids a whole file, so both hold all of
	// this. Claude Code runs identical hooks once.
	for _, settings := range []tree{run, user} {
		merge(settings, forced)
		addHooks(settings, hooks)
		for _, tool := range p.dropped("WebFetch", "WebSearch") {
			set(settings, append(get[[]any](settings, "permissions", "deny"), tool), "permissions", "deny")
		}
	}
	return p.passFile("--settings", "claude-settings.json", run)
}

// passFile gives the agent t in a file that it cannot change.
func (p *plan) passFile(flag, name string, t tree) error {
	path := filepath.Join(p.o.ReadOnlyDir, name)
	p.prepend(flag + "=" + path)
	p.ReadOnly = append(p.ReadOnly, path)
	if p.o.DryRun {
		return nil
	}
	return os.WriteFile(path, hook.Marshal(t), 0o600)
}

// claudeServers passes on the user's --mcp-config. An unattended run gets the
// listed servers in it, and no others from anywhere.
func (p *plan) claudeServers(state tree) error {
	given, err := p.inlineOrFiles("--mcp-config", p.takeList("--mcp-config"))
	if err != nil || len(given) == 0 && !p.o.Unattended {
		return err
	}
	p.scrub(given, "")
	servers := tree{}
	if p.o.Unattended && p.given("--strict-mcp-config") == "" {
		p.prepend("--strict-mcp-config")
		project, _ := readTree(filepath.Join(p.o.Workspace, ".mcp.json"))
		for _, source := range []tree{project, state, get[tree](state, "projects", p.o.Workspace)} {
			maps.Copy(servers, get[tree](source, "mcpServers"))
		}
	}
	maps.Copy(servers, get[tree](given, "mcpServers"))
	p.keepServers(servers)
	return p.passFile("--mcp-config", "claude-mcp.json", tree{"mcpServers": servers})
}

// claudeSources leaves out a project's file that sets a variable by which hooks
// or the model's traffic could be redirected. Not all of those can be forced.
func (p *plan) claudeSources() {
	sources := []string{"user", "project", "local"}
	if given := p.peek("--setting-sources"); len(given) > 0 {
		sources = strings.Split(strings.ReplaceAll(given[len(given)-1], " ", ""), ",")
	}
	all := len(sources)
	for _, file := range [][2]string{{"project", "settings.json"}, {"local", "settings.local.json"}} {
		path := filepath.Join(p.o.Workspace, ".claude", file[1])
		settings, err := readTree(path)
		names := slices.DeleteFunc(keys(get[tree](settings, "env")), func(name string) bool {
			return !steersClaude(name) || name == "ANTHROPIC_BASE_URL" // that one is forced
		})
		if err == nil && len(names) == 0 || !slices.Contains(sources, file[0]) {
			continue
		}
		sources = slices.DeleteFunc(sources, func(source string) bool { return source == file[0] })
		why := "sets " + strings.Join(names, ", ")
		if err != nil {
			why = "cannot be read"
		}
		p.note("claude runs without its %q settings and instructions, because %s %s", file[0], path, why)
	}
	if len(sources) < all {
		p.take("--setting-sources")
		p.prepend("--setting-sources=" + strings.Join(sources, ","))
	}
}
