package rules

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

// Accept checks content for the checked file p. The caller must install exactly
// these bytes, as a new file that the sandbox has never had open.
func (r *Rules) Accept(p string, content []byte) error {
	if len(content) > maxContent {
		return &Refusal{p, "too large to be checked"}
	}
	switch v := r.classify(p); v.class {
	case gitConfig:
		return r.acceptConfig(p, content, v)
	case dotGit:
		if err := r.acceptPointer(p, content); err != nil || exists(p) {
			return err
		}
		if err := r.newCheckout(path.Dir(p), false); err != nil {
			return err
		}
		r.created[p] = true
		return nil
	case commonLink:
		if line(content) == "../.." {
			return nil
		}
	case backlink:
		// git worktree repair writes to the file named here.
		if target, ok := plainPath(v.gitDir, line(content)); ok && r.classify(target).class == dotGit {
			return nil
		}
	}
	return &Refusal{p, "would point git away from this repository"}
}

// acceptPointer checks a .git file. It must lead to a folder under git's rules,
// by a path that cannot be redirected later.
func (r *Rules) acceptPointer(p string, content []byte) error {
	text, isPointer := strings.CutPrefix(line(content), "gitdir: ")
	target, ok := plainPath(path.Dir(p), text)
	if !isPointer || !ok || !r.isGitDir(target) {
		return &Refusal{p, "would point git to a folder whose config is not checked"}
	}
	r.forbidLinksTo(target)
	return nil
}

// plainPath resolves text from dir, if it is clean and passes no symbolic link.
func plainPath(dir, text string) (string, bool) {
	target := path.Clean(absFrom(dir, text))
	return target, text == path.Clean(text) && !strings.ContainsFunc(text, unicode.IsControl) && resolved(target) == target
}

func (r *Rules) acceptConfig(p string, content []byte, v verdict) error {
	current, err := readFile(p)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before, errBefore := gitconfig.Parse(current)
	after, errAfter := gitconfig.Parse(content)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return &Refusal{p, "cannot be checked: " + err.Error()}
	}
	if key := firstDifference(fixedEntries(before), fixedEntries(after)); key == "core.hookspath" {
		return &Refusal{p, "core.hooksPath was not changed, so no hooks were installed: install them outside the sandbox"}
	} else if key != "" {
		return &Refusal{p, key + " is not among the git settings known to run nothing"}
	}
	had := map[gitconfig.Entry]bool{}
	for _, e := range before {
		had[e] = true
		e.Subsection = "" // a renamed remote keeps its URL
		had[e] = true
	}
	for _, e := range after {
		renamed := e
		renamed.Subsection = ""
		if !had[e] && !(e.Section == "remote" && had[renamed]) && !r.safeValue(e, v) {
			return &Refusal{p, "this value of " + e.Key() + " could run a command outside the sandbox"}
		}
	}
	if _, seen := r.log.configs[p]; !seen {
		r.log.configs[p] = before
	}
	return nil
}

// fixedEntries returns the entries that must stay as they are, and in their
// order, which decides which of them wins.
func fixedEntries(entries []gitconfig.Entry) []gitconfig.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e gitconfig.Entry) bool { return matchesAny(pattern(e), changeableKeys) })
}

func firstDifference(before, after []gitconfig.Entry) string {
	i := 0
	for i < len(before) && i < len(after) && before[i] == after[i] {
		i++
	}
	switch {
	case len(before) > len(after):
		return before[i].Key()
	case i < len(after):
		return after[i].Key()
	}
	return ""
}

// pattern returns the key of e with _ for its subsection.
func pattern(e gitconfig.Entry) string {
	if e.Subsection != "" {
		e.Subsection = "_"
	}
	return e.Key()
}

var changeableKeys = []string{
	"user.name", "user.email", "init.defaultbranch", "advice.*", "color.*",
	"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
	"core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.eol", "core.safecrlf", "core.quotepath",
	"core.sparsecheckout", "core.sparsecheckoutcone", "core.worktree", "index.sparse",
	"extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig", "extensions.relativeworktrees",
	"remote._.url", "remote._.pushurl", "remote._.fetch", "remote._.tagopt", "remote._.prune", "remote._.promisor",
	"remote._.partialclonefilter", "remote._.gh-resolved", "remote.pushdefault",
	"branch._.remote", "branch._.pushremote", "branch._.merge", "branch._.rebase", "branch._.description",
	"branch._.gh-merge-base", "branch._.vscode-merge-base",
	"submodule.active", "submodule._.url", "submodule._.active", "submodule._.branch", "submodule._.update",
	"pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "fetch.prune", "merge.ff", "merge.conflictstyle",
	"rebase.autostash", "rebase.autosquash", "rerere.enabled", "commit.gpgsign", "tag.gpgsign", "gc.auto",
	"maintenance.auto", "lfs.repositoryformatversion", "lfs._.access", "lfs._.locksverify",
}

var (
	urlKeys        = []string{"remote._.url", "remote._.pushurl", "submodule._.url"}
	remoteNameKeys = []string{"branch._.remote", "branch._.pushremote", "remote.pushdefault"}
)

// safeValue checks the value of a changeable key in the config that v describes.
func (r *Rules) safeValue(e gitconfig.Entry, v verdict) bool {
	switch key := pattern(e); {
	case key == "core.worktree":
		// A checkout outside writes wherever this says.
		target, ok := plainPath(v.gitDir, e.Value)
		if ok = ok && v.role == submodule && target != r.Workspace && r.classify(target).class == ordinary; ok {
			r.forbidLinksTo(target)
		}
		return ok
	case key == "submodule._.update":
		return slices.Contains([]string{"checkout", "rebase", "merge", "none"}, e.Value)
	case slices.Contains(remoteNameKeys, key) && !strings.ContainsAny(e.Value, ":/"):
		return !strings.HasPrefix(e.Value, "-")
	case slices.Contains(urlKeys, key), slices.Contains(remoteNameKeys, key):
		local, ok := parseURL(e.Value)
		// A push runs the hooks of a local repository. A new clone must be able to name its source.
		return ok && (local == "" || e.Section == "submodule" || r.created[v.gitDir] || r.outsideSandbox(local, v.gitDir))
	case key == "remote._.fetch", key == "branch._.merge":
		return !strings.HasPrefix(e.Value, "-") && !strings.ContainsFunc(e.Value, unicode.IsControl)
	}
	return true
}

// parseURL reports whether git reaches url without a remote helper and without
// passing an option to ssh. For a repository on this machine it returns the path.
func parseURL(url string) (local string, ok bool) {
	if url == "" || url[0] == '-' || strings.ContainsFunc(url, unicode.IsControl) {
		return "", false
	}
	before, rest, hasColon := strings.Cut(url, ":")
	if !hasColon || strings.Contains(before, "/") {
		return url, true
	}
	host := before // as in git@host:path
	if rest, hasScheme := strings.CutPrefix(rest, "//"); hasScheme {
		if before == "file" {
			return rest, path.IsAbs(rest) && !strings.Contains(rest, "%")
		}
		if !slices.Contains([]string{"https", "http", "ssh", "git", "git+ssh"}, before) {
			return "", false
		}
		host, _, _ = strings.Cut(rest, "/")
	}
	odd := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(".-_@:[]+", c)
	}
	if strings.HasPrefix(before, "http") && host != before {
		host = host[strings.LastIndexByte(host, '@')+1:] // a password may hold anything
	}
	isOption := strings.Contains("@"+strings.ReplaceAll(host, "[", ""), "@-") // git takes the brackets off
	return "", host != "" && !isOption && !strings.HasPrefix(rest, ":") && !strings.ContainsFunc(host, odd)
}

// outsideSandbox reports whether the sandbox cannot change what is at the local path.
func (r *Rules) outsideSandbox(local, gitDir string) bool {
	if local[0] == '~' || !path.IsAbs(local) && path.Base(gitDir) != ".git" || strings.TrimSuffix(local, "/") != path.Clean(local) {
		return false
	}
	if !path.IsAbs(local) {
		local = path.Join(path.Dir(gitDir), local)
	}
	end, links, _ := trace(local)
	reach := append([]string{r.Workspace, "/proc", "/dev"}, r.Direct...)
	return !slices.ContainsFunc(append(links, end), func(p string) bool { return withinAny(p, reach) || r.Common != "" && safefile.Within(p, r.Common) })
}
