//go:build linux

package toolchain

import (
	"slices"
	"strings"
	"testing"
)

func (f *fixture) writeGitSettings() {
	f.write(
		".gitconfig", `[user]
	name = "A \"B\"" C ; comment
	email = home@mail.example
	signingkey = 0123456789ABCDEF0123456789ABCDEF01234567
[github]
	token = hunter2
[tool]
	value = SECRET
[filter "crypt"]
	clean = openssl enc -k hunter2
[core]
	excludesFile = ~/ignore
	sshCommand = ssh -i SECRET
[credential]
	helper = "!echo SECRET"
[http "https://git.example"]
	extraHeader = Authorization: SECRET
[url "https://me:SECRET@git.example/"]
	insteadOf = https://git.example/
[url "git@github.com:"]
	insteadOf = https://github.com/
[alias]
	st = status \
-s
	up = !upload SECRET
[includeIf "gitdir:~/work/"]
	path = git/work
[includeIf "gitdir:~/elsewhere/"]
	path = git/elsewhere
[include]
	path = work/planted
	path = .gitconfig-none
`,
		"git/work", "[user]\nemail=work@mail.example\n[includeIf \"hasconfig:remote.*.url:git@github.com:org/**\"]\npath=org", "git/org", "[pull] rebase",
		"git/elsewhere", "[user]\nemail=wrong@mail.example", "ignore", "*.swp\n",
		"work/planted", "[commit]\ntemplate=~/diary\n[include]\npath=~/private", "diary", "SECRET", "private", "[a]\nb=hunter2", ".ssh/id", "SECRET",
	)
}

func TestGitUsesTheCopy(t *testing.T) {
	f := newFixture(t)
	f.writeSettings()
	f.sh("git init -q; git remote add origin git@github.com:org/r.git; touch a.swp")
	const settings = "git config user.name; git config user.email; git config user.signingKey; git config --bool pull.rebase; git config alias.st\n"
	want := f.sh(settings) + "planted\nhttps://github.com/org/r.git\nhttps://github.com/a/b\n"
	plan := f.prepare()
	got := f.sh(settings+"git add -A; git ls-files; git ls-remote --get-url origin; git ls-remote --get-url https://github.com/a/b",
		append(plan.Env, "HOME="+f.Home)...)
	if got != want || !strings.Contains(got, "work@mail.example") {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	for _, outside := range []string{f.secret, "hunter2", "wrong@mail.example"} {
		if all := contents(f.Home); strings.Contains(all, outside) {
			t.Errorf("%s got through:\n%s", outside, all)
		}
	}
	if !slices.Contains(plan.Notes, "of git's settings, github.token stays outside") {
		t.Errorf("the notes are %q", plan.Notes)
	}
}

func TestDotfilesAsTheWorkspace(t *testing.T) {
	f := newFixture(t)
	f.write(".gitconfig", "-> work/gitconfig", "work/gitconfig", "[user]\nname=Me\n[core]\nexcludesFile=~/key\nhooksPath=~/notes",
		".config/git/ignore", "-> @/work/ignore", "work/ignore", "-> ../key", "key", "SECRET", "notes/a", "")
	plan := f.prepare()
	if all := contents(f.Home); strings.Contains(all, f.secret) || len(plan.ReadOnly) > 0 {
		t.Errorf("%q is shown, and the private home holds:\n%s", plan.ReadOnly, all)
	}
	if got := f.sh("git config user.name", append(plan.Env, "HOME="+f.Home)...); got != "Me\n" {
		t.Errorf("the name is %q", got)
	}
}

func TestWhatGitSettingsNameBringsNoCredentials(t *testing.T) {
	f := newFixture(t)
	f.write(".config/git/config", "[commit]\ntemplate=~/message\n[core]\nexcludesFile=~/key\nhooksPath=~/.config/git\n[gpg \"ssh\"]\nallowedSignersFile=~/.ssh/allowed",
		"message", "-> .aws/credentials", ".aws/credentials", "SECRET", "key", "PRIVATE KEY SECRET", ".ssh/allowed", "a signer", ".config/git/credentials", "SECRET")
	plan, dir := f.prepare(), f.RealHome+"/.config/git"
	if all := contents(f.Home); strings.Contains(all, f.secret) || !strings.Contains(all, "a signer") {
		t.Errorf("the private home holds:\n%s", all)
	}
	if !slices.Equal(plan.ReadOnly, []string{dir}) || !slices.Contains(plan.Hidden, dir+"/config") || !slices.Contains(plan.Hidden, dir+"/credentials") {
		t.Errorf("shown: %q; hidden: %q", plan.ReadOnly, plan.Hidden)
	}
}

func TestPreCommitsEnvironmentsAreLent(t *testing.T) {
	for _, c := range []struct {
		index   string
		mounted bool
	}{{"https://git.example/hooks", true}, {"https://me:SECRET@git.example/hooks", false}} {
		f := newFixture(t)
		f.write("work/.pre-commit-config.yaml", "", ".cache/pre-commit/db.db", c.index, ".cache/pre-commit/repo1/x", "", ".cache/pre-commit/patch1", "")
		shown, copied := f.prepare().ReadOnly, strings.Contains(contents(f.Home), "git.example")
		if copied != c.mounted || slices.Equal(shown, []string{f.RealHome + "/.cache/pre-commit/repo1"}) != c.mounted {
			t.Errorf("%s: copied = %t, shown = %q", c.index, copied, shown)
		}
	}
}
