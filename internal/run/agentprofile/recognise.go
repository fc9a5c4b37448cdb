package agentprofile

import (
	"path/filepath"
	"slices"
	"strings"
)

// Recognise returns the agent that args start, or nil, and how many of them name the command.
func (s Set) Recognise(args []string) (_ *Profile, n int) {
	if len(args) == 0 {
		return nil, 0
	}
	name := filepath.Base(args[0])
	if p := s.find(func(p *Profile) bool { return slices.Contains(p.Commands, name) }); p != nil {
		return p, 1
	}
	if slices.Contains([]string{"npx", "bunx", "pnpx", "uvx"}, name) {
		return s.recognisePackage(args, 1)
	}
	if len(args) < 2 || !slices.Contains(runners[name], args[1]) {
		return nil, 1
	}
	p, n := s.recognisePackage(args, 2)
	switch {
	case name != "npm" || p == nil || slices.Contains(args[:n], "--"):
		return p, n
	case n < len(args) && args[n] == "--":
		return p, n + 1
	}
	return nil, 1 // npm would take the added flags for its own
}

// runners lists the subcommands that run a package.
var runners = map[string][]string{
	"npm": {"exec", "x"}, "pnpm": {"exec", "dlx", "x"}, "yarn": {"exec", "dlx"}, "bun": {"exec", "x"}, "pipx": {"run"},
}

func (s Set) recognisePackage(args []string, from int) (_ *Profile, n int) {
	for i := from; i < len(args); i++ {
		switch name := args[i]; {
		case slices.Contains([]string{"-p", "--package", "--registry", "--cache", "--prefix", "--from", "--with", "--python", "--spec"}, name):
			i++
		case !strings.HasPrefix(name, "-"):
			if at := strings.LastIndexByte(name, '@'); at > 0 {
				name = name[:at]
			}
			name, _, _ = strings.Cut(name, "==")
			if p := s.find(func(p *Profile) bool { return p.isRunBy(name) }); p != nil {
				return p, i + 1
			}
			return nil, 1
		}
	}
	return nil, 1
}

func (p *Profile) isRunBy(name string) bool {
	return slices.Contains(p.Commands, name) || slices.Contains(p.Packages, name)
}
