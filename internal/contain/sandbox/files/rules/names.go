package rules

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const policyName = ".cordon.yaml"

// protectedNames are the files and folders that programs outside the sandbox
// obey wherever they find them. A leading * stands for any text.
var protectedNames = []struct {
	why   string
	names []string
}{
	{"Cordon's settings", []string{policyName}},
	{"an agent's settings, hooks or MCP servers", []string{
		".claude", ".claude.json", ".mcp.json", ".codex", ".agents", ".gemini", ".qwen", ".cursor", ".windsurf",
		".continue", ".roo", ".kiro", ".amazonq", ".opencode", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".pi",
	}},
	{"an editor's tasks and settings", []string{
		".vscode", "*.code-workspace", ".idea", ".zed", ".devcontainer", ".devcontainer.json", ".exrc", ".nvim.lua",
	}},
	{"run by the shell on entering the folder", []string{".envrc", ".direnv"}},
	{"run by git's hooks", []string{
		".husky", ".githooks", ".pre-commit-config.yaml", ".lefthook", ".lefthook-local",
		"*lefthook.yml", "*lefthook.yaml", "*lefthook.toml", "*lefthook.json",
		"*lefthook-local.yml", "*lefthook-local.yaml", "*lefthook-local.toml", "*lefthook-local.json",
	}},
}

// packageFolders hold other people's packages, in which nobody starts an editor
// or an agent, and which often ship their authors' settings by accident.
var packageFolders = []string{
	"node_modules", "bower_components", ".yarn", "site-packages", "dist-packages", "vendor", "pods", ".terraform", "_deps",
}

// Describe lists what is protected, one kind a line.
func Describe() []string {
	var lines []string
	for _, group := range protectedNames {
		lines = append(lines, strings.Join(group.names, " ")+": "+group.why)
	}
	return append(lines,
		".git: all but git's data, and config keys that run nothing",
		"HEAD outside .git: would make a repository of its folder",
		"the targets of core.hooksPath, of git's includes and of protected symbolic links")
}

// Obeyed says why a program outside would obey a relative path, going by its names, or returns "".
func Obeyed(path string) string {
	for _, name := range foldAll(path) {
		if why := protectedName(name); why != "" {
			return why
		}
	}
	return ""
}

// IsRewrittenOnInstall reports whether a hook manager deletes the file at each
// install of a project's packages, to write it again as it was.
func IsRewrittenOnInstall(path string) bool { return strings.Contains(path, "/.husky/_/") }

// RunsLater says why a file of this name deserves a look before it is used, or returns "".
func RunsLater(name string) string {
	for _, group := range runLater {
		if matchesAny(fold(name), group.names) {
			return group.why
		}
	}
	return ""
}

// nameTable indexes protectedNames, which every change looks up.
type nameTable struct {
	whole   map[string]string
	endings [][2]string
}

var protectedTable = sync.OnceValue(func() nameTable {
	t := nameTable{whole: map[string]string{}}
	for _, group := range protectedNames {
		for _, name := range group.names {
			if ending, ok := strings.CutPrefix(name, "*"); ok {
				t.endings = append(t.endings, [2]string{ending, group.why})
			} else {
				t.whole[name] = group.why
			}
		}
	}
	return t
})

// protectedName says why a folded name is protected, or returns "".
func protectedName(name string) string {
	t := protectedTable()
	for _, e := range t.endings {
		if strings.HasSuffix(name, e[0]) {
			return e[1]
		}
	}
	return t.whole[name]
}

// matchesAny reports whether name fits a pattern, which may start or end with *.
func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool {
		return p == name || p[0] == '*' && strings.HasSuffix(name, p[1:]) ||
			p[len(p)-1] == '*' && strings.HasPrefix(name, p[:len(p)-1])
	})
}

// fold is Fold for one name. It drops case, ligatures, invisible characters, and final dots and spaces.
func fold(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		name = strings.Map(func(r rune) rune {
			if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) || r == '/' {
				return -1
			}
			return unicode.ToLower(unicode.ToUpper(r))
		}, norm.NFKD.String(name))
		name = strings.ReplaceAll(name, "ß", "ss")
	}
	if trimmed := strings.TrimRight(name, ". "); trimmed != "" {
		name = trimmed
	}
	return strings.ToLower(name)
}

func foldAll(path string) []string {
	names := strings.Split(path, "/")
	for i, name := range names {
		names[i] = fold(name)
	}
	return names
}

// Fold normalises a path, so that paths which some file system treats as the same are equal.
func Fold(path string) string {
	for i := range len(path) {
		endsName := i+1 == len(path) || path[i+1] == '/'
		if c := path[i]; c >= utf8.RuneSelf || endsName && (c == '.' || c == ' ') {
			return strings.Join(foldAll(path), "/")
		}
	}
	return strings.ToLower(path)
}
