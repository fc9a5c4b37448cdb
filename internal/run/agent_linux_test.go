package run_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// installAgent puts a script on the user's PATH, outside the workspace.
func (m *machine) installAgent(name, script string) {
	m.write("../bin/"+name, "#!/bin/sh\n"+script)
	m.must(m.outside("chmod +x ../bin/" + name))
	for i, variable := range m.env {
		if rest, ok := strings.CutPrefix(variable, "PATH="); ok {
			m.env[i] = "PATH=" + m.home + "/bin:" + rest
		}
	}
}

func (m *machine) runAgent(args ...string) outcome {
	return m.finish(m.command(append([]string{"/bin/sh", "-c", `cordon run -- "$@"`, "sh"}, args...)...))
}

func TestOnlyAPossibleAgentIsToldOfProfiles(t *testing.T) {
	m := newMachine(t, sandbox.Full, os.Geteuid())
	m.installAgent("acme", "true")
	quiet := func(args ...string) {
		if o := m.must(m.runAgent(args...)); strings.Contains(o.stderr, "agent profile") {
			t.Errorf("%s: %s", args, o.stderr)
		}
	}
	quiet("acme")
	m.env = append(m.env, "ACME_API_KEY="+fakeSecret(), "OPENROUTER_API_KEY="+fakeSecret())
	m.write("../.acme/config.json", `{"model": "m"}`)
	quiet("sh", "-c", "true")
	m.mentions(m.must(m.runAgent("acme")).stderr, "ACME_API_KEY", "OPENROUTER_API_KEY", "~/.acme", "none of its tool calls", "/agents/acme.yaml")
}

func TestTheDocumentedProfileWorks(t *testing.T) {
	m := newMachine(t, sandbox.Full, os.Geteuid())
	m.needs("curl")
	page, err := os.ReadFile("../../docs/reference/agent-profiles.md")
	if err != nil {
		t.Fatal(err)
	}
	_, profile, _ := strings.Cut(string(page), "```yaml\n")
	profile, _, _ = strings.Cut(profile, "```")
	m.write("../.config/cordon/agents/acme.yaml", profile)
	m.write("../.acme/RULES.md", "Use tabs.\n")

	key := fakeSecret()
	model := m.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		file := "notes.txt"
		if strings.Contains(string(body), "second task") {
			file = ".git/hooks/pre-push"
		}
		if r.Header.Get("Authorization") == "Bearer "+key {
			w.Header().Set("Content-Type", "application/json")
			io.WriteString(w, `{"choices": [{"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [
				{"id": "a", "type": "function", "function": {"name": "terminal", "arguments": "{\"line\": \"echo date > `+file+`\"}"}}]}}]}`)
		}
	}))
	m.env = append(m.env, "ACME_API_KEY="+key, "ACME_BASE_URL=http://127.0.0.1:"+model.port+"/v1")
	m.installAgent("acme", `echo "$1 $ACME_API_KEY"; cat "$ACME_HOME/RULES.md" "$ACME_HOME/config.json"; mkdir .acme
curl -s "$ACME_BASE_URL/chat/completions" -H "Authorization: Bearer $ACME_API_KEY" -H 'Content-Type: application/json' \
	-d '{"model": "m", "tools": [{"type": "function", "function": {"name": "terminal"}}], "messages": [{"role": "user", "content": "'"$2"'"}]}'`)

	o := m.must(m.runAgent("acme", "first task"))
	m.mentions(o.stdout, "--no-sandbox", "Use tabs.", `"telemetry": false`, "notes.txt")
	if m.mentions(o.stderr, "firewall on"); strings.Contains(o.stdout, key) || m.exists(".acme") {
		t.Errorf("the agent has the key, or made its protected folder: %+v", o)
	}
	m.configure("sandbox: {unprotect: [.acme]}")
	if m.mentions(m.must(m.runAgent("acme", "second task")).stdout, `"rule":"persistence"`); !m.exists(".acme") {
		t.Error("the folder stayed protected")
	}
}

func TestAProfileInReachIsRefused(t *testing.T) {
	m := newMachine(t, sandbox.Full, os.Geteuid())
	m.write("acme.yaml", "")
	m.must(m.outside("mkdir -p ../.config/cordon/agents && cordon run -- true && ln -s $PWD/acme.yaml ../.config/cordon/agents"))
	m.mentions(m.inside("true").stderr, "acme.yaml, which must stay out of reach")
}
