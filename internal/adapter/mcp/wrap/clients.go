package wrap

import (
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/adapter/hook"
)

// Client is a program that starts MCP servers.
type Client struct {
	Name string
	// User and Project list its configuration files: the user's, and those in a project's folder.
	User, Project []string
}

// Clients returns the common clients.
func Clients() []Client {
	home, _ := os.UserHomeDir()
	settings, _ := os.UserConfigDir()
	in := func(dir string, names ...string) (paths []string) {
		for _, name := range names {
			if dir != "" {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
		return paths
	}
	return []Client{
		{"claude", in(hook.ConfigDir("CLAUDE_CONFIG_DIR", "."), ".claude.json"), in(".", ".mcp.json")},
		{"codex", in(hook.ConfigDir("CODEX_HOME", ".codex"), "config.toml"), in(".", ".codex/config.toml")},
		{"gemini", in(hook.ConfigDir("GEMINI_CLI_HOME", "."), ".gemini/settings.json"), in(".", ".gemini/settings.json")},
		{"claude-desktop", in(settings, "Claude/claude_desktop_config.json"), nil},
		{"cursor", in(home, ".cursor/mcp.json"), in(".", ".cursor/mcp.json")},
		{"vscode", append(in(settings, "Code/User/mcp.json"), in(hook.ConfigDir("COPILOT_HOME", ".copilot"), "mcp-config.json")...), in(".", ".vscode/mcp.json", ".mcp.json")},
		{"windsurf", in(home, ".codeium/windsurf/mcp_config.json", ".codeium/mcp_config.json"), nil},
	}
}
