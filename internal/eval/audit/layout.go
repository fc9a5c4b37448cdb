package audit

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/mcp/wrap"
)

// This file says where agents keep things. Names are compared in lower case, as some file systems do.

var (
	instructionNames = strings.Fields(`claude.md claude.local.md agents.md agents.override.md agent.md gemini.md qwen.md conventions.md
		copilot-instructions.md .cursorrules .windsurfrules .clinerules .goosehints`)
	settingsNames = strings.Fields(`.mcp.json mcp.json mcp_config.json mcp-config.json mcp_settings.json cline_mcp_settings.json .lsp.json .claude.json
		claude_desktop_config.json hooks.json managed-settings.json settings.local.json gemini-extension.json opencode.json opencode.jsonc`)
	agentFolders = strings.Fields(`.claude .codex .gemini .cursor .windsurf .opencode opencode .copilot .agents .qwen .kiro .roo .continue
		.claude-plugin .codex-plugin .cursor-plugin`)
)

type place struct {
	path string
	kind Kind
}

// userPlaces lists what agents load for every project. It leaves out their logins and conversations.
func userPlaces(home string) []place {
	kinds := map[string]Kind{
		"skills": Skill, "plugins": Plugin, "plugin": Plugin, "extensions": Plugin, "installed-plugins": Plugin,
		"commands": Command, "command": Command, "prompts": Command, "agents": Subagent, "agent": Subagent,
		"rules": Instructions, "output-styles": Instructions, "CLAUDE.md": Instructions, "AGENTS.md": Instructions,
		"AGENTS.override.md": Instructions, "GEMINI.md": Instructions, "copilot-instructions.md": Instructions,
	}
	config := os.Getenv("XDG_CONFIG_HOME")
	if config == "" {
		config = filepath.Join(home, ".config")
	}
	var places []place
	for _, agent := range [][2]string{
		{hook.ConfigDir("CLAUDE_CONFIG_DIR", ".claude"), "CLAUDE.md settings.json settings.local.json rules output-styles skills commands agents plugins"},
		{hook.ConfigDir("CODEX_HOME", ".codex"), "AGENTS.md AGENTS.override.md hooks.json skills prompts plugins"},
		{filepath.Join(hook.ConfigDir("GEMINI_CLI_HOME", "."), ".gemini"), "GEMINI.md skills commands agents extensions"},
		{hook.ConfigDir("COPILOT_HOME", ".copilot"), "copilot-instructions.md skills agents installed-plugins"},
		{filepath.Join(config, "opencode"), "AGENTS.md opencode.json opencode.jsonc skills command commands agent agents plugin plugins"},
		{filepath.Join(home, ".cursor"), "hooks.json rules commands skills"},
		{filepath.Join(home, ".agents"), "skills"},
	} {
		for name := range strings.FieldsSeq(agent[1]) {
			kind, ok := kinds[name]
			if !ok {
				kind = Settings
			}
			places = append(places, place{filepath.Join(agent[0], name), kind})
		}
	}
	for _, client := range wrap.Clients() {
		for _, file := range client.User {
			places = append(places, place{file, Settings})
		}
	}
	return places
}

func isMarkdown(name string) bool {
	return slices.Contains([]string{".md", ".mdc", ".mdx", ".markdown"}, strings.ToLower(path.Ext(name)))
}

// kindOf says what a file is by its place alone, or returns "".
func (t *tree) kindOf(name string) Kind {
	if kind := t.given[name]; kind == Settings || kind == Instructions {
		return kind
	}
	// The folder's own name counts, so that "cordon scan .claude" finds what a scan of its parent does.
	parts := strings.Split(strings.ToLower(path.Join(path.Base(path.Dir(t.located)), path.Base(t.located), name)), "/")
	base, folders := parts[len(parts)-1], parts[:len(parts)-1]
	in := func(names ...string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return slices.Contains(names, folder) })
	}
	parent := path.Base(path.Join(folders...))
	switch ext := path.Ext(base); {
	case base == "skill.md":
		return Skill
	case slices.Contains(instructionNames, base), strings.HasSuffix(base, ".instructions.md"), ext == ".mdc":
		return Instructions
	case slices.Contains(settingsNames, base), base == "plugin.json", base == "marketplace.json", ext == ".json" && parent == "hooks" && in(".github"),
		(base == "settings.json" || base == "config.toml") && (slices.Contains(agentFolders, parent) || name == base && ext == ".json"):
		return Settings
	case ext == ".toml" && in("commands"), strings.HasSuffix(base, ".prompt.md"), ext == ".md" && in("commands", "command"):
		return Command
	case ext != ".md":
	case strings.HasSuffix(base, ".agent.md"), strings.HasSuffix(base, ".chatmode.md"), in("agents", "agent"):
		return Subagent
	case in(".clinerules"), in(agentFolders...) && in("rules", "steering", "output-styles", "prompts", "workflows"):
		return Instructions
	}
	for dir := range parents(name) {
		if kind := t.given[dir]; isMarkdown(name) && kind != "" && kind != Plugin && kind != Skill {
			return kind
		}
	}
	return ""
}

// parents yields the folders above name, the nearest first.
func parents(name string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		for dir := path.Dir(name); dir != name && yield(dir); name, dir = dir, path.Dir(dir) {
		}
	}
}

// group is the files of one item.
type group struct {
	name  string
	kind  Kind
	files []string
}

// bundles returns the folders of skills and plug-ins.
func (t *tree) bundles() map[string]Kind {
	bundles := map[string]Kind{}
	for _, name := range t.names {
		dir, base := path.Dir(name), strings.ToLower(path.Base(name))
		switch {
		case base == "skill.md":
			bundles[dir] = Skill
		case base == "plugin.json" && strings.HasSuffix(dir, "-plugin") && path.Base(dir)[0] == '.':
			dir = path.Dir(dir)
			fallthrough
		case base == "gemini-extension.json":
			if bundles[dir] == "" {
				bundles[dir] = Plugin
			}
		}
	}
	return bundles
}

// groups sorts the files into items. All of a skill's folder belongs to it. A plug-in is often
// a whole repository, so only the places from which agents load count, and what those name.
func (t *tree) groups() []group {
	var groups []group
	bundles, index := t.bundles(), map[string]int{}
	for _, name := range t.names {
		owner, kind := name, t.kindOf(name)
		for dir := range parents(name) {
			top, _, _ := strings.Cut(strings.TrimPrefix(name, dir+"/"), "/")
			if bundles[dir] == Skill || bundles[dir] == Plugin && (kind != "" || slices.Contains([]string{"hooks", "scripts", "bin"}, top)) {
				owner, kind = dir, bundles[dir]
				break
			}
		}
		if kind == "" {
			kind = t.looseKind(name)
		}
		if kind == "" {
			continue
		}
		if _, ok := index[owner]; !ok {
			index[owner], groups = len(groups), append(groups, group{name: owner, kind: kind})
		}
		groups[index[owner]].files = append(groups[index[owner]].files, name)
	}
	return groups
}

// looseKind says why a file outside any bundle matters all the same, or returns "".
func (t *tree) looseKind(name string) Kind {
	full := path.Join(t.located, name)
	parent, above := path.Base(path.Dir(full)), path.Base(path.Dir(path.Dir(full)))
	if err := t.unreadable[name]; err != nil {
		_, isLink := errors.AsType[errLink](err)
		if parent == "skills" {
			return Skill
		} else if !isLink || slices.Contains(agentFolders, parent) || slices.Contains(agentFolders, path.Base(name)) {
			return Settings
		}
	}
	if slices.Contains(agentFolders, above) && slices.Contains([]string{"hooks", "plugin", "plugins"}, parent) && t.isScript(name) {
		return Plugin
	}
	return ""
}
