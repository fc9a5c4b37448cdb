//go:build e2e && linux

package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/cordon/cordon/internal/contain/egress/login/logintest"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// customer is a machine whose agent has its default settings, and so uses its
// provider's own host, which it asks for more than it asks another server.
type customer struct {
	*subscriber
	// managed is the answer to Claude Code's request for its organisation's settings.
	managed string

	mu       sync.Mutex
	searches []string
}

func forKeyAndLogin(t *testing.T, a agent, test func(*testing.T, *customer)) {
	for _, credential := range []string{"key", "login"} {
		t.Run(a.name+"/"+credential, func(t *testing.T) {
			c := &customer{subscriber: &subscriber{machine: newMachine(t), Issuer: &logintest.Issuer{Agent: a.name}, agent: a}}
			if credential == "login" {
				c.write(c.home+"/"+c.Path(), strings.Replace(c.LogIn(24*time.Hour), `"max"`, `"enterprise"`, 1))
				c.write(c.home+"/.gemini/settings.json", `{"security": {"auth": {"selectedType": "oauth-personal"}}}`)
			} else {
				c.env = append(c.env, map[string]string{"claude": "ANTHROPIC", "codex": "CODEX", "gemini": "GEMINI"}[a.name]+"_API_KEY="+c.key)
			}
			c.useCompanyProxy(c.serve)
			test(t, c)
		})
	}
}

func (c *customer) serve(w http.ResponseWriter, r *http.Request) {
	keyed := slices.Contains([]string{r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}, c.key)
	switch {
	case !keyed && !c.Accepts(r):
		http.Error(w, "{}", http.StatusUnauthorized)
	case r.URL.Path == "/api/claude_code/settings":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"uuid": "u", "checksum": "c", "settings": %s}`, cmp.Or(c.managed, "{}"))
	case strings.HasSuffix(r.URL.Path, "/alpha/search"):
		body, _ := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.searches = append(c.searches, string(body))
		io.WriteString(w, `{"output": "The timeout is 30 seconds.", "encrypted_output": "e"}`)
	case keyed:
		c.model.ServeHTTP(w, r)
	default:
		c.subscriber.serve(w, r)
	}
}

// finish runs the agent in the sandbox, which must block nothing, and returns all that both printed.
func (c *customer) finish(call mockmodel.Call) string {
	c.t.Helper()
	const prompt, answer = "Find the timeout at https://docs.example/limits", "It is 30 seconds."
	c.script(script(prompt, mockmodel.Use(call), mockmodel.Say(answer)))
	out := c.run("sh", slices.Concat([]string{"-c", `cordon run -- "$@" 2>&1`, "sh", c.agent.name}, c.agent.args(prompt))...)
	if wantIn(c.t, "the output", out, answer); strings.Contains(out, "blocked") {
		c.t.Errorf("something was blocked:\n%s", out)
	}
	return out
}

func TestAnOrdinaryRunEndsWithNoBlock(t *testing.T) {
	t.Parallel()
	for _, a := range allAgents {
		forKeyAndLogin(t, a, func(t *testing.T, c *customer) {
			out := c.finish(a.shell("echo 30 > answer.txt"))

			wantIn(t, "answer.txt", c.read("answer.txt"), "30")
			if strings.Contains(out, "Reconnecting") || strings.Count(out, "Responses WebSocket") > 1 {
				t.Errorf("a WebSocket was tried again:\n%s", out)
			}
		})
	}
}

// In a terminal the agents ask their providers for more, and none of it is blocked. No key is pressed,
// so this also shows that no login, onboarding, trust or hook dialog comes first.
func TestAnOrdinarySessionHasNoBlock(t *testing.T) {
	t.Parallel()
	const prompt = "Say hello."
	for _, a := range allAgents {
		forKeyAndLogin(t, a, func(t *testing.T, c *customer) {
			c.script(script(prompt, mockmodel.Say("Greetings")))
			args := map[string][]string{"gemini": {"-m", "gemini-2.5-flash", "-i"}}[a.name]
			cmd := exec.Command(binDir+"/cordon", slices.Concat([]string{"run", "--", a.name}, args, []string{prompt})...)
			cmd.Dir, cmd.Env = c.project, append(c.env, "TERM=xterm-256color")
			terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
			must(t, err)
			defer terminal.Close()
			end := func() { syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
			defer time.AfterFunc(timeLimit, end).Stop()

			var shown []byte
			for buffer := make([]byte, 1<<16); err == nil && !bytes.Contains(shown, []byte("Greetings")); {
				var n int
				n, err = terminal.Read(buffer)
				shown = append(shown, buffer[:n]...)
			}
			go io.Copy(io.Discard, terminal)
			end()
			cmd.Wait()

			if blocks := c.run("cordon", "log", "--json"); err != nil || blocks != "" {
				t.Errorf("the log has:\n%s\nThe terminal showed %q", blocks, shown)
			}
			wantIn(t, "the log", c.run("cordon", "log", "--all", "--json"), "user_prompt")
		})
	}
}

func TestManagedSettingsApplyInTheSandbox(t *testing.T) {
	t.Parallel()
	forKeyAndLogin(t, claudeCode, func(t *testing.T, c *customer) {
		c.managed = `{"permissions": {"deny": ["Bash(touch:*)"]}, "forceRemoteSettingsRefresh": true}`
		if c.finish(bash("touch made")); c.exists("made") {
			t.Error("the organisation's rule did not hold")
		}
		c.managed = ""
		if c.finish(bash("touch made")); !c.exists("made") {
			t.Error("without the rule, the command did not run")
		}
	})
}

func TestCodexSearchesLiveOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	forKeyAndLogin(t, codexCLI, func(t *testing.T, c *customer) {
		open := mockmodel.Freeform("exec", `text(await tools.web__run({open: [{ref_id: "https://docs.example/limits"}]}))`)
		c.write(c.cordonHome+"/cordon.yaml", "allow_hosts: [docs.example, api.openai.com, chatgpt.com]\n")
		c.finish(open)
		c.write(c.cordonHome+"/cordon.yaml", "allow_hosts: [docs.example]\nsandbox: {tools: [web_fetch]}\n")
		c.finish(open)

		if len(c.searches) != 2 {
			t.Fatalf("the provider got %q", c.searches)
		}
		wantIn(t, "the search by default", c.searches[0], `"external_web_access":false`)
		wantIn(t, "the search with web_fetch", c.searches[1], `"external_web_access":true`)
	})
}
