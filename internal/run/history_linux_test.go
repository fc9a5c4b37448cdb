package run_test

import (
	"net/http"
	"net/http/cgi"
	"os"
	"testing"

	"github.com/cordon/cordon/internal/gitobject/gittest"
	"github.com/cordon/cordon/internal/history"
	"github.com/cordon/cordon/internal/sandbox"
)

func TestOriginVouchesForWhatARunDidNotPush(t *testing.T) {
	for _, way := range []string{"the GitHub broker", "a tunnel"} {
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
			url := "git@site.example:acme/app.git"
			switch way {
			case "the GitHub broker":
				m.env = append(m.env, "GITHUB_SERVER_URL=http://site.example:"+l.port, "GH_TOKEN="+token)
				m.configure(mapSite)
			case "a tunnel":
				url = "http://127.0.0.1:" + l.port + "/acme/app.git"
				m.configure("sandbox: {host_ports: [" + l.port + "]}\n")
			}
			m.must(m.outside("git remote add origin " + url))
			state := m.home + "/.local/state/cordon"
			had := func(content string) bool {
				h := history.New(history.Options{StateDir: state, Git: func() string { return git }})
				defer h.Close()
				h.Begin(m.workspace+"/.git", m.workspace+"/.git")
				return h.Had(m.workspace+"/.git", "file", history.Version{Kind: history.File, Content: []byte(content)})
			}

			origin.Commit("file", "teammate's")
			m.must(m.inside("git pull -q origin main; printf agent > file; git commit -qam agent; git push -q origin main"))
			origin.Commit("other", "later")
			m.must(m.inside("git fetch -q"))
			if !had("teammate's") || had("agent") {
				t.Errorf("the teammate's content counts: %v; the agent's: %v", had("teammate's"), had("agent"))
			}
		})
	}
}
