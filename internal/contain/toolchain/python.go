package toolchain

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const pipSettings = "index-url extra-index-url find-links trusted-host no-index timeout retries require-virtualenv require-hashes " +
	"only-binary no-binary prefer-binary disable-pip-version-check break-system-packages"

func (p *planner) python() {
	p.pipSettings()
	p.ifUsed("pyproject.toml requirements.txt uv.lock", p.uv)
	p.cleanVariables("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")
	p.overlay(p.userPath("PIP_CACHE_DIR", ".cache/pip"), ".cache/pip")
	p.redirect("PIP_CONFIG_FILE", ".config/pip/pip.conf")
	p.redirect("PIP_CACHE_DIR", ".cache/pip")
	p.redirect("PYTHONUSERBASE", ".local")
	p.extendPath(p.userPath("", ".local/bin"), ".local/bin")

	// pyenv rewrites its shims after "pip install", and fails the command if it cannot.
	if p.exists(p.userPath("PYENV_ROOT", ".pyenv"), "shims") {
		p.home.write(".config/pyenv/exec/no-rehash.bash", "pyenv-rehash() { :; }\nexport -f pyenv-rehash\n")
		p.setenv("PYENV_HOOK_PATH", filepath.Join(p.Home, ".config", "pyenv"))
	}

	// The user's own packages stay importable, while "pip install --user" writes to the private home.
	lib := filepath.Join(p.userPath("PYTHONUSERBASE", ".local"), "lib")
	for _, version := range p.list(lib) {
		if site := filepath.Join(lib, version.Name(), "site-packages"); strings.HasPrefix(version.Name(), "python") && p.show(site) {
			p.home.write(".local/lib/"+version.Name()+"/site-packages/user-packages.pth", site+"\n")
		}
	}
}

func (p *planner) pipSettings() {
	sections := map[string]map[string]string{}
	for _, file := range []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", p.userPath("", ".pip/pip.conf"), p.userPath("", ".config/pip/pip.conf"), p.env["PIP_CONFIG_FILE"]} {
		text := p.read(file)
		for _, s := range parseINI(text, true) {
			if key := strings.ReplaceAll(strings.ToLower(s.key), "_", "-"); (listed(pipSettings, key) || isSwitch(key, s.value)) && s.section != "" {
				if sections[s.section] == nil {
					sections[s.section] = map[string]string{}
				}
				sections[s.section][key] = p.withoutSecrets(s.value)
			}
		}
		p.hideIfSecret(file, text)
	}
	var kept strings.Builder
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		kept.WriteString("[" + section + "]\n")
		for _, key := range slices.Sorted(maps.Keys(sections[section])) {
			kept.WriteString(key + " = " + sections[section][key] + "\n")
		}
	}
	p.home.write(".config/pip/pip.conf", kept.String())
}
