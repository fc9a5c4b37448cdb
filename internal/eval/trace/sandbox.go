package trace

import (
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// assumedSandbox stands for the one that "cordon run" would make from the settings, with an undo that never fails.
type assumedSandbox struct{ policy.Sandbox }

func (assumedSandbox) Refuses(to host.Address) bool { return !isRegistry(to.Name) }

func (assumedSandbox) Save(_, _ string) bool { return true }
