package run

import (
	"errors"

	"github.com/cordon/cordon/internal/contain/toolchain"
	"github.com/cordon/cordon/internal/contain/undo"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
)

// homeOf returns the private home of a workspace. What an unattended run leaves in its home must not
// steer one with more reach.
func homeOf(dirs config.Dirs, profile policy.Profile, workspace string) string {
	kind := "home"
	if profile.Unattended {
		kind += "-" + profile.Name
	}
	return dirs.NoteFile(kind, workspace)
}

// Discard removes a throwaway workspace, with the private homes and the undo points of its runs. Their
// records stay in the log.
func Discard(dirs config.Dirs, workspace string) error {
	points, err := undo.List(dirs.State, workspace)
	last := 0
	for _, point := range points {
		last = max(last, point.ID)
	}
	if last > 0 {
		_, err = undo.Forget(dirs.State, workspace, last)
	}
	for _, profile := range policy.Profiles() {
		err = errors.Join(err, toolchain.RemoveAll(homeOf(dirs, profile, workspace)))
	}
	return errors.Join(err, toolchain.RemoveAll(workspace))
}
