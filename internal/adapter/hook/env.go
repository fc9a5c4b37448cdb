package hook

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ConfigDir is the folder that variable names, or else underHome in the user's
// home folder. It is empty if there is neither.
func ConfigDir(variable, underHome string) string {
	if dir := os.Getenv(variable); dir != "" {
		dir, _ = filepath.Abs(dir)
		return dir
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, underHome)
	}
	return ""
}

// SteersHooks reports whether a variable decides which code or policy a hook
// runs, whatever the agent.
func SteersHooks(name string) bool {
	switch name = strings.ToUpper(name); name {
	case "HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SHELL", "ENV", "BASH_ENV", "SHELLOPTS":
		return true
	}
	return slices.ContainsFunc([]string{"CORDON_", "LD_", "DYLD_", "BASH_FUNC_"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
