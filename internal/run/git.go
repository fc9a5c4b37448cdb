package run

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/sandbox"
)

// gitPlan is what git gets from the supervisor.
type gitPlan struct{}

func (g *gitPlan) close() {}

// addGit lets git work as it does outside.
func (p *plan) addGit(spec *sandbox.Spec) error {
	spec.Env = environ.With(spec.Env, "HUSKY=0")
	spec.Env = withGitSettings(spec.Env, append(p.repository.gitSettings(), p.spareWorktrees()...))
	return nil
}

// spareWorktrees keeps "git gc" away from other worktrees, whose records are protected.
func (p *plan) spareWorktrees() []gitSetting {
	roots := p.broker.Roots()
	gitDir := filepath.Join(p.Workspace, ".git")
	if len(roots) > 1 {
		gitDir = roots[1]
	}
	if _, err := os.Lstat(filepath.Join(gitDir, "worktrees")); err != nil {
		return nil
	}
	return []gitSetting{{"gc.reflogExpire", "never"}, {"gc.reflogExpireUnreachable", "never"}, {"gc.worktreePruneExpire", "never"}}
}

// gitSetting is one key of git's configuration, for this run alone.
type gitSetting struct{ key, value string }

func withGitSettings(env []string, settings []gitSetting) []string {
	count, _ := strconv.Atoi(environ.Get(env, "GIT_CONFIG_COUNT"))
	for _, s := range settings {
		n := strconv.Itoa(count)
		count++
		env = environ.With(env, "GIT_CONFIG_KEY_"+n+"="+s.key, "GIT_CONFIG_VALUE_"+n+"="+s.value, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
	}
	return env
}
