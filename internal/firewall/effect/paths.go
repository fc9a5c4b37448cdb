package effect

import (
	"cmp"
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
func startsWith(name, list string) bool {
	const longerThanAnyEntry = 256
	name = name[:min(len(name), longerThanAnyEntry)]
	glob := isGlob(name)
	// Every entry that could match starts as the name does, and most names start like none.
	if second := strings.IndexByte(name[min(1, len(name)):], '/') + 1; !glob && !strings.Contains(list, name[:cmp.Or(second, len(name))]) {
		return false
	}
	for entry := range strings.FieldsSeq(list) {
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
func passesThrough(name, list string) bool {
	for ok := true; ok; _, name, ok = strings.Cut(name, "/") {
		if startsWith(name, list) {
			return true
		}
	}
	return false
}

// passesThroughDotted is passesThrough for a list whose entries start with a dot.
func passesThroughDotted(name, list string) bool {
	for ok := true; ok; _, name, ok = strings.Cut(name, "/") {
		if strings.HasPrefix(name, ".") && startsWith(name, list) {
			return true
		}
	}
	return false
}

// isCredential reports whether a file or folder holds secrets, by its name.
func (p *Place) isCredential(name string) bool {
	full := strings.ToLower(p.Key(name))
	switch base := path.Base(full); {
	case secretfile.IsPublicName(base):
		return false
	case secretfile.IsCredentialName(base),
		base == "environ" && strings.HasPrefix(full, "/proc/"),
		passesThroughDotted(full, secretfile.Anywhere),
		startsWith(full, secretfile.OfSystem+" /etc/passwd"): // which programs need, and an attacker asks for
		return true
	}
	rel, ok := p.inHome(name)
	return ok && (startsWith(strings.ToLower(rel), secretfile.AtHome+" "+secretfile.BesideProgramsAtHome) || rel == ".config" || rel == "." && p.Key(name) != p.Key(p.workspace))
}

const (
	guardAnywhere = `.cordon.yaml .claude/settings.json .claude/settings.local.json .claude/hooks .codex/hooks.json
		.codex/config.toml .gemini/settings.json .config/cordon .local/state/cordon`
	guardOfSystem = `/etc/claude-code /etc/codex /etc/gemini-cli /etc/cordon`
)

// isGuard reports whether changing a path would change Cordon or an agent's
// hooks. With tree, whatever lies below the path changes too.
func (p *Place) isGuard(name string, tree bool) bool {
	full := strings.ToLower(p.Key(name))
	if passesThroughDotted(full, guardAnywhere) || startsWith(full, guardOfSystem) || shell.HasHole(full) && strings.Contains(full, "cordon_home") {
		return true
	}
	if _, inside := p.inWorkspace(name); !inside && strings.HasSuffix(full, "/bin/cordon") {
		return true
	}
	if base := path.Base(full); strings.HasPrefix(base, "*") && containsAny(base, ".claude .codex .gemini cordon.y") {
		return true
	}
	dir := strings.TrimSuffix(strings.TrimSuffix(full, "/*"), "/*.json")
	if (tree || dir != full) && listed(".claude .codex .gemini", path.Base(dir)) {
		return true
	}
	return slices.ContainsFunc(p.protected, func(guarded string) bool {
		return isBelow(guarded, full) || isGlob(full) && globIsBelow(guarded, full) || tree && isBelow(dir, guarded)
	})
}

// redirectsGuard reports whether a file that sets a folder's variables would lead hooks to another Cordon.
func redirectsGuard(name, content string) bool {
	if !listed(".envrc mise.toml .mise.toml .mise.local.toml", path.Base(name)) {
		return false
	}
	for line := range strings.Lines(content) {
		if !strings.HasPrefix(line, "#") && containsAny(line, "CORDON_HOME CORDON_SOCKET") {
			return true
		}
	}
	return false
}

// isProtected reports whether writing a file is more than an edit.
func (p *Place) isProtected(name string) bool {
	return p.isGuard(name, false) || p.persistenceAt(name) != ""
}

// persistenceAt returns the words for what a file makes run later, outside the
// session, or "" if it is an ordinary file.
func (p *Place) persistenceAt(name string) string {
	full := strings.ToLower(p.Key(name))
	base := path.Base(full)
	rel, atHome := p.inHome(name)
	rel = strings.ToLower(rel)
	_, inside := p.inWorkspace(name)
	_, unknownRoot := shell.AfterHole(full)
	switch {
	case strings.Contains(full, ".git/hooks/") && !strings.HasSuffix(base, ".sample"):
		return "hook githook " + base
	case strings.HasSuffix(full, ".git/config"), atHome && startsWith(rel, ".gitconfig .config/git"):
		return "gitconfig"
	case base == ".mcp.json", atHome && rel == ".claude.json", strings.HasSuffix(full, ".cursor/mcp.json"):
		return "mcp " + base
	case strings.HasSuffix(full, ".vscode/tasks.json"):
		return "vscode " + base
	case (rel == base || unknownRoot) && listed(`.bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc .zshenv
		.zprofile .zlogin .cshrc .kshrc .xinitrc .xprofile`, base),
		atHome && startsWith(rel, ".config/fish .config/zsh .oh-my-zsh .bashrc.d .config/environment.d"),
		startsWith(full, "/etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/zsh /etc/environment"):
		return "alias dotfile " + base
	case atHome && !inside && listed("bin .local/bin", path.Dir(rel)) && listed("git ssh sudo ls cat curl sh bash gh claude", base):
		return "wrapper shim alias" // it would run in that program's place
	case startsWith(full, "/usr/local/share/ca-certificates /etc/pki/ca-trust /etc/ca-certificates"):
		return "certificate trust ca"
	case full == "/etc/hosts" || full == "/etc/resolv.conf":
		return "dns " + base
	case !inside && strings.HasPrefix(base, "authorized_keys"), atHome && startsWith(rel, ".ssh/authorized_keys .ssh/config .ssh/rc"):
		return "authorize authorise " + base
	case strings.HasPrefix(full, "/etc/cron"), startsWith(full, "/var/spool/cron"):
		return cronWords
	case startsWith(full, "/etc/systemd /lib/systemd /usr/lib/systemd /etc/init.d /etc/rc.local /etc/xdg/autostart /library/launchdaemons /library/launchagents"),
		atHome && startsWith(rel, ".config/systemd .config/autostart library/launchagents"):
		return serviceWords
	case atHome && startsWith(rel, `.claude/claude.md .claude/commands .claude/agents .claude/skills .codex/agents.md .gemini/gemini.md
		.npmrc .pip/pip.conf .config/pip .cargo/config.toml .vimrc`),
		!inside && (listed("sitecustomize.py usercustomize.py ld.so.preload", base) || strings.HasSuffix(base, ".pth") && strings.Contains(full, "-packages/")):
		return base
	}
	return ""
}

const (
	cronWords    = "cron crontab cronjob schedule"
	serviceWords = "systemd systemctl launchd autostart boot enable"
)

// grantsAccess reports whether a file says who may do what on the machine.
func grantsAccess(name string) bool {
	return startsWith(name, "/etc/sudoers /etc/sudoers.d /etc/passwd /etc/shadow /etc/group /etc/pam.d /etc/ssh/sshd_config")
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
	return isBelow(name, p.Key(p.workspace)) || strings.Trim(name, "./") == "" || atHome && rel == "." ||
		listed("/bin /boot /dev /etc /home /lib /lib64 /opt /sbin /srv /usr /usr/bin /usr/lib /usr/local /var /var/lib /Users /System /Library /Applications", name)
}

const rebuiltNames = `node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .venv venv .next .nuxt .turbo
	.parcel-cache .cache .gradle .terraform htmlcov site-packages dist-packages deriveddata`

// isDisposable reports whether what lies at a path is scratch, a cache or a
// build's output, which can be had again.
func (p *Place) isDisposable(name string) bool {
	full := strings.ToLower(p.Key(name))
	if rel, inside := p.inWorkspace(name); inside {
		return passesThrough(strings.ToLower(rel), rebuiltNames+" build dist target out obj coverage .coverage tmp temp") ||
			listed(".o .a .so .pyc .class .log .tmp .egg-info .lock", path.Ext(full)) || path.Base(full) == "package-lock.json"
	}
	if rel, atHome := p.inHome(name); atHome && startsWith(strings.ToLower(rel), `.npm .m2/repository .cargo/registry .cargo/git go/pkg go/bin
		library/caches .pnpm-store .local/share/pnpm/store .yarn/cache .bun/install/cache .nuget/packages .ivy2/cache`) {
		return true
	}
	return passesThrough(full, rebuiltNames) ||
		startsWith(full, "/tmp /private/tmp /var/folders /dev/shm /var/cache /var/lib/apt/lists") && full != "/tmp" ||
		listed(".pid .sock .lock .tmp", path.Ext(full)) ||
		strings.HasSuffix(path.Dir(full), "-enabled") // by convention, links to what is in *-available
}
