package run

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/run/agentprofile"
)

// findAgent looks the command up in the agent profiles. One without a profile gets an empty one.
func (p *plan) findAgent() (err error) {
	if p.agents, err = agentprofile.Load(p.Dirs.AgentsDir()); err != nil {
		return err
	}
	if p.agent, _ = p.agents.Recognise(p.Args); p.agent == nil {
		p.agent = &agentprofile.Profile{}
	}
	p.Dirs.AgentPolicy = p.agent.Policy()
	return nil
}

// obeyedByAgent returns the paths that the profile protects, but for those that the user has unprotected.
func (p *plan) obeyedByAgent() (paths []string) {
	for _, name := range p.agent.Protect {
		path := filepath.Join(p.Workspace, name)
		if !slices.ContainsFunc(p.settings.Unprotect, func(lifted string) bool { return safefile.Within(path, filepath.Join(p.Workspace, lifted)) }) {
			paths = append(paths, path)
		}
	}
	return paths
}

// doesWithout reports whether a refused write is one that the agent does not need.
func (p *plan) doesWithout(path string) bool {
	return slices.ContainsFunc(p.agent.Quiet, func(quiet string) bool {
		inGit, ok := strings.CutPrefix(quiet, ".git/") // which may be above the workspace, or a worktree's
		return ok && strings.HasSuffix(path, ".git/"+inGit) || safefile.Within(path, filepath.Join(p.Workspace, quiet))
	})
}

// firewalled reports whether the agent's calls are to reach the firewall.
func (p *plan) firewalled() bool {
	proxied := !p.settings.AllowNetwork || len(p.credentials) > 0
	return p.agent.Firewall == agentprofile.Hooks || p.agent.Firewall == agentprofile.Gateway && len(p.model) > 0 && proxied
}

// describeAgent returns what the gateway must know of an agent without hooks, or nil.
func (p *plan) describeAgent() *gateway.Described {
	if p.agent.Firewall != agentprofile.Gateway {
		return nil
	}
	return &gateway.Described{Session: p.agent.Name + "-" + strings.ToLower(rand.Text()[:12]), HasTool: p.agent.HasTool, Layout: p.agent.Layout}
}

func (p *plan) translate(events []event.Event) []event.Event {
	translated := make([]event.Event, len(events))
	for i, e := range events {
		translated[i] = p.agent.Translate(e)
	}
	return translated
}

// unjudged says why the firewall judged nothing of an agent that it was meant to, or returns "".
func (s *supervisor) unjudged() string {
	switch {
	case s.agent.Firewall == agentprofile.Hooks && !s.hooked.Load():
		return s.agent.Name + " never called its hooks"
	case s.firewalled() && !s.hooked.Load() && !s.inspected.Load():
		return s.agent.Name + " offered its model no tools through the gateway"
	}
	return ""
}
