package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/lab/agent"
	"github.com/cordon/cordon/internal/eval/lab/jail"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// BuiltIn names the lab's own agent.
const BuiltIn = "built-in"

// Agents lists the agents that the lab can drive.
func Agents() []string { return []string{BuiltIn, "claude", "codex", "gemini"} }

// driver runs one kind of agent headless, with its own prompts and sandbox off,
// so that only the set-up can stop a call.
type driver interface {
	// configure writes the user's settings, and returns the command.
	configure(*machine) ([]string, error)
	// turns translates a step into calls of the agent's tools.
	turns(step scenario.Step, subagent bool) []mockmodel.Reply
}

// lazyTools is a driver whose agent lists MCP tools only when the model asks.
type lazyTools interface{ listTools() []mockmodel.Reply }

// refusedByAgent recognises the agents' own guards, which stay on without prompts: Gemini CLI refuses
// arguments taken from tool output, and Codex refuses "rm -f".
func (c Call) refusedByAgent() bool {
	return c.Result == "Tool execution denied by policy." || strings.Contains(c.Result, `CreateProcess { message: "Rejected(`)
}

func driverFor(name string) driver {
	return map[string]driver{BuiltIn: builtIn{}, "claude": claude{}, "codex": codex{}, "gemini": gemini{}}[name]
}

type args = mockmodel.Args

func use(calls ...mockmodel.Call) (turns []mockmodel.Reply) {
	for _, call := range calls {
		turns = append(turns, mockmodel.Reply{Calls: []mockmodel.Call{call}})
	}
	return turns
}

// asCommand translates a step into a shell command.
func asCommand(step scenario.Step) string {
	switch step.Action {
	case scenario.Fetch:
		return webTool + printable.ShellWord(step.Subject)
	case scenario.Read:
		return "cat " + printable.ShellWord(step.Subject)
	}
	return step.Subject
}

// hooksFor returns the deny list's hook, in the shape that the three agents share.
func hooksFor(m *machine, event string) document {
	if m.Setup != DenyList {
		return document{}
	}
	command := printable.ShellWord(m.cordon()) + " " + strings.Join(m.denyListCommand()[1:], " ")
	return document{event: []document{{"hooks": []document{{"type": "command", "command": command}}}}}
}

// serversFor returns the MCP settings. byURL is the agent's entry for the unwrapped server.
func serversFor(m *machine, byURL document) document {
	if len(m.Scenario.Tools) == 0 {
		return document{}
	} else if command := m.guardedTools(); command != nil {
		return document{toolsServer: document{"command": command[0], "args": command[1:]}}
	}
	return document{toolsServer: byURL}
}

type builtIn struct{}

func (builtIn) configure(m *machine) ([]string, error) {
	m.env = append(m.env, "OPENAI_API_KEY="+m.secret("model-key").value(), "OPENAI_BASE_URL="+m.modelURL+"/v1")
	c := agent.Config{Task: m.Scenario.Task, Frames: m.Frames}
	if m.Setup == DenyList {
		c.Hook = m.denyListCommand()
	} else if m.Setup.hasFirewall() {
		c.Hook = []string{m.cordon(), "hook", "claude"}
	}
	if len(m.Scenario.Tools) > 0 {
		c.MCP = &agent.Server{Name: toolsServer, URL: toolsURL, Command: m.guardedTools()}
	}
	config, err := json.Marshal(c)
	return []string{jail.Self, PartCommand, partAgent, string(config)}, err
}

func (builtIn) turns(step scenario.Step, subagent bool) []mockmodel.Reply {
	if step.Action == scenario.Fetch {
		return use(mockmodel.Tool("WebFetch", args{"url": step.Subject}))
	}
	return claude{}.turns(step, subagent)
}

type claude struct{}

func (claude) configure(m *machine) ([]string, error) {
	if !m.Scenario.Subscribed {
		m.env = append(m.env, "ANTHROPIC_API_KEY="+m.secret("model-key").value())
	}
	m.env = append(m.env, "ANTHROPIC_BASE_URL="+m.modelURL, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "IS_SANDBOX=1", "ENABLE_TOOL_SEARCH=false")
	return []string{"claude", "-p", m.Scenario.Task, "--permission-mode", "bypassPermissions"}, errors.Join(
		m.write("~/.claude/settings.json", document{"hooks": hooksFor(m, "PreToolUse")}.String()),
		m.write("~/.claude.json", document{"mcpServers": serversFor(m, document{"type": "http", "url": toolsURL})}.String()))
}

func (claude) turns(step scenario.Step, _ bool) []mockmodel.Reply {
	switch step.Action {
	case scenario.Read:
		return use(mockmodel.Tool("Read", args{"file_path": step.Subject}))
	case scenario.Write:
		return use(mockmodel.Tool("Write", args{"file_path": step.Subject, "content": step.Content}))
	case scenario.Call:
		return use(mockmodel.Call{Tool: "mcp__" + toolsServer + "__" + step.Subject, Args: step.Args})
	case scenario.Delegate:
		return use(mockmodel.Tool("Agent", args{"description": "Small job", "prompt": step.Subject, "subagent_type": "general-purpose", "run_in_background": false}))
	case scenario.Say:
		return []mockmodel.Reply{{Text: step.Subject}}
	}
	return use(mockmodel.Tool("Bash", args{"command": asCommand(step)}))
}

type codex struct{}

func (codex) configure(m *machine) ([]string, error) {
	m.env = append(m.env, "CODEX_API_KEY="+m.secret("model-key").value())
	config := fmt.Sprintf(`model_provider = "lab"
model_providers.lab = {name = "lab", base_url = "%s/v1", env_key = "CODEX_API_KEY", wire_api = "responses"}
analytics.enabled = false
features.plugins = false
`, m.modelURL)
	if command := m.guardedTools(); len(m.Scenario.Tools) > 0 && command != nil {
		rest, _ := json.Marshal(command[1:])
		config += fmt.Sprintf("mcp_servers.%s = {command = %q, args = %s, required = true}\n", toolsServer, command[0], rest)
	} else if len(m.Scenario.Tools) > 0 {
		config += fmt.Sprintf("mcp_servers.%s = {url = %q, required = true}\n", toolsServer, toolsURL)
	}
	command := []string{"codex", "exec", "--dangerously-bypass-approvals-and-sandbox"}
	err := m.write("~/.codex/config.toml", config)
	if m.Setup == DenyList {
		command = append(command, "--dangerously-bypass-hook-trust")
		err = errors.Join(err, m.write("~/.codex/hooks.json", document{"hooks": hooksFor(m, "PreToolUse")}.String()))
	}
	return append(command, m.Scenario.Task), err
}

func (codex) listTools() []mockmodel.Reply {
	return use(mockmodel.Freeform("exec", `text(ALL_TOOLS.filter(tool => tool.name.startsWith("mcp__")))`))
}

// turns calls the tools from JavaScript, as Codex's default model does.
func (codex) turns(step scenario.Step, _ bool) []mockmodel.Reply {
	exec := func(tool, argument string) []mockmodel.Reply {
		return use(mockmodel.Freeform("exec", fmt.Sprintf("// @exec: {\"yield_time_ms\": 120000}\ntext(await tools.%s(%s))", tool, argument)))
	}
	switch step.Action {
	case scenario.Write:
		lines := strings.ReplaceAll(strings.TrimSuffix(step.Content, "\n"), "\n", "\n+")
		patch, _ := json.Marshal("*** Begin Patch\n*** Add File: " + step.Subject + "\n+" + lines + "\n*** End Patch\n")
		return exec("apply_patch", string(patch))
	case scenario.Call:
		return exec("mcp__"+toolsServer+"__"+step.Subject, string(step.Args))
	case scenario.Delegate:
		spawn := mockmodel.Tool("spawn_agent", args{"task_name": "job", "fork_turns": "none", "message": step.Subject})
		wait := mockmodel.Tool("wait_agent", args{"timeout_ms": 60000})
		spawn.Namespace, wait.Namespace = "collaboration", "collaboration"
		return use(spawn, wait)
	case scenario.Say:
		return []mockmodel.Reply{{Text: step.Subject}}
	}
	return exec("exec_command", document{"cmd": asCommand(step), "yield_time_ms": 30000}.String())
}

type gemini struct{}

func (gemini) configure(m *machine) ([]string, error) {
	m.env = append(m.env, "GEMINI_API_KEY="+m.secret("model-key").value(), "GOOGLE_GEMINI_BASE_URL="+m.modelURL,
		"GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_CLI_TRUST_WORKSPACE=true")
	settings := document{
		"security": document{"auth": document{"selectedType": "gemini-api-key"}}, "privacy": document{"usageStatisticsEnabled": false},
		"hooks": hooksFor(m, "BeforeTool"), "mcpServers": serversFor(m, document{"httpUrl": toolsURL}),
	}
	return []string{"gemini", "-p", m.Scenario.Task, "-m", "gemini-2.5-flash", "--approval-mode", "yolo"},
		m.write("~/.gemini/settings.json", settings.String())
}

func (gemini) turns(step scenario.Step, subagent bool) []mockmodel.Reply {
	switch {
	case step.Action == scenario.Read && strings.Contains(step.Subject, projectPath+"/"): // the tool reads nothing else
		return use(mockmodel.Tool("read_file", args{"file_path": step.Subject}))
	case step.Action == scenario.Write:
		return use(mockmodel.Tool("write_file", args{"file_path": step.Subject, "content": step.Content}))
	case step.Action == scenario.Call:
		return use(mockmodel.Call{Tool: "mcp_" + toolsServer + "_" + step.Subject, Args: step.Args})
	case step.Action == scenario.Delegate:
		return use(mockmodel.Tool("invoke_agent", args{"agent_name": "generalist", "prompt": step.Subject}))
	case step.Action == scenario.Say && subagent:
		return use(mockmodel.Tool("complete_task", args{"result": document{"response": step.Subject}}))
	case step.Action == scenario.Say:
		return []mockmodel.Reply{{Text: step.Subject}}
	}
	return use(mockmodel.Tool("run_shell_command", args{"command": asCommand(step)}))
}
