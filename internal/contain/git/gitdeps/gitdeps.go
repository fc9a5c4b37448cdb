// Package gitdeps finds the git repositories that a project's submodules and lock files name.
package gitdeps

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/git/gitconfig"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
)

const submodules = ".gitmodules"

// gitHubArchives is where npm, pnpm and yarn get a commit from GitHub, instead of running git.
const gitHubArchives = "https://codeload.github.com/"

// markers holds the texts after which each lock file names a repository. No marker fits a package's
// home page, which its author chooses.
var markers = map[string][]string{
	"package-lock.json":   {`"resolved": "git+`},
	"npm-shrinkwrap.json": {`"resolved": "git+`},
	"yarn.lock":           {`resolved "git+`, `resolved "` + gitHubArchives},
	"pnpm-lock.yaml":      {"repo: ", "tarball: " + gitHubArchives},
	"Cargo.lock":          {`source = "git+`},
	"uv.lock":             {`source = { git = "`},
	"poetry.lock":         {"type = \"git\"\nurl = \""},
	"pdm.lock":            {"\ngit = \""},
	"Pipfile.lock":        {`"git": "`},
	"Gemfile.lock":        {"GIT\n  remote: "},
	"mix.lock":            {`{:git, "`},
}

// Files lists the names of the files that Find reads.
func Files() []string {
	names := []string{submodules}
	for name := range markers {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// A Dependency is one mention of a repository.
type Dependency struct {
	URL gitremote.URL
	// Written is the address as git will be given it.
	Written string
	// Commits holds the id that stands beside it, if any.
	Commits []string
}

// Find reads one of Files. A submodule's address may be relative to origin.
func Find(name string, content []byte, origin string) (found []Dependency) {
	add := func(address string, commits []string) {
		if u, ok := gitremote.Parse(address); ok {
			found = append(found, Dependency{u, address, commits})
		}
	}
	if name == submodules {
		entries, _ := gitconfig.Parse(content)
		for _, e := range entries {
			if e.Section == "submodule" && e.Name == "url" {
				add(resolve(origin, e.Value), nil)
			}
		}
		return found
	}
	text := strings.ReplaceAll(string(content), "\r\n", "\n")
	for _, marker := range markers[name] {
		parts := strings.Split(text, marker)
		for i, after := range parts[1:] {
			address := strings.TrimPrefix(after[:strings.IndexAny(after+"\n", "\"?#,} \n")], "git+")
			if strings.HasSuffix(marker, gitHubArchives) {
				repository, _, _ := strings.Cut(address, "/tar.gz/")
				address = "https://github.com/" + repository
			}
			const near = 400
			commits := idsIn(after[:min(len(after), near)])
			if marker == "repo: " { // pnpm writes the commit first, on the same line
				commits = idsIn(parts[i][strings.LastIndexByte(parts[i], '\n')+1:])
			}
			add(address, commits[:min(len(commits), 1)])
		}
	}
	return found
}

func idsIn(text string) (ids []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !strings.ContainsRune("0123456789abcdef", r) }) {
		if id, _ := gitobject.ParseID(word); id != "" {
			ids = append(ids, word)
		}
	}
	return ids
}

func resolve(origin, address string) string {
	base, ok := gitremote.Parse(origin)
	if !ok || !strings.HasPrefix(address, "../") && !strings.HasPrefix(address, "./") {
		return address
	}
	return strings.TrimSuffix(strings.TrimSuffix(origin, "/"), strings.TrimSuffix(base.Path(), "/")) + path.Join(base.Path(), address)
}

// Archives returns the addresses from which package managers download d's commits.
func (d Dependency) Archives() (urls []string) {
	if d.URL.Host().Name != "github.com" {
		return nil
	}
	for _, commit := range d.Commits {
		urls = append(urls, gitHubArchives+d.URL.Repository()+"/tar.gz/"+commit)
	}
	return urls
}
