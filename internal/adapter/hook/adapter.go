// Package hook answers one hook call of a coding agent. The package for each agent,
// in a folder below, only translates, and holds no rule of its own.
package hook

import (
	"encoding/json"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
)

// Adapter connects one agent to the firewall.
type Adapter interface {
	// Name is the agent's name on Cordon's command line.
	Name() string
	// Translate reads what the agent gave a hook.
	Translate(payload []byte, dirs config.Dirs) (Call, error)
	// WorkspaceEnv names the environment variables that workspace sets for hooks.
	WorkspaceEnv(workspace string) []string

	// SettingsFile is the user's settings file, or that of project if it is given.
	SettingsFile(project string) (string, error)
	// Hooks returns the entry to add under each event, given the shell command
	// that runs Cordon's hook.
	Hooks(command string) []Hook
	// Obstacles says why hooks in a settings file might not run.
	Obstacles(settingsFile string) []string
}

// Commented is an Adapter whose agent allows comments in its settings.
type Commented interface{ AllowsComments() }

// Trusting is an Adapter whose agent runs only hooks that it was told to trust.
type Trusting interface {
	// Trust makes the agent trust Cordon's hooks in content, which is that of
	// settingsFile, and forget any that it trusted there before.
	Trust(settingsFile string, content []byte) error
}

// Call is one hook call, translated.
type Call struct {
	// Request has no events if there is nothing to inspect.
	Request guard.Request
	// Answer formats the outcome in the agent's protocol. Nil is "no opinion".
	Answer func(Outcome) json.RawMessage
}

// Outcome is the firewall's answer to a Call. Its texts are safe to print.
type Outcome struct {
	// Verdict is the strictest verdict, and Deny if Undecided.
	Verdict   event.Verdict
	Undecided bool
	// Reason explains a Verdict other than Allow, to the model and the user.
	Reason string
	// Warning is for the model and Notice for the user. Either may be empty.
	Warning, Notice string
}

// Hook is one entry in the list that a settings file has for an event.
type Hook struct {
	Event string
	Entry json.RawMessage
}
