package toolchain

import (
	"cmp"
	"path/filepath"
)

const bunSettings = "install.registry.url install.scopes.*.url install.linker install.auto install.exact install.optional install.dev install.peer " +
	"install.production install.frozenLockfile install.saveTextLockfile install.ignoreScripts install.globalStore install.minimumReleaseAge " +
	"install.minimumReleaseAgeExcludes install.lockfile run logLevel"

func (p *planner) bun() {
	const underHome = ".bun/install/cache"
	settings := parseTOML(cmp.Or(p.read(p.userPath("", ".config/.bunfig.toml")), p.read(p.userPath("", ".bunfig.toml"))))
	// A registry is an address, or a table that may also hold a login.
	install := settings.table("install")
	if address := install.text("registry"); address != "" {
		install["registry"] = map[string]any{"url": address}
	}
	for name, scopes := range install.table("scopes") {
		if address, ok := scopes.(string); ok {
			install.table("scopes")[name] = map[string]any{"url": address}
		}
	}
	p.home.write(".bunfig.toml", settings.keep(bunSettings, p.withoutSecrets).toml())
	p.cleanVariables("BUN_CONFIG_REGISTRY")

	home := p.userPath("BUN_INSTALL", ".bun")
	if p.env["BUN_INSTALL"] == "" && p.env["XDG_CACHE_HOME"] != "" {
		home = p.userPath("", ".cache/.bun")
	}
	user := cmp.Or(p.absolute(cmp.Or(p.env["BUN_INSTALL_CACHE_DIR"], install.table("cache").text("dir"), install.text("cache"))),
		filepath.Join(home, "install", "cache"))
	p.redirect("BUN_INSTALL", ".bun")
	cache, lent := p.lend(user, underHome)
	if lent {
		p.noteStrandedLinks(cache, underHome, "bun install --force")
	} else {
		for _, lockFile := range []string{"bun.lock", "bun.lockb"} {
			p.seedLinks(lockFile, user, underHome, "*.npm", "[^@]*@@@*", "@*/*@@@*")
		}
	}
	if p.linkable(user); lent || p.absolute(p.env["BUN_INSTALL_CACHE_DIR"]) != "" {
		p.setenv("BUN_INSTALL_CACHE_DIR", cache)
	}
}
