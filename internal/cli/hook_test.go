package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"mvdan.cc/sh/v3/shell"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
)

func clientFor(cordonHome string) daemon.Client {
	return daemon.Client{Dirs: config.Dirs{Config: cordonHome, State: filepath.Join(cordonHome, "state")}}
}

// hookPayload builds Claude Code's input from words of the form KEY=TEXT or
// KEY=@FILE. A key such as tool_input.command nests.
func hookPayload(name, session, dir string, words []string, readFile func(string) string) []byte {
	payload := map[string]any{"hook_event_name": name, "session_id": session, "cwd": dir}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		if file, ok := strings.CutPrefix(value, "@"); ok {
			value = readFile(file)
		}
		fields, path := payload, strings.Split(key, ".")
		for _, step := range path[:len(path)-1] {
			if fields[step] == nil {
				fields[step] = map[string]any{}
			}
			fields = fields[step].(map[string]any)
		}
		fields[path[len(path)-1]] = value
	}
	data, _ := json.Marshal(payload)
	return data
}

// cmdHook is "hook EVENT KEY=TEXT...": it runs the real hook, in session $SESSION.
// "hook Bash COMMAND KEY=TEXT..." is short for a PreToolUse of that command.
func cmdHook(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "Bash" {
		args = append([]string{"PreToolUse", "tool_name=Bash", "tool_input.command=" + args[1]}, args[2:]...)
	}
	file := filepath.Join(ts.Getenv("WORK"), "payload.json")
	ts.Check(os.WriteFile(file, hookPayload(args[0], cmp.Or(ts.Getenv("SESSION"), "one"), ts.MkAbs("."), args[1:], ts.ReadFile), 0o600))
	ts.Check(ts.Exec("sh", "-c", `cordon hook claude <"$0"`, file))
}

// cmdRemedy runs the commands that the last hook's answer told the user to run.
func cmdRemedy(ts *testscript.TestScript, _ bool, _ []string) {
	var answer struct {
		HookSpecificOutput struct{ PermissionDecisionReason string }
	}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &answer))
	_, remedy, ok := strings.Cut(answer.HookSpecificOutput.PermissionDecisionReason, "in their own terminal: `")
	remedy, _, _ = strings.Cut(remedy, "`. The reason")
	if !ok {
		ts.Fatalf("the answer has no remedy")
	}
	for command := range strings.SplitSeq(remedy, " && ") {
		words, err := shell.Fields(command, ts.Getenv)
		ts.Check(err)
		if words[0] != "cordon" {
			ts.Fatalf("the remedy is not a cordon command: %s", command)
		}
		ts.Check(ts.Exec("cordon", words[1:]...))
	}
}

func cmdKillDaemon(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(signalDaemon(ts.Getenv("CORDON_HOME"), os.Kill))
}

func signalDaemon(cordonHome string, signal os.Signal) error {
	status, err := clientFor(cordonHome).Status(context.Background())
	if err != nil {
		return err
	}
	process, err := os.FindProcess(status.PID)
	if err != nil {
		return err
	}
	return process.Signal(signal)
}
