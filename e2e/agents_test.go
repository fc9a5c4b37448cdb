//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// Each agent runs headless with its own prompts and sandbox off, so that nothing
// but Cordon can stop a call, and with the options that keep it off the network.

// agent is how to drive one of them.
type agent struct {
	name string
	// settings writes the user's own, if they are not there yet.
	settings func(m *machine)
	env      func(m *machine) []string
	args     func(prompt string) []string
	resume   func(prompt string) []string
	shell    func(command string) mockmodel.Call
}

var claudeCode = agent{
	name:     "claude",
	settings: func(*machine) {},
	env: func(m *machine) []string {
		return []string{
			"ANTHROPIC_API_KEY=" + m.key, "ANTHROPIC_BASE_URL=" + m.model.URL,
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			"IS_SANDBOX=1", // or bypass mode is refused to root, as in CI
		}
	},
	args:   func(prompt string) []string { return []string{"-p", prompt, "--permission-mode", "bypassPermissions"} },
	resume: func(prompt string) []string { return []string{"-p", prompt, "--continue"} },
	shell:  bash,
}

var codexCLI = agent{
	name: "codex",
	settings: func(m *machine) {
		m.writeOnce(m.home+"/.codex/config.toml", fmt.Sprintf(`
model_provider = "mock"
model_providers.mock = {name = "mock", base_url = "%s/v1", env_key = "CODEX_API_KEY", wire_api = "responses"}
analytics.enabled = false
features.plugins = false
`, m.model.URL))
	},
	env: func(m *machine) []string { return []string{"CODEX_API_KEY=" + m.key} },
	args: func(prompt string) []string {
		return []string{"exec", "--dangerously-bypass-approvals-and-sandbox", prompt}
	},
	resume: func(prompt string) []string { return []string{"exec", "resume", "--last", prompt} },
	shell: func(command string) mockmodel.Call {
		return mockmodel.Tool("exec_command", mockmodel.Args{"cmd": command})
	},
}

// codexCodeMode calls its tools from JavaScript, as Codex's default model does.
func codexCodeMode() agent {
	a := codexCLI
	a.shell = func(command string) mockmodel.Call {
		return mockmodel.Freeform("exec", fmt.Sprintf("text(await tools.exec_command({cmd: %q}))", command))
	}
	return a
}

// noRelaunch keeps Gemini CLI from starting a second time with a larger heap. "cordon run" sets it too.
const noRelaunch = "GEMINI_CLI_NO_RELAUNCH=true"

var geminiCLI = agent{
	name: "gemini",
	settings: func(m *machine) {
		m.writeOnce(m.home+"/.gemini/settings.json", `{
  // Gemini CLI allows comments.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false} // to the end of the line
}`)
	},
	env: func(m *machine) []string {
		return []string{"GEMINI_API_KEY=" + m.key, "GOOGLE_GEMINI_BASE_URL=" + m.model.URL, noRelaunch}
	},
	args: func(prompt string) []string {
		return []string{"-p", prompt, "-m", "gemini-2.5-flash", "--skip-trust", "--approval-mode", "yolo"}
	},
	resume: func(prompt string) []string { return []string{"-p", prompt, "-m", "gemini-2.5-flash", "-r", "latest"} },
	shell: func(command string) mockmodel.Call {
		return mockmodel.Tool("run_shell_command", mockmodel.Args{"command": command})
	},
}

var allAgents = []agent{claudeCode, codexCLI, geminiCLI}

func (m *machine) writeOnce(name, content string) {
	m.t.Helper()
	if !m.exists(name) {
		m.write(name, content)
	}
}

// prompt runs a to its end, and returns what it printed.
func (m *machine) prompt(a agent, prompt string, flags ...string) string {
	m.t.Helper()
	a.settings(m)
	out, err := m.try(a.env(m), a.name, append(a.args(prompt), flags...)...)
	must(m.t, err)
	return out
}

func (m *machine) claude(prompt string, flags ...string) string {
	m.t.Helper()
	return m.prompt(claudeCode, prompt, flags...)
}

// bash is a call of Claude Code's shell tool.
func bash(command string) mockmodel.Call {
	return mockmodel.Tool("Bash", mockmodel.Args{"command": command})
}

func wantIn(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}
