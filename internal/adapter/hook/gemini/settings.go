package gemini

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
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// hookName is what Gemini CLI shows for the hooks, and disables them by.
const hookName = "cordon"

// AllowsComments implements hook.Commented.
func (Adapter) AllowsComments() {}

// SettingsFile implements hook.Adapter.
func (Adapter) SettingsFile(project string) (string, error) {
	if project == "" {
		project = hook.ConfigDir("GEMINI_CLI_HOME", "")
	}
	if project == "" {
		return "", errors.New("cannot find Gemini CLI's settings: set HOME or GEMINI_CLI_HOME")
	}
	return filepath.Join(project, ".gemini", "settings.json"), nil
}

// Hooks implements hook.Adapter.
func (Adapter) Hooks(command string) []hook.Hook { return hook.Entries(Handlers(command)) }

// Handlers gives the handler for each event. Gemini CLI counts in milliseconds,
// and goes ahead after any failure but status 2.
func Handlers(command string) []hook.Handler {
	handlers := protocol().Handlers(command)
	for i := range handlers {
		h := &handlers[i]
		h.Name, h.Timeout, h.OnFailure = hookName, h.Timeout*1000, ""
	}
	return handlers
}

// Obstacles implements hook.Adapter.
func (a Adapter) Obstacles(settingsFile string) (found []string) {
	here, _ := os.Getwd()
	user, _ := a.SettingsFile("")
	project, _ := a.SettingsFile(here)
	for _, path := range slices.Compact(slices.Sorted(slices.Values([]string{settingsFile, user, project}))) {
		content, _ := safefile.Read(path, 16<<20)
		settings, err := install.ParseSettings(path, content, true)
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

// WorkspaceEnv implements hook.Adapter. Gemini CLI takes variables from the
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
	// Line by line, since Gemini CLI may end a quoted value sooner than another reader would.
	for line := range strings.FieldsFuncSeq(string(content), func(r rune) bool { return strings.ContainsRune("\n\r\u2028\u2029", r) }) {
		for _, e := range dotenv.Parse(line) {
			switch {
			case e.Kind == dotenv.Assignment && e.Quoted:
				env[e.Name] = e.Value
			case e.Kind == dotenv.Assignment:
				env[e.Name], _, _ = strings.Cut(e.Value, "#")
			case e.Kind == dotenv.Malformed && e.Name != "": // the sign may follow on the next line
				env[e.Name] = ""
			}
		}
	}
	return env
}
