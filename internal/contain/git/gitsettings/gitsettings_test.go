//go:build unix

package gitsettings

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

func TestLoadAgreesWithGit(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	global := "[a]\nbare\nk = 1\n[include]\npath = ~/d/one\npath = missing\n"
	for i, condition := range []string{
		"gitdir:~/work/", "gitdir:~/other/", "gitdir:./work/", "gitdir:work/", "gitdir:wor/", "gitdir/i:~/WORK/", "gitdir:~/WORK/", "gitdir:~/work",
		"gitdir:~/work/p/.git", "gitdir:~/**/p/", "gitdir:~/w[!x]rk/*/.git", "gitdir:**/**/q/**", "gitdir:~/link/", "onbranch:topic/", "onbranch:topic", "onbranch:*/a",
		"hasconfig:remote.*.url:https://git.example/**", "hasconfig:remote.*.url:https://git.example/*", "unknown:x",
	} {
		name := string(rune('a' + i))
		global += "[includeIf \"" + condition + "\"]\npath = d/" + name + "\n"
		write(t, home+"/d/"+name, "[met]\n"+name)
	}
	write(t, home+"/.gitconfig", global)
	write(t, home+"/.config/git/config", "[a]\nk = xdg")
	write(t, home+"/system", "[a]\nk = system")
	write(t, home+"/d/one", "[a \"Sub.x\"]\nk = 2\n[include]\npath = two")
	write(t, home+"/d/two", "\ufeff[a]\r\nk = \"3 \"\r\n")
	env := []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "PWD=" + home + "/link/p", "GIT_CONFIG_SYSTEM=" + home + "/system",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=A.Sub.K", "GIT_CONFIG_VALUE_0=it's",
		`GIT_CONFIG_PARAMETERS='a.old=x=y' 'a.new'='it'\''s '\!'' 'a.bare'= 'a.empty'=''`,
	}
	cmd := exec.Command("sh", "-ec", `cd; git init -qb topic/a work/p; ln -s work link; cd link/p; git remote add origin https://git.example/a/b
		git config extensions.worktreeConfig true; git config --worktree a.k own; git config --list`)
	cmd.Env = env
	listed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, listed)
	}
	want := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(listed)), "\n"), func(line string) bool { return strings.HasPrefix(line, "include") })
	c := Load(home+"/work/p", home, env)
	var got []string
	for _, s := range c.Settings {
		if got = append(got, s.Key()); !s.Bare {
			got[len(got)-1] += "=" + s.Value
		}
	}
	if !slices.Equal(got, want) || len(c.Faults) > 0 {
		t.Errorf("got  %q\nwant %q\nfaults: %v", got, want, c.Faults)
	}
}

func write(t testing.TB, path, content string) {
	os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWhatCannotBeReadIsAFault(t *testing.T) {
	for content, variable := range map[string]string{
		"[a\n": "", "[include]\npath=.gitconfig\npath=.gitconfig\npath=.gitconfig": "",
		"#1": "GIT_CONFIG_COUNT=1000000000", "#2": "GIT_CONFIG_PARAMETERS='a.b", "#3": "GIT_CONFIG_PARAMETERS='a]\n[b.c'='d'",
	} {
		home := t.TempDir()
		write(t, home+"/.gitconfig", content)
		if len(Load(home, home, []string{variable}).Faults) == 0 {
			t.Errorf("no fault in %q with %q", content, variable)
		}
	}
}

func TestPortable(t *testing.T) {
	portable := func(line string) (string, bool) {
		key, value, _ := strings.Cut(line, " = ")
		e, _ := entryFor(key)
		e.Value = value
		kept, ok, leftOut := new(Config).Portable(Setting{Entry: e})
		if !ok {
			return leftOut, false
		}
		return Format(kept) + leftOut, kept == e
	}
	for _, line := range []string{
		"core.editor = code --wait", "merge.ours.driver = true", "filter.git-crypt.clean = git-crypt clean", "format.signOff = true",
		"alias.token = log --grep token", "alias.lg = log --pretty=format:'%Cred%h%Creset %s'", `alias.pr = !curl -H "Authorization: Bearer $GH_TOKEN" x`,
		"user.signingKey = key::ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFakeFakeFakeFake0", "interactive.singleKey = yes", "http.postBuffer = 524288000",
		"url.ssh://git@git.example/.insteadOf = ex:", "user.email = 1234567+averyveryverylongname1990@users.example", "hub.useToken = false",
	} {
		if _, same := portable(line); !same {
			t.Errorf("%s was changed or left out", line)
		}
	}
	random := "x7" + rand.Text()
	for _, line := range []string{
		"credential.https://git.example.helper = hunter2", "http.extraHeader = X: hunter2", "http.https://git.example/.extraHeader = X: hunter2",
		"sendemail.smtpPass = hunter2", "sendemail.work.smtpPass = hunter2", "imap.pass = hunter2", "github.oauth-token = hunter2", "tool.apiKey = hunter2",
		"url.https://me:hunter2@git.example/.insteadOf = ex:", "url.https://hunter2@git.example/.insteadOf = ex:", "remote.a.url = https://me:hunter2@git.example/",
		"lfs.https://me:hunter2@git.example/.access = basic", "alias.a = !GH_TOKEN=hunter2 gh pr list", "alias.a = !curl -u me:hunter2 x", "alias.a = !x --password hunter2",
		"alias.a = -c http.extraHeader='Authorization: Basic hunter2' push", "filter.a.clean = openssl enc -pass pass:hunter2",
		"any.thing = " + random, "any." + random + ".thing = 1", "user.signingKey = key::-----BEGIN PRIVATE KEY hunter2",
	} {
		if text, _ := portable(line); strings.Contains(text, "hunter2") || strings.Contains(text, random) || text == "" {
			t.Errorf("%s became %q", line, text)
		}
	}
}

func TestWords(t *testing.T) {
	for line, want := range map[string][]string{
		`sh -c "echo key::$(a | b)"`: {"sh", "-c", "echo key::$(a | b)"}, ` a\ b  '\' ""`: {"a b", `\`, ""}, `a "b`: nil,
	} {
		if got := Words(line); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func FuzzFormat(f *testing.F) {
	f.Add("[a \"b\\\"\"]\nk = \"v \" w\\\n x\\t ; c\n[d.e] f")
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := gitconfig.Parse([]byte(text))
		entries = slices.DeleteFunc(entries, func(e gitconfig.Entry) bool { return strings.Contains(e.Value, "\x00") })
		if again, err := gitconfig.Parse([]byte(Format(entries...))); err != nil || !slices.Equal(again, entries) {
			t.Errorf("%+v was written as %q", entries, Format(entries...))
		}
	})
}

func BenchmarkLoadAndFilter(b *testing.B) {
	home := b.TempDir()
	write(b, home+"/.gitconfig", strings.Repeat("[alias]\nlg = log --graph --pretty=format:'%h %s'\n[pull]\nrebase\n[url \"ssh://git@git.example/\"]\ninsteadOf = ex:\n", 20))
	for b.Loop() {
		c := Load(home, home, []string{"PATH=/usr/local/bin:/usr/bin"})
		for _, s := range c.Settings {
			c.Portable(s)
		}
	}
}
