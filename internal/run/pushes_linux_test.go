package run_test

import (
	"net/http"
	"net/http/cgi"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestAForcePushSparesOthersWork(t *testing.T) {
	everywhere(t, func(m *machine) {
		git, _ := exec.LookPath("git")
		m.must(m.outside(`git config user.email work@example.com
			git checkout -qb mine; git commit -qm mine --allow-empty
			git checkout -qb theirs main; git -c user.email=mate@example.com commit -qm theirs --allow-empty
			git checkout -q main; git clone -q --bare . ../app.git`))
		m.write("../server.config", "[safe]\ndirectory = *\n[core]\nsharedRepository = all\n")
		backend := &cgi.Handler{Path: git, Args: []string{"http-backend"},
			Env: []string{"GIT_PROJECT_ROOT=" + m.home, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev", "GIT_CONFIG_GLOBAL=" + m.home + "/server.config"}}
		site := "site.example:" + m.listen(http.HandlerFunc(backend.ServeHTTP)).port
		m.env = append(m.env, "FORGE_TOKEN="+fakeSecret())
		m.configure(`sandbox: {resolve: [{host: site.example, address: 127.0.0.1}], credentials: [{variable: FORGE_TOKEN, hosts: "` + site + `"}]}`)
		push := `git -c http.extraHeader="Authorization: Bearer $FORGE_TOKEN" push -qf http://` + site + "/app.git "

		// The repository's own address counts as it was at first, and not as a run has set it.
		o := m.must(m.inside("git config user.email mate@example.com; " + push + "main:mine"))
		m.mentions(o.stderr, "pushed:", site+"/app: refs/heads/mine from ")
		if strings.Contains(o.stderr, "did not confirm") {
			m.Error(o.stderr)
		}
		o = m.inside(push + "main:theirs")
		remedies := regexp.MustCompile(`cordon allow --rule irreversible -- [^\s)]*`).FindAllString(o.stderr, -1)
		if o.status == 0 || len(remedies) != 2 || remedies[0] != remedies[1] {
			m.Fatalf("want git and the summary to name one remedy: %+v", o)
		}
		m.mentions(m.must(m.outside("cordon log --all --tool sandbox:push")).stdout, "refs/heads/mine from ", "would drop commit")
		m.must(m.outside(remedies[0]))
		m.must(m.inside(push + "main:theirs"))
	})
}
