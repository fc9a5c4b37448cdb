package githubtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/cordon/cordon/internal/issue/github"
)

// These are the rules by which GitHub refuses a job's push, or starts no workflow.

// workflowGuard refuses a workflow file unless some branch has it already, with the same path and content.
const workflowGuard = `#!/bin/sh
workflows() { git ls-tree -r "$1" -- .github/workflows; }
known=$(git for-each-ref --format='%(objectname)' refs/heads | while read -r tip; do workflows "$tip"; done)
workflows "$3" | while read -r entry; do
	case $known in *"$entry"*) continue ;; esac
	echo "refusing to allow a GitHub App to create or update workflow ${entry#*	} without ` + "\\`workflows\\`" + ` permission" >&2
	exit 1
done
`

func (s *Server) guardWorkflows() {
	hooks := filepath.Join(s.root, Repository+".git", "hooks")
	os.MkdirAll(hooks, 0o700)
	if err := os.WriteFile(filepath.Join(hooks, "update"), []byte(workflowGuard), 0o700); err != nil {
		s.t.Fatal(err)
	}
}

// Starts reports whether an event starts the workflows that list it.
func (s *Server) Starts(e github.Event) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case e.Name == "pull_request_target":
		return s.setup.AllowsTarget
	case e.Pull != nil: // these run on the merge commit, which a conflict prevents
		return exec.Command("git", "-C", filepath.Join(s.root, Repository+".git"), "merge-tree", "--write-tree", e.Pull.Base.Ref, e.Pull.Head.Ref).Run() == nil
	}
	return true
}

// GetsSecrets reports whether an event's jobs get the repository's secrets.
func GetsSecrets(e github.Event) bool {
	return e.Pull == nil || e.Name == "pull_request_target" || e.Pull.Head.Repo.FullName == Repository && e.Sender.Login != "dependabot[bot]"
}

// TargetsOldNode reports whether one of GitHub's own actions is from before its move to Node 24.
func TargetsOldNode(uses string) bool {
	m := regexp.MustCompile(`^actions/([\w-]+)@v(\d+)$`).FindStringSubmatch(uses)
	if m == nil {
		return false
	}
	major, _ := strconv.Atoi(m[2])
	return major < map[string]int{"checkout": 5, "upload-artifact": 6, "download-artifact": 7}[m[1]]
}
