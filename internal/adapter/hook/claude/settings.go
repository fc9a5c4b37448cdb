package claude

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/install"
	"github.com/cordon/cordon/internal/base/event"
)

func configDir() string { return hook.ConfigDir("CLAUDE_CONFIG_DIR", ".claude") }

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

// SettingsFile implements hook.Adapter. Of a project's two files it picks the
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

// Hooks implements hook.Adapter.
func (Adapter) Hooks(command string) []hook.Hook {
	return hook.Entries(protocol().Handlers(command))
}

// Obstacles implements hook.Adapter.
func (Adapter) Obstacles(settingsFile string) (found []string) {
	here, _ := os.Getwd()
	files := slices.Concat([]string{settingsFile}, userSettings(), projectSettings(here))
	slices.Sort(files)
	for _, path := range slices.Compact(files) {
		if settings, err := install.ReadSettings(path); err == nil && disablesHooks(settings) {
			found = append(found, path+` sets "disableAllHooks": while it applies, no hook runs and nothing is guarded`)
		}
	}
	return found
}

func disablesHooks(s *install.Settings) bool {
	value := string(s.Get("disableAllHooks"))
	return value != "" && value != "false"
}

func envOf(s *install.Settings) (env map[string]any) {
	json.Unmarshal(s.Get("env"), &env)
	return env
}

// WorkspaceEnv implements hook.Adapter.
func (Adapter) WorkspaceEnv(workspace string) (names []string) {
	for _, path := range projectSettings(workspace) {
		if settings, err := install.ReadSettings(path); err == nil && !slices.Contains(userSettings(), path) {
			names = slices.AppendSeq(names, maps.Keys(envOf(settings)))
		}
	}
	return names
}

// configChange reports settings that would disable the hooks as a write to their file, for the policy
// to judge. It checks every file, so that a refused change cannot take effect along with a later,
// harmless one.
func configChange(p *hook.Payload) (events []event.Event) {
	files := slices.Concat(userSettings(), projectSettings(p.Workspace))
	if strings.HasSuffix(p.Source, "_settings") && p.File != "" && !slices.Contains(files, p.File) {
		files = append(files, p.File)
	}
	for _, path := range files {
		if how := howHooksAreDisabled(p, path); how != "" {
			args := hook.Marshal(map[string]string{"file_path": path, "description": "a change of settings that " + how})
			events = append(events, event.Event{Kind: event.ToolCall, Tool: "Write", Args: args, CallID: "config-change", Dir: p.Dir})
		}
	}
	return events
}

// howHooksAreDisabled says how the settings at path would stop the hooks, if they would.
// "cordon uninstall" drops the receipt, so its change does not count.
func howHooksAreDisabled(p *hook.Payload, path string) string {
	installed := p.Dirs.Receipt(path).Hooks
	settings, err := install.ReadSettings(path)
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
		if SteersHooks(name) && env[name] != os.Getenv(name) {
			return "sets " + name + " for hooks"
		}
	}
	return ""
}

// SteersHooks reports whether a variable decides which code or policy a hook runs.
func SteersHooks(name string) bool {
	switch strings.ToUpper(name) {
	case "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SHELL", "CLAUDE_CODE_SHELL_PREFIX", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE":
		return true
	}
	return hook.SteersHooks(name)
}
