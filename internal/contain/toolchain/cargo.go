package toolchain

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

var cargoSettings = []string{
	"source.*.replace-with", "source.*.registry", "source.*.local-registry", "source.*.directory", "registries.*.index",
	"registries.*.protocol", "registry.default", "net.offline", "net.retry", "net.git-fetch-with-cli", "build.jobs",
	"build.rustflags", "build.rustdocflags", "build.incremental", "build.target", "target.*.linker", "target.*.runner",
	"target.*.rustflags", "alias", "profile", "resolver", "term", "cargo-new",
}

func (p *planner) cargo() {
	home := p.user.Path("CARGO_HOME", ".cargo")
	p.redirect("CARGO_HOME", ".cargo")
	p.extendPath(filepath.Join(home, "bin"), ".cargo/bin")
	p.redirect("CARGO_TARGET_DIR", ".cache/cargo-target")
	for _, variable := range p.Environ {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			p.cleanVariables(name)
		}
	}
	settings, text := p.cargoSettings(home)
	logins := p.cargoLogins(text)
	p.home.write(".cargo/config.toml", settings)
	p.home.write(".cargo/credentials.toml", logins)

	registry := filepath.Join(home, "registry")
	if _, mounted := p.overlaySources(registry, ".cargo/registry"); !mounted {
		p.seed("Cargo.lock", filepath.Join(registry, "cache"), func(text string) { p.linkCrates(registry, text) })
		return
	}
	// Fingerprints and binaries hold the paths of the sources, which are in cargo's home, so that path
	// must stay. But the folder also holds tokens, so an empty one is mounted over it.
	if !p.mountEmpty(p.viaHOME(home), ".cargo") {
		return
	}
	p.setenv("CARGO_HOME", p.viaHOME(home))
	p.setenv("CARGO_INSTALL_ROOT", filepath.Join(p.Home, ".cargo"))
	p.overlayInPlace(filepath.Join(home, "git"), ".cargo/git")
	var cargoHome privateHome
	if !p.DryRun {
		cargoHome.check(cargoHome.open(p.upper(".cargo")))
		defer cargoHome.close()
	}
	cargoHome.write("config.toml", settings)
	cargoHome.write("credentials.toml", logins)
	for _, mountPoint := range []string{"bin", "git", "registry"} {
		cargoHome.mkdir(mountPoint)
	}
	p.home.check(cargoHome.err)
}

// cargoLogins gives each named registry a dummy token, which the proxy replaces. Without one, cargo
// does not even contact a private registry.
func (p *planner) cargoLogins(settings string) string {
	registries := map[string]any{}
	for name := range userconfig.TOML(settings).Table("registries") {
		registries[name] = map[string]any{"token": "held-by-cordon"}
	}
	if len(registries) == 0 {
		return ""
	}
	p.setenv("CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS", "cargo:token")
	return userconfig.Document{"registries": registries}.TOML()
}

// cargoSettings returns the settings for the private home, and the user's own.
func (p *planner) cargoSettings(home string) (copied, text string) {
	file, text := p.user.Cargo("config")
	// cargo also reads .cargo in every folder above the workspace, and stops at
	// a file that it can see but not open, as this one is in the fallback tier.
	if text != "" && filepath.Base(home) == ".cargo" && safefile.Within(p.Workspace, filepath.Dir(home)) && !p.Overlays {
		if !p.holdsSecret(text) && p.show(file) {
			return "", text
		}
		p.note("cargo cannot start in this tier while %s holds secrets: move tokens to credentials.toml", file)
	}
	return userconfig.TOML(text).Keep(cargoSettings, p.withoutSecrets).TOML(), text
}

// linkCrates links the locked crates into the private cache, and copies their index entries.
func (p *planner) linkCrates(registry, lockFile string) {
	p.home.removeDangling(".cargo/registry/cache/*/*.crate")
	sources := p.list(filepath.Join(registry, "cache"))
	for name, version := range lockedPackages(lockFile) {
		for _, source := range sources {
			crate, index := "cache/"+source.Name()+"/"+name+"-"+version+".crate", "index/"+source.Name()
			if !p.exists(registry, crate) {
				continue
			}
			p.home.link(".cargo/registry/"+crate, filepath.Join(registry, crate))
			for _, file := range []string{index + "/config.json", index + "/.cache/" + indexPath(strings.ToLower(name))} {
				if text := p.read(filepath.Join(registry, file)); text != "" {
					p.home.write(".cargo/registry/"+file, text)
				}
			}
		}
	}
}

// indexPath is where an index files a crate.
func indexPath(name string) string {
	switch len(name) {
	case 1, 2:
		return strconv.Itoa(len(name)) + "/" + name
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}
