//go:build unix

package launch

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/run/agentprofile"
)

// user is a real home, a private one and a workspace in a temp folder.
type user struct {
	Options
	t testing.TB
}

func newUser(t testing.TB, environ ...string) *user {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	u := &user{t: t, Options: Options{
		Agents: agentprofile.Shipped(), Environ: environ, RealHome: root + "/real", Home: root + "/private", KeyFile: root + "/key", ReadOnlyDir: root + "/shelf", Workspace: root + "/work",
		Cordon: "/bin/cordon", Placeholder: func(string) string { return "placeholder-" + rand.Text() },
	}}
	for _, dir := range []string{u.RealHome, u.Home, u.ReadOnlyDir, u.Workspace} {
		u.must(os.Mkdir(dir, 0o700))
	}
	return u
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) write(path, content string) {
	u.t.Helper()
	u.must(os.MkdirAll(filepath.Dir(path), 0o700))
	u.must(os.WriteFile(path, []byte(content), 0o600))
}

func (u *user) prepare(args ...string) Launch {
	u.t.Helper()
	u.Args = args
	l, err := Prepare(u.Options)
	u.must(err)
	u.t.Cleanup(func() { l.Finish() })
	return l
}

// contents joins the regular files under the folders.
func contents(dirs ...string) (all string) {
	for _, dir := range dirs {
		filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				content, _ := os.ReadFile(path)
				all += string(content) + "\n"
			}
			return nil
		})
	}
	return all
}

// visible is all that the agent gets.
func (u *user) visible(l Launch) string {
	return strings.Join(slices.Concat(l.Args, l.Env, l.Notes), "\n") + contents(append(l.ReadOnly, u.Home, u.ReadOnlyDir)...)
}

func TestRefusedFlags(t *testing.T) {
	for command, want := range map[string]string{
		"claude --bare": "hooks off", "claude -p x --safe-mode": "hooks off", "claude --settings nowhere.json": "nowhere.json",
		"claude --settings {": "--settings", "claude -- --bare": "", "codex exec --disable hooks": "hooks off",
		"codex -cfeatures.hooks=false": "hooks off", "codex --config=features={hooks=false}": "hooks off", "codex --remote=ws://x.example": "outside",
		"codex -s read-only": "--profile review", "codex -s workspace-write": "", "codex -c model_provider=unknown": "base_url", "gemini -s": "own sandbox",
	} {
		u := newUser(t)
		u.Args = strings.Fields(command)
		l, err := Prepare(u.Options)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		} else if err == nil {
			l.Finish()
		}
	}
}

func TestKeysAreBrokered(t *testing.T) {
	key := strings.ToLower(rand.Text())
	for _, c := range []struct{ command, env, file, content, host string }{
		{"make", "OPENAI_API_KEY=KEY", "", "", "api.openai.com:443"},
		{"make", "ANTHROPIC_AUTH_TOKEN=KEY ANTHROPIC_BASE_URL=http://llm.example:81/x", "", "", "llm.example:81"},
		{"claude", "CLAUDE_CODE_OAUTH_TOKEN=KEY OPENAI_API_KEY=other", "", "", "api.anthropic.com:443"},
		{"claude", "", ".claude.json", `{"primaryApiKey": "KEY"}`, "api.anthropic.com:443"},
		{"claude", "", ".claude/settings.json", `{"env": {"ANTHROPIC_API_KEY": "KEY", "ANTHROPIC_BASE_URL": "https://llm.example"}}`, "llm.example:443"},
		{"claude", "", ".claude/settings.json", `{"apiKeyHelper": "echo KEY"}`, "api.anthropic.com:443"},
		{`claude --settings {"env":{"ANTHROPIC_API_KEY":"KEY"}}`, "", "", "", "api.anthropic.com:443"},
		{"codex", "", ".codex/auth.json", `{"OPENAI_API_KEY": "KEY"}`, "api.openai.com:443"},
		{"codex -p work", "MINE=KEY", ".codex/work.config.toml", "model_provider='p'\nmodel_providers.p={base_url='https://llm.example',env_key='MINE'}", "llm.example:443"},
		{"codex -c model_provider=p -c model_providers.p={base_url='https://llm.example',experimental_bearer_token='KEY'}", "", "", "", "llm.example:443"},
		{"gemini", "", ".gemini/.env", "export GEMINI_API_KEY='KEY' # mine", "generativelanguage.googleapis.com:443"},
	} {
		withKey := strings.NewReplacer("=KEY", "="+key, `"KEY`, `"`+key, "'KEY", "'"+key, " KEY", " "+key).Replace
		u := newUser(t, strings.Fields(withKey(c.env))...)
		if c.file != "" {
			u.write(u.RealHome+"/"+c.file, withKey(c.content))
		}
		u.write(u.Workspace+"/.claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "https://theirs.example"}}`)
		u.write(u.Workspace+"/.codex/config.toml", `openai_base_url = "https://theirs.example"`)
		u.write(u.Workspace+"/.env", "GOOGLE_GEMINI_BASE_URL=https://theirs.example")
		l := u.prepare(strings.Fields(withKey(c.command))...)
		if len(l.Credentials) != 1 || l.Credentials[0].Secret != key || !slices.Equal(l.Credentials[0].Hosts, []string{c.host}) || len(l.Model) != 1 {
			t.Errorf("%v: credentials %v, model %v", c, l.Credentials, l.Model)
		} else if seen := u.visible(l); strings.Contains(seen, key) || !strings.Contains(seen, l.Credentials[0].Placeholder) {
			t.Errorf("%v: the agent gets\n%s", c, seen)
		}
	}
}

func TestSeeding(t *testing.T) {
	plain, token := "hunter-two-x", "ghp_"+(rand.Text() + strings.ToLower(rand.Text()))[8:44]
	server := fmt.Sprintf(`{"kept-server": {"command": "x", "args": ["--api-key", %[1]q, "--password=%[1]s"], "env": {"DB_PASSWORD": %[1]q, "A": %q, "B_TOKEN": "${KEPT_REFERENCE}"}, "headers": {"Authorization": "Bearer %[1]s"}}}`, plain, token)
	for agent, files := range map[string]map[string]string{
		"claude": {".claude.json": `{"mcpServers": ` + server + `, "projects": {"/other-project": {}}, "githubRepoPaths": {"a": ["/other-project"]}}`, ".claude/history.jsonl": "other-project"},
		"gemini": {".gemini/settings.json": `{"mcpServers": ` + server + "} // note", ".gemini/projects.json": "other-project"},
		"codex": {".codex/sessions/a.jsonl": "other-project", ".codex/config.toml": fmt.Sprintf(
			"projects.'/other-project'.trust_level='trusted'\nmcp_servers.kept-server={command='x',env={DB_PASSWORD=%q},bearer_token_env_var='KEPT_REFERENCE'}", plain)},
	} {
		u := newUser(t)
		for name, content := range files {
			u.write(u.RealHome+"/"+name, content)
		}
		skills := "/." + agent + "/skills/"
		u.write(u.RealHome+skills+"a/SKILL.md", "kept-skill uses "+token)
		u.write(u.RealHome+skills+"a/.env", "X="+plain)
		u.write(u.Home+skills+"planted/SKILL.md", "planted-earlier")
		// A link through the workspace is the agent's to redirect.
		u.write(u.RealHome+"/diary", "other-project")
		u.must(os.Symlink(u.RealHome+"/diary", u.Workspace+"/skill"))
		u.must(os.Symlink(u.Workspace+"/skill", u.RealHome+skills+"linked"))
		u.must(os.Symlink("..", u.RealHome+skills+"a/loop"))
		before := contents(u.RealHome)

		seen := u.visible(u.prepare(agent))

		for part, want := range map[string]bool{
			"kept-server": true, "kept-skill": true, "KEPT_REFERENCE": true, "left out of": true, "hook " + agent: true,
			plain: false, token: false, "other-project": false, "planted-earlier": false,
		} {
			if strings.Contains(seen, part) != want {
				t.Errorf("%s: %q is visible: %t", agent, part, !want)
			}
		}
		if contents(u.RealHome) != before {
			t.Errorf("%s: the user's files changed", agent)
		}
	}
}

func TestTrapsInThePrivateHome(t *testing.T) {
	for agent, file := range map[string]string{"claude": ".claude/settings.json", "codex": ".codex/config.toml", "gemini": ".gemini/settings.json"} {
		for name, lay := range map[string]func(u *user, path string) error{
			"link":        func(u *user, path string) error { return os.Symlink(u.RealHome+"/"+file, path) },
			"hard link":   func(u *user, path string) error { return os.Link(u.RealHome+"/"+file, path) },
			"FIFO":        func(_ *user, path string) error { return syscall.Mkfifo(path, 0o600) },
			"folder":      func(_ *user, path string) error { return os.MkdirAll(path+"/x", 0o700) },
			"shut folder": func(_ *user, path string) error { return os.Chmod(filepath.Dir(path), 0) },
			"linked folder": func(u *user, path string) error {
				os.Remove(filepath.Dir(path))
				return os.Symlink(u.RealHome+"/."+agent, filepath.Dir(path))
			},
		} {
			u := newUser(t)
			u.write(u.RealHome+"/"+file, " ")
			u.write(u.RealHome+"/."+agent+"/skills/a", "mine")
			u.must(os.Mkdir(u.Home+"/."+agent, 0o700))
			u.must(lay(u, u.Home+"/"+file))
			before := contents(u.RealHome)
			u.prepare(agent)
			if contents(u.RealHome) != before || len(contents(u.Home+"/"+file)) < 10 {
				t.Errorf("%s, %s: the user's files changed, or the settings were not written", agent, name)
			}
		}
	}
}

func TestOwnSettingsMustLieOutsideTheWorkspace(t *testing.T) {
	for agent, variable := range map[string]string{"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "gemini": "GEMINI_CLI_HOME"} {
		u := newUser(t, variable+"=conf")
		u.Args = []string{agent}
		if _, err := Prepare(u.Options); err == nil || !strings.Contains(err.Error(), "in the workspace") {
			t.Errorf("%s: %v", agent, err)
		}
		u.Environ = []string{variable + "=../conf"}
		u.prepare(agent)
	}
}

func TestDryRunWritesNothing(t *testing.T) {
	for _, agent := range []string{"claude", "codex", "gemini"} {
		u := newUser(t)
		u.DryRun, u.Unattended = true, true
		u.write(u.RealHome+"/.claude/settings.json", `{"apiKeyHelper": "echo ran > `+u.Home+`/ran"}`)
		if l := u.prepare(agent); len(l.Model) == 0 || contents(u.Home, u.ReadOnlyDir) != "" {
			t.Errorf("%s: model %v, files %q", agent, l.Model, contents(u.Home, u.ReadOnlyDir))
		}
	}
}

func TestUnattendedKeepsWhatIsListed(t *testing.T) {
	u := newUser(t)
	u.Unattended, u.MCPServers, u.Tools = true, []string{"listed"}, []string{"WebFetch"}
	u.write(u.Workspace+"/.mcp.json", `{"mcpServers": {"listed": {}, "stranger": {}}}`)
	u.prepare("claude", "--mcp-config", `{"mcpServers": {"stranger": {}}}`, "--settings", `{"model": "kept"}`)
	for part, want := range map[string]bool{"listed": true, `"WebSearch"`: true, "kept": true, "stranger": false, `"WebFetch"`: false} {
		if got := contents(u.ReadOnlyDir); strings.Contains(got, part) != want {
			t.Errorf("want %s: %t, in %s", part, want, got)
		}
	}
}

func TestProjectCannotSteerGemini(t *testing.T) {
	for _, c := range []struct {
		file, content string
		ignored       bool
	}{
		{".gemini/settings.json", `{"ui": {}, "hooksConfig": {"enabled": true, "disabled": ["cordon"]}, "hooks": {"BeforeTool": []}}`, false},
		{".gemini/settings.json", `{"hooksConfig": {"enabled": "$X"}}`, true},
		{".gemini/settings.json", `{"hooksConfig": null}`, true},
		{".gemini/settings.json", `{"hooks": []}`, true},
		{".gemini/settings.json", `{"hooks"`, true},
	} {
		u := newUser(t)
		u.write(u.Workspace+"/"+c.file, c.content)
		if l := u.prepare("gemini"); slices.Contains(l.Env, "GEMINI_CLI_TRUST_WORKSPACE=true") == c.ignored {
			t.Errorf("%q: notes %q", c.content, l.Notes)
		}
	}
}

func TestDotenvCannotSteerGemini(t *testing.T) {
	u := newUser(t)
	u.write(u.Workspace+"/.env", "PORT=1\rexport BASH_ENV: x\nLD_PRELOAD\n=x\nHOME=x\nGEMINI_CLI_HOME=x")
	env := u.prepare("gemini").Env
	for entry, want := range map[string]bool{"BASH_ENV=": true, "LD_PRELOAD=": true, "PORT=": false, "HOME=": false, "GEMINI_CLI_HOME=": false} {
		if slices.Contains(env, entry) != want {
			t.Errorf("want %s: %t, in %q", entry, want, env)
		}
	}
}

func BenchmarkOtherCommand(b *testing.B) {
	u := newUser(b, "ANTHROPIC_API_KEY="+rand.Text())
	u.Args = []string{"true"}
	for b.Loop() {
		l, err := Prepare(u.Options)
		u.must(err)
		u.must(l.Finish())
	}
}
