package agentprofile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
)

func TestRecognise(t *testing.T) {
	for command, want := range map[string]string{
		"claude -p x": "claude 1", "/opt/bin/codex exec": "codex 1", "npx -y @google/gemini-cli@0.72.0 -p x": "gemini 3",
		"npx -p @openai/codex codex": "codex 4", "pnpm dlx @anthropic-ai/claude-code": "claude 3", "npm exec -- codex": "codex 4",
		"npm exec @openai/codex -- exec": "codex 4", "npx eslint claude": " 1", "npm install codex": " 1", "echo claude": " 1", "npx": " 1",
		"bunx opencode-ai@latest run": "opencode 2", "uvx --from aider-chat aider": "aider 4", "pipx run aider-chat==0.86.2": "aider 3",
	} {
		p, n := Shipped().Recognise(strings.Fields(command))
		if p == nil {
			p = &Profile{}
		}
		if got := fmt.Sprint(p.Name, " ", n); got != want {
			t.Errorf("%s: got %s, want %s", command, got, want)
		}
	}
}

func TestShippedContractsAreValid(t *testing.T) {
	for _, p := range Shipped() {
		if _, err := policy.Default().Extend(p.Name, []byte(p.Policy())); err != nil {
			t.Error(err)
		}
	}
}

func load(t *testing.T, name, content string) (Set, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(dir)
}

func TestFaultsAreNamed(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"a.yaml", "\nmodles: {}", `a.yaml:2: unknown key "modles"; the nearest valid key is "models"`},
		{"a.yml", "", "name it a.yaml"},
		{"a.yaml", "folders: {../x: {}}", "plain relative path"},
		{"a.yaml", "folders: {.a: {copy: [/etc]}}", "plain relative path"},
		{"a.yaml", "folders: {.: {keep: []}}", "whole private home"},
		{"a.yaml", "models: {m: {keys: K}}", "needs url"},
		{"a.yaml", "models: {m: {url: 'https://me:pw@m.example'}}", "no login"},
		{"a.yaml", "env: {A=B: c}", "not the name of a variable"},
		{"a.yaml", "tools: {t: {as: shell}}", "needs command"},
		{"a.yaml", "tools: {t: {as: edit, path: p, old: edits.*.old}}", "write only keys"},
		{"a.yaml", "tools: {t: {as: shel}}", `"shell"`},
		{"a.yaml", "tools: {t: {as: read, path: p, content: c}}", `unknown key "content"`},
		{"a.yaml", "tools: {t: {targets: [to]}}", "needs an effect"},
		{"a.yaml", "firewall: hooks", "need an adapter"},
		{"a.yaml", "commands: [claude]", "cannot be replaced"},
		{"codex.yaml", "commands: [other]", "cannot be replaced"},
	} {
		if _, err := load(t, c.name, c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.content, err, c.want)
		}
	}
}

func TestUsersProfileReplacesAShippedOne(t *testing.T) {
	all, err := load(t, "pi.yaml", "args: [--mine]")
	if err != nil || len(all) != len(Shipped()) || len(all.Named("pi").Args) != 1 {
		t.Errorf("got %d profiles, and %v", len(all), err)
	}
}

func TestTranslate(t *testing.T) {
	for _, c := range []struct{ agent, tool, args, want string }{
		{"opencode", "bash", `{"command":"ls","workdir":"a"}`, `shell {"command":"ls","workdir":"a"}`},
		{"opencode", "Read", `{"filePath":"real","file_path":"decoy","n":1e999}`, `read_file {"file_path":"real"}`},
		{"opencode", "read", `"{\"filePath\":\"a\"}"`, `read_file {"file_path":"a"}`},
		{"opencode", "apply_patch", `"*** Begin Patch"`, `apply_patch "*** Begin Patch"`},
		{"opencode", "bash", `{"cmd":"ls"}`, `bash {"cmd":"ls"}`},
		{"opencode", "grep", `{"pattern":"a"}`, `grep {}`},
		{"opencode", "mail_send", `{"to":"a"}`, `mail_send {"to":"a"}`},
		{"copilot", "grep", `{"paths":["a","b"]}`, `read_many_files {"paths":["a","b"]}`},
		{"pi", "edit", `{"path":"a","edits":[{"newText":"b"},{"newText":"c"}]}`, `edit {"file_path":"a","new_string":"b\nc"}`},
		{"pi", "edit", `{"path":"a","edits":"[{\"newText\":\"b\"}]"}`, `edit {"file_path":"a","new_string":"b"}`},
		{"qwen", "tool_call", `{"name":"monitor","arguments":{"command":"ls"}}`, `shell {"command":"ls"}`},
	} {
		e := Shipped().Named(c.agent).Translate(event.Event{Kind: event.ToolCall, Tool: c.tool, Args: []byte(c.args)})
		if got := e.Tool + " " + string(e.Args); got != c.want {
			t.Errorf("%s %s %s: got %s, want %s", c.agent, c.tool, c.args, got, c.want)
		}
	}
}
