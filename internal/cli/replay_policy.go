package cli

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/cordon/cordon/internal/eval/tune"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// currentPolicies are those that recorded sessions would get today.
type currentPolicies struct {
	dirs config.Dirs
	own  []config.File // the user's
}

// newCurrentPolicies adds draft, if it is set, to the user's files, or has it replace cordon.yaml.
func newCurrentPolicies(draft *config.File, replace bool) (*currentPolicies, error) {
	dirs, err := config.Locate()
	if err != nil {
		return nil, err
	}
	own, err := dirs.Files("")
	switch {
	case err != nil:
		return nil, err
	case draft != nil && replace:
		own = slices.Insert(slices.DeleteFunc(own, func(f config.File) bool { return f.Path == dirs.UserFile() }), 0, *draft)
	case draft != nil:
		own = append(own, *draft)
	}
	_, err = config.Settings(own)
	return &currentPolicies{dirs, own}, err
}

func (c *currentPolicies) forSessionsOf(ctx context.Context, db *store.Store) (tune.Policies, error) {
	shared, err := db.Allowed(ctx)
	built := map[[2]string]*policy.Policy{}
	return func(workspace, client string) (_ *policy.Policy, err error) {
		key := [2]string{workspace, client}
		if built[key] == nil {
			built[key], err = c.build(workspace, client, shared)
		}
		return built[key], err
	}, err
}

// build follows the daemon, or the server for a session that has a client.
func (c *currentPolicies) build(workspace, client, shared string) (*policy.Policy, error) {
	files := slices.Clone(c.own)
	if client != "" && shared != "" {
		files = append(files, guard.SharedAllowedFile(shared))
	}
	if workspace != "" && (client == "" || client == store.LocalClient) {
		file, err := c.dirs.WorkspaceFile(workspace)
		if err == nil {
			file.Trusted = file.Trusted && client == ""
			files = append(files, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return config.Settings(files)
}
