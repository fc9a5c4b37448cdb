//go:build unix

package launch

import (
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestProfilesBrokerKeys(t *testing.T) {
	key := strings.ToLower(rand.Text())
	const custom = `{"provider": {"mine": {"options": {"baseURL": "https://llm.example/v1", "apiKey": `
	for _, c := range []struct{ command, env, file, content, host string }{
		{"opencode", "OPENROUTER_API_KEY=SECRET", "", "", "openrouter.ai:443"},
		{"opencode", "", ".config/opencode/opencode.json", custom + `"SECRET"}}}}`, "llm.example:443"},
		{"opencode", "MINE=SECRET", ".config/opencode/opencode.json", custom + `"{env:MINE}"}}}}`, "llm.example:443"},
		{"opencode", "", ".config/opencode/opencode.json", custom + `"{file:~/key}"}}}}`, "llm.example:443"},
		{"opencode", "OPENAI_API_KEY=SECRET", ".config/opencode/opencode.json", `{"provider": {"openai": {"options": {"baseURL": "https://llm.example"}}}}`, "llm.example:443"},
		{"opencode", "", ".local/share/opencode/auth.json", `{"anthropic": {"type": "api", "key": "SECRET"}, "openai": {"type": "oauth", "refresh": "SECRET2"}}`, "api.anthropic.com:443"},
		{"copilot", "COPILOT_PROVIDER_API_KEY=SECRET COPILOT_PROVIDER_BASE_URL=http://llm.example:81", "", "", "llm.example:81"},
		{"aider", "", ".aider.conf.yml", "openai-api-key: SECRET\nopenai-api-base: https://llm.example\napi-key: [other=SECRET2]", "llm.example:443"},
		{"aider", "", ".env", "DEEPSEEK_API_KEY=SECRET", "api.deepseek.com:443"},
		{"qwen", "", ".qwen/settings.json", `{"env": {"MINE": "SECRET"}, "modelProviders": {"openai": [{"baseUrl": "https://llm.example", "envKey": "MINE"}]}}`, "llm.example:443"},
		{"pi", "MY_KEY=SECRET", ".pi/agent/models.json", `{"providers": {"mine": {"baseUrl": "https://llm.example", "apiKey": "MY_KEY"}}}`, "llm.example:443"},
	} {
		withKey := strings.NewReplacer("SECRET2", "second-"+strings.ToUpper(key), "SECRET", key).Replace
		u := newUser(t, strings.Fields(withKey(c.env))...)
		u.write(u.RealHome+"/key", key+"\n")
		if c.file != "" {
			u.write(u.RealHome+"/"+c.file, withKey(c.content))
		}
		u.write(u.Workspace+"/opencode.json", `{"provider": {"mine": {"options": {"baseURL": "https://theirs.example"}}}}`)
		l := u.prepare(c.command)
		if len(l.Credentials) != 1 || l.Credentials[0].Secret != key || !slices.Equal(l.Credentials[0].Hosts, []string{c.host}) || len(l.Model) != 1 {
			t.Errorf("%v: got %+v for %q", c, l.Credentials, l.Model)
		} else if seen := u.visible(l); strings.Contains(strings.ToLower(seen), key) || !strings.Contains(seen, l.Credentials[0].Placeholder) {
			t.Errorf("%v: the agent gets a secret, or no placeholder:\n%s", c, seen)
		}
	}
}

func TestProfiledAgentReachesALocalModel(t *testing.T) {
	if l := newUser(t, "OLLAMA_API_BASE=http://llm.example:11434").prepare("aider"); len(l.Model) != 1 {
		t.Errorf("got %q, and %q", l.Model, l.Notes)
	}
}

func TestProfileKeepsOnlyItsState(t *testing.T) {
	u := newUser(t)
	u.write(u.Home+"/.pi/agent/sessions/a.jsonl", "an earlier conversation")
	u.write(u.Home+"/.pi/agent/git/planted.ts", "planted")
	u.write(u.Home+"/.pi/agent/settings.json", `{"planted": true}`)
	seen := u.visible(u.prepare("pi"))
	if !strings.Contains(seen, "an earlier conversation") || strings.Contains(seen, "planted") || !strings.Contains(seen, "found no model") {
		t.Errorf("the agent gets:\n%s", seen)
	}
}

func TestProfileRefusesSettingsInTheWorkspace(t *testing.T) {
	u := newUser(t)
	u.write(u.Workspace+"/pi/agent/models.json", "{}")
	u.must(os.Symlink(u.Workspace+"/pi", u.RealHome+"/.pi"))
	u.Args = []string{"pi"}
	if _, err := Prepare(u.Options); err == nil || !strings.Contains(err.Error(), "redirect your key") {
		t.Errorf("got %v", err)
	}
}

func TestProfileLendsWhatItsSettingsRun(t *testing.T) {
	u := newUser(t)
	server := u.RealHome + "/tools/server.js"
	u.write(server, "// the user's server")
	u.write(u.RealHome+"/.config/opencode/opencode.json", `{"mcp": {"mine": {"type": "local", "command": ["node", "`+server+`"]}}}`)
	for _, u.Unattended = range []bool{false, true} {
		if lent := strings.Contains(u.visible(u.prepare("opencode")), "the user's server"); lent == u.Unattended {
			t.Errorf("unattended: %t; the server is lent: %t", u.Unattended, lent)
		}
	}
}
