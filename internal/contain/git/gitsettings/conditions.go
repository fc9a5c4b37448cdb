package gitsettings

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/safefile"
)

// absolute rewrites the condition of an includeIf in file, so that it depends
// neither on that file nor on the home folder.
func (c *Config) absolute(condition, file string) string {
	kind, pattern, _ := strings.Cut(condition, ":")
	if kind != "gitdir" && kind != "gitdir/i" {
		return condition
	}
	if rest, ok := strings.CutPrefix(pattern, "./"); ok {
		pattern = Literal(filepath.Dir(safefile.Resolve(file))) + "/" + rest
	} else if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		pattern = Literal(c.home) + "/" + rest
	}
	// Git also tries the folder as the shell names it, which may be through a link.
	if dir, ok := strings.CutSuffix(pattern, "/"); ok && filepath.IsAbs(dir) && safefile.Within(environ.Get(c.env, "PWD"), dir) {
		pattern = Literal(safefile.Resolve(dir)) + "/"
	}
	return kind + ":" + pattern
}

// Literal returns the pattern that matches path alone.
func Literal(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
}

// CanApplyIn reports whether the file counts now, or could for a repository below dir.
func (i *Include) CanApplyIn(dir string) bool {
	pattern, ok := strings.CutPrefix(i.Condition, "gitdir:/")
	pattern = "/" + strings.TrimSuffix(pattern, "**")
	return i.Applies || !ok || strings.ContainsAny(pattern, `\*?[`) || safefile.Within(filepath.Clean(pattern), dir)
}

func (c *Config) holds(condition string, remotes []string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") && kind != "hasconfig" {
		pattern += "**"
	}
	switch gitDir := c.GitDir; kind {
	case "gitdir", "gitdir/i":
		if !filepath.IsAbs(pattern) {
			pattern = "**/" + pattern
		}
		if kind == "gitdir/i" {
			pattern, gitDir = strings.ToLower(pattern), strings.ToLower(gitDir)
		}
		return glob(pattern, gitDir)
	case "onbranch":
		branch, ok := strings.CutPrefix(readLine(filepath.Join(gitDir, "HEAD")), "ref: refs/heads/")
		return ok && glob(pattern, branch)
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		return ok && slices.ContainsFunc(remotes, func(url string) bool { return glob(pattern, url) })
	}
	return false
}

func remoteURLs(settings []Setting) (urls []string) {
	for _, s := range settings {
		if s.HasKey("remote.*.url") {
			urls = append(urls, s.Value)
		} else if s.Include != nil && s.Section == "include" {
			urls = append(urls, remoteURLs(s.Include.Settings)...)
		}
	}
	return urls
}

// glob matches as git does, where "**" stands for any number of folders.
func glob(pattern, name string) bool {
	parts, names := strings.Split(strings.ReplaceAll(pattern, "[!", "[^"), "/"), strings.Split(name, "/")
	// After a mismatch, only the latest "**" needs to take another folder.
	at, retryAt, retryFrom := 0, -1, 0
	for from := 0; from < len(names); {
		if at < len(parts) && parts[at] == "**" {
			if at++; at == len(parts) {
				return true
			}
			retryAt, retryFrom = at, from
		} else if at < len(parts) && matches(parts[at], names[from]) {
			at, from = at+1, from+1
		} else if retryFrom++; retryAt >= 0 {
			at, from = retryAt, retryFrom
		} else {
			return false
		}
	}
	return at == len(parts)
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}
