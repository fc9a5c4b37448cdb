package actions

import (
	"fmt"
	"regexp"
	"strings"
)

// Pin replaces the version of each action in a rendered workflow with the commit that commitOf
// returns, because a tag or a branch can be moved to other code.
func Pin(workflow string, commitOf func(repository, ref string) (string, error)) (string, error) {
	uses := regexp.MustCompile(`^( +- uses: ([^/]+/[^/@]+)[^@]*)@(\S+)\n$`)
	isCommit := regexp.MustCompile(`^[0-9a-f]{40}$`).MatchString
	commits := map[string]string{}
	var pinned strings.Builder
	for line := range strings.Lines(workflow) {
		if m := uses.FindStringSubmatch(line); m != nil && !isCommit(m[3]) {
			step, repository, ref := m[1], m[2], m[3]
			name := repository + "@" + ref
			if commits[name] == "" {
				commit, err := commitOf(repository, ref)
				if err != nil {
					return "", fmt.Errorf("pinning %s: %w", name, err)
				} else if !isCommit(commit) {
					return "", fmt.Errorf("pinning %s: %.60q is not a commit's hash", name, commit)
				}
				commits[name] = commit
			}
			line = fmt.Sprintf("%s@%s # %s\n", step, commits[name], ref) // the form that Dependabot keeps up to date
		}
		pinned.WriteString(line)
	}
	return pinned.String(), nil
}
