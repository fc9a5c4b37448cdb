package run_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// inFullTier runs a test where files are hidden, as a user whom modes apply to.
func inFullTier(t *testing.T) *machine {
	t.Parallel()
	if os.Geteuid() == 0 {
		return newMachine(t, sandbox.Full, nobody)
	}
	return newMachine(t, sandbox.Full, os.Geteuid())
}

const acceptVisible = "sandbox: {accept_visible_secrets: true}"

// starred is a text with each placeholder as a star.
func starred(text string) string {
	for _, placeholder := range dotenv.FindPlaceholders([]byte(text)) {
		text = strings.Replace(text, placeholder, "*", 1)
	}
	return text
}

func (m *machine) readsInside(script, want string) outcome {
	m.Helper()
	o := m.must(m.inside(script))
	if got := starred(o.stdout); got != want {
		m.Errorf("%s prints %q, want %q\n%s", script, got, want, o.stderr)
	}
	return o
}

func TestDotEnv(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.write(".env", "VITE_NAME=shop\nKEY="+secret+"\nDB_PASSWORD=example\n")
		m.write(".env.example", "KEY=\nDB_PASSWORD=example\n")
		m.write("api/.env.local", "URL=postgres://app:"+secret+"@db/shop\n")
		m.write("web/.env", "PORT=3000\n")
		m.must(m.outside("chmod 640 .env; touch -d @1000000000 .env"))
		const read = "cat .env api/.env.local; stat -c '%a %Y' .env; echo DEBUG=1 >> web/.env"

		if m.tier == "fallback" {
			for _, profile := range []string{"default", "implement"} {
				o := m.inside("touch ran", "--profile", profile)
				if o.status != 125 || m.exists("ran") {
					m.Errorf("a run started: %+v", o)
				}
				m.mentions(o.stderr, "cannot hide .env, api/.env.local", "cordon doctor", "sandbox.accept_visible_secrets")
			}
			m.configure(acceptVisible)
			m.mentions(m.must(m.inside(read)).stderr, "cannot hide .env, api/.env.local:")
			m.must(m.inside("true", "--profile", "implement"))
		} else {
			o := m.readsInside(read, "VITE_NAME=shop\nKEY=*\nDB_PASSWORD=example\nURL=postgres://app:*@db/shop\n640 1000000000\n")
			m.mentions(o.stderr, "secret values in .env, api/.env.local read as placeholders")
			m.mentions(m.must(m.inside("true", "--dry-run")).stdout, "Secret values replaced:\n  "+m.workspace+"/.env\n")
		}
		o := m.inside("rm .env || echo A=1 >> .env || mv api node_modules 2> /dev/null && ! test -e api/.env.local")
		if o.status == 0 {
			m.Error("a hidden file was changed")
		}
		m.mentions(o.stderr, "--show ./.env\n")
		m.configure(`sandbox: {show: [".env*"]}`)
		m.mentions(m.must(m.inside(read+"; echo A=1 >> .env")).stdout, secret)
	})
}

func TestDotEnvBesideTheWorkspace(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.write(".env", "PORT=3000\nKEY="+secret+"\n")
		m.write("web/index.html", "")
		m.workspace += "/web"
		m.readsInside("cat ../.env || echo refused", map[string]string{"full": "PORT=3000\nKEY=*\n", "fallback": "refused\n"}[m.tier])
	})
}

func TestFilesHiddenWhole(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	m.write("vault/key", secret)
	m.must(m.outside("git add -A; git commit -qm vault"))
	for _, name := range []string{".netrc", "a.pem", "closed/.env", "listed/.env"} {
		m.write(name, "PORT=80\nKEY="+secret)
	}
	m.write(".env.wide", "K\x00=\x00"+secret)
	m.must(m.outside("ln -s .netrc .env.link; chmod 000 closed; chmod 400 listed"))
	m.configure("sandbox: {hide: ['*.pem', vault]}")
	const read = "chmod 700 closed listed || true; for f in .netrc a.pem vault/key closed/.env listed/.env .env.wide .env.link; do cat $f > /dev/null && echo $f; done; true"
	m.mentions(m.readsInside(read, "").stderr, ".env.wide, .netrc, a.pem, closed and 2 more hidden", "git tracks vault")

	// Git does not take the files of a hidden folder for deleted.
	m.readsInside("echo more >> README.md; git commit -qam more; git show --name-only --format=", "README.md\n")
	m.readsInside("git rm -rq --cached vault; git add vault || echo failed", "failed\n")
	if got := m.must(m.outside(read)).stdout; strings.Count(got, "\n") != 7 {
		t.Errorf("even outside only these can be read:\n%s", got)
	}
}

// What an earlier run can write does not make a secret pass for committed.
func TestCommittedCannotBeForged(t *testing.T) {
	m := inFullTier(t)
	content := "KEY=" + fakeSecret() + "\n"
	m.write(".env", content)
	m.write("../other/.env", content)
	id := strings.TrimSpace(m.must(m.outside("cd ../other; git init -q; git add .env; git rev-parse :.env")).stdout)
	object := ".git/objects/" + id[:2] + "/" + id[2:]
	for _, forge := range []string{
		"ln -s .env .env.example; ln .env .env.sample; mkdir node_modules; ln .env node_modules/twin",
		"git update-index --add --info-only --cacheinfo 100644," + id + ",.env",
		"mkdir -p " + filepath.Dir(object) + "; cp .git/objects/$(git rev-parse HEAD:README.md | sed 's,..,&/,') " + object,
		"rm -f " + object + "; echo $REAL_HOME/other/.git/objects > .git/objects/info/alternates",
	} {
		m.must(m.outside(forge))
		m.readsInside("cat .env .env.sample node_modules/twin || true", "KEY=*\n")
	}
	m.must(m.outside("rm .git/objects/info/alternates; git hash-object -w .env; git commit -qm env"))
	m.readsInside("cat .env node_modules/twin", content+content)
}

// Each command gives what it gives outside. Where it would store a secret, the full tier fails with nothing changed.
func TestGitWithDotEnv(t *testing.T) {
	const (
		prepare = `printf 'KEY=committed\nOTHER=\n' | tee .env.production > .env.test; printf '.env\n' > .gitignore; git add -A; git commit -qm env
			git switch -qc other; echo THEIRS=tiger | tee -a .env.production >> .env.test; git commit -qam theirs; git switch -q main
			echo "KEY=$(cat ../secret)" > .env; echo edit >> README.md; `
		edited = `echo "OTHER=$(cat ../secret)" >> .env.production`
		state  = "git ls-files -s; git status --short; git for-each-ref --format='%(refname) %(tree)'; git branch --show-current; " +
			"cat README.md .env .env.production .env.test; find .git -name '*.lock' -o -name 'tmp_*'"
	)
	for _, c := range []struct {
		before, script string
		storesSecret   bool
	}{
		{"", "git add -A; git commit -qm a; git rm -rq --cached .; git add .; git commit -qm b --allow-empty; git switch -q other; echo A=b >> .env.test; git stash -q", false},
		{"", "git add -f README.md .env", true},
		{"", "cp .env copy.txt; git add -A || { rm copy.txt; false; }", true},
		{"", "sed s/^/export\\ / .env > .env.local; git add -A || { rm .env.local; false; }", true},
		{edited, "git status --short; git diff --name-only; git add README.md; git commit -qm a; git switch other", false},
		{edited, "git commit -qam a", true},
		{edited, "git stash -q", true},
		{"git config filter.crypt.clean 'tr a-z n-za-m'; echo '.env.production filter=crypt' > .gitattributes; " + edited, "git commit -qam a", true},
	} {
		for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
			t.Run(tier.String()+"/"+c.script, func(t *testing.T) {
				t.Parallel()
				m := newMachine(t, tier, os.Geteuid())
				m.write("../secret", fakeSecret())
				m.configure(acceptVisible)
				m.must(m.outside(prepare + c.before + "\ncp -a . ../twin"))
				before, got := m.outside(state).stdout, m.inside(c.script)
				want := m.outside("cd ../twin; " + c.script)
				after, wantAfter := m.outside(state).stdout, m.outside("cd ../twin; "+state).stdout
				// The fallback tier knows an untracked secret file only by its whole content.
				if c.storesSecret && (tier == sandbox.Full || c.before == "" && !strings.HasPrefix(c.script, "sed")) {
					if m.must(want); got.status == 0 || after != before {
						t.Errorf("status %d, and from\n%s\nto\n%s", got.status, before, after)
					}
					m.mentions(got.stderr, map[sandbox.Tier]string{sandbox.Full: "git was kept from storing placeholders"}[tier], "--show ./.env")
				} else if got.status != want.status || got.stdout != want.stdout || after != wantAfter {
					t.Errorf("inside %+v\n%s\noutside %+v\n%s", got, after, want, wantAfter)
				}
			})
		}
	}
}

func TestGitLeavesSecretFilesAlone(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := "KEY=" + fakeSecret() + "\n"
		m.configure(acceptVisible)
		m.write("../.config/git/ignore", "*.mine\n")
		m.write(".env.production", "KEY=\n")
		m.must(m.outside("git add -A; git commit -qm env; echo more >>README.md; git commit -qam more"))
		m.write("api/.env", secret)
		m.readsInside("touch a a.mine; git stash -qu; git stash pop >/dev/null; git add -A; git commit -qm a; git show --name-only --format=", "a\n")
		m.mentions(m.outside("git status --short").stdout, "?? api/")

		m.write(".env.production", secret)
		o := m.readsInside("git reset -q --hard HEAD~2; git log --format=%s; cat README.md", "env\nfirst\nhello\n")
		if kept := m.read(".env.production") == secret; kept != (m.tier == "full") || kept != strings.Contains(o.stderr, "leaves as it is") {
			m.Errorf("kept is %v\n%s", kept, o.stderr)
		}
	})
}

// Git does not read a file that is older than its index, so Cordon first meets these when they are untracked.
func TestACommittedSecretFileStaysReadableWhileGitForgetsIt(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write(".env.test", "KEY=committed\n")
		m.write("test.p12", "committed\n")
		m.must(m.outside("touch -d yesterday .env.test test.p12; git add -A; git commit -qm env"))
		s := m.startShell()
		s.passes(true, `git rm -rq --cached . && git add . && test -z "$(git status --short)" && grep committed .env.test && grep committed test.p12`)
		secret := fakeSecret()
		m.write(".env.test", "KEY="+secret+"\n")
		s.passes(false, "grep "+secret+" .env.test")
	})
}

func TestTrackedDotEnvHidesOnlyItsChanges(t *testing.T) {
	m := inFullTier(t)
	m.write(".env", "# Shared\nKEY=committed\n")
	m.write(".env.windows", "KEY=\"one\r\ntwo\"\r\n")
	m.must(m.outside("git -c core.autocrlf=input add -A; git commit -qm env; echo MINE=" + fakeSecret() + " >> .env"))
	o := m.readsInside("cat .env .env.windows", "# Shared\nKEY=committed\nMINE=*\nKEY=\"one\r\ntwo\"\r\n")
	m.mentions(o.stderr, "git tracks .env but")
}

func TestCopiesOfDotEnv(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	real := "PORT=3000\nKEY=" + secret + "\nURL=postgres://app:" + secret + "@db/shop\n"
	m.write(".env.test", "PORT=1\n")
	m.must(m.outside("git add -A; git commit -qm test"))
	m.write(".env", real)
	m.configure("sandbox: {show: [.env.shown]}")
	o := m.must(m.inside(`cp .env .env.local; sed s/3000/4000/ .env > new; mkdir api; mv new api/.env
		sed 's/KEY/VITE_KEY/; s/@db/@elsewhere/' .env > .env.renamed
		cp .env .env.test; cp .env .env.shown; cp .env .env.example; cp .env bundle.js; ln -s bundle.js .env.link
		cp .env .env.twice; ln .env.twice twice.txt; mkdir node_modules; cp .env node_modules/.env`))
	m.mentions(o.stderr, "real values now stand in place of the placeholders in .env.local, api/.env\n",
		"placeholders stand in place of secret values in .env.example, .env.renamed, .env.shown, .env.test and")
	if got := m.must(m.outside("cat .env.local api/.env")).stdout; got != real+strings.Replace(real, "3000", "4000", 1) {
		t.Errorf("the copies hold:\n%s", got)
	}
	if got := m.must(m.outside("grep -rl " + secret + " . | sort")).stdout; got != "./.env\n./.env.local\n./api/.env\n" {
		t.Errorf("the secret is in:\n%s", got)
	}
	m.readsInside("grep -rl "+secret+" . || true", "")
}

// A run hides only what was there at its start, so the values wait until it has ended.
func TestCopiesOfDotEnvBesideAnotherRun(t *testing.T) {
	m := inFullTier(t)
	real := "KEY=" + fakeSecret() + "\n"
	m.write(".env", real)
	other := m.startShell()
	m.mentions(m.must(m.inside("cp .env .env.local")).stderr, "placeholders stand in place of secret values in .env.local")
	if got := starred(other.do("cat .env.local")); got != "KEY=*\n" {
		t.Errorf("the other run reads %q", got)
	}
	left := m.read(".env.local")
	m.mentions(other.end(), "the real values now stand in place of the placeholders in .env.local")
	m.write(".env.local", left) // as after a run that was killed
	m.mentions(m.must(m.inside("true")).stderr, "an earlier run left placeholders in .env.local")
	if got := m.must(m.outside("cat .env.local")).stdout; got != real {
		t.Errorf("the copy holds %q", got)
	}
}

func TestDotEnvChangedDuringARun(t *testing.T) {
	m := inFullTier(t)
	m.write(".env", "KEY="+fakeSecret())
	s := m.startShell()
	m.write(".env", "KEY="+fakeSecret())
	if got := starred(s.do("cat .env")); got != "KEY=*" {
		t.Errorf("read %q", got)
	}
	m.mentions(s.end(), ".env changed during the run")
}

func TestDotEnvBeyondTheLongestPath(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	descend := "for i in $(seq 22); do mkdir -p " + strings.Repeat("d", 200) + "; cd -P d*; done; "
	m.must(m.outside(descend + "echo KEY=" + secret + " > .env"))
	const read = "find . -name .env -execdir cat .env ';' || true"
	m.mentions(m.must(m.outside(read)).stdout, secret)
	if o := m.must(m.inside(read)); o.stdout != "" || !strings.Contains(o.stderr, "... hidden") {
		t.Errorf("%+v", o)
	}
}

func TestAStagedSecretIsNotCommittedYet(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	m.write(".env", "LANGUAGE_CODE=en-us\nAPI_TOKEN="+secret+"\n")
	m.must(m.outside("git add -A"))
	const read = "cat .env; git status --short; set +e; git diff --cached; git show :.env; true"
	if o := m.must(m.inside(read)); strings.Contains(o.stdout+o.stderr, secret) || !strings.Contains(o.stdout, "=en-us\n") {
		m.Errorf("%+v", o)
	}
	m.must(m.outside("git commit -qm env"))
	m.mentions(m.must(m.inside(read)).stdout, secret)
}

func TestKeysThatARunMadeOrThatAreCommittedStayOrdinary(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("ssh-keygen")
		const newKey = "ssh-keygen -qt ed25519 -N '' -f "
		m.must(m.outside(newKey + "fixture.key; git add -A; git commit -qm key; cp fixture.key copied.key"))
		m.must(m.inside(newKey + "made.key"))
		m.must(m.inside("cat copied.key made.key; rm copied.key made.key"))
		m.must(m.outside(newKey + "users.key"))
		if o := m.inside("cat users.key"); o.status == 0 {
			m.Error("the user's key can be read")
		}
	})
}

func TestLocalSettingsOfFrameworksAreMasked(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	m.write("config/database.yml", "development:\n  host: localhost\n  password: "+secret+"\n")
	m.write("local_settings.py", "DEBUG = True\nSECRET_KEY = '"+secret+"'\n")
	m.write("docker-compose.override.yml", "services:\n  web:\n    environment:\n      - API_TOKEN="+secret+"\n")
	m.readsInside("cat config/database.yml local_settings.py docker-compose.override.yml",
		"development:\n  host: localhost\n  password: *\nDEBUG = True\nSECRET_KEY = '*'\nservices:\n  web:\n    environment:\n      - API_TOKEN=*\n")
}

func TestARunThatDidNotStartLeavesNoPoint(t *testing.T) {
	m := inFullTier(t)
	m.write(".env", "KEY="+fakeSecret()+"\n")
	m.must(m.inside("rm README.md"))
	m.must(m.outside("if cordon run --tier fallback -- true || cordon run -- no-such-program; then exit 1; fi; cordon undo; test -f README.md"))
}
