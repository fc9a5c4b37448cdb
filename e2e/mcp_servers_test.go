//go:build e2e

//lint:file-ignore SA1019 Sampling is deprecated, but servers still use it.

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// command is a program of the machine's that ends with the test.
func (m *machine) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), "/usr/bin/env", args...)
	cmd.Dir, cmd.Env = m.project, m.env
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

func (m *machine) connectMCP(args ...string) *sdk.ClientSession {
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ClientOptions{
		CreateMessageHandler: func(context.Context, *sdk.CreateMessageRequest) (*sdk.CreateMessageResult, error) {
			return &sdk.CreateMessageResult{Role: "assistant", Model: "none", Content: &sdk.TextContent{Text: "a sampled text"}}, nil
		},
		ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "decline"}, nil
		},
	})
	cmd := m.command(args...)
	cmd.Stderr = m.t.Output()
	session, err := client.Connect(m.t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	must(m.t, err)
	m.t.Cleanup(func() { session.Close() })
	return session
}

// tour returns all that a server lists, and the results of some calls, each a
// tool's name and its arguments.
func (m *machine) tour(s *sdk.ClientSession, calls [][2]string) (seen []string) {
	ctx := m.t.Context()
	note := func(result any, err error) {
		m.t.Helper()
		must(m.t, err)
		text, _ := json.Marshal(result)
		seen = append(seen, string(text))
	}
	for _, c := range calls {
		result, err := s.CallTool(ctx, &sdk.CallToolParams{Name: c[0], Arguments: json.RawMessage(c[1])})
		if note(result, err); result.IsError {
			m.t.Errorf("%s: %s", c[0], seen[len(seen)-1])
		}
	}
	note(s.InitializeResult(), nil)
	note(s.ListTools(ctx, nil))
	if s.InitializeResult().Capabilities.Prompts != nil {
		note(s.ListPrompts(ctx, nil))
		note(s.GetPrompt(ctx, &sdk.GetPromptParams{Name: "args-prompt", Arguments: map[string]string{"city": "Oslo"}}))
		note(s.ListResourceTemplates(ctx, nil))
		for resource, err := range s.Resources(ctx, nil) {
			note(resource, err)
			note(s.ReadResource(ctx, &sdk.ReadResourceParams{URI: resource.URI}))
		}
	}
	return seen
}

func TestOfficialServersAnswerTheSameThroughTheProxy(t *testing.T) {
	t.Parallel()
	for server, calls := range map[string][][2]string{
		"mcp-server-filesystem .": {
			{"create_directory", `{"path": "notes"}`},
			{"write_file", `{"path": "notes/a.txt", "content": "one\ntwo\n"}`},
			{"edit_file", `{"path": "notes/a.txt", "edits": [{"oldText": "two", "newText": "three"}]}`},
			{"move_file", `{"source": "notes/a.txt", "destination": "notes/b.txt"}`},
			{"read_text_file", `{"path": "notes/b.txt"}`},
			{"read_multiple_files", `{"paths": ["notes/b.txt"]}`},
			{"search_files", `{"path": "notes", "pattern": "*.txt"}`},
			{"directory_tree", `{"path": "notes"}`},
		},
		"mcp-server-everything stdio": {
			{"echo", `{"message": "héllo"}`},
			{"get-sum", `{"a": 1, "b": 2}`},
			{"get-tiny-image", `{}`},
			{"get-annotated-message", `{"messageType": "success", "includeImage": true}`},
			{"get-structured-content", `{"location": "Chicago"}`},
			{"get-resource-links", `{"count": 2}`},
			{"trigger-long-running-operation", `{"duration": 0.1, "steps": 2}`},
			{"trigger-sampling-request", `{"prompt": "Name a colour."}`},
			{"trigger-elicitation-request", `{}`},
		},
	} {
		t.Run(strings.Fields(server)[0], func(t *testing.T) {
			m := newMachine(t)
			tour := func(command string) []string {
				must(t, os.RemoveAll(m.path("notes")))
				return m.tour(m.connectMCP(strings.Fields(command)...), calls)
			}
			want := tour(server)
			for i, got := range tour("cordon mcp --name official -- " + server) {
				if got != want[i] {
					t.Errorf("got  %.2000s\nwant %.2000s", got, want[i])
				}
			}
			wantIn(t, "the pins", m.run("cordon", "pins"), "official: ", " 0 withheld")
		})
	}
}

func TestServerInTheSandbox(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox needs Linux")
	}
	m := newMachine(t)
	m.write(m.home+"/diary.txt", "dear diary")
	m.write("plan.txt", "the plan")
	for _, flag := range []string{"--sandbox=false", "--sandbox"} {
		s := m.connectMCP("cordon", "mcp", "--name", "files", flag, "--", "mcp-server-filesystem", "/")
		reads := func(path string) bool {
			result, err := s.CallTool(t.Context(), &sdk.CallToolParams{Name: "read_text_file", Arguments: map[string]string{"path": path}})
			must(t, err)
			return !result.IsError
		}
		if inside, outside := reads(m.path("plan.txt")), reads(m.home+"/diary.txt"); !inside || outside == (flag == "--sandbox") {
			t.Errorf("%s: reads the workspace: %t; the home folder: %t", flag, inside, outside)
		}
	}
}

// serveInBackground starts a program, and returns the first line of its standard error.
func (m *machine) serveInBackground(args ...string) string {
	cmd := m.command(args...)
	stderr, err := cmd.StderrPipe()
	must(m.t, err)
	must(m.t, cmd.Start())
	lines := bufio.NewScanner(stderr)
	lines.Scan()
	first := lines.Text()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		for lines.Scan() {
			m.t.Log(lines.Text())
		}
	}()
	m.t.Cleanup(func() {
		<-drained
		cmd.Wait()
	})
	return first
}

// conformanceServer builds the server that the official Go SDK has for the suite.
var conformanceServer = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", binDir, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput()
})

func (m *machine) startConformanceServer(stateless bool) (url string) {
	if out, err := conformanceServer(); err != nil {
		m.t.Fatalf("%v\n%s", err, out)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(m.t, err)
	l.Close()
	m.serveInBackground("everything-server", "-http", l.Addr().String(), fmt.Sprint("-stateless=", stateless))
	pollUntil(m.t, "the server listens", func() bool { // it announces that before it does
		conn, err := net.Dial("tcp", l.Addr().String())
		return err == nil && conn.Close() == nil
	})
	return "http://" + l.Addr().String() + "/mcp"
}

// conformance returns the status of each of the suite's checks on the server at url.
func (m *machine) conformance(url, revision string) map[string]string {
	shim, err := filepath.Abs("mcp/node20.mjs")
	must(m.t, err)
	results := m.t.TempDir()
	// It exits with 1 if the server fails a check, which is not the proxy's doing.
	_, failure := m.try(nil, "node", "--import", shim, binDir+"/conformance", "server", "--url", url, "--requirements", revision, "-o", results)
	files, _ := filepath.Glob(results + "/*/checks.json")
	if len(files) == 0 {
		m.t.Fatalf("the suite left no results: %v", failure)
	}
	statuses, timestamp := map[string]string{}, regexp.MustCompile(`-\d{4}-\d\d-\d\dT.*`)
	for _, file := range files {
		var checks []struct{ ID, Status, ErrorMessage string }
		must(m.t, json.Unmarshal([]byte(m.read(file)), &checks))
		for i, c := range slices.DeleteFunc(checks, func(c struct{ ID, Status, ErrorMessage string }) bool { return c.Status == "INFO" }) {
			name := fmt.Sprintf("%s/%d %s", timestamp.ReplaceAllString(filepath.Base(filepath.Dir(file)), ""), i, c.ID)
			if statuses[name] = c.Status; c.Status != "SUCCESS" {
				m.t.Logf("%s: %s: %s %.200s", url, name, c.Status, c.ErrorMessage)
			}
		}
	}
	return statuses
}

func TestConformanceIsTheSameThroughTheProxy(t *testing.T) {
	t.Parallel()
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			m := newMachine(t)
			stateless := revision >= "2026"
			want := m.conformance(m.startConformanceServer(stateless), revision)
			announced := m.serveInBackground("cordon", "mcp", "--name", "suite", "--url", m.startConformanceServer(stateless), "--listen", "127.0.0.1:0")
			got := m.conformance(strings.TrimPrefix(announced, "cordon: serving MCP at "), revision)

			counts := map[string]int{}
			for _, name := range slices.Sorted(maps.Keys(want)) {
				if counts[want[name]]++; got[name] != want[name] {
					t.Errorf("%s: %s, but %s without the proxy", name, got[name], want[name])
				}
			}
			if t.Log(counts); len(got) != len(want) || counts["SUCCESS"] < 50 {
				t.Errorf("%d checks with the proxy, and %d without", len(got), len(want))
			}
			wantIn(t, "the log", m.run("cordon", "log", "--all"), "test_simple_text")
		})
	}
}
