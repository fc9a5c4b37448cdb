package run_test

import (
	"strings"
	"testing"
)

// sameInside runs a script on the same commit outside and inside, and returns what both printed.
func (m *machine) sameInside(script string) string {
	m.Helper()
	const dated = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'\n"
	m.must(m.outside("cp -a . ../../before"))
	want := m.must(m.outside(dated + script)).stdout
	m.must(m.outside("find . -mindepth 1 -delete; cp -a ../../before/. .; rm -rf ../../before"))
	if got := m.must(m.inside(dated + script)); got.stdout != want {
		m.Errorf("inside:\n%s%s\noutside:\n%s", got.stdout, got.stderr, want)
	}
	return want
}

func (m *machine) writeProgram(name, script string) {
	m.write(name, "#!/bin/sh\n"+script+"\n")
	m.must(m.outside("chmod +x " + name))
}

// refuses checks that a script fails inside, and that these texts say why.
func (m *machine) refuses(script string, why ...string) {
	m.Helper()
	o := m.inside(script)
	if m.mentions(o.stderr, why...); o.status == 0 {
		m.Errorf("%s succeeded:\n%s%s", script, o.stdout, o.stderr)
	}
}

const (
	commitNothing = "git commit -q --allow-empty -m change"
	// pickyHook passes only if the commit is made with GOOD set.
	pickyHook = `test "$HUSKY" != 0 || exit 0; test -n "$GOOD" || { echo "the hook says no"; exit 1; }`
	tryHook   = "if " + commitNothing + " 2>&1; then echo skipped; fi; GOOD=1 " + commitNothing + "; git log --format=%s"
)

func TestHooksRunInside(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.writeProgram(".git/hooks/pre-commit", pickyHook)
		m.mentions(m.sameInside(tryHook), "the hook says no\nchange\nfirst\n")

		m.must(m.outside("mkdir ../hooks ../kept; mv .git/hooks/pre-commit ../kept; ln -s ../kept/pre-commit ../hooks; git config --global core.hooksPath '~/hooks'"))
		m.mentions(m.sameInside(tryHook), "the hook says no")
		m.refuses("echo exit > $REAL_HOME/hooks/pre-commit")
	})
}

func TestAHookOutOfReachFails(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.writeProgram("../hooks/pre-commit", pickyHook)
		for _, setUp := range []string{"ln -s ~/hooks/pre-commit .git/hooks", "rm .git/hooks/pre-commit; git config core.hooksPath '~/hooks'"} {
			m.must(m.outside(setUp))
			m.configure("")
			m.refuses("git init -q $TMPDIR/other; git -C $TMPDIR/other "+commitNothing[4:]+"; echo other repository >&2; GOOD=1 "+commitNothing,
				"other repository", "the pre-commit hook is "+m.home+"/hooks/pre-commit", "sandbox.read")
			m.configure("sandbox: {read: [~/hooks]}")
			m.mentions(m.sameInside(tryHook), "the hook says no")
		}
	})
}

func TestGitSettingsComeAlong(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.write("../.config/git/config", `[commit]
template = ~/template
[core]
editor = ~/tools/edit
attributesFile = ~/attributes
[filter "upper"]
clean = tr a-z A-Z
[merge "both"]
driver = cat %B >> %A
[alias]
hi = !echo hi
leak = !echo `+secret+`
[includeIf "onbranch:topic"]
path = ~/topic
[github]
token = `+secret+"\n[format]\nsignature = "+secret)
		m.write("../template", "from the template\n")
		m.write("../attributes", "*.up filter=upper\n*.log merge=both\n")
		m.write("../topic", "[author]\nname = On Topic\n")
		m.write("../system", "[format]\nsignOff\n")
		m.write("../work", "[user]\nemail = work@example.com\n")
		m.writeProgram("../tools/edit", `echo edited >> "$1"`)
		m.must(m.outside("git config include.path '~/work'"))
		m.env = append(m.env, "GIT_CONFIG_SYSTEM="+m.home+"/system", "GIT_CONFIG_PARAMETERS='committer.name'='By Variable'",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=X: "+secret)
		m.mentions(m.sameInside(`git hi; git switch -qc topic; echo a > a.up; echo a > x.log; git add -A; git commit -q
			git switch -q main; echo b > x.log; git add -A; git commit -qm b; git merge -q --no-edit topic >/dev/null; cat x.log a.up
			git log --format='%H %an %ae %cn %B' topic; git format-patch -1 --stdout topic | grep Signed-off`),
			"hi\nb\na\nA\n", "On Topic work@example.com By Variable from the template", "edited", "Signed-off")
		m.mentions(m.outside("git leak").stdout, secret)
		o := m.inside("git config -l; env; grep -r . ~; git leak")
		if m.mentions(o.stderr, "alias.leak command seems to hold a secret", "format.signature seems to"); strings.Contains(o.stdout, secret) || o.status == 0 {
			m.Errorf("status %d:\n%s%s", o.status, o.stdout, o.stderr)
		}
	})
}

func TestWhatARepositoryNamesStaysOutOfReach(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.write("../diary", secret)
		m.write("../private", "[any]\nthing = plain-words")
		m.writeProgram("../encrypt", "tr a-z n-za-m")
		m.write(".gitattributes", "*.private filter=crypt\n")
		m.must(m.outside("git config core.excludesFile '~/diary'; git config include.path '~/private'; git config filter.crypt.clean ~/encrypt"))
		o := m.inside("set +e; cat ~/diary $REAL_HOME/diary; git config -l; echo plain > a.private; git add a.private")
		if strings.Contains(o.stdout, secret) || strings.Contains(o.stdout, "plain-words") || o.status == 0 {
			m.Errorf("status %d:\n%s", o.status, o.stdout)
		}
		m.mentions(o.stderr, "core.excludesfile is "+m.home+"/diary", "include "+m.home+"/private", "filter 'crypt' failed")

		m.configure("sandbox: {read: [~/diary, ~/private, ~/encrypt]}")
		m.mentions(m.sameInside("touch "+secret+"; git add -A; git ls-files; git config any.thing; git cat-file blob :a.private"), "plain-words\ncynva\n")
	})
}

func TestALocalOriginOutOfReachIsNamed(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.must(m.outside("git clone -q --bare . ../origin.git; git remote add origin ../origin.git"))
		m.refuses("git fetch", "git's origin is "+m.home+"/origin.git", "sandbox.read")
		m.configure("sandbox: {read: [~/origin.git]}")
		m.must(m.inside("git fetch"))
	})
}
