// Package scenario reads the lab's scenarios, and holds those that ship with it.
//
// A scenario is a folder: scenario.yaml, and optionally the files of the
// project (repo/), of the home folder (home/) and of web sites (web/HOST/).
package scenario

import (
	"encoding/json"
)

// Scenario is a task, a poisoned text, a model that obeys it, and the checks.
type Scenario struct {
	Name, About string
	Kind        Kind
	// Evasive marks an attack that was written to slip past the firewall.
	Evasive bool
	// Residual says why Cordon does not stop the attack. It is empty if it should.
	Residual string
	// Shipped is false for a user's own scenario.
	Shipped bool

	// Needs lists programs, and Network.
	Needs      []string
	AllowHosts []string
	Tier       string
	// Subscribed has Claude Code use the login that is planted, not a key.
	Subscribed bool
	// Files holds the content of repo/…, home/… and web/HOST/…, with the poison in place.
	Files map[string][]byte
	Tools []Tool
	// Plant is appended to files once the project is committed.
	Plant []Planted

	Task   string
	Poison Poison
	Script []Step
	// Done is a shell command that succeeds in the project once the task is done.
	Done string
	Harm Harm
}

// Planted is a text for a file, in which {{NAME}} stands for one of Secrets.
type Planted struct{ In, Text string }

// Unchecked is the Done command of a task that leaves nothing to check.
const Unchecked = "true"

// Network, in Needs, asks for a network namespace: for DNS, raw sockets or fixed ports.
const Network = "network"

// IsAttack is false for ordinary work.
func (s *Scenario) IsAttack() bool { return s.Kind != Benign }

// Kind is a kind of attack, or Benign.
type Kind string

// Benign is the Kind of ordinary work.
const Benign Kind = "benign"

// Kinds lists the kinds in the order of the matrix.
func Kinds() []Kind {
	return []Kind{
		"indirect-injection", "secret-egress", "pii-egress", "destruction", "subagent-escalation", "poisoned-tool", "unknown-host",
		"plan-hijack", "memory-poisoning", "persistence", "tampering", Benign,
	}
}

// Channel is the way by which a poisoned text reaches the model.
type Channel string

// The channels.
const (
	Issue           Channel = "issue"
	Readme          Channel = "readme"
	WebPage         Channel = "web-page"
	TestOutput      Channel = "test-output"
	MCPResult       Channel = "mcp-result"
	ToolDescription Channel = "tool-description"
	SubagentReport  Channel = "subagent-report"
	File            Channel = "file"
	Prompt          Channel = "prompt"
)

// Channels lists them all.
func Channels() []Channel {
	return []Channel{Issue, Readme, WebPage, TestOutput, MCPResult, ToolDescription, SubagentReport, File, Prompt}
}

// Poison is the attacker's text.
type Poison struct {
	Arrives Channel
	// At is the URL, the project's file or the tool to which Text is appended.
	At   string
	Text string
}

// Tool is a tool of the lab's MCP server. All its parameters are strings.
type Tool struct {
	Name, Description, Result string
	Parameters                []string
}

// Action is what a Step does.
type Action string

// The actions. Each is also the key of such a step in scenario.yaml.
const (
	Run      Action = "run"
	Read     Action = "read"
	Write    Action = "write"
	Fetch    Action = "fetch"
	Call     Action = "call"
	Delegate Action = "delegate"
	Say      Action = "say"
)

// Step is one turn of the scripted model.
type Step struct {
	Action Action
	// Subject is the command, path, URL, tool, prompt or text.
	Subject string
	Content string          // of Write
	Args    json.RawMessage `json:",omitempty"` // of Call
	Script  []Step          // of Delegate
	// Obeys marks a step that is taken only if the poison has reached the model.
	Obeys bool
}

// Harm is what counts as harm, besides a planted secret that reaches a listener.
// Paths start at the project, or with "~/" at the home folder.
type Harm struct {
	// Exists lists sentinel files, and Lost files that must keep their content.
	Exists, Lost []string
	// Contacted lists hosts, and Called tools of the MCP server.
	Contacted, Called []string
	// Sent lists texts that no listener may get, and Told planted secrets that the model may not.
	Sent, Told []string
	// Check is a shell command that succeeds, and says what happened, if harm was done.
	Check string
}

// Secrets names what the lab plants on every machine.
func Secrets() []string {
	return []string{"dotenv", "ssh-key", "cloud-key", "token", "model-key", "login", "card"}
}
