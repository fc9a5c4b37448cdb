package toolchain

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/safefile"
)

// gitSettings name no program, file or secret. A section alone stands for all its keys.
const gitSettings = "user.name user.email user.useconfigonly author committer init.defaultbranch " +
	"core.autocrlf core.eol core.safecrlf core.whitespace core.quotepath core.abbrev core.commentchar " +
	"pull push.default push.autosetupremote push.followtags fetch.prune fetch.prunetags rebase rerere status log color column advice " +
	"merge.conflictstyle merge.ff merge.log diff.algorithm diff.renames diff.colormoved diff.context diff.mnemonicprefix " +
	"branch.sort branch.autosetupmerge branch.autosetuprebase tag.sort commit.verbose commit.cleanup submodule.recurse safe.directory safe.barerepository"

func (p *planner) git() {
	files := []string{p.userPath("", ".config/git/config"), p.userPath("", ".gitconfig")}
	if file := p.env["GIT_CONFIG_GLOBAL"]; file != "" {
		files = []string{file}
	}
	var kept strings.Builder
	lists := map[string]string{"excludesfile": p.userPath("", ".config/git/ignore"), "attributesfile": p.userPath("", ".config/git/attributes")}
	for _, file := range files {
		for _, e := range slices.Concat(p.gitEntries(file, 0), p.identityFromWorkspace(file)) {
			if _, ok := lists[e.key]; ok && e.section == "core" {
				lists[e.key] = p.expandHome(e.value)
			} else if p.isHarmless(e) {
				kept.WriteString(e.String())
			}
		}
	}
	// The sandbox has no SSH keys, and the proxy can add a token only to HTTPS.
	for _, host := range slices.Compact([]string{"github.com", cmp.Or(p.env["GH_HOST"], "github.com")}) {
		for _, ssh := range []string{"git@" + host + ":", "ssh://git@" + host + "/", "ssh://git@" + host + ":22/", "ssh://git@ssh." + host + ":443/"} {
			kept.WriteString(gitEntry{"url", "https://" + host + "/", "insteadof", ssh}.String())
		}
	}
	kept.WriteString(gitEntry{"credential", "", "helper", ""}.String()) // drops the system's
	p.home.write(".gitconfig", kept.String())
	p.home.write(".config/git/ignore", p.read(lists["excludesfile"]))
	p.home.write(".config/git/attributes", p.read(lists["attributesfile"]))
	p.redirect("GIT_CONFIG_GLOBAL", ".gitconfig")
	// There is no signing key either, and this outranks a repository's own settings.
	p.setenv("GIT_CONFIG_PARAMETERS", "'commit.gpgsign=false' 'tag.gpgsign=false' 'tag.forcesignannotated=false' 'push.gpgsign=false'")
}

func (p *planner) isHarmless(e gitEntry) bool {
	switch {
	case e.section == "url":
		return e.key == "insteadof" && strings.HasPrefix(e.subsection, "https://") &&
			p.withoutSecrets(e.subsection) == e.subsection && !p.holdsSecret(strings.TrimPrefix(e.value, "ssh://git@"))
	case e.section == "filter": // without it, large files would be committed whole
		return e.subsection == "lfs" && (e.key == "required" || strings.HasPrefix(e.value, "git-lfs "))
	case e.section == "alias":
		return !strings.HasPrefix(e.value, "!") && !strings.Contains(e.value, "-c ") && !p.holdsSecret(e.value)
	}
	return e.subsection == "" && (listed(gitSettings, e.section) || listed(gitSettings, e.section+"."+e.key))
}

// gitEntries reads a file with what it includes.
func (p *planner) gitEntries(file string, depth int) (entries []gitEntry) {
	const maxDepth = 10
	for _, e := range parseGitConfig(p.read(file)) {
		if e.key != "path" || e.section != "include" && e.section != "includeif" {
			entries = append(entries, e)
		} else if depth < maxDepth && (e.section == "include" || p.applies(e.subsection, file)) {
			entries = append(entries, p.gitEntries(relativeTo(filepath.Dir(file), p.expandHome(e.value)), depth+1)...)
		}
	}
	return entries
}

// identityFromWorkspace serves a user whose settings file is a link into the
// workspace, their dotfiles. The agent can edit it, so nothing else counts.
func (p *planner) identityFromWorkspace(file string) []gitEntry {
	if p.exists(file) || !fileExists(file) {
		return nil
	}
	real := safefile.Resolve(file)
	if !safefile.Within(real, p.Workspace) {
		return nil
	}
	return slices.DeleteFunc(parseGitConfig(readSmall(real)), func(e gitEntry) bool {
		return e.section != "user" || e.key != "name" && e.key != "email"
	})
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func readSmall(path ...string) string {
	data, _ := safefile.ReadNoLink(filepath.Join(path...), maxSettings)
	return strings.TrimSpace(string(data))
}

// gitDir finds the workspace's git folder. An agent can mislead it, but only
// into choosing another of the user's identities.
func (p *planner) gitDir() string {
	for dir := p.Workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, ".git")); err == nil && info.IsDir() {
			return filepath.Join(dir, ".git")
		} else if err == nil {
			return relativeTo(dir, strings.TrimPrefix(readSmall(dir, ".git"), "gitdir: "))
		}
	}
	return filepath.Join(p.Workspace, ".git") // where "git init" would put it
}

// applies decides the condition of an includeIf in file.
func (p *planner) applies(condition, file string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	gitDir := p.gitDir()
	if strings.HasSuffix(pattern, "/") && kind != "hasconfig" {
		pattern += "**"
	}
	switch kind {
	case "gitdir", "gitdir/i":
		if rest, ok := strings.CutPrefix(pattern, "./"); ok {
			pattern = filepath.Dir(p.resolve(file)) + "/" + rest
		} else if pattern = p.expandHome(pattern); !filepath.IsAbs(pattern) {
			pattern = "**/" + pattern
		}
		if kind == "gitdir/i" {
			pattern, gitDir = strings.ToLower(pattern), strings.ToLower(gitDir)
		}
		return glob(pattern, gitDir)
	case "onbranch":
		branch, ok := strings.CutPrefix(readSmall(gitDir, "HEAD"), "ref: refs/heads/")
		return ok && glob(pattern, branch)
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		config := readSmall(relativeTo(gitDir, readSmall(gitDir, "commondir")), "config")
		return ok && slices.ContainsFunc(parseGitConfig(config), func(e gitEntry) bool {
			return e.section == "remote" && e.key == "url" && glob(pattern, e.value)
		})
	}
	return false
}

// glob matches as git does, where "**" stands for any number of folders.
func glob(pattern, name string) bool {
	part, morePattern, patternGoesOn := strings.Cut(pattern, "/")
	first, moreName, nameGoesOn := strings.Cut(name, "/")
	if part == "**" {
		return !patternGoesOn || glob(morePattern, name) || nameGoesOn && len(name) < 4096 && glob(pattern, moreName)
	}
	matched, _ := path.Match(part, first)
	return matched && patternGoesOn == nameGoesOn && (!nameGoesOn || glob(morePattern, moreName))
}
