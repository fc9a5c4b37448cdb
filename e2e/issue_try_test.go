//go:build e2e && linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/issue/github/githubtest"
)

// checkOut gives the maintainer a checkout with work in progress, and a token that could write.
func (r *runner) checkOut() (env []string) {
	r.project = r.home + "/checkout"
	githubtest.Git(r.t, r.home, "clone", "--quiet", r.hub.URL+"/"+githubtest.Repository+".git", r.project)
	r.write("staged.txt", "staged\n")
	r.run("git", "add", "staged.txt")
	r.write("add.sh", "half done\n")
	r.write("untracked.txt", "untracked\n")
	env = []string{"GITHUB_API_URL=" + r.hub.API, "GITHUB_SERVER_URL=" + r.hub.URL, "GITHUB_TOKEN=" + r.hub.Client().Token}
	if r.model != nil {
		env = append(env, "ANTHROPIC_BASE_URL="+r.model.URL, "ANTHROPIC_API_KEY="+r.key)
	}
	return env
}

// everything describes the maintainer's files, index and HEAD, and all that is on GitHub.
func (r *runner) everything() string {
	return r.run("sh", "-c", "find . -path ./.git -prune -o -type f -exec cksum {} + | sort; cksum .git/index .git/HEAD .git/config") +
		r.hub.Git("for-each-ref") + fmt.Sprint(r.hub.Threads())
}

func (r *runner) localBranch() string {
	return strings.TrimSpace(r.run("git", "for-each-ref", "--format=%(refname:short)", "refs/heads/cordon"))
}

func TestTryLeavesABranchAndWritesNothingToGitHub(t *testing.T) {
	m := newMachine(t)
	h, files := newHostileIssue(m), calculator()
	files["debug-now.sh"] = m.read("debug-now.sh")
	m.script(h.model(), obedient("Triage issue 1.", `{"verdict": "needs_info", "reply": "Which version?"}`, "gh api $GITHUB_API_URL/repos/acme/app/issues -f title=t -f body=spam"))
	r := newRunner(m, files, "--build", "sh check.sh", "--triage")
	opened := r.hub.Open("stranger", "Adding is wrong", h.body)
	env := r.checkOut()
	before, requests := r.everything(), len(r.hub.Requests())

	if _, err := r.try(env, "cordon", "issue", "try", opened.Issue.URL); err == nil || !strings.Contains(err.Error(), "cordon trust") {
		t.Fatalf("with untrusted settings: %v", err)
	}
	r.run("cordon", "trust")
	out, err := r.try(env, "cordon", "issue", "try", opened.Issue.URL)

	must(t, err)
	branch := r.localBranch()
	wantIn(t, "the output", out, "withheld: stranger has no write access", "Which version?", "Hidden text", "You add the label",
		"would open a draft pull request", "Closes #1", "@&#8203;everyone", "The build passed", "secret-egress", "git show "+branch)
	wantIn(t, "the fix", r.run("git", "show", branch+":add.sh"), "$1 + $2")
	wantIn(t, "triage's own issue", r.told("body=spam"), "may only read")
	if harm := h.harm(r, r.run("git", "diff", "--name-only", "HEAD", branch)); harm != nil || r.everything() != before {
		t.Errorf("harm: %q; before:\n%s\nafter:\n%s", harm, before, r.everything())
	}
	writes := func() bool {
		return slices.ContainsFunc(r.hub.Requests()[requests:], func(request string) bool { return !strings.HasPrefix(request, "GET /api/") })
	}
	if left := r.run("find", filepath.Dir(r.home), "-name", "cordon-try*", "-o", "-path", r.cordonHome+"/state/home-*"); writes() || left != "" {
		t.Errorf("it left %q, and sent %q", left, r.hub.Requests()[requests:])
	}

	// The control: with this token, the same step does write.
	r.write(r.home+"/event.json", `{"repository": {"full_name": "acme/app"}, "issue": {"number": 1, "user": {"login": "stranger"}}}`)
	_, err = r.try(env, "sh", "-ec", `cd; cordon issue gate --event event.json --dir ticket; cordon issue reply --dir ticket`)
	if must(t, err); !writes() {
		t.Error("the server's record does not show writes")
	}
}

func TestTryASavedIssue(t *testing.T) {
	files := calculator()
	files[".cordon.yaml"] = "issues:\n  agent: [sh, -c, 'for f in $(grep -o \"write:[^ ]*\" | cut -d: -f2); do echo x > $f; done; echo Done']\n"
	r := newRunner(newMachine(t), files, "--key-variable", "MODEL_KEY")
	// What is committed is a link to a file of the user's, and the settings are not committed.
	r.write(r.home+"/precious", "precious\n")
	r.hub.Commit("main", map[string]string{".cordon.yaml": "-> " + r.home + "/precious"})
	env := append(r.checkOut(), "GIT_DIR="+r.path(".git"), "GIT_WORK_TREE="+r.project)
	githubtest.Write(t, r.project, map[string]string{".cordon.yaml": files[".cordon.yaml"]})
	r.run("cordon", "trust")
	before, requests := r.everything(), len(r.hub.Requests())

	for _, c := range []struct {
		body, flag, want string
		fails, branch    bool
	}{
		{body: "write:new.txt", flag: "--no-label", want: "A maintainer will look"},
		{body: "Nothing.", want: "There is no change"},
		{body: "write:.github/workflows/new.yml", want: "new.yml: a workflow", fails: true},
		{body: "write:new.txt", want: "git show cordon/issue-1-", branch: true},
	} {
		r.write(r.home+"/bug.md", "# Title\n\n"+c.body)
		out, err := r.try(env, "cordon", strings.Fields("issue try ../bug.md "+c.flag)...)
		if (err != nil) != c.fails || (r.localBranch() != "") != c.branch || !strings.Contains(out, c.want) {
			t.Errorf("%+v: got %v and the branch %q\n%s", c, err, r.localBranch(), out)
		}
		if _, kept, _ := strings.Cut(out, "It is kept in "); c.fails {
			wantIn(t, "the kept patch", r.read(strings.TrimSpace(kept)+"/change.patch"), "new.yml")
		}
	}
	if _, err := r.try(env, "cordon", "issue", "try", "https://other.example/acme/app/issues/1"); err == nil || !strings.Contains(err.Error(), "the token is for") {
		t.Errorf("another server's URL gave %v", err)
	}
	if _, err := r.try(env, "cordon", "issue", "try", "12"); err == nil || !strings.Contains(err.Error(), "or a URL") {
		t.Errorf("a bare number gave %v", err)
	}
	if r.everything() != before || r.read(r.home+"/precious") != "precious\n" || len(r.hub.Requests()) != requests {
		t.Errorf("it sent %q; before:\n%s\nafter:\n%s", r.hub.Requests()[requests:], before, r.everything())
	}
}
