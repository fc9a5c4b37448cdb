//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

// capped limits each later run of the program to so much memory, and to 10 seconds of
// a processor, which a busy machine does not use up. Past either, it dies.
func (m *machine) capped(mib int) {
	if runtime.GOOS != "linux" {
		m.Skip("only Linux counts mapped memory against the limit on data")
	}
	m.limit(fmt.Sprintf("export GOMAXPROCS=2 && ulimit -d %d && ulimit -t 10", (mib+16)<<10)) // 16 for the program's own data
}

// attempt runs the program in the workspace, and returns its exit status and all that it printed.
func (m *machine) attempt(stdin io.Reader, args ...string) (int, string) {
	ctx, cancel := context.WithTimeout(m.Context(), 2*time.Minute)
	defer cancel()
	cmd := m.command(ctx, args...)
	cmd.Dir, cmd.Stdin = m.workspace, stdin
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

type endless byte

func (e endless) Read(b []byte) (int, error) {
	return copy(b, bytes.Repeat([]byte{byte(e)}, len(b))), nil
}

// unending is a text that starts so, and never ends.
func unending(start string) io.Reader { return io.MultiReader(strings.NewReader(start), endless('a')) }

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// padded fills a YAML file up to size with a comment.
func padded(text string, size int) string { return text + strings.Repeat("#", size-len(text)) }

func zipBomb(mib int) string {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	io.CopyN(w, endless('a'), 1<<20)
	w.Close()
	return strings.Repeat(member.String(), mib)
}

func hookCall(input string) string {
	return `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/w","tool_name":"Note","tool_input":{"text":` + input + `}}`
}

func testLimitsOnFiles(m *machine) {
	const (
		policy    = "check --command ls --policy in"
		test      = "tests: [{command: ls, expect: allow}]\n"
		longLine  = "the line is too long: the limit is 268435456 bytes"
		longText  = "longer than the limit of 268435456 bytes"
		small, ok = 128, ""
	)
	deepTest := func(depth int) string {
		return "tests: [{tool: Note, expect: allow, args: {a: " + nested(depth) + "}}]"
	}
	trace := func(depth int) string {
		return `{"id":"a","events":[{"kind":"tool_call","tool":"Note","args":{"a":` + nested(depth) + `}}]}`
	}
	laughs := "tests:\n- {tool: Note, expect: allow, args: {a0: &a0 x"
	for i := range 40 {
		laughs += fmt.Sprintf(", a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
	}
	bomb := zipBomb(300)
	m.must(os.MkdirAll(m.cordonHome, 0o700))
	m.must(os.WriteFile(filepath.Join(m.workspace, "in.yaml"), nil, 0o600))
	for _, c := range []struct {
		command, file, content string
		stdin                  io.Reader
		mib                    int
		want                   string // in the refusal; a control has none
	}{
		{policy, "in", padded("", 16<<20), nil, 256, ok},
		{policy, "in", padded("", 16<<20+1), nil, small, "--policy: larger than 16 MiB"},
		{"replay --policy /dev/stdin", "", "", unending(""), small, "--policy: larger than 16 MiB"},
		{policy, "in", "allow_hosts: [" + strings.Repeat("a,", 8e6) + "]", nil, 192, "in:1: the file has too many values"},
		{policy, "in", "allow_hosts: " + nested(1e6), nil, small, "in:1: not valid YAML: exceeded max depth"},
		{"policy", "cordon.yaml", padded("", 16<<20+1), nil, small, "cordon.yaml: larger than 16 MiB"},
		{"policy", "allowed.yaml", padded("", 16<<20+1), nil, small, "allowed.yaml: larger than 16 MiB"},
		{"policy", ".cordon.yaml", padded("", 256<<10), nil, small, ok},
		{"policy", ".cordon.yaml", padded("", 256<<10+1), nil, small, ".cordon.yaml: larger than 256 KiB"},
		{"policy test in.test.yaml", "in.test.yaml", padded(test, 4<<20), nil, small, ok},
		{"policy test in.test.yaml", "in.test.yaml", padded(test, 4<<20+1), nil, small, "larger than 4 MiB"},
		{"policy test in.test.yaml", "in.test.yaml", deepTest(99), nil, small, ok},
		{"policy test in.test.yaml", "in.test.yaml", deepTest(101), nil, small, "nested more than 100 deep"},
		{"policy test in.test.yaml", "in.test.yaml", laughs + "}}", nil, 256, "too many values"},

		{"check in", "in", trace(9_990), nil, small, ok},
		{"check in", "in", trace(1e6), nil, small, "max depth"},
		{"facts --scope a.example in", "in", trace(1e6), nil, small, "max depth"},
		{"check in", "in", bomb, nil, 448, longLine},
		{"bench in", "in", bomb, nil, 448, longLine},
		{"facts --scope a.example in", "in", bomb, nil, 448, longLine},
		{"scan --lines in", "in", bomb, nil, 448, longLine},
		{"scan in", "in", bomb, nil, 768, longText},
		{"scan -", "", "", unending(""), 768, longText},
		{"prompt fence --source a", "", "", unending(""), 320, "standard input: larger than 64 MiB"},
		{"issue gate --event -", "", "", unending(`{"a":"`), 192, "larger than 25 MiB"},

		{"hook claude", "", "", strings.NewReader(hookCall(nested(9_990))), 256, ok},
		{"hook claude", "", "", strings.NewReader(hookCall(nested(1e6))), small, "max depth"},
		{"hook claude", "", "", unending(`{"a":"`), 448, "the event is larger than 64 MiB"},
	} {
		path := filepath.Join(m.workspace, c.file)
		if c.file == "cordon.yaml" || c.file == "allowed.yaml" {
			path = filepath.Join(m.cordonHome, c.file)
		}
		if c.file != "" {
			m.must(os.WriteFile(path, []byte(c.content), 0o600))
		}
		m.capped(c.mib)
		status, out := m.attempt(c.stdin, strings.Fields(c.command)...)
		passed := status == 0 && !strings.Contains(out, "could not decide")
		refused := status == 2 && strings.Contains(out, c.want) && !strings.Contains(out, "goroutine ")
		if c.want == ok && !passed || c.want != ok && !refused {
			m.Errorf("%s with %.30q: want %q, got status %d: %.300s", c.command, c.content, c.want, status, out)
		}
		if c.file != "" {
			m.must(os.Remove(path))
		}
	}

	m.capped(small)
	if _, out := m.attempt(unending(""), "scan", "-"); !strings.Contains(out, "goroutine ") {
		m.Errorf("the cap proves nothing: a run that needs more memory says %.300s", out)
	}
}

// testLimitsOnServers ends with what each server must still answer.
func testLimitsOnServers(m *machine) {
	m.capped(512)
	m.passes("starts the daemon")
	daemon := m.pid()
	for want, request := range map[string]io.Reader{
		"larger than 64 MiB": unending(`{"session":"`),
		"max depth":          strings.NewReader(`{"events":[{"args":` + nested(1e6)),
	} {
		conn, err := net.Dial("unix", filepath.Join(m.cordonHome, "state", "daemon.sock"))
		m.must(err)
		go io.Copy(conn, io.MultiReader(strings.NewReader(`{"protocol":1,"op":"inspect"}`), request))
		if answer, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(answer, want) || len(answer) > 200 {
			m.Errorf("the daemon: want %q, got %.300s", want, answer)
		}
		conn.Close()
	}
	if m.passes("afterwards"); m.pid() != daemon {
		m.Error("the daemon died")
	}

	const nowhere = "http://127.0.0.1:0" // no request here is for the gateway
	server := m.listening("serve", "--listen", "127.0.0.1:0", "--anthropic-url", nowhere, "--openai-url", nowhere, "--gemini-url", nowhere)
	console := m.listening("console")
	call := func(depth int) io.Reader {
		return strings.NewReader(`{"session":"s","event":{"kind":"tool_call","tool":"Note","args":{"a":` + nested(depth) + `}}}`)
	}
	for _, c := range []struct {
		at     address
		path   string
		body   io.Reader
		status int
		want   string
	}{
		{server, "/api/v1/inspect", unending(`{"session":"`), 413, "larger than 64 MiB"},
		{server, "/api/v1/inspect", call(1e5), 400, "nested more than 10,000 deep"},
		{server, "/api/v1/inspect", call(9_990), 200, `"allow"`},
		{console, "/console/api/answer", unending(`{"id":"`), 400, "at most 64 KiB"},
		{console, "/console/api/answer", strings.NewReader(`{"id":"none","answer":"once"}`), 404, "not found"},
	} {
		if status, answer := m.post(c.at, c.path, c.body); status != c.status || !strings.Contains(answer, c.want) {
			m.Errorf("%s: want %d and %q, got %d %.300s", c.path, c.status, c.want, status, answer)
		}
	}
}

type address struct{ host, token string }

// listening starts a server, and returns what it says of where it listens.
func (m *machine) listening(args ...string) address {
	said, says, err := os.Pipe()
	m.must(err)
	cmd := m.command(m.Context(), args...)
	cmd.Stdout, cmd.Stderr = says, says
	m.must(cmd.Start())
	says.Close()
	m.Cleanup(func() {
		cmd.Wait()
		said.Close()
	})
	link := regexp.MustCompile(`http://([0-9.:]+)(?:/console/#token=(\w+))?`)
	for lines := bufio.NewScanner(said); lines.Scan(); {
		if found := link.FindStringSubmatch(lines.Text()); found != nil {
			return address{found[1], found[2]}
		}
	}
	m.Fatalf("cordon %s ended", args)
	return address{}
}

// post reads the answer while it still sends, which an http.Client may give up on.
func (m *machine) post(at address, path string, body io.Reader) (status int, answer string) {
	conn, err := net.Dial("tcp", at.host)
	m.must(err)
	defer conn.Close()
	req, err := http.NewRequest(http.MethodPost, "http://"+at.host+path, body)
	m.must(err)
	req.Header.Set("Authorization", "Bearer "+at.token)
	go req.Write(conn)
	response, err := http.ReadResponse(bufio.NewReader(conn), req)
	m.must(err)
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}
