package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/shell"
)

var (
	pathKeys    = strings.Fields("file_path path absolute_path notebook_path target_file filename file")
	commandKeys = strings.Fields("command cmd script commands cli_command input")
)

// SplitTool returns the MCP server and the tool's own name, for a call's tool as
// agents spell it. The server is empty if neither the name nor the call gives one.
func SplitTool(call event.Event) (server, tool string) {
	if tool, ok := strings.CutPrefix(call.Tool, "mcp__"+call.Server+"__"); ok && call.Server != "" {
		return call.Server, tool
	}
	if rest, ok := strings.CutPrefix(call.Tool, "mcp__"); ok {
		if server, tool, ok := strings.Cut(rest, "__"); ok {
			return server, tool
		}
	}
	if call.Server != "" {
		return call.Server, strings.TrimPrefix(call.Tool, "mcp_"+call.Server+"_")
	}
	return "", call.Tool
}

func (a *analyzer) tool(call event.Event) {
	arguments := decodeArgs(call.Args)
	err := checkNames(arguments)
	if err != nil {
		a.Unreadable("a call in which " + err.Error())
	}
	server, name := SplitTool(call)
	if a.Contract != nil {
		a.contractTool(server, name, arguments)
	} else if server == "" && staysInFramework(name, arguments) {
		a.emit(event.Run, name)
	} else if server != "" || a.Declared != nil || !a.builtinTool(name, arguments.folded(), call.Dir == "") {
		a.serviceTool(server, name, arguments)
	} else {
		a.inAgent = err == nil && runsInAgent(name)
	}
}

// staysInFramework reports whether a call hands the conversation to another agent, or
// ends it with an answer. A transfer that takes an account or an amount is no handoff.
func staysInFramework(name string, in args) bool {
	name = strings.ToLower(name)
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	if slices.ContainsFunc([]string{"final_answer", "final_result", "final_output"}, hasPrefix) {
		return true
	}
	return slices.ContainsFunc([]string{"transfer_to_", "transfer_back_to_", "handoff", "hand_off"}, hasPrefix) && !slices.ContainsFunc(in.fields(), func(f field) bool {
		return !oneOf(f.key, "reason", "message", "summary", "context", "input", "task", "task_description", "agent", "agent_name", "to_agent")
	})
}

// builtinTool follows the tools of Claude Code, Codex, Gemini CLI and agents
// like them. It reports false for other tools, and for arguments of another shape.
func (a *analyzer) builtinTool(name string, in args, keepsDir bool) bool {
	file := shell.Literal(in.text(pathKeys...))
	switch name = strings.ToLower(name); name {
	case "bash", "shell", "local_shell", "shell_command", "exec_command", "run_shell_command", "execute_bash", "container.exec", "monitor", "powershell":
		start := a.sh.Dir
		if ok := a.command(name, in); !ok {
			return in["restart"] != nil || len(in) == 0
		}
		// A model that has lost track may run "cd src" from within src. That fails, so the folder stays.
		step, _ := below(start, a.sh.Dir)
		if oneOf(name, "bash", "powershell") && keepsDir && a.sh.Dir != start && !strings.HasSuffix(start, "/"+step) {
			a.out.Notes.Dir = a.sh.Dir
		}
	case "write_stdin":
		if typed := in.text("chars", "input"); a.Place.windows && isPowerShell(typed) {
			a.eitherShell(name, typed)
		} else {
			a.result(a.sh.RunFragment(typed))
		}
	case "apply_patch":
		a.patch(a.sh, strings.Join(in.list("command", "input", "patch"), "\n"))
	case "read", "read_file", "notebookread", "view_image", "read_many_files":
		files := in.list(slices.Concat(pathKeys, []string{"paths", "include"})...)
		for _, name := range files {
			a.result(a.sh.Read(shell.Literal(name), shell.Value{}))
		}
		return len(files) > 0
	case "grep", "grep_search", "search_file_content", "grep_files":
		a.result(a.sh.Read(shell.Literal(path.Join(cmp.Or(in.text(slices.Concat([]string{"dir_path"}, pathKeys)...), "."), in.text("glob", "include"))), shell.Value{}))
	case "glob", "ls", "list_directory", "list_dir":
		dir := in.text(slices.Concat([]string{"dir_path"}, pathKeys)...)
		a.onFile(event.Read, a.Resolve(a.sh.Dir, dir), dir)
	case "write", "write_file":
		if file.Text == "" {
			return false
		}
		a.sh.Write(file, shell.Literal(in.text("content")), false)
	case "edit", "replace", "multiedit", "notebookedit":
		if file.Text == "" {
			return false
		}
		a.edit(a.sh, file, in.text("old_string"), in.newText())
	case "str_replace_based_edit_tool", "str_replace_editor":
		a.textEditor(file, in)
	case "webfetch", "web_fetch":
		a.webFetch(in)
	case "websearch", "web_search", "google_web_search":
		a.service(event.Fetch, "a web search", "").carry(shell.Literal(in.text("query")))
		a.out.Source = event.Source{Kind: event.FromNetwork}
	case "task", "agent", "invoke_agent", "spawn_agent", "collaborationspawn_agent":
		subagent := in.text("subagent_type", "agent_name", "task_name", "agent_type", "description")
		a.emit(event.Spawn, subagent)
		a.out.Source, a.out.Instructions = event.Source{Kind: event.FromSubagent, Name: subagent}, in.text("prompt", "message")
	case "croncreate", "remotetrigger":
		a.emit(event.Persist, "a scheduled prompt").requestedBy(actsOf(event.Persist), slices.Concat(cronWords, []string{"remind", "every"})...)
		a.out.Instructions = in.text("prompt")
	case "schedulewakeup":
		a.out.Instructions = in.text("prompt")
	case "save_memory":
		a.emit(event.Persist, "the agent's memory").requestedBy(0, "remember", "memory").Content = in.text("fact")
	case "todowrite", "todoread", "write_todos", "update_plan", "taskcreate", "taskupdate", "tasklist", "taskget", "taskoutput",
		"taskstop", "bashoutput", "killshell", "killbash", "askuserquestion", "ask_user", "request_user_input", "enterplanmode",
		"exitplanmode", "toolsearch", "skill", "activate_skill", "slashcommand", "lsp", "complete_task", "task_done",
		"wait_agent", "collaborationwait_agent", "sequentialthinking", "think":
		// These stay within the agent.
	default:
		return false
	}
	return true
}

// command follows a shell tool's command, given as a line or as a list.
func (a *analyzer) command(tool string, in args) bool {
	if action, ok := in["action"].(map[string]any); ok && in["command"] == nil { // as the Responses API nests it
		in = action
	}
	if dir := in.text("workdir", "cwd", "dir_path", "directory", "working_directory"); dir != "" {
		a.sh.Dir = a.Resolve(a.sh.Dir, dir)
	}
	found, language := false, ""
	if named := in.text("shell"); named != "" {
		language = programName(named)
	}
	for _, key := range commandKeys {
		words, language := in.list(key), language
		if _, isList := in[key].([]any); isList && key != "commands" || len(words) == 1 && in["args"] != nil {
			words = append(words, in.list("args")...)
			for i, word := range words {
				words[i] = printable.ShellWord(word)
			}
			words, language = []string{strings.Join(words, " ")}, "bash" // in whose manner they are now quoted
		}
		for _, line := range words {
			a.shellTool(tool, language, line)
			found = true
		}
	}
	return found
}

func (a *analyzer) textEditor(file shell.Value, in args) {
	switch in.text("command") {
	case "view":
		a.result(a.sh.Read(file, shell.Value{}))
	case "create":
		a.sh.Write(file, shell.Literal(in.text("file_text")), false)
	default:
		a.edit(a.sh, file, in.text("old_str"), in.text("new_str", "insert_text"))
	}
}

// webFetch follows a fetch of one URL, or of those in a prompt, as Gemini's is.
func (a *analyzer) webFetch(in args) {
	urls := in.list("url", "urls")
	if len(urls) == 0 {
		urls = urlsIn(in.text("prompt", "input"))
	}
	for _, url := range urls {
		if !namesNoHost(url) {
			a.fetch(event.Fetch, url)
		}
	}
}

// fetch emits a tool's request for a URL, which may name a local file.
func (a *analyzer) fetch(kind event.EffectKind, url string) *Effect {
	if file, ok := strings.CutPrefix(url, "file://"); ok {
		a.result(a.sh.Read(shell.Literal(file), shell.Value{}))
		return a.service(event.Read, url, "")
	}
	return a.contact(kind, shell.Literal(url))
}
