package rules

import "testing"

func TestParseURL(t *testing.T) {
	for url, want := range map[string]bool{
		"https://git.example/a.git": true, "https://u:p%21@git.example:8443/a": true, "git@git.example:a/b": true,
		"ssh://git@[::1]:22/a": true, "../sibling": true, "file:///srv/a": true, "./a:b": true,
		"": false, "ext::sh -c x": false, "fd::3": false, "helper://a": false, "https::x": false, "-oProxyCommand=x:a": false,
		"ssh://-oProxyCommand=x/a": false, "u@-o:a": false, "ssh://`x`/a": false, "https://a.example/\nhost=b": false, "file://%2e/a": false,
	} {
		if _, ok := parseURL(url); ok != want {
			t.Errorf("%q: safe is %v", url, ok)
		}
	}
}

func TestFold(t *testing.T) {
	for name, want := range map[string]string{
		".GIT": ".git", ".git. ": ".git", ".g\u200cit": ".git", "hoo\u212a\u017f": "hooks", "con\ufb01g": "config", "..": "..", "a\uff0fb": "ab",
	} {
		if got := fold(name); got != want {
			t.Errorf("fold(%+q) = %+q", name, got)
		}
	}
}

func TestClassify(t *testing.T) {
	r := New(Config{Workspace: "/vendor/.claude/w"})
	for rel, want := range map[string]class{
		"src/main.go": ordinary, "a/b/.vscode": protected, "x.code-workspace": protected,
		"node_modules/@s/p/.claude/x": ordinary, ".claude/node_modules/p/x": protected, ".claude/worktrees/a/.claude": protected,
		"vendor/p/.git/hooks/update": protected, ".git/CONFIG": gitConfig, ".git/refs/heads/config": gitData,
		".git/commondir": protected, "worktrees/.git/commondir": protected, ".git/refs/x/.git": protected, ".git/remotes/origin": protected, ".git/branches/origin": protected,
		".git/worktrees/w/commondir": commonLink, ".git/modules/worktrees/w/commondir": protected,
		".git/modules/refs/config": gitConfig, ".git/modules/a/b/config": gitConfig, ".git/modules/a/refs/config": gitData,
		".git/modules/a/hooks/head": protected, ".git/modules/a/modules/b/hooks/update": protected,
	} {
		if got := r.classify(r.Workspace + "/" + rel).class; got != want {
			t.Errorf("%s: class %d, want %d", rel, got, want)
		}
	}
}
