// Package agentprofile reads agent profiles: the YAML files that tell "cordon run"
// how to recognise an agent, what it needs inside, and what its tools do.
// docs/reference/agent-profiles.md describes the format, and package launch applies it.
//
// A profile chooses where keys are sent, so it is as trusted as the user's policy.
package agentprofile

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway"
)

// Firewall is how an agent's tool calls reach the firewall.
type Firewall string

// The ways in.
const (
	Hooks   Firewall = "hooks" // needs Go, so only a shipped profile has it
	Gateway Firewall = "gateway"
	None    Firewall = "none" // the agent takes its actions from the model's text
)

// Profile describes one agent.
type Profile struct {
	Name string
	// Commands are the names of its programs, and Packages those that npx and the like run.
	Commands, Packages []string
	Firewall           Firewall

	// Env is forced. A leading ~ in a value stands for the private home.
	Env map[string]string
	// Args go before the user's.
	Args    []string
	Refused []Refusal
	// Headless lists the flags and subcommands with which it runs without its user.
	Headless []string
	Folders  []Folder

	Models []Model
	// Dotenv lists files in the real home that may set the Models' variables.
	Dotenv []string
	// NoModel says what to do if no model is found.
	NoModel string
	Answers []Answer

	// Protect and Quiet are paths in the workspace: those that the agent obeys, and
	// those that it tries to write but does without.
	Protect, Quiet []string

	Layout gateway.Layout
	// tools has each of the agent's own tools, by its name in lower case.
	tools map[string]mapping
	// contracts holds those that are stated as in a policy file.
	contracts map[string]json.RawMessage
}

// Refusal lists flags that cannot be used in the sandbox.
type Refusal struct {
	Flags []string
	Why   string
}

// Folder is one of the agent's folders. Its names are relative to it.
type Folder struct {
	// Path is relative to both the real and the private home.
	Path string
	// MovedBy is the variable that moves the user's folder, and Below its path from there.
	MovedBy, Below string

	Settings []Settings
	// Copy is copied without its secrets, and Share can be read in place.
	Copy, Share []string
	// Clear is removed at each start. If Keep is not nil, so is all that it does not list.
	Clear, Keep []string
}

// Settings is a file that is parsed, and copied without its secrets. Its keys are dotted paths.
type Settings struct {
	Names     []string
	Providers []Provider
	// KeysOnly marks a store of credentials, of which only providers with a brokered key are copied.
	KeysOnly bool
	// Variables holds environment variables, and Servers the MCP servers.
	Variables, Servers string
	Drop               []string
	// Set is a JSON object to lay over the user's settings.
	Set json.RawMessage
}

// Provider says where a settings file describes models' APIs.
type Provider struct {
	// At leads to each one. If it has exactly one *, that matches the name of a Model.
	At string
	// Model is that name, where At does not give it.
	Model string
	// These are relative to At.
	URL, Key, KeyVariable string
}

// Model is an API that the agent knows by itself.
type Model struct {
	Name, URL          string
	URLVariables, Keys []string
	// Env is forced if this model is opened.
	Env map[string]string
}

// Answer is the reply to a request that no setting stops.
type Answer struct {
	Host, Path string
	JSON       json.RawMessage
}

// IsHeadless reports whether the agent runs without its user, given args.
func (p *Profile) IsHeadless(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(p.Headless, name)
	})
}

// Policy returns the tools' contracts as a policy file, or "" if there are none.
func (p *Profile) Policy() string {
	if len(p.contracts) == 0 {
		return ""
	}
	file, _ := json.Marshal(map[string]any{"tools": p.contracts}) // each was encoded before
	return string(file)
}
