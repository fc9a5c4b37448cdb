package run

import (
	"fmt"

	"github.com/cordon/cordon/internal/environ"
	"github.com/cordon/cordon/internal/sandbox"
	"github.com/cordon/cordon/internal/toolchain"
)

// toolchains is what was found of the user's toolchains, in the tier that was last planned.
type toolchains struct {
	notes []string
}

// addToolchains lends the user's toolchains and their caches until release is called.
func (p *plan) addToolchains(spec *sandbox.Spec) (release func(), err error) {
	tools, err := toolchain.Prepare(toolchain.Options{
		RealHome: p.realHome, Home: p.home, Temp: p.temp, Workspace: p.Workspace, Environ: p.Environ, Command: p.Args[0],
		Overlays: spec.Tier == sandbox.Full, DryRun: p.dryRun,
	})
	if err != nil {
		return nil, fmt.Errorf("preparing the toolchains: %w", err)
	}
	p.tools.notes = tools.Notes
	spec.Env = environ.With(spec.Env, "npm_config_audit=false") // an audit posts to the registry
	spec.Env = environ.With(spec.Env, tools.Env...)
	spec.ReadOnly = append(spec.ReadOnly, p.reachable(tools.ReadOnly)...)
	spec.Hidden = append(spec.Hidden, tools.Hidden...)
	for _, o := range tools.Overlays {
		spec.Overlays = append(spec.Overlays, sandbox.Overlay(o))
	}
	return tools.Close, nil
}
