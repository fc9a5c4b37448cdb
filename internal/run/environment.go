package run

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

// filterEnvironment returns the variables that go inside, and the names of those
// that do not: secrets, and pointers to things that are out of reach there.
func filterEnvironment(env, keep []string) (kept, removed []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if !slices.Contains(keep, name) && (pointsOutside(name) || looksSecret(name, value)) {
			removed = append(removed, name)
		} else {
			kept = append(kept, variable)
		}
	}
	slices.Sort(removed)
	return kept, removed
}

func pointsOutside(name string) bool {
	switch upper := strings.ToUpper(name); upper {
	case "SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_ASKPASS", "GIT_ASKPASS", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY",
		"WAYLAND_DISPLAY", "XAUTHORITY", "DOCKER_HOST", "TMUX", "TMUX_PANE", "STY", "OLDPWD", "TMP", "TEMP", "CORDON_HOME",
		"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "GH_CONFIG_DIR",
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "FTP_PROXY",
		"GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY", "RUNNER_TEMP":
		return true
	default:
		// Git's settings by variable are how CI passes an Authorization header.
		return strings.HasPrefix(upper, "ACTIONS_") || strings.HasPrefix(upper, "GIT_CONFIG_") && upper != "GIT_CONFIG_NOSYSTEM"
	}
}

// tempVariables name the private temp folder to programs that do not go by TMPDIR:
// in place of the user's own values, and where the fallback tier has no /tmp.
func tempVariables(user []string, temp string, tier sandbox.Tier) (env []string) {
	for _, v := range []struct {
		name, value   string
		defaultsToTmp bool
	}{
		{"TMP", temp, false}, {"TEMP", temp, false}, {"RUNNER_TEMP", temp, false},
		{"TMPPREFIX", temp + "/zsh", true}, {"TMUX_TMPDIR", temp, true}, {"XDG_RUNTIME_DIR", temp, true},
	} {
		if environ.Get(user, v.name) != "" || v.defaultsToTmp && tier == sandbox.Fallback {
			env = append(env, v.name+"="+v.value)
		}
	}
	return env
}

func looksSecret(name, value string) bool {
	if value == "" {
		return false
	}
	return secret.IsVariable(name) || holdsSecretSetting(value) || couldHoldSecret(value) && len(secret.Find(name+"="+value)) > 0
}

// holdsSecretSetting finds a password among settings, as in a connection string,
// a URL's query or a list of options.
func holdsSecretSetting(value string) bool {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(" ;&?,", r) }) {
		key, setting, _ := strings.Cut(word, "=")
		key = strings.ToLower(key)
		if setting != "" && (key == "pwd" || slices.ContainsFunc([]string{"password", "passwd", "secret", "token", "apikey", "api_key", "api-key"},
			func(ending string) bool { return strings.HasSuffix(key, ending) })) {
			return true
		}
	}
	return false
}

// couldHoldSecret spares most runs the cost of loading the rules: a secret has a
// long run of letters and digits, or is a URL's password.
func couldHoldSecret(value string) bool {
	const shortest = 16
	run := 0
	for _, b := range []byte(value) {
		if run++; (b < '0' || b > '9') && (b|0x20 < 'a' || b|0x20 > 'z') {
			run = 0
		}
		if run == shortest {
			return true
		}
	}
	return strings.Contains(value, "://") && strings.Contains(value, "@")
}

// isPlainProxySetting reports whether a variable names the user's own proxy, with no password.
func isPlainProxySetting(variable string) bool {
	name, value, _ := strings.Cut(variable, "=")
	return pointsOutside(name) && strings.HasSuffix(strings.ToUpper(name), "_PROXY") && !strings.Contains(value, "@")
}

// withTrust adds the proxy's variables. Java has one variable for all options,
// so the user's own are kept.
func withTrust(env, variables []string) []string {
	const java = "JAVA_TOOL_OPTIONS"
	if own, added := environ.Get(env, java), environ.Get(variables, java); own != "" && added != "" {
		variables = environ.With(variables, java+"="+own+" "+added)
	}
	return environ.With(env, variables...)
}
