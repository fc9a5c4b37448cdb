package run_test

import (
	"net/http"
	"net/http/cgi"
	"os"
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitobject/gittest"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

func TestOriginVouchesForWhatARunDidNotPush(t *testing.T) {
	for _, way := range []string{"the GitHub broker", "a tunnel", "a folder"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, sandbox.Full, os.Geteuid())
			git, origin := gittest.Git(t), gittest.Repo{T: t, Dir: m.root + "/acme/app.git"}
			m.must(m.outside("git clone -q . " + origin.Dir))
			origin.Git("config", "receive.denyCurrentBranch", "updateInstead")
			backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + m.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev"}}
			token := fakeSecret()
			l := m.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, password, _ := r.BasicAuth(); way == "the GitHub broker" && password != token {
					w.Header().Set("WWW-Authenticate", "Basic")
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				backend.ServeHTTP(w, r)
			}))
			url, push := "git@site.example:acme/app.git", "git push -q origin main"
			switch way {
			case "the GitHub broker":
				m.env = append(m.env, "GITHUB_SERVER_URL=http://site.example:"+l.port, "GH_TOKEN="+token)
				m.configure(mapSite)
			case "a tunnel":
				url = "http://127.0.0.1:" + l.port + "/acme/app.git"
				m.configure("sandbox: {host_ports: [" + l.port + "]}\n")
			case "a folder":
				url, push = origin.Dir, "! "+push
				m.configure("sandbox: {read: [" + origin.Dir + "]}\n")
			}
			m.must(m.outside("git remote add origin " + url))
			hostHas := func(want string) {
				t.Helper()
				if got, err := os.ReadFile(m.workspace + "/.envrc"); string(got) != want {
					t.Errorf(".envrc holds %q, %v, want %q", got, err, want)
				}
			}

			origin.Commit(".envrc", "teammate's")
			m.must(m.inside(`git pull -q origin main
				git update-index --cacheinfo "100644,$(printf agent | git hash-object -w --stdin),.envrc"
				git commit -qm agent
				` + push))
			hostHas("teammate's")
			origin.Commit("other", "later")
			m.must(m.inside("git fetch -q; git checkout -q HEAD -- .envrc"))
			hostHas("teammate's")
		})
	}
}
