//go:build e2e && linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/issue/github/githubtest"
)

const (
	reviewed = "gate:success reply:success review:success post-review:success"
	// reviewer is an agent that works only if its job has the model's key.
	reviewer = `profiles:
  review: {credentials: [{variable: ANTHROPIC_API_KEY, hosts: model.example}]}
issues:
  review: true
  agent: [sh, -ec, 'test -n "$ANTHROPIC_API_KEY"; echo ''{"verdict": "approve", "text": "Fine."}''']
`
)

func reviewRunner(t *testing.T, settings string) *runner {
	r := newRunner(newMachine(t), map[string]string{".cordon.yaml": reviewer + settings}, "--key-variable", "ANTHROPIC_API_KEY")
	r.hub.Commit("topic", map[string]string{"new.txt": "new\n"})
	return r
}

func TestReviewsNeedNoBlockedEvent(t *testing.T) {
	r := reviewRunner(t, "")
	run := r.want(r.hub.OpenPull("write", "topic", "Title", "Body"), reviewed)
	r.want(r.hub.OpenPull("stranger", "topic", "From a fork", "Body"), "")
	r.want(r.hub.OpenPull("dependabot[bot]", "topic", "Bump", "Body"), "")
	r.want(r.hub.Comment("write", 2, "/cordon review"), reviewed)

	if strings.Contains(run.log, "Node.js 20") || !githubtest.TargetsOldNode("actions/checkout@v4") {
		t.Errorf("an action is out of date, or the runner cannot tell:\n%s", run.log)
	}
}

func TestReviewsOfForksSayWhatToAllow(t *testing.T) {
	r := reviewRunner(t, "  auto_dispatch: all\n")
	wantIn(t, "the advice", r.run("cordon", "issue", "init", "--key-variable", "ANTHROPIC_API_KEY"), "allow the event pull_request_target")
	opened := r.hub.OpenPull("stranger", "topic", "From a fork", "Body")
	r.want(opened, "")
	r.hub.Configure(githubtest.Setup{AllowsTarget: true})
	r.want(opened, reviewed)
}

func TestAConflictingDraftIsRevisedByCommand(t *testing.T) {
	files := map[string]string{"a.txt": "one\n", ".cordon.yaml": "issues:\n  agent: [sh, -c, '{ grep -o \"Say [a-z]*\" || echo two; } > a.txt']\n"}
	r := newRunner(newMachine(t), files, "--key-variable", "MODEL_KEY")
	r.want(r.hub.Open("write", "Title", "Body"), changed)
	r.want(r.hub.Review("write", 2, "changes_requested", "Say three", nil), changed)
	r.hub.Commit("main", map[string]string{"a.txt": "other\n"})

	r.want(r.hub.Review("write", 2, "changes_requested", "Say four", nil), "")
	r.want(r.hub.Comment("write", 2, "/cordon revise"), changed)

	pull := r.hub.Threads()[1]
	wantIn(t, "the description", pull.Body, "While it has conflicts", "`/cordon revise`")
	wantIn(t, "the revision", r.hub.Git("show", pull.Head.Ref+":a.txt"), "Say four")
}

func TestActionInstallsCordon(t *testing.T) {
	m := newMachine(t)
	source, err := filepath.Abs("..")
	must(t, err)
	var action struct{ Runs workflowJob }
	must(t, yaml.Unmarshal([]byte(m.read(source+"/action.yml")), &action))

	const name = "cordon_1.2.3_linux_amd64"
	m.write(name+"/cordon", "#!/bin/sh\necho the released one\n")
	m.run("sh", "-ec", "chmod +x $0/cordon; tar -czf $0.tar.gz $0; sha256sum $0.tar.gz > SHA256SUMS", name)
	pin := fmt.Sprintf("CHECKSUMS=%x", sha256.Sum256([]byte(m.read("SHA256SUMS"))))
	releases := httptest.NewServer(http.StripPrefix("/acme/cordon/releases/download/v1.2.3", http.FileServer(http.Dir(m.project))))
	defer releases.Close()
	// install returns what the step printed, and then the installed program, if there is one.
	install := func(env ...string) string {
		temp := t.TempDir()
		step := exec.Command("bash", "-ec", action.Runs.Steps[0].Run)
		step.Env = append(append(os.Environ(), "GITHUB_ACTION_PATH="+source, "RUNNER_TOOL_CACHE="+temp, "RUNNER_TEMP="+temp, "GITHUB_PATH="+temp+"/path",
			"RUNNER_OS=Linux", "RUNNER_ARCH=X64", "GITHUB_SERVER_URL="+releases.URL, "no_proxy=127.0.0.1", "REPOSITORY=acme/cordon", "RELEASE=v1.2.3"), env...)
		out, failed := step.CombinedOutput()
		help, absent := m.try(nil, strings.TrimSpace(m.read(temp+"/path"))+"/cordon", "issue", "--help")
		if (failed == nil) != (absent == nil) {
			t.Errorf("%q: the step gave %v, and its program %v\n%s", env, failed, absent, out)
		}
		return string(out) + help
	}
	wantIn(t, "a release", install(), "the released one")
	wantIn(t, "a pinned release", install(pin), "the released one")
	wantIn(t, "other checksums", install("CHECKSUMS="+strings.Repeat("0", 64)), "not the one that the workflow pins")
	m.write(name+".tar.gz", m.read(name+".tar.gz")+"\x00")
	wantIn(t, "another archive", install(pin), "does not match SHA256SUMS")
	wantIn(t, "a missing release", install("RELEASE=v9.9.9"), "built from source", "gate")
	wantIn(t, "no release", install("RELEASE="), "gate")
}
