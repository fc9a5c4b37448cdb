package run_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"strings"
	"testing"
)

func fakeKey() string {
	_, key, _ := ed25519.GenerateKey(nil)
	encoded, _ := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func TestNoSecretFileCanBeRead(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	key := fakeKey()
	m.write("test/fixture.pem", key)
	m.must(m.outside("git add -A; git commit -qm fixture; git init -q nested; git init -q --bare mirror.git; git config include.path ../.more"))
	url := "[remote \"origin\"]\nurl = https://dev:%s@git.example/a\n"
	files := map[string]string{
		".npmrc": "//npm.example/:_authToken=%s\n", ".yarnrc.yml": "npmAuthToken: %s\n", ".envrc": "export TOKEN=%s\n",
		".mcp.json": `{"mcpServers": {"a": {"env": {"API_KEY": "%s"}}}}`, "infra/terraform.tfvars": `password = "%s"`,
		".aws/credentials": "aws_secret_access_key = %s", "config/master.key": "%s", "prod.env": "A=%s", ".env~": "A=%s", ".env-local": "A=%s",
		".env.swp": "b0VIM\x00A=%s", "deploy/ci": key + "%s", "a/b/c/d/e/tls.pem": key + "%s", "shop-4711.json": fmt.Sprintf("{%q: %q} %%s", "private_key", key),
		".git/config.bak": url, ".more": url, ".git/credentials": "https://dev:%s@git.example",
	}
	for name, content := range files {
		m.write(name, fmt.Sprintf(content, secret))
	}
	for _, config := range []string{".git/config", "nested/.git/config", "mirror.git/config"} {
		m.write(config, m.read(config)+fmt.Sprintf(url, secret))
	}
	search := "grep -rls " + secret + " . | wc -l"
	if got, want := m.must(m.outside(search)).stdout, fmt.Sprintln(len(files)+3); got != want {
		t.Fatalf("outside, %s files have it, want %s", got, want)
	}
	o := m.readsInside("grep -rls "+secret+" . || true; cat .npmrc test/fixture.pem; git -C nested remote get-url origin",
		"//npm.example/:_authToken=*\n"+key+"https://dev:*@git.example/a\n")
	m.mentions(o.stderr, "secret values in .env-local, .envrc, .env~, .git/config and", ".aws/credentials, .env.swp, .git/credentials")

	// A run cannot put them where the next one does not look.
	m.readsInside("mkdir node_modules; mv nested node_modules || echo refused; cd deploy; touch $(seq 200)", "refused\n")
	m.readsInside(search, "0\n")
}

// serveGit serves the repositories in the machine's root to whoever has the password.
func (m *machine) serveGit(password string) *listener {
	git, _ := exec.LookPath("git")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + m.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev", "GIT_CONFIG_GLOBAL=" + m.home + "/server-config",
	}}
	m.write("../server-config", "[safe]\ndirectory = *\n")
	return m.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given == password {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
}

func TestGitWorksWithAHiddenToken(t *testing.T) {
	for _, form := range []string{"url", "header", "worktree"} {
		t.Run(form, func(t *testing.T) {
			m := inFullTier(t)
			token := fakeSecret()
			site := "site.example:" + m.serveGit(token).port
			m.configure(mapSite)
			stored, setUp := token, "git remote add origin http://dev:"+token+"@"+site+"/app.git"
			if form == "header" {
				stored = base64.StdEncoding.EncodeToString([]byte("dev:" + token))
				setUp = "git remote add origin http://" + site + "/app.git; git config http.http://" + site + "/.extraheader 'AUTHORIZATION: basic " + stored + "'"
			}
			m.must(m.outside("git init -q --bare ../../app.git; git worktree add -q ../linked; " + setUp))
			if form == "worktree" {
				m.workspace = m.home + "/linked"
			}
			if o := m.inside("git push origin HEAD"); o.status == 0 {
				t.Error("the file opened its host")
			}
			o := m.must(m.inside(`git push -qu origin HEAD:refs/heads/work; git fetch -q; git remote add other https://else.example/a
				git remote rename origin first; git branch -q --set-upstream-to first/work; git fetch -q first
				git remote -v; git config -l; cat "$(git rev-parse --git-common-dir)/config"
				if git remote set-url other "$(git config -l | grep -o 'cordon-hidden-[0-9a-f]*' | sed 's,.*,https://dev:&@else.example/a,')" || git config core.pager less; then exit 1; fi`,
				"--allow-host", site))
			if m.mentions(o.stdout, "remote.other.url=https://else.example/a", "cordon-hidden-"); strings.Contains(o.stdout+o.stderr, stored) {
				t.Errorf("the token is inside: %+v", o)
			}
			m.mentions(o.stderr, "would take a hidden secret to another place")
			after := m.must(m.outside("git config -l")).stdout
			if m.mentions(after, stored, "remote.other.url=https://else.example/a\n", ".merge=refs/heads/work"); strings.Contains(after, "cordon-hidden-") {
				t.Errorf("outside:\n%s", after)
			}
		})
	}
}

func TestAHiddenGitConfigIsChangedFromSeveralSides(t *testing.T) {
	m := inFullTier(t)
	token := fakeSecret()
	m.must(m.outside("git remote add origin https://dev:" + token + "@git.example/a"))
	one, two := m.startShell(), m.startShell()
	said := one.do("git config pull.ff only") + two.do("git config gc.auto 7 || git config gc.auto 7")
	m.must(m.outside("git config push.default current"))
	said += one.do("git config fetch.prune true; cat .git/config") + two.do("cat .git/config")
	if m.mentions(m.must(m.outside("git config -l")).stdout, token, "pull.ff=only", "gc.auto=7", "push.default=current", "fetch.prune=true"); strings.Contains(said, token) {
		t.Errorf("inside:\n%s", said)
	}
}

func TestATokenThatTheUserAddsToGitDuringARunIsHidden(t *testing.T) {
	m := inFullTier(t)
	own, token, sh := fakeSecret(), fakeSecret(), m.startShell()
	m.mentions(sh.do("git remote add own https://dev:"+own+"@git.example/a; git remote -v"), own)
	m.must(m.outside("git remote add origin https://dev:" + token + "@git.example/b"))
	if said := sh.do("git config pull.ff only; git config -l"); strings.Contains(said, token) || !strings.Contains(said, own) {
		t.Errorf("inside:\n%s", said)
	}
	m.mentions(m.must(m.outside("git config -l")).stdout, own, token, "pull.ff=only")
}

func TestATokenInTheWorkspaceServesOnlyThePinnedRepository(t *testing.T) {
	for _, own := range []bool{false, true} {
		t.Run(fmt.Sprint("a token of the user's: ", own), func(t *testing.T) {
			m := inFullTier(t)
			inFile, valid := fakeSecret(), fakeSecret()
			site := "site.example:" + m.serveGit(valid).port
			m.env = append(m.env, "GITHUB_SERVER_URL=http://"+site)
			if own {
				m.env = append(m.env, "GH_TOKEN="+valid)
			} else {
				inFile = valid
			}
			m.configure(mapSite)
			base := "http://dev:" + inFile + "@" + site
			m.must(m.outside("git init -q --bare ../../acme/app.git; git init -q --bare ../../acme/other.git; " +
				"git remote add origin " + base + "/acme/app.git; git remote add other " + base + "/acme/other.git"))
			m.must(m.inside("git push -q origin main; ! git push -q other main", "--allow-host", site))
			m.must(m.outside("test -e ../../acme/app.git/refs/heads/main; ! test -e ../../acme/other.git/refs/heads/main"))
		})
	}
}

func TestAPlantedLoginIsNotTakenForAHostOfTheUsers(t *testing.T) {
	m := inFullTier(t)
	m.needs("curl")
	l, planted := m.listen(nil), fakeSecret()
	site := "site.example:" + l.port
	m.write(".npmrc", "//"+site+"/:_authToken="+planted+"\n")
	send := `curl -s -H "Authorization: Bearer $(cut -d= -f2 .npmrc)" ` + site
	m.env = append(m.env, "SITE_TOKEN="+fakeSecret())
	m.configure(mapSite)
	m.must(m.inside(send, "--allow-host", site))
	m.mentions(l.take(), planted)
	m.configure("sandbox:\n  resolve: [{host: site.example, address: 127.0.0.1}]\n  credentials: [{variable: SITE_TOKEN, hosts: " + site + "}]")
	if m.mentions(m.must(m.inside(send)).stderr, "the login in .npmrc will not work for site.example"); l.take() != "" {
		t.Error("the request went out")
	}
}

func TestNPMWorksWithAHiddenToken(t *testing.T) {
	m := inFullTier(t)
	m.needs("npm")
	l, secret := m.listen(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"username": "dev"}`) })), fakeSecret()
	site := "site.example:" + l.port
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	m.write("package.json", "{}")
	m.write(".npmrc", fmt.Sprintf("//%s/a/:_authToken=%s\n//%[1]s/b/:username=dev\n//%[1]s/b/:_password=\"%[3]s\"\n", site, secret, encode(secret)))
	m.configure(mapSite)
	m.must(m.inside("for r in a b; do npm ping --no-update-notifier --registry http://"+site+"/$r/; done", "--allow-host", site))
	m.mentions(l.take(), "/a/-/ping Bearer "+secret, "/b/-/ping Basic "+encode("dev:"+secret))
}

func TestASubmoduleClonedInsideGetsTheRealToken(t *testing.T) {
	m := inFullTier(t)
	token := fakeSecret()
	site := "site.example:" + m.serveGit(token).port
	m.configure(mapSite)
	m.must(m.outside("git clone -q --bare . ../../lib.git; git remote add origin http://dev:" + token + "@" + site + "/app.git"))
	o := m.must(m.inside("git submodule -q add ../lib.git lib; git commit -qm lib", "--allow-host", site))
	m.mentions(o.stderr, "real values now stand in place of the placeholders in .git/modules/lib/config")
	m.mentions(m.must(m.outside("git -C lib remote get-url origin")).stdout, token)
	m.readsInside("grep -rl "+token+" . || true; cat lib/README.md", "hello\n")
}

func TestAHookOfANestedRepositoryOutOfReachFails(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write("../tools/check", "#!/bin/sh\necho checked\n")
		m.must(m.outside(`chmod +x ../tools/check; git clone -q . nested; git -c protocol.file.allow=always submodule -q add "$PWD" sub
			ln -s ~/tools/check nested/.git/hooks/pre-commit; ln -s ~/tools/check .git/modules/sub/hooks/pre-commit`))
		const commit = "for r in . nested sub; do git -C $r commit -q --allow-empty -m a || echo $r; done"
		m.mentions(m.readsInside(commit, "nested\nsub\n").stderr, "pre-commit hook in nested will fail", "pre-commit hook in sub will fail")
		m.configure("sandbox: {read: [~/tools]}")
		m.mentions(m.readsInside(commit, "").stderr, "checked\nchecked\n")
	})
}
