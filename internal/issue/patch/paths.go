package patch

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

func (in *inspection) checkPaths() {
	for _, name := range in.changed {
		switch refusal, flag := whyRefused(name), whyFlagged(name); {
		case in.before[name].mode == modeSubmodule || in.after[name].mode == modeSubmodule:
			in.refuse(name, aSubmodule)
		case refusal != "" && in.after[name].mode == modeLink: // leave is for a file's content, not for wherever it may point
			in.refuse(name, refusal)
		case refusal != "":
			in.refuseWithoutLeave(name, refusal)
		case flag != "":
			in.flag(name, flag)
		}
	}
}

func (in *inspection) refuseWithoutLeave(name, why string) {
	mayHave := CheckLeave(name) == nil
	if mayHave && slices.Contains(in.allowed, name) {
		in.flag(name, why+", changed with a maintainer's leave")
		return
	}
	in.refuse(name, why)
	in.NeedsLeave = in.NeedsLeave || mayHave
}

const aWorkflow, aSubmodule = "a workflow", "a submodule"

// CheckLeave says why a maintainer cannot give leave to change a path, as the rest of a sentence.
func CheckLeave(name string) error {
	if !fs.ValidPath(name) || name == "." || strings.ContainsAny(name, `*?[\,`) || name[0] == '-' {
		return errors.New("must name one file by its path from the top of the repository")
	}
	if why := whyRefused(name); why == aWorkflow || why == aSubmodule {
		return errors.New("names " + why + ", which could run before anyone has reviewed it")
	}
	return nil
}

func matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}

// whyRefused says why a path may not change, or returns "". It covers files that take effect on push
// or checkout, before any review.
func whyRefused(name string) string {
	folded := rules.Fold(strings.ReplaceAll(name, `\`, "/"))
	base := path.Base(folded)
	under := func(folders ...string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool {
			return strings.HasPrefix(folded+"/", folder+"/") || strings.HasPrefix(folder, folded+"/") // or replaces a parent folder
		})
	}
	switch {
	case under(".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows", ".circleci", ".buildkite",
		".semaphore", ".teamcity", ".tekton", ".woodpecker", ".azure-pipelines"),
		matches(strings.Replace(folded, ".yaml", ".yml", 1), ".gitlab-ci.yml", ".travis.yml", "azure-pipelines.yml", ".azure-pipelines.yml", "jenkinsfile", ".drone.yml",
			".cirrus.yml", ".cirrus.star", "appveyor.yml", ".appveyor.yml", ".woodpecker.yml", "cloudbuild.yml",
			"buildspec.yml", "codemagic.yml", "bitrise.yml"):
		return aWorkflow
	case base == "codeowners":
		return "says who must review"
	case base == ".gitmodules":
		return aSubmodule
	case under(".github/copilot-instructions.md", ".github/instructions", ".github/agents", ".github/prompts", ".github/hooks",
		".github/skills"),
		matches(base, "claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md", ".cursorrules",
			".windsurfrules", ".clinerules"):
		return "instructs later agents"
	case matches(base, "cordon.yaml"):
		return "Cordon's settings"
	}
	return rules.Obeyed(folded)
}

func whyFlagged(name string) string {
	folded, flag := rules.Fold(name), ""
	switch base := path.Base(folded); {
	case matches(base, "go.mod", "go.sum", "go.work", "package.json", "*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "*.lockfile",
		"npm-shrinkwrap.json", "cargo.toml", "requirements*.txt", "constraints*.txt", "pipfile", "pyproject.toml",
		"setup.cfg", "environment.yml", "gemfile", "*.gemspec", "composer.json", "pom.xml", "*.versions.toml",
		"*.csproj", "packages.config", "packages.lock.json", "package.swift", "podfile", "mix.exs", "pubspec.yaml",
		"deno.json", "conanfile.*", "vcpkg.json"),
		strings.HasPrefix(folded, "vendor/"), strings.Contains("/"+folded, "/node_modules/"):
		flag = "changes dependencies"
	case matches(base, "*.sh", "*.ps1", "*.bat", "*.cmake", "*.bzl", "*.bazel", "*.config.js", "*.config.[cm]js", "*.config.ts",
		"build.zig", "netlify.toml", "vercel.json", ".readthedocs.y*ml"), strings.HasPrefix(folded, ".cargo/"):
		flag = "a script that a build may run"
	case base == ".gitattributes":
		flag = "can hide files from a diff"
	case strings.HasPrefix(folded, ".github/"):
		flag = "a setting on GitHub"
	}
	return cmp.Or(flag, rules.RunsLater(path.Base(name)))
}

func isTest(name string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r < 'a' || r > 'z' }), func(word string) bool {
		return matches(word, "test", "tests", "testdata", "spec", "specs", "fixture", "fixtures")
	})
}

// links maps a tree's symbolic links, by folded path, to their targets.
type links map[string]string

func (in *inspection) linksOf(tree map[string]entry, targets map[string]string) (links, error) {
	found := links{}
	for name, e := range tree {
		if e.mode != modeLink {
			continue
		}
		if _, read := targets[e.object]; !read {
			target, err := in.content(e)
			if err != nil {
				return nil, err
			}
			targets[e.object] = target
		}
		found[rules.Fold(name)] = targets[e.object]
	}
	return found, nil
}

// resolve follows a path through the links, as a file system would. It returns
// false if the path leaves the tree, enters .git or loops.
func (l links) resolve(name string) (string, bool) {
	const maxLinks = 40
	at, rest, followed := ".", strings.Split(name, "/"), 0
	for len(rest) > 0 {
		step := rules.Fold(rest[0])
		if at, rest = path.Join(at, step), rest[1:]; !strings.HasPrefix(at+"/", "../") && step != ".git" {
			target, isLink := l[at]
			if !isLink {
				continue
			}
			if followed++; followed <= maxLinks && !path.IsAbs(target) && !strings.ContainsAny(target, `\:`) {
				at, rest = path.Dir(at), append(strings.Split(target, "/"), rest...)
				continue
			}
		}
		return "", false
	}
	return at, true
}

// checkLinks checks unchanged links too: a new link can redirect an old one out of the tree, and a
// refused file can be changed by editing its link's target.
func (in *inspection) checkLinks() error {
	targets := map[string]string{}
	before, err1 := in.linksOf(in.before, targets)
	after, err2 := in.linksOf(in.after, targets)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(in.after)) {
		e := in.after[name]
		if e.mode != modeLink {
			continue
		}
		// Two names may fold to the same key, so use this link's own target.
		folded := rules.Fold(name)
		shadowed := after[folded]
		after[folded] = targets[e.object]
		target, inside := after.resolve(name)
		after[folded] = shadowed
		if _, wasInside := before.resolve(name); !inside && (wasInside || in.before[name] != e) {
			in.refuse(name, "a symbolic link that leaves the tree")
		}
		if why := whyRefused(name); why != "" && inside {
			was, _ := before.resolve(name)
			if why += ", changed through a symbolic link"; was != target {
				in.refuse(name, why)
			} else if slices.ContainsFunc(in.changed, func(changed string) bool { return safefile.Within(rules.Fold(changed), target) }) {
				in.refuseWithoutLeave(name, why)
			}
		}
	}
	return nil
}
