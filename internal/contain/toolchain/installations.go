package toolchain

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

// manager is a well-known folder of installed programs.
type manager struct {
	variable  string // overrides its path; set inside, where HOME differs
	underHome string
	parts     []string // the subfolders to expose, or nil for all
}

var managers = [...]manager{
	{"NVM_DIR", ".nvm", nil},
	{"FNM_DIR", ".local/share/fnm", nil},
	{"FNM_DIR", ".fnm", nil},
	{"VOLTA_HOME", ".volta", []string{"bin", "tools", "layout.v3", "layout.v4"}},
	{"NODENV_ROOT", ".nodenv", nil},
	{"ASDF_DATA_DIR", ".asdf", nil},
	{"MISE_DATA_DIR", ".local/share/mise", nil},
	{"PYENV_ROOT", ".pyenv", nil},
	{"RBENV_ROOT", ".rbenv", nil},
	{"GOENV_ROOT", ".goenv", nil},
	{"RUSTUP_HOME", ".rustup", nil},
	{"SDKMAN_DIR", ".sdkman", []string{"bin", "candidates", "contrib", "libexec", "src"}},
	{"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", nil},
	{"", ".local/share/uv/tools", nil},
	{"", ".local/share/pipx", []string{"venvs", "shared"}},
	{"", ".local/pipx", []string{"venvs", "shared"}},
	{"", ".local/share/claude", []string{"versions"}},
	{"", ".bun", []string{"bin", "install/global/node_modules"}},
	{"", ".linuxbrew", brewParts},
}

var (
	brewParts = []string{
		"bin", "sbin", "lib", "libexec", "include", "share", "opt", "Cellar", "Caskroom", "Homebrew", "Library",
		"etc/ca-certificates", "etc/openssl@3",
	}
	// prefixParts hold code. The likes of etc and var hold the user's data.
	prefixParts = []string{"bin", "sbin", "lib", "lib64", "libexec", "include"}
)

// privateFolders lists folders that are never exposed, and nor are their parents.
func (p *planner) privateFolders() (dirs []string) {
	for _, name := range slices.Concat(secretfile.Anywhere, secretfile.AtHome, []string{".config/cordon", ".local/state/cordon"}) {
		dirs = append(dirs, p.user.Path("", name))
		if real := p.resolve(dirs[len(dirs)-1]); real != "" {
			dirs = append(dirs, real)
		}
	}
	return dirs
}

// mixedFolders lists what is never shown whole, though programs may live in it.
func (p *planner) mixedFolders() []string {
	dirs := []string{p.RealHome, p.user.Path("CARGO_HOME", ".cargo"), "/tmp", "/var/tmp"}
	for _, name := range []string{".config/.", ".cache/.", ".local/share/.", ".claude", ".codex", ".gemini"} {
		dirs = append(dirs, p.user.Path("", name))
	}
	return slices.Concat(dirs, p.private, p.untrusted)
}

// isSystem reports whether the sandbox shows a path anyway.
func isSystem(path string) bool {
	return withinAny(path, []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"})
}

// mayShow refuses the home folder, credentials, and whatever holds those or the workspace.
func (p *planner) mayShow(real string) bool {
	holds := func(inner string) bool { return safefile.Within(inner, real) }
	return real != "" && !slices.ContainsFunc(p.mixed, holds) &&
		!withinAny(real, p.private) && !withinAny(real, []string{"/proc", "/sys", "/dev"})
}

// show makes a path readable, both as written and with its links resolved.
func (p *planner) show(path string) bool {
	real := p.resolve(path)
	if !p.mayShow(real) {
		return false
	}
	for _, path := range []string{filepath.Clean(path), real} {
		if !isSystem(path) && !withinAny(path, p.plan.ReadOnly) && p.resolve(path) == real {
			p.plan.ReadOnly = append(p.plan.ReadOnly, path)
		}
	}
	return true
}

func (p *planner) showParts(root string, parts ...string) {
	for _, part := range parts {
		p.show(filepath.Join(root, part))
	}
}

func (p *planner) hide(path string) {
	if real := p.resolve(path); real != "" && !slices.Contains(p.plan.Hidden, real) {
		p.plan.Hidden = append(p.plan.Hidden, real)
	}
}

func (p *planner) installations() {
	p.showManagers()
	for _, name := range []string{"GOROOT", "JAVA_HOME", "CONDA_PREFIX"} {
		if root := p.resolve(p.env[name]); root != "" && !isSystem(root) && p.showMarked(root) && slices.Contains(p.plan.ReadOnly, root) {
			p.show(p.env[name])
		}
	}
	for _, dir := range slices.Compact(filepath.SplitList(p.env["PATH"])) {
		p.showPathFolder(dir)
	}
	command := p.Command
	if !strings.ContainsRune(command, filepath.Separator) {
		command = p.find(command)
	} else if !filepath.IsAbs(command) {
		command = filepath.Join(p.Workspace, command)
	}
	p.showProgram(command, true, 0)
}

func (p *planner) showManagers() {
	for _, m := range managers {
		dir := p.user.Path(m.variable, m.underHome)
		real := p.resolve(dir)
		if !p.mayShow(real) {
			continue
		}
		if p.installs = append(p.installs, real); m.parts == nil {
			p.show(dir)
		}
		p.showParts(dir, m.parts...)
		// uv would then fail to install a Python that is missing.
		if m.variable != "" && m.variable != "UV_PYTHON_INSTALL_DIR" {
			p.setenv(m.variable, dir)
		}
	}
	p.showParts(p.user.Path("PNPM_HOME", ".local/share/pnpm"), "global", ".tools", "nodejs", "package-manager-store") // where the scripts on PATH lead
	// The default versions of asdf and mise. The rest of mise's file may hold secrets.
	p.home.write(".tool-versions", p.user.File("", ".tool-versions"))
	p.home.write(".config/mise/config.toml", userconfig.TOML(p.user.File("", ".config/mise/config.toml")).Keep([]string{"tools"}, p.withoutSecrets).TOML())
}

func (p *planner) showPathFolder(dir string) {
	real := p.resolve(dir)
	switch name := filepath.Base(real); {
	case real == "":
		return
	case isSystem(real) && real != "/usr/local/bin":
		p.show(dir)
		return
	case withinAny(real, p.installs), p.showNix(real):
		if withinAny(real, p.plan.ReadOnly) {
			p.show(dir)
		}
		return
	case !p.mayShow(real):
		p.note("%s is on PATH but stays unreadable: it holds private files", dir)
		return
	case !p.showInstallation(real):
		p.note("%s is on PATH but stays unreadable: it is part of another project", dir)
		return
	case withinAny(real, p.plan.ReadOnly), isSystem(real), slices.Contains([]string{"bin", "sbin", ".bin", "shims", "condabin"}, name):
		p.show(dir)
	default: // such as ~/Downloads: its programs alone
		for _, entry := range p.list(real) {
			if path := filepath.Join(dir, entry.Name()); isProgram(p.lookup(path).mode) {
				p.showProgram(path, false, 0)
			}
		}
		return
	}
	if p.exists(real, "..", "Cellar") || p.exists(real, "..", "conda-meta") {
		return // thousands of links, all into the installation
	}
	for _, entry := range p.list(real) {
		if entry.Type() == fs.ModeSymlink {
			p.showProgram(filepath.Join(real, entry.Name()), false, 0)
		}
	}
}

// showProgram shows a program, the links on the way to it, and its installation.
// The command itself is shown even if it lives in a project.
func (p *planner) showProgram(path string, isCommand bool, depth int) {
	found := p.lookup(path)
	if !isProgram(found.mode) || isSystem(path) && isSystem(found.real) || !p.mayShow(found.real) || depth > 8 {
		return
	}
	if !isSystem(found.real) && !p.showInstallation(filepath.Dir(found.real)) {
		if !isCommand {
			p.note("%s is on PATH but stays unreadable: it is part of another project", path)
			return
		}
		p.showPackages(found.real)
	}
	p.show(path)
	if found.next != "" && filepath.Clean(found.next) != found.real {
		p.showProgram(found.next, isCommand, depth+1)
	}
}

// showInstallation shows what the programs in a folder need. It returns false,
// and shows nothing, if the folder is part of a project.
func (p *planner) showInstallation(dir string) bool {
	root := filepath.Dir(dir)
	switch {
	case isSystem(dir), withinAny(dir, p.installs), p.showNix(dir):
		return true
	case p.isProject(dir):
		return false
	case p.showPackages(dir):
	case filepath.Base(dir) != "bin" && filepath.Base(dir) != "sbin" && filepath.Base(dir) != "condabin":
	case root == p.RealHome || p.showMarked(root):
	default:
		p.showParts(root, prefixParts...)
		if !safefile.Within(p.user.Path("", ".local/share/."), root) && root != filepath.Join(p.RealHome, ".local") {
			p.showParts(root, "share")
		}
	}
	return true
}

// showPackages shows the outermost node_modules that path is in.
func (p *planner) showPackages(path string) bool {
	before, _, ok := strings.Cut(path+"/", "/node_modules/")
	return ok && p.show(before+"/node_modules")
}

func (p *planner) showNix(real string) bool {
	return safefile.Within(real, "/nix/store") && p.show("/nix/store")
}

// showMarked shows an installation that is recognised by its marker files.
func (p *planner) showMarked(root string) bool {
	switch {
	case p.exists(root, "Cellar"):
		p.showParts(root, brewParts...)
	case p.exists(root, "conda-meta"):
		if envs := filepath.Dir(root); filepath.Base(envs) == "envs" && p.exists(envs, "..", "conda-meta") {
			p.showMarked(filepath.Dir(envs))
		}
		// Not pkgs, nor the settings at the top: both hold channel addresses with tokens.
		for _, entry := range p.list(root) {
			if name := entry.Name(); entry.IsDir() && name != "pkgs" && name != "conda-meta" && name != "condarc.d" && name[0] != '.' {
				p.show(filepath.Join(root, name))
			}
		}
	case p.exists(root, "pyvenv.cfg"):
		p.showParts(root, slices.Concat(prefixParts, []string{"share", "pyvenv.cfg"})...)
		p.installs = append(p.installs, root)
		p.showProgram(filepath.Join(root, "bin", "python"), false, 0)
		return true
	case p.isGoRoot(root), p.exists(root, "release") && p.exists(root, "bin", "java"), p.exists(root, "bin", "m2.conf"):
		if !p.show(root) {
			return false
		}
	default:
		return false
	}
	p.installs = append(p.installs, root)
	return true
}

func (p *planner) isGoRoot(dir string) bool {
	return p.exists(dir, "pkg", "tool") && p.exists(dir, "src", "runtime")
}

// isProject reports whether dir lies in someone's source tree. Tools that are
// installed by cloning, and a home folder kept in git, do not count.
func (p *planner) isProject(dir string) bool {
	parent := filepath.Dir(dir)
	if safefile.Within(p.RealHome, dir) || parent == dir {
		return false
	}
	return p.isProject(parent) || !strings.Contains(dir, "/node_modules/") && p.isProjectRoot(dir)
}

func (p *planner) isProjectRoot(dir string) bool {
	rel, inHome := strings.CutPrefix(dir, p.RealHome+"/")
	if inHome && rel[0] == '.' { // where tools install themselves; only their code is shown
		return false
	}
	marked := slices.ContainsFunc([]string{".git", ".hg", ".jj", "go.mod", "package.json", "Cargo.toml", "pyproject.toml"},
		func(name string) bool { return p.exists(dir, name) })
	return marked && !p.isGoRoot(dir) && !p.exists(dir, "Cellar") && !p.exists(dir, "Library", "Homebrew")
}
