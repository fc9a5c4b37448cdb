package gemini

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/agents"
	"github.com/cordon/cordon/internal/safefile"
)

// hookName is what Gemini CLI shows for the hooks, and disables them by.
const hookName = "cordon"

// AllowsComments implements agents.Commented.
func (Adapter) AllowsComments() {}

// SettingsFile implements agents.Adapter.
func (Adapter) SettingsFile(project string) (string, error) {
	if project == "" {
		project = agents.ConfigDir("GEMINI_CLI_HOME", "")
	}
	if project == "" {
		return "", errors.New("cannot find Gemini CLI's settings: set HOME or GEMINI_CLI_HOME")
	}
	return filepath.Join(project, ".gemini", "settings.json"), nil
}

// Hooks implements agents.Adapter.
func (Adapter) Hooks(command string) []agents.Hook { return agents.Entries(Handlers(command)) }

// Handlers gives the handler for each event. Gemini CLI counts in milliseconds,
// and goes ahead after any failure but status 2.
func Handlers(command string) []agents.Handler {
	handlers := protocol().Handlers(command)
	for i := range handlers {
		h := &handlers[i]
		h.Name, h.Timeout, h.OnFailure = hookName, h.Timeout*1000, ""
	}
	return handlers
}

// Obstacles implements agents.Adapter.
func (a Adapter) Obstacles(settingsFile string) (found []string) {
	here, _ := os.Getwd()
	user, _ := a.SettingsFile("")
	project, _ := a.SettingsFile(here)
	for _, path := range slices.Compact(slices.Sorted(slices.Values([]string{settingsFile, user, project}))) {
		content, _ := safefile.Read(path, 16<<20)
		settings, err := agents.ParseSettings(path, content, true)
		if err != nil {
			continue
		}
		var c struct {
			Enabled  *bool
			Disabled []string
		}
		json.Unmarshal(settings.Get("hooksConfig"), &c)
		if c.Enabled != nil && !*c.Enabled || slices.Contains(c.Disabled, hookName) {
			found = append(found, path+` switches the hooks off in "hooksConfig": while it applies, nothing is guarded`)
		}
	}
	return append(found, "Gemini CLI runs no hooks, not even yours, in a folder that you have not trusted")
}

// WorkspaceEnv implements agents.Adapter. Gemini CLI takes variables from the
// nearest of these files.
func (Adapter) WorkspaceEnv(workspace string) []string {
	for dir := workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for _, name := range []string{".gemini/.env", ".env"} {
			if env := ReadEnv(filepath.Join(dir, name)); env != nil {
				return slices.Sorted(maps.Keys(env))
			}
		}
	}
	return nil
}

// ReadEnv reads a dotenv file, or returns nil. It finds every name that Gemini
// CLI would, and the values that fit on one line.
func ReadEnv(path string) map[string]string {
	content, err := safefile.Read(path, 16<<20)
	if err != nil {
		return nil
	}
	env := map[string]string{}
	for _, line := range strings.FieldsFunc(string(content), func(r rune) bool { return strings.ContainsRune("\n\r\u2028\u2029", r) }) {
		name, value := line, "" // the sign may follow on the next line
		if i := strings.IndexAny(line, "=:"); i >= 0 {
			name, value = line[:i], strings.TrimSpace(line[i+1:])
		}
		words := strings.Fields(strings.ReplaceAll(name, "\ufeff", " "))
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if value != "" && strings.Contains("\"'`", value[:1]) {
			value, _, _ = strings.Cut(value[1:], value[:1])
		} else {
			value, _, _ = strings.Cut(value, "#")
		}
		env[words[len(words)-1]] = strings.TrimSpace(value)
	}
	return env
}
