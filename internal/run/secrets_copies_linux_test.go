package run_test

import (
	"strings"
	"testing"
)

const readEveryObject = "set +e; find .git/objects -type f -name '??????????*' | sed 's|.*objects/||; s|/||' | while read -r id; do git cat-file -p $id; done 2>&1; cat .env .npmrc 2>&1; true"

func TestGitsUncommittedCopiesOfASecretAreHidden(t *testing.T) {
	for name, c := range map[string]struct{ user, agent string }{
		"stashed":                  {user: "git stash -qu"},
		"stashed though ignored":   {user: "echo .env >.git/info/exclude; git stash -qa"},
		"stashed and popped":       {user: "git stash -qu; git stash pop -q"},
		"stashed in a folder":      {user: "mkdir -p a/b; mv .env a/b; git stash -qu"},
		"a tracked file's edit":    {user: "echo fund=false >.npmrc; git add .npmrc; git commit -qm npm; sed 's/.*=/_authToken=/' .env >>.npmrc; rm .env; git stash -q"},
		"popped and then edited":   {user: "git stash -qu; git stash pop -q; echo PORT=1 >>.env"},
		"staged and reset":         {user: "git add .env; git reset -q"},
		"the agent drops a stash":  {user: "git stash -qu", agent: "git stash clear"},
		"the agent commits it":     {user: "git add .env", agent: "git commit -qm env || true; git log --format=%s | grep -q env"},
		"it commits a stashed one": {user: "git stash -qu", agent: "git read-tree stash^3; git update-ref HEAD $(git commit-tree -p HEAD -m env $(git write-tree)); git stash clear"},
	} {
		t.Run(name, func(t *testing.T) {
			m := inFullTier(t)
			secret := fakeSecret()
			m.write(".env", "API_TOKEN="+secret+"\n")
			m.must(m.outside(c.user))
			if c.agent != "" {
				m.must(m.inside(c.agent))
			}
			o := m.must(m.inside(readEveryObject))
			if strings.Contains(o.stdout, secret) {
				m.Errorf("%+v", o)
			}
			m.mentions(o.stderr, "git's copy of ")
			m.configure("sandbox: {show: [.env, .npmrc]}")
			m.mentions(m.must(m.inside(readEveryObject)).stdout, secret)
		})
	}
}

func TestASecretStashedDuringARunIsHidden(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	m.write(".env", "API_TOKEN="+secret+"\n")
	sh := m.startShell()
	m.must(m.outside("git stash -qu"))
	if read := sh.do(readEveryObject); strings.Contains(read, secret) || !strings.Contains(read, "hello") {
		m.Errorf("the command read:\n%s", read)
	}
	m.mentions(m.must(m.outside(readEveryObject)).stdout, secret)
}

func TestAPackedCopyOfASecretStopsTheRun(t *testing.T) {
	for keep, release := range map[string]string{"git stash -qu": "git stash pop -q", "git add -A": "git reset -q"} {
		t.Run(keep, func(t *testing.T) {
			m := inFullTier(t)
			m.write(".env", "API_TOKEN="+fakeSecret()+"\n")
			m.must(m.outside(keep + "; git gc -q"))
			if o := m.inside("echo ran"); o.stdout != "" || !strings.Contains(o.stderr, "packed an uncommitted copy of .env") {
				m.Errorf("%+v", o)
			}
			m.must(m.outside(release + "; git gc -q --prune=now"))
			m.must(m.inside("git gc -q"))
		})
	}
}

func TestASecretStagedFromAnotherBranchIsCommitted(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	m.write(".env", "API_TOKEN="+secret+"\n")
	m.must(m.outside("git switch -qc other; git add -A; git commit -qm env; git gc -q; git switch -q main; git checkout -q other -- .env"))
	m.mentions(m.must(m.inside("cat .env")).stdout, secret)
}

func TestOrdinaryStashesAndOldCommitsStayReadable(t *testing.T) {
	m := inFullTier(t)
	m.write(".env", "API_TOKEN="+fakeSecret()+"\n")
	m.must(m.outside("git add .env; git commit -qm env; git rm -q --cached .env; echo .env >.gitignore; git add .gitignore; git commit -qm ignore"))
	m.must(m.outside("echo more >>README.md; echo fund=false >.npmrc; git stash -qu"))
	if o := m.must(m.inside("git log -p; git stash pop; git gc -q")); strings.Contains(o.stderr, "git's copy") {
		m.Errorf("%+v", o)
	}
}

func TestATokenInTheReflogIsBlanked(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		url := "https://me:" + secret + "@git.example/app.git"
		m.must(m.outside("git clone -q . ../other; git -C ../other commit -q --allow-empty -m more; git -c url.../other.insteadOf=" + url + " pull -q " + url + " main"))
		const read = "cat .git/logs/HEAD .git/logs/refs/heads/main .git/FETCH_HEAD"
		before := m.must(m.outside(read)).stdout
		m.mentions(before, secret)
		m.must(m.inside("true", "--dry-run"))
		m.mentions(m.must(m.outside(read)).stdout, secret)
		o := m.must(m.inside(read + "; git commit -q --allow-empty -m inside"))
		if want := strings.ReplaceAll(before, secret, strings.Repeat("x", len(secret))); o.stdout != want {
			m.Errorf("got:\n%s\nwant:\n%s", o.stdout, want)
		}
		m.mentions(o.stderr, "blanked in .git/logs/HEAD")
		if o = m.must(m.inside("git reflog")); strings.Contains(o.stderr, "blanked") || strings.Count(o.stdout, "\n") != 3 {
			m.Errorf("the next run: %+v", o)
		}
	})
}
