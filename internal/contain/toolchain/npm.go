package toolchain

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

// npmSettings are copied, along with booleans and small numbers.
var npmSettings = []string{
	"registry", "replace-registry-host", "save-prefix", "before", "min-release-age", "fetch-timeout", "install-strategy", "omit",
	"omit[]", "include", "include[]", "tag", "loglevel", "init-author-name", "init-author-email", "init-license", "init-version",
}

func (p *planner) javaScript() { p.ifUsed([]string{"package.json"}, p.pnpm, p.yarn, p.corepack, p.bun) }

func (p *planner) npm() {
	global := filepath.Join(filepath.Dir(filepath.Dir(p.resolve(p.find("node")))), "etc", "npmrc")
	var all string
	for _, file := range []string{
		cmp.Or(p.configVariable("npm", "globalconfig"), global), cmp.Or(p.configVariable("npm", "userconfig"), p.user.Path("", ".npmrc")),
	} {
		text := p.read(file)
		all += text + "\n"
		p.hideIfSecret(file, text)
	}
	var kept string
	kept, p.npmPaths = p.npmFile(all)
	p.home.write(".npmrc", kept)
	p.npmPrefix(cmp.Or(p.configVariable("npm", "globalconfig"), global))
	p.cleanVariables(configVariables("npm", "registry")...)
	for _, place := range [][2]string{{"userconfig", ".npmrc"}, {"cache", ".npm"}, {"prefix", ".local"}} {
		for _, name := range configVariables("npm", place[0]) {
			p.redirect(name, place[1])
		}
	}
	for _, version := range p.list(p.user.Path("NVM_DIR", ".nvm") + "/versions/node") {
		file := filepath.Join(p.user.Path("NVM_DIR", ".nvm"), "versions", "node", version.Name(), "etc", "npmrc")
		p.hideIfSecret(file, p.read(file))
	}

	// Not the logs beside it, which name other projects.
	store := filepath.Join(cmp.Or(p.configVariable("npm", "cache"), p.expandHome(p.npmPaths["cache"]), p.user.Path("", ".npm")), "_cacache")
	if content := filepath.Join(store, "content-v2"); !p.overlayInHome(store, ".npm/_cacache") {
		p.seed("package-lock.json", content, func(text string) { p.linkNPMPackages(content, text) })
	}
}

// npmPrefix sends "npm install -g" to the private home, through a copy of the global settings.
// nvm refuses to work if a variable or ~/.npmrc sets the prefix.
func (p *planner) npmPrefix(global string) {
	if p.find("npm") == "" {
		return
	}
	if global == "/usr/etc/npmrc" && !p.exists(global) { // distributions move it
		global = "/etc/npmrc"
	}
	text, real := p.read(global), p.resolve(global)
	if p.holdsSecret(text) || !isSystem(real) && !withinAny(real, p.plan.ReadOnly) {
		text = ""
	}
	const name = ".config/npm/global-npmrc"
	p.home.write(name, text+"\nprefix="+strconv.Quote(filepath.Join(p.Home, ".local"))+"\n")
	p.home.mkdir(".local/lib") // or "npm ls -g" fails
	for i, variable := range configVariables("npm", "globalconfig") {
		if i == 0 || p.env[variable] != "" {
			p.setenv(variable, filepath.Join(p.Home, name))
		}
	}
}

// npmFile returns the settings of an .npmrc that are copied, and separately those that name a cache.
func (p *planner) npmFile(text string) (kept string, paths map[string]string) {
	paths = map[string]string{}
	for _, s := range userconfig.NPM(text) {
		switch value := p.expandNPM(s.Value); {
		case s.Key == "cache", s.Key == "cache-dir", s.Key == "store-dir":
			paths[s.Key] = value
		case slices.Contains(npmSettings, s.Key), slices.Contains(pnpmSettings, s.Key), isScopeRegistry(s.Key), userconfig.IsSwitch(s.Key, value):
			kept += s.Key + "=" + p.withoutSecrets(value) + "\n"
		}
	}
	return kept, paths
}

func isScopeRegistry(key string) bool {
	return strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
}

// configVariables names the variables that set a key of npm's or pnpm's.
func configVariables(tool, key string) []string {
	name := tool + "_config_" + strings.ReplaceAll(key, "-", "_")
	return []string{name, strings.ToUpper(name)}
}

func (p *planner) configVariable(tool, key string) string {
	names := configVariables(tool, key)
	return cmp.Or(p.env[names[0]], p.env[names[1]])
}

// expandNPM fills in a variable that holds a whole address. Any other could be a token.
func (p *planner) expandNPM(value string) string {
	if name, ok := strings.CutPrefix(value, "${"); ok {
		name, rest, _ := strings.Cut(name, "}")
		if name == "HOME" || strings.Contains(p.env[name], "://") {
			return p.env[name] + rest
		}
	}
	return value
}

// linkNPMPackages relies on npm looking a locked package up by its digest alone.
func (p *planner) linkNPMPackages(content, lockFile string) {
	for rest, ok := lockFile, true; ok; {
		_, rest, ok = strings.Cut(rest, `"sha512-`)
		digest, err := base64.StdEncoding.DecodeString(rest[:min(len(rest), 88)])
		if err != nil || len(digest) != 64 {
			continue
		}
		name := hex.EncodeToString(digest)
		if name = "sha512/" + name[:2] + "/" + name[2:4] + "/" + name[4:]; p.exists(content, name) {
			p.home.link(".npm/_cacache/content-v2/"+name, filepath.Join(content, name))
		}
	}
}
