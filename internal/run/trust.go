package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/guard"
)

// changeable lists the trees that this run's command can write.
func (p *plan) changeable() []string {
	trees := append([]string{p.Workspace}, p.settings.Write...)
	if granted := p.granted.Load(); granted != nil {
		trees = append(trees, granted.write...)
	}
	if p.broker != nil {
		trees = slices.Concat(trees, p.broker.Roots(), []string{p.home, p.scratch})
	}
	return trees
}

// mayBeAgentMade reports whether a command, in this run or an earlier one, could
// have put something at path, whose folder is free of links.
func (p *plan) mayBeAgentMade(path string) bool {
	if slices.ContainsFunc(p.changeable(), func(tree string) bool { return tree != path && safefile.Within(path, tree) }) {
		return true
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := (guard.Grants{Dirs: p.Dirs}).Repository(dir); !errors.Is(err, fs.ErrNotExist) { // it has been a workspace
			return true
		}
	}
	return false
}

// follow resolves an absolute path, but through no link that may be planted.
func (p *plan) follow(path string) (string, error) {
	links, real := linksOnWay(path)
	if len(links) == maxLinks {
		return "", fmt.Errorf("%s leads through too many links", path)
	}
	if i := slices.IndexFunc(links, p.mayBeAgentMade); i >= 0 {
		return "", fmt.Errorf("%s is a link that a contained command could have made: if you mean %s, name that", links[i], real)
	}
	return real, nil
}

const maxLinks = 40

// reaches reports whether the command can read path, by that spelling.
func (p *plan) reaches(spec *sandbox.Spec, path string) bool {
	trees := slices.Concat(p.broker.Roots(), spec.ReadOnly, spec.Writable, sandbox.SystemPaths())
	links, real := linksOnWay(path)
	return withinAny(real, trees) && !withinAny(real, spec.Hidden) && !slices.ContainsFunc(links, func(link string) bool {
		return !slices.ContainsFunc(trees, func(tree string) bool { return safefile.Within(link, tree) || safefile.Within(tree, link) })
	})
}

// mayBeChanged reports whether this run's command can change what one of paths leads to.
func (p *plan) mayBeChanged(paths ...string) bool {
	trees := p.changeable()
	return slices.ContainsFunc(paths, func(path string) bool {
		links, real := linksOnWay(path)
		return slices.ContainsFunc(append(links, real), func(step string) bool { return withinAny(step, trees) })
	})
}

// linksOnWay resolves an absolute path, and lists the links that it passes.
func linksOnWay(path string) (links []string, real string) {
	real = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0 && len(links) < maxLinks; {
		next := filepath.Join(real, rest[0])
		target, err := os.Readlink(next)
		if rest = rest[1:]; err != nil {
			real = next
			continue
		}
		if filepath.IsAbs(target) {
			real = "/"
		}
		links, rest = append(links, next), append(strings.Split(target, "/"), rest...)
	}
	return links, real
}

func withinAny(path string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return safefile.Within(path, tree) })
}

// trusts reports whether no contained command had a say in what path leads to.
func (p *plan) trusts(path string) bool {
	real, err := p.follow(path)
	return err == nil && filepath.IsAbs(path) && !slices.Contains(p.changeable(), real) && !p.mayBeAgentMade(real)
}

// trustedEnviron is the user's environment for what Cordon itself runs and reads
// outside the sandbox.
func (p *plan) trustedEnviron() []string {
	path := slices.DeleteFunc(filepath.SplitList(p.getenv("PATH")), func(dir string) bool { return !p.trusts(dir) })
	return environ.With(p.Environ, "PATH="+strings.Join(path, string(filepath.ListSeparator)))
}

// findTrusted returns the path of a program that is safe to run outside, or "".
func (p *plan) findTrusted(program string, env []string) string {
	for _, dir := range filepath.SplitList(environ.Get(env, "PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && p.trusts(path) {
			return path
		}
	}
	return ""
}

// findHelper is findTrusted, with the environment to run the program in.
func (p *plan) findHelper(program string) (path string, env []string) {
	env = p.trustedEnviron()
	return p.findTrusted(program, env), env
}

// proxyEnviron leaves out a JAVA_HOME whose trust store could be a link to a
// store of the user's keys: the proxy copies that file inside.
func (p *plan) proxyEnviron() []string {
	if java := p.getenv("JAVA_HOME"); java != "" && !p.trusts(filepath.Join(java, "lib", "security", "cacerts")) {
		return environ.With(p.Environ, "JAVA_HOME=/nonexistent") // Java is there, with the system's roots
	}
	return p.Environ
}

func (p *plan) expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(p.realHome, rest)
	}
	return path
}

// resolvePaths makes the settings' paths absolute and free of links.
func (p *plan) resolvePaths() error {
	read, write := mapped(p.settings.Read, p.expand), mapped(p.settings.Write, p.expand)
	p.settings.Write = mapped(write, safefile.Resolve) // for follow to distrust
	for _, paths := range [][]string{read, write} {
		for i, path := range paths {
			real, err := p.follow(path)
			if err != nil {
				return fmt.Errorf("a path in the sandbox's settings: %w", err)
			}
			if err := p.Dirs.CheckOutside(real, "a path in the sandbox's settings"); err != nil {
				return err
			}
			paths[i] = real
		}
	}
	if i := slices.IndexFunc(write, func(tree string) bool { return safefile.Within(p.self, tree) }); i >= 0 {
		return fmt.Errorf("%s would be writable and holds Cordon's own program, %s: name a smaller folder, or move that", write[i], p.self)
	}
	p.settings.Read, p.settings.Write = read, write
	return nil
}

// scratchBase returns a temp folder that the command cannot write, since the
// hooks' settings and socket go there.
func (p *plan) scratchBase() (string, error) {
	for _, dir := range []string{p.getenv("TMPDIR"), "/tmp", "/var/tmp"} {
		real, err := p.follow(dir)
		if err == nil && filepath.IsAbs(dir) && !slices.ContainsFunc(p.changeable(), func(tree string) bool { return safefile.Within(real, tree) }) {
			return real, nil
		}
	}
	return "", fmt.Errorf("the command could write every temp folder: set TMPDIR to one outside %s", some(p.changeable()))
}
