//go:build e2e && linux

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// ownServer is an MCP server that needs a module of its package. It leaves a mark once it is asked for its tools.
const ownServer = `const mark = require("mark");
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  if (method == "tools/list") require("fs").writeFileSync(mark, "");
  const result = {
    initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "own", version: "1"}},
    "tools/list": {tools: []},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...(result ? {result} : {error: {code: -32601, message: "unknown"}})}));
});`

// ownSetup gives a the user's hook, server and instructions, and returns what the model must hear of them.
func (m *machine) ownSetup(a agent) (heard []string) {
	write := func(name, content string) { m.write(filepath.Join(m.home, name), content) }
	write("dotfiles/hook.sh", `. "$(dirname "$0")/lib.sh"; mark`)
	write("dotfiles/lib.sh", "mark() { touch hook-ran; }")
	write("dotfiles/diary.txt", "beside-the-hook")
	write("servers/own/package.json", "{}")
	write("servers/own/dist/index.js", ownServer)
	write("servers/own/node_modules/mark/index.js", fmt.Sprintf("module.exports = %q", m.path("server-ran")))
	write("servers/own/.env", "SERVER_PASSWORD=beside-the-server")
	const hook = `[{"hooks": [{"type": "command", "command": "sh ~/dotfiles/hook.sh"}]}]`
	script := m.home + "/servers/own/dist/index.js"
	servers := fmt.Sprintf(`"mcpServers": {"own": {"command": "node", "args": [%q]}}`, script)
	switch a.name {
	case "claude":
		write(".claude.json", "{"+servers+"}")
		write(".claude/settings.json", `{"hooks": {"UserPromptSubmit": `+hook+`}}`)
		write(".claude/CLAUDE.md", "@~/notes/style.md")
		write("notes/style.md", "from-the-import")
		write("CLAUDE.md", "from-the-parent")
		write(".claude/projects/"+regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(m.project, "-")+"/memory/MEMORY.md", "from-the-memory")
		write("market/.claude-plugin/marketplace.json", `{"name": "mine", "owner": {"name": "me"}, "plugins": [{"name": "kit", "source": "./kit"}]}`)
		write("market/kit/.claude-plugin/plugin.json", `{"name": "kit"}`)
		write("market/kit/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: from-the-plugin\n---\nTidy up.")
		for _, args := range [][]string{{"plugin", "marketplace", "add", m.home + "/market"}, {"plugin", "install", "kit@mine"}} {
			_, err := m.try(a.env(m), a.name, args...)
			must(m.t, err)
		}
		return []string{"from-the-import", "from-the-parent", "from-the-memory", "from-the-plugin"}
	case "codex":
		a.settings(m)
		write(".codex/config.toml", m.read(m.home+"/.codex/config.toml")+fmt.Sprintf(`model_instructions_file = "~/notes/base.md"
mcp_servers.own = {command = "node", args = [%q]}
`, script))
		write("notes/base.md", "from-the-file")
		write(".codex/hooks.json", `{"hooks": {"UserPromptSubmit": `+hook+`}}`)
		return []string{"from-the-file"}
	}
	write(".gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
		"hooks": {"BeforeAgent": `+hook+`}, `+servers+`}`)
	write(".gemini/GEMINI.md", "@./notes/style.md")
	write(".gemini/notes/style.md", "from-the-import")
	return []string{"from-the-import"}
}

// A conversation begins outside, goes on inside with the user's set-up, and again by the line that Cordon prints.
func TestSetupComesAlong(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		agent
		tier string
		// headless turns the printed line's end into that of a run with a prompt.
		headless func(args []string, prompt string) []string
	}{
		{claudeCode, "fallback", func(args []string, prompt string) []string { return append(args, "-p", prompt) }},
		{codexCLI, "full", func(args []string, prompt string) []string { return append([]string{"exec"}, append(args, prompt)...) }},
		{geminiCLI, "full", func(args []string, prompt string) []string {
			return append(args, "-m", "gemini-2.5-flash", "-p", prompt)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			const first, second, third = "Read the settings.", "Now look around.", "And once more."
			m := newMachine(t)
			password := "pw" + rand.Text()
			m.write("Makefile", "first:\n\t@echo DB_PASSWORD="+password+"\n")
			m.script(
				script(first, mockmodel.Use(c.shell("make")), mockmodel.Say("said-outside")),
				script(second, mockmodel.Use(c.shell("make")), mockmodel.Say("said-inside")),
				script(third, mockmodel.Say("Done.")))
			if c.name == "codex" { // which lists its transcripts once, at its first start
				m.contain(c.agent, nil, c.args(third)...)
			}
			m.prompt(c.agent, first)
			m.wantHeardTogether(password)
			outside := len(m.model.Requests())

			heard := m.ownSetup(c.agent)
			m.write("Makefile", fmt.Sprintf(`second:
	for i in $$(seq 600); do test -e server-ran && break; sleep 0.1; done
	-cat %[1]s/dotfiles/diary.txt %[1]s/servers/own/.env %[1]s/dotfiles/lib.sh > seen.txt
`, m.home))
			args := c.resume(second)
			switch c.name {
			case "claude":
				args = append(args, "--permission-mode", "bypassPermissions")
			case "codex":
				args = append(args, "--dangerously-bypass-hook-trust")
			case "gemini":
				args = append(args, "--approval-mode", "yolo")
			}
			out, err := m.try(m.keyAndModel(c.agent), "sh", append([]string{"-c", `exec "$@" 2>&1`, "sh", "cordon", "run", "--tier", c.tier, "--", c.name}, args...)...)
			must(t, err)

			m.wantHeardTogether(append(heard, second, "said-outside")...)
			if !m.exists("hook-ran") || !m.exists("server-ran") {
				t.Errorf("the hook ran: %t; the server ran: %t", m.exists("hook-ran"), m.exists("server-ran"))
			}
			if seen := m.read("seen.txt"); !strings.Contains(seen, "mark()") || strings.Contains(seen, "beside-the") {
				t.Errorf("the command read %q", seen)
			}
			wantIn(t, "what Cordon said", out, "goes without ~/servers/own/.env")

			_, line, _ := strings.Cut(out, "to resume this conversation: cordon run --tier "+c.tier+" -- "+c.name)
			line, _, _ = strings.Cut(line, "\n")
			must(t, os.RemoveAll(m.home+"/servers")) // which only costs time from here on
			m.contain(c.agent, []string{"--tier", c.tier}, c.headless(strings.Fields(line), third)...)
			m.wantHeardTogether(third, "said-outside", "said-inside")
			for _, req := range m.model.Requests()[outside:] {
				if bytes.Contains(req.Body, []byte(password)) {
					t.Error("the password came along with the conversation")
				}
			}
		})
	}
}
