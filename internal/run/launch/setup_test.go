//go:build linux

package launch

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
)

// files takes pairs of a path in the real home and its content, or "-> TARGET". In both, "@@" is the real home.
func (u *user) files(pairs ...string) {
	u.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		path, content := filepath.Join(u.RealHome, pair[0]), strings.ReplaceAll(pair[1], "@@", u.RealHome)
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			u.must(os.MkdirAll(filepath.Dir(path), 0o700))
			u.must(os.Symlink(target, path))
		} else {
			u.write(path, content)
		}
	}
}

// newUserAtHome has the workspace in ~/code/app, and ran an agent in ~/earlier before.
func newUserAtHome(t *testing.T) *user {
	u := newUser(t)
	u.Workspace = u.RealHome + "/code/app"
	u.must(os.MkdirAll(u.Workspace, 0o700))
	u.Environ = []string{"PATH=" + u.RealHome + "/dotfiles/bin"}
	u.Outside = Outside{
		Own: []string{u.RealHome + "/.config/cordon"}, Readable: []string{u.RealHome + "/granted"},
		AgentMade: func(path string) bool { return strings.HasPrefix(path, u.RealHome+"/earlier/") },
	}
	return u
}

func lends(l Launch, path string) bool {
	var trees []string
	for _, tree := range l.ReadOnly {
		trees = append(trees, safefile.Resolve(tree))
	}
	return withinAny(path, trees) && !withinAny(path, l.Hidden)
}

func fakeToken() string { return "ghp_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44] }

func TestFollowing(t *testing.T) {
	const settings = ".claude/settings.json"
	line := func(command string) string {
		text, _ := json.Marshal(tree{"statusLine": tree{"command": command}})
		return string(text)
	}
	for title, c := range map[string]struct {
		agent                    string
		files                    []string
		lent, kept, linked, note string
	}{
		"hook and helpers": {
			files: []string{settings, line(`bash "$HOME/dotfiles/a b.sh" >> ~/log.md`), "dotfiles/a b.sh", `. "$DIR/lib.sh"; python3 ~/tools/x.py; deny ~/diary.md ~/.ssh/rc.sh`,
				"dotfiles/lib.sh", "", "dotfiles/other.sh", "", "tools/x.py", "import util", "tools/util.py", "", "diary.md", "", "log.md", "", ".ssh/rc.sh", ""},
			lent: "dotfiles/lib.sh tools/util.py", kept: "dotfiles/other.sh diary.md log.md .ssh/rc.sh", linked: "dotfiles/lib.sh tools/x.py", note: "~/.ssh/rc.sh",
		},
		"in the agent's folder": {files: []string{settings, line("${CLAUDE_CONFIG_DIR:-$HOME/.claude}/line.sh ~/.claude/settings.json"), ".claude/line.sh", ""},
			lent: ".claude/line.sh", kept: settings, linked: ".claude/line.sh"},
		"nested shell": {files: []string{settings, line("bash -lc 'cd ~/x && ./run.sh'"), "x/run.sh", "", "x/data", ""}, lent: "x/run.sh", kept: "x/data", linked: "x/run.sh"},
		"on PATH":      {files: []string{settings, line("mine"), "dotfiles/bin/mine", "#!/bin/sh"}, lent: "dotfiles/bin/mine"},
		"denied path":  {files: []string{settings, `{"permissions": {"deny": ["@@/a.md"]}}`, "a.md", ""}, kept: "a.md"},
		"secret":       {files: []string{settings, line("~/a.sh; . ~/b.sh"), "a.sh", "#!/bin/sh\necho " + fakeToken(), "b.sh", "export DB_PASSWORD=hunter22"}, kept: "a.sh b.sh", note: "~/a.sh, ~/b.sh, for the secret"},
		"link to key":  {files: []string{settings, line("~/a.sh"), "a.sh", "-> .aws/credentials", ".aws/credentials", ""}, kept: ".aws/credentials", note: "credentials"},
		"Cordon's own": {files: []string{settings, line("~/.config/cordon/a.sh"), ".config/cordon/a.sh", ""}, kept: ".config/cordon/a.sh", note: "private"},
		"home package": {files: []string{settings, line("node ~/a.js; node ~"), "a.js", "", "package.json", "{}"}, lent: "a.js", kept: "package.json", note: "without ~,"},
		"server": {
			files: []string{".claude.json", `{"mcpServers": {"a": {"command": "node", "args": ["@@/s/dist/a.js", "@@/other"]}}}`, "s/package.json", "{}", "s/dist/a.js", "",
				"s/node_modules/b/b.js", "", "s/.env", "A_TOKEN=x", "s/conf/.netrc", "x", "s/.git/config", "", "s/out", "-> ../other", "other/package.json", "{}"},
			lent: "s/dist/a.js s/node_modules/b/b.js", kept: "s/.env s/conf/.netrc s/.git/config other/package.json", note: "~/other, since only programs",
		},
		"virtual environment": {agent: "codex",
			files: []string{".codex/config.toml", "mcp_servers.a.command='@@/v/bin/a'\nmcp_servers.b={command='@@/b.sh',enabled=false}", "b.sh", "", "v/bin/a", "#!@@/v/bin/python",
				"v/pyvenv.cfg", "", "v/lib/a.py", "", "v/bin/python", "-> @@/py/bin/python3", "py/bin/python3", "\x7fELF", "py/lib/os.py", ""},
			lent: "v/lib/a.py py/bin/python3 py/lib/os.py", kept: "b.sh",
		},
		"runner": {agent: "gemini", files: []string{".gemini/settings.json", `{"mcpServers": {"a": {"command": "uv", "args": ["--directory", "@@/s", "run", "a"]}}}`,
			"s/pyproject.toml", ""}, lent: "s/pyproject.toml"},
		"linked extension": {agent: "gemini", files: []string{".gemini/extensions/a/.gemini-extension-install.json", `{"type": "link", "source": "@@/ext"}`,
			"ext/gemini-extension.json", "{}"}, lent: "ext/gemini-extension.json"},
		"marketplace": {
			files: []string{settings, `{"enabledPlugins": {"a@m": true, "b@m": false, "c@m": true}}`, ".claude/plugins/known_marketplaces.json", `{"m": {"source": {"source": "directory", "path": "@@/m"}}}`,
				"m/.claude-plugin/marketplace.json", `{"plugins": [{"name": "a", "source": "./a"}, {"name": "b", "source": "./b"}, {"name": "c", "source": "../c"}]}`,
				"m/a/.mcp.json", "{}", "m/b/x", "", "c/x", ""},
			lent: "m/.claude-plugin/marketplace.json m/a/.mcp.json", kept: "m/b/x c/x", note: "~/c,",
		},
		"the workspace's names": {files: []string{"code/app/" + settings, line("~/a.sh ~/data ~/granted/b.sh"), "code/app/CLAUDE.md", "@~/c.md", "a.sh", "", "data", "", "granted/b.sh", "", "c.md", ""},
			kept: "a.sh data c.md", linked: "granted/b.sh", note: "without ~/a.sh, ~/c.md, since a project"},
		"an earlier run's settings": {files: []string{settings, "-> ../earlier/s.json", "earlier/s.json", line("~/a.sh"), "a.sh", ""}, kept: "a.sh", note: "~/a.sh"},
		"an earlier run's script and link": {files: []string{settings, line("~/earlier/a.sh; ~/earlier/b.sh"), "earlier/a.sh", "~/c.sh", "earlier/b.sh", "-> ../c.sh", "c.sh", ""},
			lent: "earlier/a.sh", kept: "c.sh", note: "~/earlier/b.sh"},
		"parent": {files: []string{"code/CLAUDE.md", "@~/a.md @b.md `@~/c.md` @~/.netrc", "a.md", "", "code/b.md", "", "c.md", "", ".netrc", "x"},
			lent: "code/CLAUDE.md a.md code/b.md", kept: "c.md .netrc", linked: "a.md", note: "~/.netrc"},
		"parent in a checkout": {files: []string{"code/.git/HEAD", "", "code/CLAUDE.md", "@~/a.md @b.md", "code/CLAUDE.local.md", "-> ../c.md", "a.md", "", "code/b.md", "", "c.md", ""},
			lent: "code/CLAUDE.md code/b.md", kept: "a.md c.md", note: "~/a.md"},
	} {
		t.Run(title, func(t *testing.T) {
			u := newUserAtHome(t)
			u.files(c.files...)
			if c.agent == "" {
				c.agent = "claude"
			}
			l := u.prepare(c.agent)
			for _, path := range strings.Fields(c.lent + " " + c.kept) {
				if want := slices.Contains(strings.Fields(c.lent), path); lends(l, u.RealHome+"/"+path) != want {
					t.Errorf("%s is lent: %t; notes %q", path, !want, l.Notes)
				}
			}
			for _, path := range strings.Fields(c.linked) {
				if got := safefile.Resolve(u.Home + "/" + path); got != u.RealHome+"/"+path {
					t.Errorf("~/%s leads to %s", path, got)
				}
			}
			if notes := strings.Join(l.Notes, "\n"); !strings.Contains(notes, c.note) || c.note == "" && strings.Contains(notes, "goes without") {
				t.Errorf("want %q in the notes:\n%s", c.note, notes)
			}
		})
	}
}

func TestImportsAreCopied(t *testing.T) {
	u, token := newUserAtHome(t), fakeToken()
	u.files(".claude/CLAUDE.md", "@~/notes/a.md\n```\n@~/quoted.md\n```\n@~/.netrc", "notes/a.md", "first-import "+token+" @b.md", "notes/b.md", "second-import @a.md",
		"quoted.md", "only-quoted", ".netrc", "a-login")
	seen := u.visible(u.prepare("claude"))
	for part, want := range map[string]bool{"first-import": true, "second-import": true, "@./imported/": true, "without ~/.netrc": true, token: false, "only-quoted": false, "a-login": false} {
		if strings.Contains(seen, part) != want {
			t.Errorf("%q is visible: %t", part, !want)
		}
	}
}

func TestConversationsAndMemory(t *testing.T) {
	const id = "0123abcd-0000-4000-8000-000000000000"
	for command, want := range map[string]string{
		"claude": "my-memory", "claude -c": "my-memory named-talk later-talk", "claude --resume=" + id: "my-memory named-talk",
		"codex": "", "codex exec resume --last": "named-talk later-talk", "codex resume " + id: "named-talk",
		"gemini": "my-memory", "gemini -r latest": "my-memory named-talk",
	} {
		u := newUserAtHome(t)
		u.Outside.Secrets = func() []string { return []string{"plain words"} }
		talk := func(dir, text string) string {
			return `{"type":"x"}` + "\n" + `{"cwd":"` + dir + `","text":"` + text + ` plain words"}` + "\n"
		}
		project, day := ".claude/projects/"+claudeProject(u.Workspace), ".codex/sessions/2026/01/02/rollout-"
		u.files(project+"/memory/MEMORY.md", "my-memory", project+"/"+id+".jsonl", talk(u.Workspace, "named-talk"), project+"/b.jsonl", talk(u.Workspace, "later-talk"),
			project+"/c.jsonl", talk("@@/code-app", "other-project"), ".claude/projects/-other/memory/MEMORY.md", "other-project",
			day+id+".jsonl", talk(u.Workspace, "named-talk"), day+"b.jsonl", talk(u.Workspace, "later-talk"), day+"c.jsonl", talk("/other", "other-project"),
			".gemini/projects.json", `{"projects": {"@@/code/app": "app-1", "/other-project": "app"}}`, ".gemini/tmp/app-1/memory/MEMORY.md", "my-memory",
			".gemini/tmp/app-1/chats/session-a.jsonl", talk("", "named-talk"), ".gemini/tmp/app/chats/session-b.jsonl", talk("", "other-project"))
		seen := u.visible(u.prepare(strings.Fields(command)...))
		for _, part := range []string{"my-memory", "named-talk", "later-talk", "other-project", "plain words"} {
			if strings.Contains(seen, part) != strings.Contains(want, part) {
				t.Errorf("%s: %q is visible: %t", command, part, strings.Contains(seen, part))
			}
		}
	}
}

func TestNewerMemoryWins(t *testing.T) {
	for age, want := range map[time.Duration]string{time.Hour: "outside", -time.Hour: "inside"} {
		u := newUserAtHome(t)
		file := "/.claude/projects/" + claudeProject(u.Workspace) + "/memory/MEMORY.md"
		u.write(u.RealHome+file, "outside")
		u.write(u.Home+file, "inside")
		u.must(os.Chtimes(u.Home+file, time.Time{}, time.Now().Add(-age)))
		if u.prepare("claude"); !strings.Contains(contents(u.Home+file), want) {
			t.Errorf("want the memory from %s", want)
		}
	}
}

func TestWorktreeCannotClaimAnotherProjectsMemory(t *testing.T) {
	for named, want := range map[string]bool{"@@/code/app/.git": true, "@@/elsewhere/.git": false} {
		u := newUserAtHome(t)
		u.files("code/app/.git", "gitdir: @@/main/.git/worktrees/a\n", "main/.git/worktrees/a/gitdir", named,
			".claude/projects/"+claudeProject(u.RealHome+"/main")+"/memory/MEMORY.md", "main-memory")
		if strings.Contains(u.visible(u.prepare("claude")), "main-memory") != want {
			t.Errorf("the repository names %s: want its memory: %t", named, want)
		}
	}
}

func TestScrubTranscript(t *testing.T) {
	token := fakeToken()
	for text, want := range map[string]string{
		`{"z":1, "id":"toolu_01A9bC3dE5fG7hJ2kL4mN6pQ","roots":["/tmp/e2e3838913896/home/project"],"model":"gpt-6.3-astra","text":"a\u003cb"}`: "",
		`{"text":"x\nDB_PASSWORD=hunter22\ny"}`:                            `{"text":"x\nDB_PASSWORD=WITHHELD\ny"}`,
		`{"arguments":"{\"password\":\"a b\"}"}`:                           `{"arguments":"{\"password\":\"WITHHELD\"}"}`,
		`[{"type":"thinking","thinking":"fine","signature":"s"}]`:          "",
		`[{"type":"thinking","thinking":"` + token + `","signature":"s"}]`: `[{"type":"text","text":"WITHHELD"}]`,
		`{"text":"cut ` + token + "\n{}":                                   "{\"text\":\n{}",
	} {
		if got := scrubTranscript(text, nil); got != want && (want != "" || got != text) {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestResumeArgs(t *testing.T) {
	const id = "0123abcd-0000-4000-8000-000000000000"
	l := newUser(t).prepare("npx", "@openai/codex", "exec", "hello")
	if got := strings.Join(l.ResumeArgs(id), " "); got != "npx @openai/codex resume "+id || l.ResumeArgs("--yolo") != nil {
		t.Errorf("got %q, or took a flag for an ID", got)
	}
}

func FuzzScrubTranscript(f *testing.F) {
	f.Add(`{"text":"DB_PASSWORD=hunter22","arguments":"{\"token\":\"a\"}"}`)
	f.Add(`[{"type":"thinking","thinking":"a known value","signature":"s"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := scrubTranscript(text, []string{"known value"}); json.Valid([]byte(text)) && !json.Valid([]byte(got)) {
			t.Errorf("%s became %s, which is no JSON", text, got)
		}
	})
}
