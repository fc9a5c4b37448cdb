package toolchain

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

var pipSettings = []string{
	"index-url", "extra-index-url", "find-links", "trusted-host", "no-index", "timeout", "retries", "require-virtualenv",
	"require-hashes", "only-binary", "no-binary", "prefer-binary", "disable-pip-version-check", "break-system-packages",
}

func (p *planner) python() {
	p.pipSettings()
	p.ifUsed([]string{"pyproject.toml", "requirements.txt", "uv.lock"}, p.uv)
	p.cleanVariables("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")
	p.overlayInHome(p.user.Path("PIP_CACHE_DIR", ".cache/pip"), ".cache/pip")
	p.redirect("PIP_CONFIG_FILE", ".config/pip/pip.conf")
	p.redirect("PIP_CACHE_DIR", ".cache/pip")
	p.redirect("PYTHONUSERBASE", ".local")
	for _, place := range [][2]string{
		{"PIPX_HOME", ".local/share/pipx"}, {"PIPX_BIN_DIR", ".local/bin"}, {"PIPX_MAN_DIR", ".local/share/man"},
		{"UV_TOOL_DIR", ".local/share/uv/tools"}, {"UV_TOOL_BIN_DIR", ".local/bin"}, {"XDG_BIN_HOME", ".local/bin"},
	} {
		p.redirect(place[0], place[1])
	}
	p.appendPath(".local/bin") // where pip, pipx, uv and npm install programs

	// pyenv rewrites its shims after "pip install", and fails the command if it cannot.
	if p.exists(p.user.Path("PYENV_ROOT", ".pyenv"), "shims") {
		p.home.write(".config/pyenv/exec/no-rehash.bash", "pyenv-rehash() { :; }\nexport -f pyenv-rehash\n")
		p.setenv("PYENV_HOOK_PATH", filepath.Join(p.Home, ".config", "pyenv"))
	}

	// The user's own packages stay importable, while "pip install --user" writes to the private home.
	lib := filepath.Join(p.user.Path("PYTHONUSERBASE", ".local"), "lib")
	for _, version := range p.list(lib) {
		if site := filepath.Join(lib, version.Name(), "site-packages"); strings.HasPrefix(version.Name(), "python") && p.show(site) {
			p.home.write(".local/lib/"+version.Name()+"/site-packages/user-packages.pth", site+"\n")
		}
	}
}

func (p *planner) pipSettings() {
	sections := map[string]map[string]string{}
	for _, file := range []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf", p.user.Path("", ".pip/pip.conf"), p.user.Path("", ".config/pip/pip.conf"), p.env["PIP_CONFIG_FILE"]} {
		text := p.read(file)
		for _, s := range userconfig.INI(text, true) {
			if key := strings.ReplaceAll(strings.ToLower(s.Key), "_", "-"); (slices.Contains(pipSettings, key) || userconfig.IsSwitch(key, s.Value)) && s.Section != "" {
				if sections[s.Section] == nil {
					sections[s.Section] = map[string]string{}
				}
				sections[s.Section][key] = p.withoutSecrets(s.Value)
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
