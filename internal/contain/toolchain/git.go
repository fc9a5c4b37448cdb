package toolchain

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
)

// gitCopier copies the user's git settings without their secrets, along with the files and programs
// that they name. A setting that the agent could have written exposes nothing.
type gitCopier struct {
	*planner
	config *gitsettings.Config
	// toHTTPS maps the start of a GitHub address for SSH to the one for HTTPS. The
	// sandbox has no SSH keys, and the proxy can add a token only to HTTPS.
	toHTTPS [][2]string
	// sources are the files that were copied, whose originals may hold secrets.
	sources, folders []string
}

func (p *planner) git() {
	g := &gitCopier{planner: p, config: gitsettings.Load(p.Workspace, p.RealHome, p.Environ)}
	for _, host := range slices.Compact([]string{"github.com", cmp.Or(p.env["GH_HOST"], "github.com")}) {
		for _, ssh := range []string{"git@" + host + ":", "ssh://git@" + host + "/", "ssh://git@" + host + ":22/", "ssh://git@ssh." + host + ":443/"} {
			g.toHTTPS = append(g.toHTTPS, [2]string{ssh, "https://" + host + "/"})
		}
	}
	global := g.copyScope(gitsettings.Global)
	for _, pair := range g.toHTTPS {
		global = append(global, gitconfig.Entry{Section: "url", Subsection: pair[1], Name: "insteadof", Value: pair[0]})
	}
	global = append(global, gitconfig.Entry{Section: "credential", Name: "helper"}) // drops any that came before
	p.home.write(".gitconfig", gitsettings.Format(global...))
	p.redirect("GIT_CONFIG_GLOBAL", ".gitconfig")
	if system := g.copyScope(gitsettings.System); len(system) > 0 || p.env["GIT_CONFIG_SYSTEM"] != "" {
		p.setenv("GIT_CONFIG_SYSTEM", g.store("system", gitsettings.Format(system...)))
	}
	g.copyList("ignore", "core.excludesfile")
	g.copyList("attributes", "core.attributesfile")
	g.hideSourcesInFolders()
	g.hookManagers()
}

func (g *gitCopier) copyScope(scope gitsettings.Scope) []gitconfig.Entry {
	return g.copySettings(slices.DeleteFunc(slices.Clone(g.config.Sources), func(s gitsettings.Setting) bool { return s.Scope != scope }))
}

func (g *gitCopier) copySettings(settings []gitsettings.Setting) (entries []gitconfig.Entry) {
	for _, s := range settings {
		if s.Include != nil {
			entries = append(entries, g.copyInclude(s.Include)...)
			continue
		}
		e, ok, leftOut := g.config.Portable(s)
		if leftOut != "" {
			g.note("of git's settings, %s stays outside", leftOut)
		}
		switch {
		case !ok:
			continue
		case s.HasKey(gitsettings.FileKeys...):
			e.Value = g.copyFile(e.Value)
		case s.HasKey(gitsettings.FolderKeys...):
			g.showFolder(e.Value)
		case s.HasKey(gitsettings.CommandKeys...):
			e.Value = g.showCommand(e.Value)
		case s.Section == "url":
			if e, ok = g.withoutSSH(e); !ok {
				continue
			}
		}
		entries = append(entries, e)
	}
	return entries
}

// copyInclude leaves a condition for git to decide, since branch, remotes and
// repository can change during a run.
func (g *gitCopier) copyInclude(include *gitsettings.Include) []gitconfig.Entry {
	e := gitconfig.Entry{Section: "include", Name: "path"}
	switch {
	case len(include.Settings) == 0 || !include.CanApplyIn(g.Workspace):
		return nil
	case !g.exists(include.File): // it may be in the workspace, as with a dotfiles repository
		if e.Value = safefile.Resolve(include.File); !safefile.Within(e.Value, g.Workspace) {
			return nil
		}
	default:
		g.sources = append(g.sources, g.resolve(include.File))
		entries := g.copySettings(include.Settings)
		if include.Applies && include.Condition == "" {
			return entries
		}
		e.Value = g.store(include.File, gitsettings.Format(entries...))
	}
	if include.Condition != "" || !include.Applies {
		e.Section, e.Subsection = "includeif", include.Condition
	}
	return []gitconfig.Entry{e}
}

// store puts content in the private home, and returns its path there.
func (g *gitCopier) store(source, content string) string {
	name := fmt.Sprintf(".config/git/copies/%.6x-%s", sha256.Sum256([]byte(source)), filepath.Base(source))
	g.home.write(name, cmp.Or(content, "\n"))
	return filepath.Join(g.Home, name)
}

// copyFile returns the path of one of the user's files in the sandbox. It makes a copy, which works
// even for a file in a hidden folder, such as ~/.ssh/allowed_signers.
func (g *gitCopier) copyFile(path string) string {
	switch content, ok := g.readNamed(path); {
	case content != "":
		return g.store(path, content)
	case ok && g.lookup(path).mode.IsRegular(): // empty, or very large
		g.show(path)
	}
	return path
}

// readNamed reads a file that a setting names, unless that is a key or a link to credentials.
func (g *gitCopier) readNamed(path string) (content string, ok bool) {
	content = g.read(path)
	if strings.Contains(content, "PRIVATE KEY") || withinAny(g.resolve(path), g.private) && !withinAny(filepath.Clean(path), g.private) {
		g.note("git's settings name %s, which stays unreadable: it leads to credentials", path)
		return "", false
	}
	return content, true
}

// copyList copies the ignore or attributes file that git now uses to its default place.
func (g *gitCopier) copyList(name, key string) {
	path := g.config.UserFile(name)
	for _, s := range g.config.Settings {
		if s.Scope <= gitsettings.Global && s.Key() == key && !slices.ContainsFunc(s.Files, func(file string) bool { return !g.exists(file) }) {
			path = g.config.ExpandHome(s.Value)
		}
	}
	content, _ := g.readNamed(path)
	g.home.write(".config/git/"+name, content)
}

// showFolder shows hooks or a template, and the programs that links in it lead to.
func (g *gitCopier) showFolder(dir string) {
	if !g.lookup(dir).mode.IsDir() || !g.show(dir) {
		return
	}
	g.folders = append(g.folders, g.resolve(dir))
	for _, dir := range []string{dir, filepath.Join(dir, "hooks")} {
		for _, entry := range g.list(dir) {
			if path := filepath.Join(dir, entry.Name()); entry.Name() == ".git" || secretfile.IsCredentialName(entry.Name()) {
				g.hide(path)
			} else if entry.Type() == fs.ModeSymlink {
				g.showProgram(path, true, 0)
			}
		}
	}
}

// hideSourcesInFolders hides settings files that are in an exposed folder of hooks.
func (g *gitCopier) hideSourcesInFolders() {
	for _, file := range append(g.sources, g.resolve(g.config.UserFile("credentials"))) {
		if withinAny(file, g.folders) {
			g.hide(file)
		}
	}
}

// showCommand exposes the program that a command line names by its path, and expands "~" and $HOME,
// which differ inside.
func (g *gitCopier) showCommand(command string) string {
	line := strings.TrimLeft(command, "! ")
	word, _, _ := strings.Cut(line, " ")
	program := strings.Trim(word, `"'`)
	for _, home := range []string{"~/", "$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(program, home); ok {
			program = filepath.Join(g.RealHome, rest)
		}
	}
	if !isProgram(g.lookup(program).mode) {
		return command
	}
	if g.showProgram(program, true, 0); program == word {
		return command
	}
	return strings.Replace(command, word, shellQuote(program), 1)
}

// withoutSSH adapts a url.*.insteadOf setting to HTTPS. It drops one that only switches a host from HTTPS to SSH.
func (g *gitCopier) withoutSSH(e gitconfig.Entry) (gitconfig.Entry, bool) {
	for _, pair := range g.toHTTPS {
		if rest, ok := strings.CutPrefix(e.Subsection, pair[0]); ok {
			e.Subsection = pair[1] + rest
		}
	}
	address, fromHTTPS := strings.CutPrefix(e.Value, "https://")
	host, _, _ := strings.Cut(address, "/")
	return e, !fromHTTPS || !strings.Contains(e.Subsection, "@"+host)
}

// hookManagers provides what husky and pre-commit keep in the user's home.
func (g *gitCopier) hookManagers() {
	for _, name := range []string{".config/husky/init.sh", ".huskyrc"} {
		script := g.user.File("", name)
		if gitsettings.HoldsSecret(script) {
			script = "echo 'cordon: ~/" + name + " seems to hold a secret, so the hooks run without it' >&2\n"
		}
		g.home.write(name, script)
	}
	// pre-commit's index names each environment by its full path. Beside them lie
	// other projects' unstaged changes, which stay out of reach.
	cache := g.user.Path("PRE_COMMIT_HOME", ".cache/pre-commit")
	g.redirect("PRE_COMMIT_HOME", ".cache/pre-commit")
	if _, err := os.Lstat(filepath.Join(g.config.Top, ".pre-commit-config.yaml")); err != nil {
		return
	}
	index := g.read(filepath.Join(cache, "db.db"))
	if index == "" {
		return
	}
	if gitsettings.HoldsLogin(index) {
		g.note("pre-commit must fetch its hooks anew: an address in %s holds a login", cache)
		return
	}
	g.home.write(".cache/pre-commit/db.db", index)
	for _, entry := range g.list(cache) {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), "repo") {
			g.show(filepath.Join(cache, entry.Name()))
		}
	}
}
