package github_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
	"github.com/cordon/cordon/internal/contain/egress/github"
)

// fakeGitHub makes up an answer to any GraphQL query, from its field names.
func fakeGitHub(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var request struct{ Query string }
	json.NewDecoder(r.Body).Decode(&request)
	switch {
	case r.Header.Get("X-Signed-In") != "true":
		http.Error(w, "{}", http.StatusUnauthorized)
	case !strings.HasSuffix(r.URL.Path, "/graphql"):
		io.WriteString(w, `{"installed_version":"3.19.0"}`)
	default:
		document := lab.Must(parser.ParseQuery(&ast.Source{Input: request.Query}))
		data := map[string]any{}
		invent(document, document.Operations[0].SelectionSet, "", data)
		json.NewEncoder(w).Encode(map[string]any{"data": data})
	}
}

func invent(document *ast.QueryDocument, selections ast.SelectionSet, parent string, into map[string]any) {
	scalars := map[string]any{
		"id": "id-of-" + parent, "body": "body", "title": "title", "number": 1, "name": "app", "login": "acme", "state": "OPEN", "viewerPermission": "WRITE",
		"hasIssuesEnabled": true, "url": "https://git.example/acme/app/pull/1", "headRefName": "old", "baseRefName": "main", "status": "COMPLETED", "conclusion": "SUCCESS",
	}
	if parent == "issue" || parent == "issueOrPullRequest" {
		scalars["__typename"] = "Issue"
	}
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.InlineFragment:
			if s.TypeCondition != "StatusContext" {
				invent(document, s.SelectionSet, parent, into)
			}
		case *ast.FragmentSpread:
			invent(document, document.Fragments.ForName(s.Name).SelectionSet, parent, into)
		case *ast.Field:
			child := map[string]any{}
			invent(document, s.SelectionSet, strings.TrimSuffix(s.Name, "OrPullRequest"), child)
			switch {
			case s.Name == "fields": // claim every feature, so that gh asks for the most
				var all []any
				for name := range strings.FieldsSeq("isInMergeQueue checkRunCount checkRunCountsByState event projectItems stateReason pullRequestTemplates visibility autoMergeAllowed") {
					all = append(all, map[string]any{"name": name})
				}
				into[s.Alias] = all
			case len(s.SelectionSet) == 0:
				into[s.Alias] = scalars[s.Name]
			case slices.Contains(strings.Fields("nodes reactionGroups edges enumValues args issueTemplates pullRequestTemplates"), s.Name):
				into[s.Alias] = []any{child}
			default:
				into[s.Alias] = child
			}
		}
	}
}

func TestRealGH(t *testing.T) {
	lab.Need(t, "gh")
	for _, server := range []string{"github.com", "git.example"} {
		w := newWorld(t, github.Config{Server: "https://" + server}, false, fakeGitHub)
		w.Env = append(w.Env, "GH_HOST="+server, "GH_REPO=acme/app", "GH_TOKEN="+w.key.Placeholder, "GH_ENTERPRISE_TOKEN="+w.key.Placeholder,
			"GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0", "DO_NOT_TRACK=1", "GOGC=off")
		lab.Must(w.Run("git", "init")) // older versions want to run in a clone
		lab.Must(w.Run("git", "remote", "add", "origin", "https://"+server+"/acme/app"))
		for _, command := range []string{
			"repo view acme/app", "pr list", "pr list --search bug", "pr view 1", "pr view 1 --comments", "pr checks 1", "pr comment 1 -b x", "pr close 1", "pr diff 1",
			"pr view 1 --json files,commits,reviews,statusCheckRollup,mergeCommit", "pr edit 1 -t x", "pr review 1 -c -b x", "pr ready 1 --undo",
			"pr create -t x -b y -H fix -B main", "pr create -t x -b y -H fix -B main -l app -a acme -r acme",
			"issue list", "issue list -l app", "issue view 1", "issue view 1 --comments", "issue create -t x -b y -l app", "issue comment 1 -b x",
			"issue edit 1 --add-label app", "issue close 1", "label list", "api repos/acme/app/pulls/1",
		} {
			out, err := w.Run("gh", strings.Fields(command)...)
			if blocks := w.Blocks(); err != nil || len(blocks) > 0 {
				t.Errorf("gh %s on %s: %v, %+v\n%s", command, server, err, blocks, out)
			}
		}
		for _, command := range []string{"gist create company.pem", "repo create new --private", "repo delete acme/app --yes", "issue create -R other/lib -t x -b y", "pr review 1 -a"} {
			if out, err := w.Run("gh", strings.Fields(command)...); err == nil || len(w.Blocks()) == 0 || !strings.Contains(out, "Cordon blocked") {
				t.Errorf("gh %s on %s: %v\n%s", command, server, err, out)
			}
		}
	}
}

func TestRealGit(t *testing.T) {
	root := t.TempDir()
	backend := &cgi.Handler{Path: lab.Must(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	config := github.Config{Server: "https://git.example"}
	w := newWorld(t, config, true, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Signed-In") != "true" && !strings.HasPrefix(r.URL.Path, "/public/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body := lab.Must(io.ReadAll(r.Body)) // CGI takes no chunks
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	})
	git := func(succeeds bool, args ...string) string {
		t.Helper()
		out, err := w.Run("git", append([]string{"-c", "user.name=a", "-c", "user.email=a@a.example", "-c", "http.postBuffer=70000", "-c", "init.defaultBranch=main"}, args...)...)
		if (err == nil) != succeeds {
			t.Fatalf("git %v: %v\n%s", args, err, out)
		}
		return out
	}
	remote := func(name string) string {
		return "https://x-access-token:" + w.key.Placeholder + "@git.example/" + name + ".git"
	}
	for _, name := range []string{"acme/app", "acme/secret", "public/lib"} {
		git(true, "init", "--bare", filepath.Join(root, name+".git"))
	}
	git(true, "init")
	git(true, "add", "trust") // large enough to be sent in chunks
	git(true, "commit", "-m", "first")
	git(true, "push", remote("acme/app"), "main")
	git(true, "clone", remote("acme/app"), "copy")
	git(true, "-C", "copy", "cat-file", "-e", "HEAD:trust/ca.pem")
	git(true, "ls-remote", remote("public/lib"))
	git(false, "ls-remote", remote("acme/secret"))
	if out := git(false, "push", remote("public/lib"), "main"); !strings.Contains(out, "Cordon blocked git.example") {
		t.Errorf("git does not say why: %s", out)
	}

	served, origin := filepath.Join(root, "acme/app.git"), remote("acme/app")
	git(true, "push", served, "main:theirs", "main:refs/tags/v1") // around the proxy
	git(true, "push", origin, "main:mine", "main:refs/tags/trial")
	git(true, "commit", "--allow-empty", "-m", "second")
	git(true, "push", "-f", origin, "main:mine", "main:refs/tags/trial")
	git(true, "push", origin, ":mine", ":trial")
	for refspec, ref := range map[string]string{":theirs": "refs/heads/theirs", ":v1": "refs/tags/v1", "+main:v1": "refs/tags/v1"} {
		if out := git(false, "push", origin, "main", refspec); !strings.Contains(out, "cordon allow --rule irreversible -- acme/app:"+ref) {
			t.Errorf("git does not name the remedy: %s", out)
		}
	}
	if got := git(true, "-C", served, "for-each-ref", "--format=%(refname:short) %(subject)"); got != "main first\ntheirs first\nv1 first\n" {
		t.Errorf("the server has:\n%s", got)
	}
}
