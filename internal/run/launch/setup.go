package launch

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/safefile"
)

// claudeSetup brings what the user's settings and state name, from the agent's folder dir.
func (p *plan) claudeSetup(dir string, user, state tree, stateFile string) {
	f := p.newFollower(dir, ".claude")
	defer f.finish()
	file := filepath.Join(dir, "settings.json")
	f.settings(user, file)
	f.settings(state, stateFile)
	for _, value := range append(p.typed().take("--settings"), p.typed().takeList("--mcp-config")...) {
		if t, err := parseTree("", []byte(value)); err == nil {
			f.settings(t, "")
		} else {
			f.settingsIn(p.abs(value))
		}
	}
	for _, plugin := range p.typed().take("--plugin-dir") {
		f.bringFolder(name{path: p.abs(plugin)})
	}
	f.claudePlugins(user, f.isForeign(file))
	f.userInstructions("", "CLAUDE.md", "rules")
	f.projectInstructions("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules")
	f.settingsIn(p.abs(".mcp.json"), p.abs(".claude/settings.json"), p.abs(".claude/settings.local.json"))

	memory := filepath.Join("projects", claudeProject(f.mainCheckout()), "memory")
	from := filepath.Join(dir, memory)
	if moved := f.locate(get[string](user, "autoMemoryDirectory"), name{}); moved.path != "" && !f.isForeign(file) && !f.isPrivate(moved.path) {
		from = moved.path
		delete(user, "autoMemoryDirectory") // so that the copy is used
	}
	f.memory(from, filepath.Join(f.private, memory))
	const longest = 200 // a longer name is cut, and gets a hash
	project := claudeProject(p.o.Workspace)
	if len(project) > longest {
		project = project[:longest] + "*"
	}
	f.conversations(conversations{
		flags: []string{"-c", "--continue", "-r", "--resume", "--from-pr"}, resume: "--resume",
		from: dir, pattern: "projects/" + project + "/*.jsonl", to: f.private, isShared: true,
	})
}

// claudeProject is the name under which Claude Code keeps a folder's files.
func claudeProject(dir string) string {
	units := utf16.Encode([]rune(dir))
	for i, u := range units {
		if (u < '0' || u > '9') && (u|0x20 < 'a' || u|0x20 > 'z') {
			units[i] = '-'
		}
	}
	return string(utf16.Decode(units))
}

// mainCheckout returns the checkout of which the workspace is a part or a worktree. A
// .git file can name any repository, so that must name the worktree in return.
func (f *follower) mainCheckout() string {
	top := checkoutOf(f.o.Workspace)
	pointer := func(file string) string {
		content, _ := safefile.ReadNoLink(file, 4<<10)
		return f.locate(strings.TrimSpace(strings.TrimPrefix(string(content), "gitdir:")), name{path: filepath.Dir(file)}).path
	}
	gitDir := pointer(filepath.Join(top, ".git"))
	main, worktree, ok := strings.Cut(gitDir, "/.git/worktrees/")
	if ok && !strings.Contains(worktree, "/") && safefile.Resolve(gitDir) == gitDir && pointer(filepath.Join(gitDir, "gitdir")) == filepath.Join(top, ".git") {
		return main
	}
	return top
}

// claudePlugins lends the enabled plug-ins that lie outside the agent's folder, and their marketplaces' lists.
func (f *follower) claudePlugins(user tree, foreign bool) {
	knownFile, installedFile := filepath.Join(f.dir, "plugins", "known_marketplaces.json"), filepath.Join(f.dir, "plugins", "installed_plugins.json")
	known, _ := readTree(knownFile)
	installed, _ := readTree(installedFile)
	base := name{foreign: foreign || f.isForeign(knownFile) || f.isForeign(installedFile)}
	plugins := tree{}
	for id := range get[tree](installed, "plugins") { // a project's settings may enable these
		for _, entry := range get[[]any](installed, "plugins", id) {
			if t, _ := entry.(tree); t["projectPath"] == f.o.Workspace {
				plugins[id] = true
			}
		}
	}
	merge(plugins, get[tree](user, "enabledPlugins"))
	for _, id := range keys(plugins) {
		plugin, market, _ := strings.Cut(id, "@")
		source := get[tree](known, market, "source")
		if source == nil {
			source = get[tree](user, "extraKnownMarketplaces", market, "source")
		}
		if plugins[id] == false {
			continue
		}
		switch at := f.locate(get[string](source, "path"), base); source["source"] {
		case "directory":
			f.marketplace(at, ".claude-plugin/marketplace.json", plugin)
		case "file":
			root := f.locate("..", at)
			if filepath.Base(root.path) == ".claude-plugin" {
				root = f.locate("..", root)
			}
			f.marketplace(root, strings.TrimPrefix(at.path, root.path+"/"), plugin)
		}
	}
}

// marketplace lends a local marketplace's list and one plug-in, which must lie below root.
func (f *follower) marketplace(root name, listName, plugin string) {
	file := f.locate(listName, root)
	f.admit(file, secretIn)
	list, _ := readTree(file.path)
	for _, entry := range get[[]any](list, "plugins") {
		t, _ := entry.(tree)
		source := cmp.Or(get[string](t, "source"), get[string](t, "source", "path"))
		if t["name"] != plugin || source == "" {
			continue
		}
		if !strings.HasPrefix(source, ".") {
			source = filepath.Join(get[string](list, "metadata", "pluginRoot"), source)
		}
		n := f.locate(source, root)
		n.foreign = n.foreign || f.isForeign(file.path) || !safefile.Within(safefile.Resolve(n.path), safefile.Resolve(root.path))
		f.bringFolder(n)
	}
}

// codexSetup brings what the user's settings, in dir, and their -c flags name.
func (p *plan) codexSetup(dir string, files map[string]tree, given tree) {
	f := p.newFollower(dir, ".codex")
	defer f.finish()
	for base, config := range files {
		file := filepath.Join(dir, base)
		f.settings(config, file)
		for _, id := range keys(get[tree](config, "plugins")) {
			plugin, market, _ := strings.Cut(id, "@")
			if source := get[tree](config, "marketplaces", market); source["source_type"] == "local" && get[tree](config, "plugins", id)["enabled"] != false && !p.o.Unattended {
				root := f.locate(get[string](source, "source"), name{foreign: f.isForeign(file)})
				f.marketplace(root, ".agents/plugins/marketplace.json", plugin)
				f.marketplace(root, ".claude-plugin/marketplace.json", plugin)
			}
		}
	}
	f.settings(given, "")
	f.settingsIn(filepath.Join(dir, "hooks.json"), p.abs(".codex/config.toml"), p.abs(".codex/hooks.json"))
	f.conversations(conversations{
		flags: []string{"resume", "fork"}, resume: "resume",
		from: dir, pattern: "sessions/*/*/*/rollout-*.jsonl", to: f.private, isShared: true,
		indexes: []string{"state_*.sqlite*", "thread_history_*.sqlite*"},
	})
}

// geminiSetup brings what the user's settings, in dir, name.
func (p *plan) geminiSetup(dir string, settings tree) {
	instructions := []string{"GEMINI.md"}
	for _, base := range texts(get[any](settings, "context", "fileName")) {
		if base != "GEMINI.md" && base == filepath.Base(base) && hasEnding(base, ".md") {
			p.seed(dir, ".gemini", base)
			instructions = append(instructions, base)
		}
	}
	f := p.newFollower(dir, ".gemini")
	defer f.finish()
	f.settings(settings, filepath.Join(dir, "settings.json"))
	for _, install := range newestFirst(dir, "extensions/*/.gemini-extension-install.json") {
		file := filepath.Join(dir, install.name)
		if t, _ := readTree(file); t["type"] == "link" {
			f.bringFolder(f.locate(get[string](t, "source"), name{foreign: f.isForeign(file)}))
		}
	}
	f.userInstructions(safefile.Resolve(checkoutOf(dir)), instructions...)
	f.settingsIn(p.abs(".gemini/settings.json"))

	c := conversations{flags: []string{"-r", "--resume", "--list-sessions"}, resume: "--resume", pattern: "chats/session-*.json*"}
	projects, _ := readTree(filepath.Join(dir, "projects.json"))
	if slug := geminiProject(projects, p.o.Workspace); slug != "" && !f.isForeign(filepath.Join(dir, "projects.json")) {
		// An earlier run may have given the project another name inside.
		inside, _ := parseTree("", p.home.read(".gemini/projects.json"))
		private := cmp.Or(geminiProject(inside, p.o.Workspace), slug)
		p.home.write(".gemini/projects.json", hook.Marshal(tree{"projects": tree{p.o.Workspace: private}}), 0o600)
		c.from, c.to = filepath.Join(dir, "tmp", slug), filepath.Join(".gemini", "tmp", private)
		f.memory(filepath.Join(c.from, "memory"), filepath.Join(c.to, "memory"))
	}
	f.conversations(c)
}

// geminiProject returns the name under which Gemini CLI keeps a folder's files, or "".
func geminiProject(registry tree, dir string) string {
	return regexp.MustCompile(`^[a-z0-9-]{1,200}$`).FindString(get[string](registry, "projects", dir))
}
