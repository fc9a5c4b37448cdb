package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

func (m machine) askNPM(ctx context.Context) []source {
	var printed map[string]any
	json.Unmarshal([]byte(m.output(ctx, "npm", "config", "list", "--json")), &printed)
	file, _ := printed["userconfig"].(string)
	return m.withNPMLogins(registriesAmong(printed), cmp.Or(file, m.npmrc()))
}

func (m machine) npmrc() string { return m.Path("npm_config_userconfig", ".npmrc") }

func registriesAmong(settings map[string]any) (addresses []string) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if address, ok := settings[key].(string); ok && (key == "registry" || strings.HasSuffix(key, ":registry")) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// withNPMLogins gives each address its credential from files like .npmrc. The tools do not print those.
func (m machine) withNPMLogins(addresses []string, files ...string) (found []source) {
	settings := map[string]string{}
	for _, file := range files {
		for _, s := range userconfig.NPM(m.Read(file)) {
			settings[s.Key] = expand(s.Value, "${")
		}
	}
	for _, address := range addresses {
		found = append(found, source{address, npmCredential(settings, address)})
	}
	return found
}

// npmCredential finds the credential for the longest part of address that has one.
func npmCredential(settings map[string]string, address string) string {
	_, scope, _ := strings.Cut(strings.TrimSuffix(address, "/"), "://")
	for ; scope != ""; scope = scope[:max(strings.LastIndex(scope, "/"), 0)] {
		get := func(key string) string { return cmp.Or(settings["//"+scope+"/:"+key], settings["//"+scope+":"+key]) }
		switch password, _ := base64.StdEncoding.DecodeString(get("_password")); {
		case get("_authToken") != "":
			return "Bearer " + get("_authToken")
		case get("_auth") != "":
			return "Basic " + get("_auth")
		case len(password) > 0:
			return basic(get("username"), string(password))
		}
	}
	return ""
}

// askPnpm finds the registries that pnpm has apart from npm's.
func (m machine) askPnpm(ctx context.Context) []source {
	var printed map[string]any
	json.Unmarshal([]byte(m.output(ctx, "pnpm", "config", "list", "--json")), &printed)
	addresses := registriesAmong(printed)
	if more, ok := printed["registries"].(map[string]any); ok {
		for key, value := range more { // by scope, or by address
			address, _ := value.(string)
			addresses = append(addresses, cmp.Or(address, key))
		}
	}
	slices.Sort(addresses)
	return m.withNPMLogins(addresses, m.npmrc(), m.Path("", ".config/pnpm/rc"), m.Path("", ".config/pnpm/auth.ini"))
}

// askYarn reads the settings of Yarn 2 and later from their file, because a project
// may bring such a Yarn along while the one on PATH is Yarn 1.
func (m machine) askYarn(ctx context.Context) (found []source) {
	settings, _ := userconfig.ParseYarn(m.File("", ".yarnrc.yml"))
	settings.Default.Address = cmp.Or(os.Getenv("YARN_NPM_REGISTRY_SERVER"), settings.Default.Address)
	servers := []userconfig.YarnServer{settings.Default}
	for _, scope := range slices.Sorted(maps.Keys(settings.Scopes)) {
		servers = append(servers, settings.Scopes[scope])
	}
	for _, s := range servers {
		address := strings.TrimSuffix(expand(s.Address, "${"), "/")
		for name, registry := range settings.Registries {
			if _, name, _ := strings.Cut(strings.TrimSuffix(name, "/"), "//"); strings.HasSuffix(address, "://"+name) {
				s.Token = cmp.Or(s.Token, registry.Token)
			}
		}
		found = append(found, source{address, bearer(expand(s.Token, "${"))})
	}

	key := "registry"
	if !strings.HasPrefix(m.output(ctx, "yarn", "--version"), "1.") {
		key = "npmRegistryServer"
	}
	if address := strings.TrimSpace(m.output(ctx, "yarn", "config", "get", key)); address != settings.Default.Address {
		found = append(found, m.withNPMLogins([]string{address}, m.npmrc())...)
	}
	return found
}

// askCorepack finds where corepack downloads package managers from, if yarn or pnpm is its shim. Only
// its source names the defaults.
func (m machine) askCorepack(context.Context) (found []source) {
	for _, program := range []string{"yarn", "pnpm"} {
		path := m.find(program)
		if path == "" {
			continue
		}
		bundle, err := safefile.Read(filepath.Join(filepath.Dir(safefile.Resolve(path)), "lib", "corepack.cjs"), 16<<20)
		if err != nil {
			continue
		}
		if address := os.Getenv("COREPACK_NPM_REGISTRY"); address != "" {
			return []source{{address, bearer(os.Getenv("COREPACK_NPM_TOKEN"))}}
		}
		for _, match := range regexp.MustCompile(`url: "(https://[^/"]+)/[^"]*\{\}`).FindAllSubmatch(bundle, -1) {
			found = append(found, source{address: string(match[1])})
		}
		break
	}
	return found
}

// askBun reads bun's own file. Without one, bun goes by npm's settings.
func (m machine) askBun(context.Context) (found []source) {
	install := m.Bun().Table("install")
	registries := []userconfig.Document{{"url": os.Getenv("BUN_CONFIG_REGISTRY")}, install.Table("registry")}
	for _, scope := range slices.Sorted(maps.Keys(install.Table("scopes"))) {
		registries = append(registries, install.Table("scopes").Table(scope))
	}
	for _, registry := range registries {
		field := func(name string) string {
			if variable, ok := strings.CutPrefix(registry.Text(name), "$"); ok {
				return os.Getenv(variable)
			}
			return registry.Text(name)
		}
		s := source{field("url"), bearer(field("token"))}
		if password := field("password"); password != "" {
			s.authorization = basic(field("username"), password)
		}
		found = append(found, s)
	}
	return found
}

func bearer(token string) string {
	if token == "" {
		return ""
	}
	return "Bearer " + token
}
