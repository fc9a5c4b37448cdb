package guard

import (
	"fmt"
	"slices"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/guard/config"
)

type builtPolicy struct {
	files  []config.File
	policy *cordon.Policy
}

// reload compares contents, since two edits can share a size and a timestamp.
func (g *Guard) reload(s *session, req Request) error {
	files, err := g.files(req, s.workspace)
	if err == nil && slices.Equal(files, s.files) {
		return nil
	}
	var policy *cordon.Policy
	if err == nil {
		policy, err = g.build(files)
	}
	if err != nil {
		return fmt.Errorf("the policy is broken: %w", err)
	}
	s.files, s.policy = files, policy
	s.firewall.SetPolicy(policy)
	return nil
}

func (g *Guard) build(files []config.File) (*cordon.Policy, error) {
	if last := g.built.Load(); last != nil && slices.Equal(files, last.files) {
		return last.policy, nil
	}
	policy, err := config.Build(files)
	if err == nil {
		g.built.Store(&builtPolicy{files, policy})
	}
	return policy, err
}

// files reads the policy files that apply to a request of a session in workspace.
func (g *Guard) files(req Request, workspace string) ([]config.File, error) {
	if g.Service == nil {
		files, err := g.Dirs.Files(workspace)
		if g.Extra != nil {
			files = slices.Insert(files, 0, g.Extra())
		}
		return files, err
	}
	files := g.Service.files()
	if len(req.WorkspacePolicy) > config.MaxWorkspaceFile {
		return nil, fmt.Errorf("%s is larger than %d KiB", config.WorkspaceFileName, config.MaxWorkspaceFile>>10)
	}
	if len(req.WorkspacePolicy) > 0 {
		files = append(files, config.File{Path: config.WorkspaceFileName, Content: string(req.WorkspacePolicy)})
	}
	return files, nil
}
