//go:build linux

package toolchain

import (
	"strings"
	"testing"
)

func (f *fixture) writeGitSettings() {
	f.write(
		".gitconfig", `[user]
	name = "A \"B\"" C ; comment
	email = home@mail.example
	signingkey = SECRET
[commit]
	gpgsign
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
		"work/planted", "[core]\nexcludesFile=~/.ssh/id", ".ssh/id", "SECRET",
	)
}

func TestGitUsesTheCopy(t *testing.T) {
	f := newFixture(t)
	f.writeSettings()
	f.sh("git init -q; git remote add origin git@github.com:org/r.git; git config commit.gpgsign true; touch a.swp")
	const identity = "git config user.name; git config user.email; git config --bool pull.rebase; git config alias.st\n"
	want := f.sh(identity) + "planted\nhttps://github.com/org/r.git\nhttps://github.com/a/b\n"
	got := f.sh(identity+"git add -A; git commit -qm unsigned; git ls-files; git ls-remote --get-url origin; git ls-remote --get-url https://github.com/a/b",
		append(f.prepare().Env, "HOME="+f.Home)...)
	if got != want || !strings.Contains(got, "work@mail.example") {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestDotfilesAsTheWorkspace(t *testing.T) {
	f := newFixture(t)
	f.write(".gitconfig", "-> work/gitconfig", "work/gitconfig", "[user]\nname=Me\n[core]\nexcludesFile=~/key",
		".config/git/ignore", "-> @/work/ignore", "work/ignore", "-> ../key", "key", "SECRET")
	f.prepare()
	if all := contents(f.Home); strings.Contains(all, f.secret) || !strings.Contains(all, `"Me"`) {
		t.Errorf("the private home holds:\n%s", all)
	}
}

func FuzzGitConfig(f *testing.F) {
	f.Add("[a \"b\\\"\"]\nk = \"v \" w\\\n x ; c\n[d.e] f")
	f.Fuzz(func(t *testing.T, text string) {
		for _, e := range parseGitConfig(text) { // a value must not be able to add a key
			if again := parseGitConfig(e.String()); len(again) != 1 || again[0].key != e.key {
				t.Errorf("%+v was written as %q", e, e.String())
			}
		}
	})
}
