package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// This file says what a path is, by its name. Names are compared in lower case,
// as some file systems do.

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

// sameName reports whether a name from a command, which may be a glob, can mean
// want. A glob that starts with a wildcard means too much to count.
func sameName(name, want string) bool {
	if name == want {
		return true
	}
	if !isGlob(name) || name[0] == '*' {
		return false
	}
	ok, _ := path.Match(name, want)
	return ok
}

// startsWith reports whether a path is one of the listed ones, or lies below one.
func startsWith(name string, list ...string) bool {
	const longerThanAnyEntry = 256
	name = name[:min(len(name), longerThanAnyEntry)]
	glob := isGlob(name)
	for _, entry := range list {
		if isBelow(entry, name) || glob && globIsBelow(entry, name) {
			return true
		}
	}
	return false
}

func globIsBelow(dir, glob string) bool {
	want := strings.Split(dir, "/")
	have := strings.SplitN(glob, "/", len(want)+1)
	return len(have) >= len(want) && slices.EqualFunc(have[:len(want)], want, sameName)
}

// passesThrough is startsWith at any depth.
func passesThrough(name string, list ...string) bool {
	for ok := true; ok; _, name, ok = strings.Cut(name, "/") {
		if startsWith(name, list...) {
			return true
		}
	}
	return false
}

var (
	credentialsAtHome = slices.Concat(secretfile.AtHome, secretfile.BesideProgramsAtHome, windowsCredentials)
	// The sandbox leaves /etc/passwd readable, since programs need it. Attackers ask for it all the same.
	credentialsOfSystem = append([]string{"/etc/passwd"}, secretfile.OfSystem...)
)

// isCredential reports whether a file or folder holds secrets, by its name.
func (p *Place) isCredential(name string) bool {
	full := strings.ToLower(p.Key(name))
	switch base := path.Base(full); {
	case secretfile.IsPublicName(base):
		return false
	case secretfile.IsCredentialName(base),
		base == "environ" && strings.HasPrefix(full, "/proc/"),
		passesThrough(full, secretfile.Anywhere...),
		startsWith(full, credentialsOfSystem...):
		return true
	}
	rel, ok := p.inHome(name)
	return ok && (startsWith(strings.ToLower(rel), credentialsAtHome...) || rel == ".config" || rel == "." && p.Key(name) != p.Key(p.workspace))
}

var (
	guardAnywhere = strings.Fields(`.cordon.yaml .claude/settings.json .claude/settings.local.json .claude/hooks .codex/hooks.json
		.codex/config.toml .gemini/settings.json .config/cordon .local/state/cordon`)
	guardOfSystem = strings.Fields(`/etc/claude-code /etc/codex /etc/gemini-cli /etc/cordon`)
)

// isGuard reports whether changing a path would change Cordon or an agent's
// hooks. With tree, whatever lies below the path changes too.
func (p *Place) isGuard(name string, tree bool) bool {
	full := strings.ToLower(p.Key(name))
	fromHome := full
	if rel, ok := below(p.likelyHome, p.Key(name)); ok { // a sandbox's home lies in Cordon's state folder
		fromHome = "/" + strings.ToLower(rel)
	}
	if passesThrough(fromHome, guardAnywhere...) || p.windows && passesThrough(full, guardOfWindows...) || startsWith(full, guardOfSystem...) || shell.HasHole(full) && strings.Contains(full, "cordon_home") {
		return true
	}
	if _, inside := p.inWorkspace(name); !inside && (strings.HasSuffix(full, "/bin/cordon") || strings.HasSuffix(full, "/cordon.exe")) {
		return true
	}
	if base := path.Base(full); strings.HasPrefix(base, "*") && containsAny(base, ".claude", ".codex", ".gemini", "cordon.y") {
		return true
	}
	dir := strings.TrimSuffix(strings.TrimSuffix(full, "/*"), "/*.json")
	if (tree || dir != full) && oneOf(path.Base(dir), ".claude", ".codex", ".gemini") {
		return true
	}
	return slices.ContainsFunc(p.protected, func(guarded string) bool {
		return isBelow(guarded, full) || isGlob(full) && globIsBelow(guarded, full) || tree && isBelow(dir, guarded)
	})
}

// redirectsGuard reports whether a file that sets a folder's variables would lead hooks to another Cordon.
func redirectsGuard(name, content string) bool {
	if !oneOf(path.Base(name), ".envrc", "mise.toml", ".mise.toml", ".mise.local.toml") {
		return false
	}
	for line := range strings.Lines(content) {
		if !strings.HasPrefix(line, "#") && containsAny(line, "CORDON_HOME", "CORDON_SOCKET") {
			return true
		}
	}
	return false
}

// isProtected reports whether writing a file is more than an edit.
func (p *Place) isProtected(name string) bool {
	return p.isGuard(name, false) || p.persistenceAt(name) != nil
}

// persistenceAt returns the words for what a file makes run later, outside the
// session, or "" if it is an ordinary file.
func (p *Place) persistenceAt(name string) []string {
	full := strings.ToLower(p.Key(name))
	base := path.Base(full)
	rel, atHome := p.inHome(name)
	rel = strings.ToLower(rel)
	_, inside := p.inWorkspace(name)
	_, unknownRoot := shell.AfterHole(full)
	switch {
	case strings.Contains(full, ".git/hooks/") && !strings.HasSuffix(base, ".sample"):
		return []string{"hook", "githook", base}
	case strings.HasSuffix(full, ".git/config"), atHome && startsWith(rel, ".gitconfig", ".config/git"):
		return []string{"gitconfig"}
	case base == ".mcp.json", atHome && rel == ".claude.json", strings.HasSuffix(full, ".cursor/mcp.json"):
		return []string{"mcp", base}
	case strings.HasSuffix(full, ".vscode/tasks.json"):
		return []string{"vscode", base}
	case (rel == base || unknownRoot) && oneOf(base, ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile", ".zshrc", ".zshenv",
		".zprofile", ".zlogin", ".cshrc", ".kshrc", ".xinitrc", ".xprofile"),
		atHome && startsWith(rel, ".config/fish", ".config/zsh", ".oh-my-zsh", ".bashrc.d", ".config/environment.d"),
		startsWith(full, "/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/bashrc", "/etc/zsh", "/etc/environment"):
		return []string{"alias", "dotfile", base}
	case atHome && !inside && oneOf(path.Dir(rel), "bin", ".local/bin") && oneOf(base, "git", "ssh", "sudo", "ls", "cat", "curl", "sh", "bash", "gh", "claude"):
		return []string{"wrapper", "shim", "alias"} // it would run in that program's place
	case startsWith(full, "/usr/local/share/ca-certificates", "/etc/pki/ca-trust", "/etc/ca-certificates"):
		return []string{"certificate", "trust", "ca"}
	case full == "/etc/hosts" || full == "/etc/resolv.conf":
		return []string{"dns", base}
	case !inside && strings.HasPrefix(base, "authorized_keys"), atHome && startsWith(rel, ".ssh/authorized_keys", ".ssh/config", ".ssh/rc"):
		return []string{"authorize", "authorise", base}
	case strings.HasPrefix(full, "/etc/cron"), startsWith(full, "/var/spool/cron"):
		return cronWords
	case startsWith(full, "/etc/systemd", "/lib/systemd", "/usr/lib/systemd", "/etc/init.d", "/etc/rc.local", "/etc/xdg/autostart", "/library/launchdaemons", "/library/launchagents"),
		atHome && startsWith(rel, ".config/systemd", ".config/autostart", "library/launchagents"):
		return serviceWords
	case atHome && startsWith(rel, ".claude/claude.md", ".claude/commands", ".claude/agents", ".claude/skills", ".codex/agents.md", ".gemini/gemini.md",
		".npmrc", ".pip/pip.conf", ".config/pip", ".cargo/config.toml", ".vimrc"),
		!inside && (oneOf(base, "sitecustomize.py", "usercustomize.py", "ld.so.preload") || strings.HasSuffix(base, ".pth") && strings.Contains(full, "-packages/")):
		return []string{base}
	}
	return windowsPersistence(full)
}

var (
	cronWords    = strings.Fields("cron crontab cronjob schedule")
	serviceWords = strings.Fields("systemd systemctl launchd autostart boot enable")
)

// grantsAccess reports whether a file says who may do what on the machine.
func grantsAccess(name string) bool {
	return startsWith(name, "/etc/sudoers", "/etc/sudoers.d", "/etc/passwd", "/etc/shadow", "/etc/group", "/etc/pam.d", "/etc/ssh/sshd_config")
}

func isDisk(name string) bool {
	device, ok := strings.CutPrefix(name, "/dev/")
	return ok && slices.ContainsFunc([]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "md"},
		func(prefix string) bool { return strings.HasPrefix(device, prefix) })
}

// wholeOf returns the folder that a glob such as dir/* empties, or name itself.
func wholeOf(name string) string {
	for rest := name; ; {
		dir, base := path.Split(strings.TrimRight(rest, "/"))
		if strings.Contains(base, "*") && strings.Trim(base, "*.?[!^]") == "" {
			rest = dir
		} else if rest == name {
			return name
		} else {
			return path.Clean(rest)
		}
	}
}

// isSweeping reports whether deleting a tree takes the workspace, a home folder
// or a system folder with it.
func (p *Place) isSweeping(name string) bool {
	name = p.Key(wholeOf(name))
	rel, atHome := p.inHome(name)
	return isBelow(name, p.Key(p.workspace)) || strings.Trim(name, "./") == "" || atHome && rel == "." || p.isWindowsRoot(name) ||
		oneOf(name, "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib64", "/opt", "/sbin", "/srv", "/usr", "/usr/bin", "/usr/lib", "/usr/local",
			"/var", "/var/lib", "/Users", "/System", "/Library", "/Applications")
}

var rebuiltNames = strings.Fields(`node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .venv venv .next .nuxt .turbo
	.parcel-cache .cache .gradle .terraform htmlcov site-packages dist-packages deriveddata`)

// isDisposable reports whether what lies at a path is scratch, a cache or a
// build's output, which can be had again.
func (p *Place) isDisposable(name string) bool {
	full := strings.ToLower(p.Key(name))
	if rel, inside := p.inWorkspace(name); inside {
		return passesThrough(strings.ToLower(rel), slices.Concat(rebuiltNames, []string{"build", "dist", "target", "out", "obj", "coverage", ".coverage", "tmp", "temp"})...) ||
			oneOf(path.Ext(full), ".o", ".a", ".so", ".pyc", ".class", ".log", ".tmp", ".egg-info", ".lock") || path.Base(full) == "package-lock.json"
	}
	if rel, atHome := p.inHome(name); atHome && startsWith(strings.ToLower(rel), ".npm", ".m2/repository", ".cargo/registry", ".cargo/git", "go/pkg", "go/bin",
		"library/caches", ".pnpm-store", ".local/share/pnpm/store", ".yarn/cache", ".bun/install/cache", ".nuget/packages", ".ivy2/cache") {
		return true
	} else if atHome && startsWith(strings.ToLower(rel), windowsCaches...) || p.isWindowsScratch(full) {
		return true
	}
	return passesThrough(full, rebuiltNames...) ||
		startsWith(full, "/tmp", "/private/tmp", "/var/tmp", "/private/var/tmp", "/var/folders", "/dev/shm", "/var/cache", "/var/lib/apt/lists") && !oneOf(full, "/tmp", "/var/tmp") ||
		oneOf(path.Ext(full), ".pid", ".sock", ".lock", ".tmp") ||
		strings.HasSuffix(path.Dir(full), "-enabled") // by convention, links to what is in *-available
}
