package toolchain

import (
	"cmp"
	"path/filepath"
)

var bunSettings = []string{
	"install.registry.url", "install.scopes.*.url", "install.linker", "install.auto", "install.exact", "install.optional",
	"install.dev", "install.peer", "install.production", "install.frozenLockfile", "install.saveTextLockfile",
	"install.ignoreScripts", "install.globalStore", "install.minimumReleaseAge", "install.minimumReleaseAgeExcludes",
	"install.lockfile", "run", "logLevel",
}

func (p *planner) bun() {
	const underHome = ".bun/install/cache"
	settings := p.user.Bun()
	install := settings.Table("install")
	p.home.write(".bunfig.toml", settings.Keep(bunSettings, p.withoutSecrets).TOML())
	p.cleanVariables("BUN_CONFIG_REGISTRY")

	home := p.user.Path("BUN_INSTALL", ".bun")
	if p.env["BUN_INSTALL"] == "" && p.env["XDG_CACHE_HOME"] != "" {
		home = p.user.Path("", ".cache/.bun")
	}
	user := cmp.Or(p.absolute(cmp.Or(p.env["BUN_INSTALL_CACHE_DIR"], install.Table("cache").Text("dir"), install.Text("cache"))),
		filepath.Join(home, "install", "cache"))
	p.redirect("BUN_INSTALL", ".bun")
	cache, mounted := p.overlayInPlace(user, underHome)
	if mounted {
		p.warnOfBrokenLinks(cache, underHome, "bun install --force")
	} else {
		for _, lockFile := range []string{"bun.lock", "bun.lockb"} {
			p.seedLinks(lockFile, user, underHome, "*.npm", "[^@]*@@@*", "@*/*@@@*")
		}
	}
	if p.linkable(user); mounted || p.absolute(p.env["BUN_INSTALL_CACHE_DIR"]) != "" {
		p.setenv("BUN_INSTALL_CACHE_DIR", cache)
	}
}
