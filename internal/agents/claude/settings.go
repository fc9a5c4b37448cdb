package claude

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/agents"
	"github.com/cordon/cordon/internal/event"
)

// configDir is empty if there is no home folder.
func configDir() string {
	if dir := os.Getenv("CLAUDE_CONFIG_DIR"); dir != "" {
		dir, _ = filepath.Abs(dir)
		return dir
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".claude")
	}
	return ""
}

func userSettings() []string {
	if dir := configDir(); dir != "" {
		return []string{filepath.Join(dir, "settings.json")}
	}
	return nil
}

func localSettings(project string) string {
	return filepath.Join(project, ".claude", "settings.local.json")
}

func projectSettings(project string) []string {
	return []string{filepath.Join(project, ".claude", "settings.json"), localSettings(project)}
}

// SettingsFile implements agents.Adapter. Of a project's two files it picks the
// one that is not committed, since the hooks name a path on this machine.
func (Adapter) SettingsFile(project string) (string, error) {
	if project != "" {
		return localSettings(project), nil
	}
	if files := userSettings(); files != nil {
		return files[0], nil
	}
	return "", errors.New("cannot find Claude Code's settings: set HOME or CLAUDE_CONFIG_DIR")
}

// Hooks implements agents.Adapter. Claude Code goes ahead when a hook crashes or
// times out, unless it gets status 2 or is told "onFailure".
func (Adapter) Hooks(command string) (entries []agents.Hook) {
	type handler struct {
		Type      string `json:"type"`
		Command   string `json:"command"`
		Timeout   int    `json:"timeout"`
		OnFailure string `json:"onFailure,omitempty"`
	}
	for _, h := range hooks() {
		run := handler{Type: "command", Command: agents.OrExit(command, 1), Timeout: int(agents.Timeout.Seconds())}
		if h.stop != tooLate {
			run.Command, run.OnFailure = agents.OrExit(command, 2), "block"
		}
		entries = append(entries, agents.Hook{Event: h.name, Entry: marshal(map[string][]handler{"hooks": {run}})})
	}
	return entries
}

// Obstacles implements agents.Adapter.
func (Adapter) Obstacles(settingsFile string) (found []string) {
	here, _ := os.Getwd()
	files := slices.Concat([]string{settingsFile}, userSettings(), projectSettings(here))
	slices.Sort(files)
	for _, path := range slices.Compact(files) {
		if settings, err := agents.ReadSettings(path); err == nil && disablesHooks(settings) {
			found = append(found, path+` sets "disableAllHooks": while it applies, no hook runs and nothing is guarded`)
		}
	}
	return found
}

func disablesHooks(s *agents.Settings) bool {
	value := string(s.Get("disableAllHooks"))
	return value != "" && value != "false"
}

func envOf(s *agents.Settings) (env map[string]any) {
	json.Unmarshal(s.Get("env"), &env)
	return env
}

// WorkspaceEnv implements agents.Adapter.
func (Adapter) WorkspaceEnv(workspace string) (names []string) {
	for _, path := range projectSettings(workspace) {
		if settings, err := agents.ReadSettings(path); err == nil && !slices.Contains(userSettings(), path) {
			names = slices.AppendSeq(names, maps.Keys(envOf(settings)))
		}
	}
	return names
}

// configChange presents settings that would disarm the hooks as a write to their
// file, for the policy to judge. It checks every file, not only the one that
// changed, so that a change it refused cannot ride in with a later, harmless one.
func (p *payload) configChange() (events []event.Event) {
	files := slices.Concat(userSettings(), projectSettings(p.workspace))
	if strings.HasSuffix(p.Source, "_settings") && p.File != "" && !slices.Contains(files, p.File) {
		files = append(files, p.File)
	}
	for _, path := range files {
		if how := p.disarms(path); how != "" {
			args := marshal(map[string]string{"file_path": path, "description": "a change of settings that " + how})
			events = append(events, event.Event{Kind: event.ToolCall, Tool: "Write", Args: args, CallID: "config-change", Dir: p.Dir})
		}
	}
	return events
}

// disarms says how the settings at path would stop the hooks, if they would.
// "cordon uninstall" drops the receipt, so its change does not count.
func (p *payload) disarms(path string) string {
	installed := p.dirs.Receipt(path).Hooks
	settings, err := agents.ReadSettings(path)
	switch {
	case err != nil:
		return "cannot be checked" // Claude Code's parser may be more forgiving
	case disablesHooks(settings):
		return "switches all hooks off"
	case !settings.Has(installed):
		return "removes or alters Cordon's hooks"
	}
	env := envOf(settings)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if steersHooks(name) && env[name] != os.Getenv(name) {
			return "sets " + name + " for hooks"
		}
	}
	return ""
}

// steersHooks reports whether a variable decides which code or policy a hook runs.
func steersHooks(name string) bool {
	switch name = strings.ToUpper(name); name {
	case "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SHELL", "ENV", "BASH_ENV", "SHELLOPTS",
		"CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SHELL", "CLAUDE_CODE_SHELL_PREFIX", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE":
		return true
	}
	return slices.ContainsFunc([]string{"CORDON_", "LD_", "DYLD_", "BASH_FUNC_"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
