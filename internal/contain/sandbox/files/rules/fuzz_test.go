package rules

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// FuzzParseURL checks that no accepted address names a remote helper, or gives
// ssh a host that it would take for an option.
func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"ssh://git@[::1]:22/a", "git@git.example:a/b", "ext::sh", "https://u:p@a.example/", "file:///a", "[a.example:22]:b", "[-o]:a", "ssh://[-o]/a", "u@[-o]:a"} {
		f.Add(seed)
	}
	helper := regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9+.-]*::`)
	scheme := regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9+.-]*)://`)
	option := regexp.MustCompile(`^((git\+)?ssh://)?\[?([^/:]*@)?\[?-`)
	f.Fuzz(func(t *testing.T, url string) {
		local, ok := parseURL(url)
		if !ok || local != "" && !scheme.MatchString(url) {
			return
		}
		m := scheme.FindStringSubmatch(url)
		if helper.MatchString(url) || option.MatchString(url) || m != nil && !slices.Contains([]string{"file", "http", "https", "ssh", "git", "git+ssh"}, m[1]) {
			t.Errorf("%q is accepted", url)
		}
	})
}

// FuzzClassify checks that nothing in git's hooks folder is left open, however
// it is spelled.
func FuzzClassify(f *testing.F) {
	f.Add("a/b", "pre-commit")
	f.Add("node_modules/p", "x/.claude/worktrees/y")
	r := &Rules{Config: Config{Workspace: "/w"}}
	f.Fuzz(func(t *testing.T, project, hook string) {
		if strings.Contains(fold(project), "git") || !filepath.IsLocal(project) || !filepath.IsLocal(hook) {
			return
		}
		for _, hooks := range []string{".git/hooks", ".GIT./Hoo\u212as"} {
			p := path.Join("/w", project, hooks, hook)
			if class := r.classify(p).class; class == ordinary || class == gitData {
				t.Errorf("%q has class %d", p, class)
			}
		}
	})
}
