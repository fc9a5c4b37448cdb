package rules

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

// A Change is something that the sandbox changed and that may run outside it.
// Both fields can hold any text that the sandbox chose.
type Change struct{ Path, Why string }

// changeLog holds what Report needs. Its maps are keyed by path.
type changeLog struct {
	touched   map[string]fs.FileMode       // what was made or written, except folders
	removed   map[string]string            // why each was protected
	early     map[string]string            // why each became protected after it was written
	configs   map[string][]gitconfig.Entry // as they were before the first change
	mentioned map[string]string            // path suffixes that hooks and settings mention, and the file that does
}

func newChangeLog() changeLog {
	return changeLog{
		touched: map[string]fs.FileMode{}, removed: map[string]string{}, early: map[string]string{},
		configs: map[string][]gitconfig.Entry{}, mentioned: map[string]string{},
	}
}

// runLater are files that the sandbox may change, and that people then run
// without reading them. The names are folded.
var runLater = []struct {
	why   string
	names []string
}{
	{"runs when you build", []string{
		"makefile", "gnumakefile", "*.mk", "justfile", "taskfile.yml", "taskfile.yaml", "rakefile", "cmakelists.txt",
		"configure", "meson.build", "build.rs", "build.gradle*", "settings.gradle*", "gradlew", "mvnw", "pom.xml",
		"dockerfile", "docker-compose*", "compose.yml", "compose.yaml", "vagrantfile", "flake.nix", "shell.nix",
	}},
	{"runs when you install packages or start their scripts", []string{
		"package.json", ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "setup.py", "pyproject.toml", "tox.ini",
		"noxfile.py", "conftest.py", "gemfile", "composer.json", "mise.toml", ".mise.toml", ".lintstagedrc*", "lint-staged.config.*",
	}},
	{"runs in CI", []string{".gitlab-ci.yml", "jenkinsfile", ".travis.yml", "azure-pipelines.yml", "action.yml", "action.yaml"}},
	{"instructs later agents", []string{"claude.md", "claude.local.md", "agents.md", "gemini.md", ".cursorrules"}},
	{"says where submodules come from", []string{".gitmodules"}},
}

// whyItRuns says how the file p, which the sandbox wrote, may run outside.
func (r *Rules) whyItRuns(p string, kind fs.FileMode) []string {
	v, name, folded := r.classify(p), fold(path.Base(p)), Fold(p)
	switch {
	case v.class == gitData && slices.Contains([]string{"git-rebase-todo", "strategy", "opts", "todo", "alternates"}, name):
		return commandsIn(p)
	case v.class == lifted && r.classifyByName(p).class == protected:
		return []string{r.classifyByName(p).why}
	case v.class == lifted && r.classifyByName(p).checked():
		return []string{whyGit}
	case v.gitDir != "" || v.packaged || v.class == protected: // a protected file can only hold what the user had
		return nil
	case kind == fs.ModeSymlink && withinAny(resolved(p), r.Direct) && isDir(p):
		return []string{"leads to a folder in which nothing is protected"}
	case strings.Contains(folded, "/.github/workflows/"), strings.Contains(folded, "/.circleci/"), strings.Contains(folded, "/.buildkite/"):
		return []string{"runs in CI"}
	case strings.Contains(folded, "/.cargo/config"):
		return []string{runLater[0].why}
	}
	for rest, more := p, true; more; _, rest, more = strings.Cut(rest, "/") {
		if caller, ok := r.log.mentioned[rest]; ok {
			return []string{"named in " + strings.TrimPrefix(caller, r.Workspace+"/")}
		}
	}
	if why := RunsLater(name); why != "" {
		return []string{why}
	}
	return nil
}

// Written lists the files that were made, written or moved, outside git's folders and installed packages.
func (r *Rules) Written() (paths []string) {
	for p, kind := range r.log.touched {
		if v := r.classify(p); kind.IsRegular() && v.gitDir == "" && !v.packaged {
			paths = append(paths, p)
		}
	}
	slices.Sort(paths)
	return paths
}

// readMentions remembers the files that a hook or a settings file mentions.
func (l changeLog) readMentions(p string) {
	// Prose and an editor's list of recent files mention much and run nothing.
	if !matchesAny(fold(path.Base(p)), []string{"*.md", "*.mdc", "*.xml", "*.iml"}) {
		data, _ := readFile(p)
		l.addMentions(p, string(data))
	}
}

func (l changeLog) addMentions(caller, text string) {
	isSeparator := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("/.-_$", c)
	}
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if !strings.ContainsAny(word, "/.") {
			continue
		}
		if word[0] == '$' { // as in $ROOT/scripts/check
			_, word, _ = strings.Cut(word, "/")
		}
		if word = path.Clean("/" + word)[1:]; word != "" {
			l.mentioned[word] = caller
		}
	}
}

// follow keeps track of a git folder that was moved.
func (l changeLog) follow(src, dst string) {
	for p, entries := range maps.Clone(l.configs) {
		if safefile.Within(p, src) {
			l.configs[dst+p[len(src):]] = entries
		}
	}
	for p, kind := range maps.Clone(l.touched) {
		if safefile.Within(p, src) {
			l.touched[dst+p[len(src):]] = kind
		}
	}
}

// Report lists the changes so far that may run outside, by path.
func (r *Rules) Report() []Change {
	var changes []Change
	add := func(p string, whys ...string) {
		for _, why := range whys {
			changes = append(changes, Change{p, why})
		}
	}
	for p, kind := range r.log.touched {
		if whys := r.whyItRuns(p, kind); len(whys) > 0 && exists(p) {
			add(p, whys...)
		}
	}
	for p, why := range r.log.early {
		if exists(p) {
			add(p, "written before it was protected: "+why)
		}
	}
	for p, why := range r.log.removed {
		// Settings that were removed with their whole repository are not worth reporting.
		if !exists(p) && exists(path.Dir(p)) && exists(r.checkoutOf(p)) {
			add(p, "removed: "+why)
		}
	}
	for p, before := range r.log.configs {
		if data, err := readFile(p); err == nil {
			after, _ := gitconfig.Parse(data)
			add(p, changedRemotes(before, after)...)
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Why, b.Why)) })
	return slices.Compact(changes)
}

// commandsIn describes what git would run or read, going by its state file p.
func commandsIn(p string) (whys []string) {
	data, err := readFile(p)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return []string{"could not be checked for commands"}
	}
	for text := range strings.Lines(string(data)) {
		words := strings.Fields(text)
		switch name := fold(path.Base(p)); {
		case len(words) == 0:
		case name == "alternates":
			whys = append(whys, "git also reads objects from "+strings.TrimSpace(text))
		case words[0] == "exec" || words[0] == "x":
			whys = append(whys, "continuing the rebase runs: "+strings.Join(words[1:], " "))
		case name == "strategy" || name == "opts" && strings.Contains(strings.ToLower(text), "strategy") && !strings.Contains(text, "strategy-option"):
			if last := words[len(words)-1]; len(words) > 3 || !slices.Contains([]string{"ort", "recursive", "resolve", "ours", "subtree", "octopus"}, last) {
				whys = append(whys, "continuing runs an unknown merge strategy: "+strings.TrimSpace(text))
			}
		}
	}
	return whys
}

func changedRemotes(before, after []gitconfig.Entry) (whys []string) {
	was, is := remotes(before), remotes(after)
	for key, value := range is {
		if was[key] != value {
			whys = append(whys, key+" is now"+value)
		}
	}
	for key := range was {
		if _, ok := is[key]; !ok {
			whys = append(whys, key+" was removed")
		}
	}
	return whys
}

// remotes maps each key that says where git fetches or pushes, or whether it signs, to its values.
func remotes(entries []gitconfig.Entry) map[string]string {
	found := map[string]string{}
	for _, e := range entries {
		// A branch that tracks origin is not worth reporting.
		if key := pattern(e); slices.Contains(urlKeys, key) || e.Name == "gpgsign" || slices.Contains(remoteNameKeys, key) && e.Value != "origin" && e.Value != "." {
			if u, err := url.Parse(e.Value); err == nil && u.User != nil && strings.HasPrefix(u.Scheme, "http") {
				u.User = nil
				e.Value = u.String()
			}
			found[e.Key()] += " " + e.Value
		}
	}
	return found
}
