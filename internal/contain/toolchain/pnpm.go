package toolchain

import (
	"bytes"
	"cmp"
	_ "embed" // for pnpm's wrapper
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

const (
	pnpmStore = ".local/share/pnpm/store"
	pnpmCache = ".cache/pnpm"
)

var (
	// pnpmSettings are spelled as in .npmrc, and pnpmYAMLSettings as in config.yaml.
	pnpmSettings = []string{
		"node-linker", "package-import-method", "resolution-mode", "hoist-pattern", "hoist-pattern[]", "public-hoist-pattern",
		"public-hoist-pattern[]", "virtual-store-dir", "modules-dir", "save-workspace-protocol", "link-workspace-packages",
		"verify-deps-before-run", "trust-policy", "minimum-release-age-exclude", "minimum-release-age-exclude[]",
		"only-built-dependencies", "only-built-dependencies[]", "reporter",
	}
	pnpmYAMLSettings = []string{
		"registry", "registries", "nodeLinker", "packageImportMethod", "resolutionMode", "hoistPattern", "publicHoistPattern",
		"virtualStoreDir", "modulesDir", "savePrefix", "saveWorkspaceProtocol", "linkWorkspacePackages", "verifyDepsBeforeRun",
		"trustPolicy", "minimumReleaseAgeExclude", "allowBuilds", "reporter", "loglevel",
	}

	//go:embed pnpm.sh
	pnpmWrapper string
	//go:embed pnpm_seed.py
	pnpmSeeder string
)

// pnpm sets the store's path explicitly. Otherwise pnpm would find that it cannot link from its home
// to the workspace, and make a store in the workspace.
func (p *planner) pnpm() {
	rc, rcPaths := p.npmFile(p.user.File("", ".config/pnpm/rc"))
	settings := userconfig.YAML(p.user.File("", ".config/pnpm/config.yaml"))
	home := p.user.Path("PNPM_HOME", ".local/share/pnpm")
	place := func(key, yamlKey string) string {
		return p.absolute(cmp.Or(p.configVariable("pnpm", key), p.configVariable("npm", key), p.npmPaths[key], settings.Text(yamlKey), rcPaths[key]))
	}
	user := p.viaHOME(cmp.Or(place("store-dir", "storeDir"), p.pnpmStoreOnOtherDisk(), filepath.Join(home, "store")))

	store, mounted := p.overlayInPlace(user, pnpmStore)
	switch {
	case mounted:
		p.linkable(user)
		p.dropStaleIndexes(user)
		p.warnOfBrokenLinks(user, pnpmStore, "pnpm install --force")
	case p.isVacant(user) && p.mountEmpty(user, pnpmStore):
		store = user
	default:
		p.wrapPnpm(user, store)
	}
	p.afterRun(func(workspace *os.Root) string {
		return restorePnpmStore(workspace, filepath.Join(p.Home, pnpmStore), user)
	})

	kept := settings.Keep(pnpmYAMLSettings, p.withoutSecrets)
	kept["storeDir"] = store
	p.home.write(".config/pnpm/config.yaml", kept.YAML())
	p.home.write(".config/pnpm/rc", rc+"store-dir="+store+"\n")
	for _, tool := range []string{"npm", "pnpm"} {
		for _, name := range configVariables(tool, "store-dir") {
			if p.absolute(p.env[name]) != "" {
				p.setenv(name, store)
			}
		}
		for _, name := range configVariables(tool, "cache-dir") {
			p.redirect(name, pnpmCache)
		}
	}
	p.cleanVariables(configVariables("pnpm", "registry")...)

	if cache := cmp.Or(place("cache-dir", "cacheDir"), p.user.Path("", pnpmCache)); !p.overlayInHome(cache, pnpmCache) {
		p.seedLinks("pnpm-lock.yaml", cache, pnpmCache,
			"metadata*/*/*.json", "metadata*/*/@*/*.json", "v*/metadata*/*/*.jsonl", "v*/metadata*/*/@*/*.jsonl")
	}
	// The versions of itself that pnpm fetches for a project's packageManager field.
	p.redirect("PNPM_HOME", ".local/share/pnpm")
	p.overlayInHome(filepath.Join(home, "package-manager-store"), ".local/share/pnpm/package-manager-store")
	if tools := filepath.Join(home, ".tools"); !p.overlayInHome(tools, ".local/share/pnpm/.tools") {
		p.seedLinks("pnpm-lock.yaml", tools, ".local/share/pnpm/.tools", "*/[0-9]*")
	}
}

// pnpmStoreOnOtherDisk finds the store that pnpm keeps near the root of the workspace's file system,
// if the home folder is on another.
func (p *planner) pnpmStoreOnOtherDisk() (store string) {
	if sameDevice(p.Workspace, p.RealHome) {
		return ""
	}
	for dir := filepath.Dir(p.Workspace); dir != filepath.Dir(dir) && sameDevice(dir, p.Workspace); dir = filepath.Dir(dir) {
		if p.exists(dir, ".pnpm-store") {
			store = filepath.Join(dir, ".pnpm-store")
		}
	}
	return store
}

// dropStaleIndexes removes an earlier run's copy of the store's database if the
// user's has changed since, as the copy would hide the new packages.
func (p *planner) dropStaleIndexes(store string) {
	upper, err := os.OpenRoot(p.upper(pnpmStore))
	if err != nil {
		return
	}
	defer upper.Close()
	for _, version := range p.list(store) {
		index := filepath.Join(version.Name(), "index.db")
		copied, err := upper.Lstat(index)
		if err != nil || p.DryRun {
			continue
		}
		if own, err := os.Stat(filepath.Join(store, index)); err == nil && (own.ModTime().After(copied.ModTime()) || p.exists(store, index+"-wal")) {
			for _, suffix := range []string{"", "-wal", "-shm"} {
				upper.Remove(index + suffix)
			}
		}
	}
}

// wrapPnpm puts pnpm.sh ahead of pnpm on PATH.
func (p *planner) wrapPnpm(user, private string) {
	if p.find("pnpm") == "" {
		return
	}
	p.show(user)
	p.writeProgram("pnpm/seed.py", pnpmSeeder)
	wrapper := p.writeProgram("pnpm/bin/pnpm", "#!/bin/sh\nuser_store="+shellQuote(user)+" private_store="+shellQuote(private)+"\n"+pnpmWrapper)
	p.path = filepath.Dir(wrapper) + string(filepath.ListSeparator) + p.path
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// restorePnpmStore names the user's store again in a project that still names the
// private one, because pnpm was killed or did not run through its wrapper.
func restorePnpmStore(workspace *os.Root, private, user string) (note string) {
	for _, record := range []string{"node_modules/.modules.yaml", "node_modules/.pnpm-workspace-state-v1.json"} {
		err := rewrite(workspace, record, func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(private+"/"), []byte(user+"/")) })
		if err != nil {
			note = `run "pnpm install" before you use this project outside: ` + err.Error()
		}
	}
	return note
}
