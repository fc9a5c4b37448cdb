package run

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/safefile"
	"github.com/cordon/cordon/internal/sandbox"
)

// secretFiles are the workspace's files that the command must not read.
type secretFiles struct {
	workspace  string
	hide, show []string
	// paths are those that are there at the start. One that the command makes is its own.
	paths []string
	// links lead from a secret name to one of paths, which is known by them alone.
	links []string
}

// isSecretName reports whether files of this name hold secrets in any project.
// Keys and certificates are left out, since tests ship them.
func isSecretName(name string) bool {
	name = strings.ToLower(name)
	if rest, ok := strings.CutPrefix(name, ".env."); ok {
		return !slices.ContainsFunc([]string{"example", "sample", "template", "tpl", "dist", "defaults", "schema"}, func(word string) bool {
			return strings.Contains(rest, word)
		})
	}
	return slices.Contains([]string{".env", ".dev.vars", ".netrc", ".pgpass", ".pypirc", ".git-credentials"}, name)
}

// matchesAny matches as .gitignore does: a pattern with no slash fits a name at any depth.
func matchesAny(patterns []string, rel string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if pattern = strings.TrimSuffix(pattern, "/"); !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		return policy.MatchPath(strings.TrimPrefix(pattern, "/"), rel)
	})
}

func (p *plan) findSecrets(top string) error {
	s := &p.secrets
	*s = secretFiles{workspace: p.Workspace, hide: p.settings.Hide, show: p.settings.Show}
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == top || path == p.Workspace {
			return s.unreadable(path, err)
		}
		rel := s.rel(path)
		if (isSecretName(entry.Name()) && !entry.IsDir() || matchesAny(s.hide, rel)) && !matchesAny(s.show, rel) {
			if err := s.add(top, path, entry); err != nil {
				return err
			}
		} else if !entry.IsDir() || !slices.Contains([]string{".git", "node_modules", "site-packages", "__pycache__"}, entry.Name()) {
			return nil
		}
		if entry.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
}

func (s *secretFiles) add(top, path string, entry fs.DirEntry) error {
	target := safefile.Resolve(path)
	if !safefile.Within(target, top) || safefile.Within(s.workspace, target) { // a link to somewhere else leads out of reach anyway
		return nil
	}
	info, err := os.Stat(target)
	if errors.Is(err, fs.ErrPermission) {
		return s.unreadable(target, err)
	}
	if err == nil && (info.Mode().IsRegular() || entry.IsDir()) {
		if s.paths = append(s.paths, target); target != path {
			s.links = append(s.links, path)
		}
	}
	return nil
}

// unreadable hides a folder that cannot be searched: the command might have
// closed it in an earlier run, to open it again now.
func (s *secretFiles) unreadable(path string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// What cannot even be found cannot be covered, so the closed folder above it is.
	for _, above := os.Lstat(path); errors.Is(above, fs.ErrPermission); _, above = os.Lstat(path) {
		path = filepath.Dir(path)
	}
	if !errors.Is(err, fs.ErrPermission) || safefile.Within(s.workspace, path) {
		return fmt.Errorf("looking for secret files: %w", err)
	}
	if !s.has(path) {
		s.paths = append(s.paths, path)
	}
	return nil
}

func (s *secretFiles) rel(path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, s.workspace+string(filepath.Separator)))
}

// has reports whether path is a secret file, or lies in a secret folder.
func (s *secretFiles) has(path string) bool {
	return slices.Contains(s.links, path) || slices.ContainsFunc(s.paths, func(secret string) bool { return safefile.Within(path, secret) })
}

func (s *secretFiles) names() string {
	var names []string
	for _, path := range s.paths {
		names = append(names, s.rel(path))
	}
	return some(names)
}

// some lists the first few of a list.
func some(items []string) string {
	const most = 4
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// addSecrets hides the workspace's secret files.
func (p *plan) addSecrets(spec *sandbox.Spec) error {
	if spec.Tier == sandbox.Fallback && len(p.secrets.paths) > 0 && p.Profile.Unattended && !p.settings.AcceptVisibleSecrets {
		return fmt.Errorf("the fallback tier cannot hide %s from an unattended run: "+
			"remove it, or set sandbox.accept_visible_secrets in %s", p.secrets.names(), p.Dirs.UserFile())
	}
	spec.Hidden, spec.Substitutes = append(spec.Hidden, p.secrets.paths...), map[string]string{}
	for i, path := range p.secrets.paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() && !p.dryRun {
			// Git takes a file of another size for changed without reading it.
			size := int(min(info.Size(), 64<<10))
			blank := ("# hidden by Cordon\n" + strings.Repeat("\n", size))[:size]
			spec.Substitutes[path] = filepath.Join(p.shelf, fmt.Sprint("substitute-", i))
			if err := os.WriteFile(spec.Substitutes[path], []byte(blank), info.Mode().Perm()); err != nil {
				return err
			}
		}
	}
	settings, err := p.keepSecretsFromGit(spec.Tier)
	spec.Env = withGitSettings(spec.Env, settings)
	return err
}

// secretsEnforced is for the line that says what a run enforces.
func (p *plan) secretsEnforced(tier sandbox.Tier) []string {
	if tier != sandbox.Full || len(p.secrets.paths) == 0 {
		return nil
	}
	return []string{p.secrets.names() + " hidden"}
}

// secretNotes say at the start what is not hidden.
func (p *plan) secretNotes(tier sandbox.Tier) []string {
	if tier != sandbox.Fallback || len(p.secrets.paths) == 0 {
		return nil
	}
	return []string{"this tier cannot hide " + p.secrets.names() + `: the command can read it (see "cordon doctor")`}
}

// settleSecrets runs once the command has ended, before the summary.
func (p *plan) settleSecrets() {}

func (p *plan) keepSecretsFromGit(tier sandbox.Tier) (settings []gitSetting, err error) {
	if len(p.secrets.paths) == 0 || p.dryRun {
		return settings, nil
	}
	top := cmp.Or(p.broker.Checkout(), p.Workspace)
	// Git must not commit a secret that was left lying about, nor the blank that
	// stands in for a hidden one. So it ignores each, and where one is tracked, a
	// filter answers with the content that the index has already.
	var ignored, attributes strings.Builder
	for _, path := range p.secrets.paths {
		pattern := "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", "?", "\n", "?").Replace(strings.TrimPrefix(path, top+"/"))
		fmt.Fprintln(&ignored, pattern)
		if tier == sandbox.Full {
			fmt.Fprintf(&attributes, "%s filter=cordon-hidden\n%[1]s/** filter=cordon-hidden\n", pattern)
		}
	}
	for _, file := range []struct{ key, name, added string }{
		{"core.excludesFile", "ignore", ignored.String()},
		{"core.attributesFile", "attributes", attributes.String()},
	} {
		users := p.usersGitFile(file.name)
		path := filepath.Join(p.shelf, "git-"+file.name)
		if err := os.WriteFile(path, append(users, "\n"+file.added...), 0o600); err != nil {
			return nil, err
		}
		settings = append(settings, gitSetting{file.key, path})
	}
	return append(settings, gitSetting{"filter.cordon-hidden.clean", "git cat-file blob :%f 2>/dev/null || cat"}), nil
}

// usersGitFile returns the copy of one of the user's global git files that lies
// in the private home. The command may have put anything in its place.
func (p *plan) usersGitFile(name string) []byte {
	home, err := os.OpenRoot(p.home)
	if err != nil {
		return nil
	}
	defer home.Close()
	content, _ := safefile.HeadIn(home, filepath.Join(".config", "git", name), 1<<20)
	return content
}
