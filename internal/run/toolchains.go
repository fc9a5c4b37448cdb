package run

import (
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/toolchain"
)

// addToolchains lends the user's toolchains and their caches until release is called.
func (p *plan) addToolchains(spec *sandbox.Spec) (release func(), err error) {
	tools, err := toolchain.Prepare(toolchain.Options{
		RealHome: p.realHome, Home: p.home, Temp: p.temp, Shelf: p.shelf, Workspace: p.Workspace, Environ: p.Environ, Command: p.Args[0],
		Overlays: spec.Tier == sandbox.Full, ReadOnly: p.Profile.ReadOnly, DryRun: p.dryRun,
	})
	if err != nil {
		return nil, fmt.Errorf("preparing the toolchains: %w", err)
	}
	p.toolNotes = tools.Notes
	spec.Env = environ.With(spec.Env, "npm_config_audit=false") // an audit posts to the registry
	spec.Env = environ.With(spec.Env, slices.Concat(tempVariables(p.Environ, p.temp, spec.Tier), tools.Env)...)
	spec.ReadOnly = append(spec.ReadOnly, p.reachable(tools.ReadOnly)...)
	spec.Hidden = append(spec.Hidden, tools.Hidden...)
	spec.Files.LinkFrom(p.reachable(tools.Stores)...)
	for _, o := range tools.Overlays {
		// A cache that the user has made writable stays so.
		granted := slices.ContainsFunc(p.settings.Write, func(tree string) bool { return safefile.Within(safefile.Resolve(o.Target), tree) })
		if !granted && len(p.reachable([]string{o.Target})) > 0 {
			spec.Overlays = append(spec.Overlays, sandbox.Overlay(o))
		}
	}
	return func() {
		for _, note := range tools.Close() {
			p.say("%s", note)
		}
	}, nil
}
