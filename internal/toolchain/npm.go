package toolchain

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"path/filepath"
	"strings"
)

const npmSettings = "registry replace-registry-host omit-lockfile-registry-resolved ignore-scripts save-exact save-prefix legacy-peer-deps engine-strict " +
	"package-lock lockfile-version audit fund update-notifier offline prefer-offline before min-release-age fetch-retries fetch-timeout " +
	"init-author-name init-author-email init-license"

func (p *planner) npm() {
	variable := func(key string) string {
		return cmp.Or(p.env["npm_config_"+key], p.env["NPM_CONFIG_"+strings.ToUpper(key)])
	}
	global := filepath.Join(filepath.Dir(filepath.Dir(p.resolve(p.find("node")))), "etc", "npmrc")
	files := []string{cmp.Or(variable("globalconfig"), global), cmp.Or(variable("userconfig"), p.userPath("", ".npmrc"))}

	var kept strings.Builder
	cache := p.userPath("", ".npm")
	for _, file := range files {
		text := p.read(file)
		for _, s := range parseINI(text, false) {
			value := p.expandNPM(strings.Trim(s.value, `"'`))
			if listed(npmSettings, s.key) || strings.HasPrefix(s.key, "@") && strings.HasSuffix(s.key, ":registry") {
				kept.WriteString(s.key + "=" + p.withoutSecrets(value) + "\n")
			} else if s.key == "cache" {
				cache = p.expandHome(value)
			}
		}
		p.hideIfSecret(file, text)
	}
	p.home.write(".npmrc", kept.String())
	p.cleanVariables("npm_config_registry", "NPM_CONFIG_REGISTRY")
	for _, place := range [][2]string{{"userconfig", ".npmrc"}, {"cache", ".npm"}, {"prefix", ".local"}} {
		p.redirect("npm_config_"+place[0], place[1])
		p.redirect("NPM_CONFIG_"+strings.ToUpper(place[0]), place[1])
	}
	for _, version := range p.list(p.userPath("NVM_DIR", ".nvm") + "/versions/node") {
		file := filepath.Join(p.userPath("NVM_DIR", ".nvm"), "versions", "node", version.Name(), "etc", "npmrc")
		p.hideIfSecret(file, p.read(file))
	}

	// Not the logs beside it, which name other projects.
	store := filepath.Join(cmp.Or(variable("cache"), cache), "_cacache")
	if content := filepath.Join(store, "content-v2"); !p.overlay(store, ".npm/_cacache") && p.show(content) {
		p.seed("package-lock.json", func(text string) { p.linkNPMPackages(content, text) })
	}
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
