package run

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
	"github.com/cordon/cordon/internal/contain/git/gitindex"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

// ignoreSecrets has git ignore the untracked secret files that the user forgot
// to. "git add -A" would otherwise fail at one, or commit it where it is not hidden.
func (p *plan) ignoreSecrets(spec *sandbox.Spec) error {
	c := p.gitConfig()
	var patterns strings.Builder
	for _, f := range p.secrets.hidden {
		if rel, ok := strings.CutPrefix(f.Path, c.Top+"/"); ok && c.Top != "" && !f.tracked && !isInGitDir(f.Path) {
			fmt.Fprintln(&patterns, gitindex.IgnorePattern(rel))
		}
	}
	if patterns.Len() == 0 || p.dryRun {
		return nil
	}
	file := filepath.Join(p.shelf, "git-ignore")
	if err := os.WriteFile(file, append(p.usersIgnores(spec), "\n"+patterns.String()...), 0o600); err != nil {
		return err
	}
	settings, err := p.forRepository(c, "git-ignore-config", gitconfig.Entry{Section: "core", Name: "excludesfile", Value: file})
	spec.Env = withGitSettings(spec.Env, settings)
	return err
}

// usersIgnores returns the file that core.excludesFile names, unless a command could have made that lead to a secret.
func (p *plan) usersIgnores(spec *sandbox.Spec) []byte {
	c := p.gitConfig()
	file := filepath.Join(cmp.Or(p.getenv("XDG_CONFIG_HOME"), filepath.Join(p.realHome, ".config")), "git", "ignore")
	if s, ok := c.Get("core.excludesfile"); ok {
		file = gitsettings.From(c.Top, c.ExpandHome(s.Value))
	}
	real := safefile.Resolve(file)
	isSecret := slices.ContainsFunc(p.secrets.hidden, func(f *hiddenFile) bool { return safefile.Within(real, f.Path) })
	if isSecret || !p.reaches(spec, real) && (!p.trusts(file) || !p.isUsersOwnSetting("core.excludesfile")) {
		return nil
	}
	content, _ := safefile.ReadNoLink(real, 1<<20) // git, too, does without one that is missing
	return content
}

// isUsersOwnSetting reports whether key is unset, or set outside the repository.
func (p *plan) isUsersOwnSetting(key string) bool {
	s, ok := p.gitConfig().Get(key)
	return !ok || p.wasCopied(s)
}
