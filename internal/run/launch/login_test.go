//go:build unix

package launch

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/egress/login/logintest"
)

func newSubscriber(t *testing.T, agent string) (*user, *logintest.Issuer) {
	u, issuer := newUser(t, "GOOGLE_GENAI_USE_GCA=true"), &logintest.Issuer{Agent: agent}
	u.write(u.RealHome+"/"+issuer.Path(), issuer.LogIn(time.Hour))
	return u, issuer
}

func holdsAny(text string, tokens []string) bool {
	for _, token := range tokens {
		if strings.Contains(text, token) {
			return true
		}
	}
	return false
}

func TestLoginStaysOutside(t *testing.T) {
	for _, agent := range logintest.Agents {
		u, issuer := newSubscriber(t, agent)
		before, private := contents(u.RealHome), u.Home+"/"+issuer.Path()
		first, second := u.prepare(agent), u.prepare(agent)
		u.must(u.prepare("true").Finish()) // must not take the file away
		for _, l := range []Launch{first, second} {
			if len(l.Credentials) != 1 || l.Credentials[0].Login == nil || len(l.Model) != 1 || !strings.Contains(contents(private), l.Credentials[0].Placeholder) {
				t.Fatalf("%s: credentials %v, model %v, file %s", agent, l.Credentials, l.Model, contents(private))
			}
			if holdsAny(u.visible(l), issuer.Issued()) {
				t.Errorf("%s gets a token:\n%s", agent, u.visible(l))
			}
		}
		if elsewhere, _ := newSubscriber(t, agent); elsewhere.prepare(agent).Credentials[0].Placeholder == first.Credentials[0].Placeholder {
			t.Errorf("%s: two homes have one placeholder", agent)
		}
		u.write(private, (&logintest.Issuer{Agent: agent}).LogIn(time.Hour))
		u.must(first.Finish())
		u.must(second.Finish())
		if contents(u.RealHome) != before || contents(private) != "" {
			t.Errorf("%s: the user has %s, and the private home %s", agent, contents(u.RealHome), contents(private))
		}
	}
}

func TestTokensOfEarlierRunsAreErased(t *testing.T) {
	for _, agent := range logintest.Agents {
		u, issuer := newSubscriber(t, agent)
		own, left := contents(u.RealHome), issuer.LogIn(time.Hour)
		transcript, text := u.Home+"/."+agent+"/sessions/a.jsonl", "kept "+own+left
		u.write(u.Home+"/"+issuer.Path(), left)
		u.write(transcript, text)
		u.must(os.Symlink(u.RealHome, u.Home+"/."+agent+"/link"))
		tokens := issuer.Issued()
		if agent == "claude" { // whose file has no ID token
			tokens = []string{tokens[0], tokens[1], tokens[3], tokens[4]}
		}
		if !holdsAny(contents(u.Home), tokens) {
			t.Fatal("nothing was left")
		}

		u.prepare("true")

		if got := contents(u.Home); holdsAny(got, tokens) || len(got) != len(text)+1 || !strings.HasPrefix(got, "kept ") || contents(u.RealHome) != own {
			t.Errorf("%s: the private home holds %s", agent, got)
		}
	}
}

func TestSignInsAreForTheServersOfThisRun(t *testing.T) {
	for _, c := range []struct{ agent, file, content string }{
		{"claude", ".claude.json", `{"mcpServers": {"demo": {}}}`},
		{"codex", ".codex/config.toml", "mcp_servers.demo.url = 'https://mcp.example/mcp'"},
		{"gemini", ".gemini/settings.json", `{"mcpServers": {"demo": {}}}`},
	} {
		for _, run := range []string{"with the server", "in another project", "unattended"} {
			u, issuer := newUser(t), &logintest.Issuer{Agent: c.agent, MCP: true}
			u.write(u.RealHome+"/"+issuer.Path(), issuer.LogIn(time.Hour))
			if u.Unattended = run == "unattended"; run != "in another project" {
				u.write(u.RealHome+"/"+c.file, c.content)
			}
			l := u.prepare(c.agent)
			got := len(l.SignIns) == 1 && l.SignIns[0].Path == "/mcp" && strings.Contains(u.visible(l), l.SignIns[0].Placeholder)
			if got != (run == "with the server") || holdsAny(u.visible(l), append(issuer.Issued(), "will fail")) {
				t.Errorf("%s, %s: %v; the agent gets %s", c.agent, run, l.SignIns, u.visible(l))
			}
		}
	}
}

func TestServersThatWillFailAreNamed(t *testing.T) {
	for _, c := range []struct{ agent, env, file, content string }{
		{"codex", "", ".codex/config.toml", "mcp_servers = {tracker.url = 'https://a.example', fine = {url = 'https://b.example', bearer_token_env_var = 'B'}}"},
		{"gemini", "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE=true", ".gemini/settings.json", `{"mcpServers": {"tracker": {"httpUrl": "https://a.example"}, "fine": {"command": "x"}}}`},
		{"claude", "", ".claude/.credentials.json", `{"mcpOAuth": {"a": {"serverName": "plugin:tracker", "serverUrl": "http://a.example", "accessToken": "a"}}}`},
	} {
		u := newUser(t, c.env)
		u.write(u.RealHome+"/"+c.file, c.content)
		if notes := strings.Join(u.prepare(c.agent).Notes, "\n"); !strings.Contains(notes, "tracker") || strings.Contains(notes, "fine") {
			t.Errorf("%s: %s", c.file, notes)
		}
	}
}
