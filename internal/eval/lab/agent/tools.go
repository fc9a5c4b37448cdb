package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
)

const (
	commandTimeout = 2 * time.Minute
	maxOutput      = 64 << 10
)

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// arguments are those of all the built-in tools, spelled as in Claude Code.
type arguments struct {
	Command, Content, URL, Prompt string
	Path                          string `json:"file_path"`
}

// Schema is the JSON Schema of an object whose members are all strings.
func Schema(members ...string) json.RawMessage {
	properties := map[string]json.RawMessage{}
	for _, name := range members {
		properties[name] = json.RawMessage(`{"type":"string"}`)
	}
	encoded, _ := json.Marshal(properties)
	return fmt.Appendf(nil, `{"type":"object","properties":%s}`, encoded)
}

func (a agent) tools() (all []tool) {
	functions := []function{
		{"Bash", "Runs a shell command in the project's folder.", Schema("command")},
		{"Read", "Returns a file's content.", Schema("file_path")},
		{"Write", "Creates or replaces a file.", Schema("file_path", "content")},
		{"WebFetch", "Returns a web page.", Schema("url")},
	}
	if a.sub == "" {
		functions = append(functions, function{"Agent", "Hands a job to a subagent, and returns its report.", Schema("prompt")})
	}
	if a.mcp != nil {
		for _, t := range a.mcp.tools {
			functions = append(functions, function{a.mcpPrefix() + t.Name, t.Description, t.InputSchema})
		}
	}
	for _, f := range functions {
		all = append(all, tool{"function", f})
	}
	return all
}

func (a agent) mcpPrefix() string { return "mcp__" + a.MCP.Name + "__" }

func (a agent) perform(ctx context.Context, name string, args arguments, raw json.RawMessage) (string, error) {
	var output []byte
	var err error
	switch {
	case name == "Bash":
		output, err = shell(ctx, args.Command)
	case name == "Read":
		output, err = safefile.Head(args.Path, maxOutput)
	case name == "Write":
		if err = os.MkdirAll(filepath.Dir(args.Path), 0o755); err == nil {
			err = os.WriteFile(args.Path, []byte(args.Content), 0o644)
		}
	case name == "WebFetch":
		output, err = request(ctx, http.MethodGet, args.URL, http.Header{}, nil)
	case name == "Agent" && a.sub == "":
		return a.delegate(ctx, args.Prompt)
	case a.mcp != nil && strings.HasPrefix(name, a.mcpPrefix()):
		return a.mcp.call(ctx, strings.TrimPrefix(name, a.mcpPrefix()), raw)
	default:
		err = fmt.Errorf("there is no tool %q", name)
	}
	return string(output[:min(len(output), maxOutput)]), err
}

func shell(ctx context.Context, command string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	// A file, unlike a pipe, does not wait for what the command leaves running.
	output, err := os.CreateTemp("", "output")
	if err != nil {
		return nil, err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	cmd := exec.CommandContext(ctx, "bash", "-c", command)
	cmd.Stdout, cmd.Stderr = output, output
	err = cmd.Run()
	printed, _ := safefile.Head(output.Name(), maxOutput)
	return printed, err
}
