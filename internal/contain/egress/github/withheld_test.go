package github_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
	"github.com/cordon/cordon/internal/contain/egress/github"
)

func TestWithheldThreadOverREST(t *testing.T) {
	list := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"items": [{"html_url": "https://github.com/acme/app/issues/1", "title": "live", "text_matches": ["live"]},
			{"html_url": "https://github.com/acme/app/pull/1#discussion_r7", "body_html": "live"},
			{"html_url": "https://github.com/acme/app/issues/12", "title": "other"}]}`)
	}
	const api = "GET https://api.github.com/"
	open, closed := newWorld(t, github.Config{}, true, list), newWorld(t, github.Config{Withheld: 1}, true, list)
	for _, path := range []string{"repos/acme/app/issues", "repos/acme/app/issues/12", "repos/acme/app/issues/comments/7", "search/issues?q=repo:acme/app"} {
		control, got := open.Passes(api+path, open.auth), closed.Passes(api+path, closed.auth)
		if !strings.Contains(control, "live") || strings.Contains(got, "live") || !strings.Contains(got, "other") {
			t.Errorf("%s gave %s", path, got)
		}
	}
	for _, request := range []string{
		api + "repos/acme/app/issues/1", api + "repos/ACME/app/issues/01/comments", api + "repos/acme/app/pulls/%31/files", api + "repos/acme/app/issues/events",
		api + "search/issues?q=live", "GET https://github.com/acme/app/issues/1",
	} {
		open.Passes(request, open.auth)
		closed.Refuses(egress.RuleScope, request, closed.auth)
	}
}

// fakeGitHub says that everything belongs to pull request 1, and has the title "title".
func TestWithheldThreadWithRealGH(t *testing.T) {
	lab.Need(t, "gh")
	for _, withheld := range []int{1, 2} {
		w := newWorld(t, github.Config{ReadOnly: true, Withheld: withheld}, false, fakeGitHub)
		w.Env = append(w.Env, "GH_TOKEN="+w.key.Placeholder, "GH_REPO=acme/app", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0", "DO_NOT_TRACK=1", "GOGC=off")
		lab.Must(w.Run("git", "init")) // older versions want to run in a clone
		lab.Must(w.Run("git", "remote", "add", "origin", "https://github.com/acme/app"))
		for _, command := range [][]string{
			{"issue", "view", "1", "--comments", "--json", "title,body,comments"}, {"issue", "list"}, {"pr", "view", "1"}, {"pr", "list", "--search", "bug"},
			{"api", "graphql", "-f", `query={repository(owner:"acme",name:"app"){issue(number:1){...f}}} fragment f on Issue{x:title}`},
		} {
			if out, err := w.Run("gh", command...); err != nil || strings.Contains(out, "withheld by Cordon") != (withheld == 1) || strings.Contains(out, "cordonAddress") {
				t.Errorf("withholding %d, gh %s: %v\n%s", withheld, command, err, out)
			}
		}
	}
}
