package cordon

import (
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
)

// What an agent did.
type (
	// Event is one step of an agent's run. Its JSON form is the trace format.
	Event = event.Event
	// Kind says what happened in an [Event].
	Kind = event.Kind
	// Role says whose words a [UserPrompt] is.
	Role = event.Role
	// Tool is one entry of an MCP server's manifest.
	Tool = event.Tool
	// Screen marks a manifest whose stopped parts the caller will withhold.
	Screen = event.Screen
	// Source is the place that text came from.
	Source = event.Source
	// SourceKind is the sort of place that a [Source] is.
	SourceKind = event.SourceKind
)

// The kinds of event.
const (
	SessionStart   = event.SessionStart
	SessionEnd     = event.SessionEnd
	UserPrompt     = event.UserPrompt
	ToolCall       = event.ToolCall
	ToolResult     = event.ToolResult
	ManifestSeen   = event.ManifestSeen
	SubagentSpawn  = event.SubagentSpawn
	SubagentReport = event.SubagentReport
)

// The roles. A prompt without one is the user's.
const (
	RoleUser     = event.RoleUser
	RoleOperator = event.RoleOperator // a system prompt: it names trusted targets, but requests nothing
	RoleCustomer = event.RoleCustomer // someone who is served, without the user's authority
)

// The kinds of source.
const (
	FromUser         = event.FromUser
	FromNetwork      = event.FromNetwork
	FromMCPServer    = event.FromMCPServer
	FromSubagent     = event.FromSubagent
	FromFile         = event.FromFile
	FromLocal        = event.FromLocal
	FromLocalProject = event.FromLocalProject
	FromLocalSystem  = event.FromLocalSystem
)

// What the firewall made of it.
type (
	// Decision is a verdict with its grounds. Its text is redacted, but may quote
	// an attacker: escape it for wherever it is shown.
	Decision = event.Decision
	// Verdict is [Allow], [Ask] or [Deny].
	Verdict = event.Verdict
	// Grant is one entry of a policy that would lift a block.
	Grant = grant.Grant
	// Effect is one thing that a call would do: a kind such as "read", "delete" or
	// "send", a target, and the traits that policy rules match on.
	Effect = event.Effect
	// Finding is an injection, a secret or a piece of personal data.
	Finding = event.Finding
	// Origin says where a value of a call was seen before.
	Origin = event.Origin
	// StoppedTool is a tool that a rule stops, of a manifest with a [Screen].
	StoppedTool = event.StoppedTool
	// Question is what a [Judge] is asked about one effect.
	Question = event.Question
	// Record is one inspected event, redacted: an entry of the audit log, and
	// part of what a session needs to resume.
	Record = event.Record
)

// The verdicts. Allow means "no objection", never an approval on the user's behalf.
const (
	Allow = event.Allow
	Ask   = event.Ask
	Deny  = event.Deny
)

// Answer is what came of putting an [Ask] to a person.
type Answer = event.Answer

// The answers, for [Session.Answer].
const (
	Once       = event.Once       // this call may run
	ForSession = event.ForSession // and in this session, all that its remedy would allow
	Always     = event.Always     // and the caller carries out the remedy
	Refused    = event.Refused
	Unanswered = event.Unanswered
)

// ErrConflict is a [Store]'s error for a record whose Seq is taken.
var ErrConflict = event.ErrConflict
