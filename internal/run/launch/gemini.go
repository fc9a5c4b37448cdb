package launch

import (
	"cmp"
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/hook/gemini"
	"github.com/cordon/cordon/internal/guard/daemon"
)

// gemini has only the user's settings to work with: there is no flag for more, and
// system settings must be root's. The project's beat them, so see geminiTrust.
func (p *plan) gemini() error {
	dir := p.agentDir("gemini")
	home := filepath.Dir(dir)
	settings, err := p.readOwn(filepath.Join(dir, "settings.json"))
	if err != nil {
		return err
	}
	forced := p.forcedSettings()
	set(forced, append([]any{}, get[[]any](settings, "tools", "exclude")...), "tools", "exclude")
	for _, tool := range p.dropped("web_fetch", "google_web_search") {
		set(forced, append(get[[]any](forced, "tools", "exclude"), tool), "tools", "exclude")
	}
	if err := p.geminiModel(home, settings, forced); err != nil {
		return err
	}
	p.geminiSignIns(settings)
	dropInstalledHooks(settings, gemini.Adapter{})
	p.keepServers(get[tree](settings, "mcpServers"))
	p.scrub(settings, "")
	addHooks(settings, p.geminiHooks())
	forced["hooks"] = settings["hooks"]
	merge(settings, forced)
	merge(settings, tree{"tools": tree{"sandbox": false}, "telemetry": tree{"enabled": false}, "security": tree{"folderTrust": tree{"enabled": true}}})
	p.geminiTrust(forced)
	p.geminiServers()

	p.geminiDotenv()
	p.fillFolders()
	p.writeJSON(".gemini/settings.json", settings)
	p.geminiSetup(dir, settings)
	return nil
}

func (p *plan) geminiHooks() []hook.Hook {
	handlers := gemini.Handlers(p.hookCommand(gemini.Adapter{}))
	name := "cordon-" + rand.Text() // a project cannot list it under hooksConfig.disabled
	for i := range handlers {
		// In CI, Gemini CLI hides most variables from hooks. It expands the socket's itself.
		handlers[i].Name, handlers[i].Env = name, map[string]string{daemon.SocketVariable: "$" + daemon.SocketVariable, "BASH_ENV": "", "SHELLOPTS": ""}
	}
	return hook.Entries(handlers)
}

func (p *plan) geminiModel(home string, settings, forced tree) error {
	var dotenv map[string]string
	for _, name := range []string{".gemini/.env", ".env"} {
		if real, inWorkspace := p.resolve(filepath.Join(home, name)); dotenv == nil && !inWorkspace {
			dotenv = gemini.ReadEnv(real)
		}
	}
	getenv := func(name string) string { return cmp.Or(p.getenv(name), dotenv[name]) }
	for _, name := range []string{"GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GEMINI_MODEL"} {
		if value := getenv(name); value != "" {
			p.setenv(name, value)
		}
	}
	method := get[string](settings, "security", "auth", "selectedType")
	switch {
	case method != "":
	case getenv("GOOGLE_GENAI_USE_GCA") == "true":
		method = "oauth-personal"
	case getenv("GOOGLE_GENAI_USE_VERTEXAI") == "true":
		method = "vertex-ai"
	default:
		method = "gemini-api-key"
	}
	set(forced, method, "security", "auth", "selectedType")

	if method == "vertex-ai" && getenv("GOOGLE_API_KEY") == "" {
		return p.geminiVertex(getenv)
	}
	pr := google()
	switch method {
	case "oauth-personal":
		pr = provider{urlVariable: "CODE_ASSIST_ENDPOINT", defaultURL: "https://cloudcode-pa.googleapis.com"}
	case "vertex-ai":
		pr.urlVariable, pr.defaultURL = "GOOGLE_VERTEX_BASE_URL", "https://aiplatform.googleapis.com"
	}
	base := cmp.Or(getenv(pr.urlVariable), pr.defaultURL)
	host, err := p.model(pr.urlVariable, base)
	if err != nil {
		return err
	}
	p.setenv(pr.urlVariable, base)
	p.brokerVariables(host, getenv, pr.keyVariables...)
	if method == "oauth-personal" {
		if err := p.brokerLogin(host); err != nil {
			return err
		}
	}
	if len(p.Credentials) == 0 {
		p.note("found no key or login for gemini in files or variables, and a keychain is out of reach: set GEMINI_API_KEY")
	}
	return nil
}

// geminiTrust trusts the folder, since no hook runs otherwise. If the project's
// settings would undo what is forced, the trust comes by flag instead: Gemini CLI
// loads settings before it reads its flags, and so goes without the project's,
// provided that it does not start itself a second time.
func (p *plan) geminiTrust(forced tree) {
	path := filepath.Join(p.o.Workspace, ".gemini", "settings.json")
	project, err := readTree(path)
	var why string
	switch setting := contradiction(forced, project); {
	case err != nil:
		why = path + " cannot be read"
	case setting != "":
		why = path + " sets " + setting
	case p.given("-w", "--worktree") != "":
		why = "those of a new worktree cannot be checked beforehand"
	default:
		p.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
		return
	}
	p.note("gemini runs without the project's settings, because %s", why)
	p.setenv("GEMINI_CLI_TRUST_WORKSPACE", "")
	p.setenv("GEMINI_CLI_NO_RELAUNCH", "true")
	p.flags = slices.DeleteFunc(p.flags, func(arg string) bool {
		return strings.HasPrefix(arg, "--skip-trust") || strings.HasPrefix(arg, "--no-skip-trust")
	})
	p.prepend("--skip-trust=true")
}

// geminiDotenv sets, as empty, the variables by which the project's .env could
// steer hooks or the model. Such a file cannot replace a variable that is set.
func (p *plan) geminiDotenv() {
	var forced []string
	for _, name := range (gemini.Adapter{}).WorkspaceEnv(p.o.Workspace) {
		steers := hook.SteersHooks(name) && name != "ENV" || name == "NODE_OPTIONS" ||
			strings.HasPrefix(name, "GEMINI_CLI_") || strings.HasPrefix(name, "GOOGLE_GENAI_USE_")
		isSet := name == "HOME" || name == daemon.SocketVariable || name == "SHELL" && p.getenv(name) != "" ||
			slices.ContainsFunc(p.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if steers && !isSet {
			p.setenv(name, "")
			forced = append(forced, name)
		}
	}
	if len(forced) > 0 {
		p.note("gemini runs with %s empty, so that the project's .env cannot set them", strings.Join(forced, ", "))
	}
}

// geminiServers limits an unattended run to the listed servers, whoever defines them.
func (p *plan) geminiServers() {
	if !p.o.Unattended {
		return
	}
	const flag = "--allowed-mcp-server-names"
	allowed := slices.Clone(p.o.MCPServers)
	if given := p.take(flag); len(given) > 0 {
		given = strings.Split(strings.Join(given, ","), ",")
		allowed = slices.DeleteFunc(allowed, func(name string) bool { return !slices.Contains(given, name) })
	}
	if len(allowed) == 0 {
		allowed = []string{"none-" + rand.Text()} // an empty list would allow all
	}
	p.flags = slices.Insert(p.flags, p.options(), flag+"="+strings.Join(allowed, ","))
}
