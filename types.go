package cordon

import (
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
)

// These types are shared with Cordon's internal packages, so they are aliases. Since "go doc"
// does not follow an alias, each comment repeats the fields, and a test keeps them the same.

// Event is one step of an agent's run. Its JSON form is the trace format.
// Its fields are:
//
//	Kind Kind
//
//	// Content is the text of a prompt, a result or a report.
//	Content string
//	// Source says where Content came from. A result without one takes it from
//	// its call. A prompt whose source is not the user, such as a compaction
//	// summary, carries none of the user's authority.
//	Source Source
//
//	// Role says whose words a prompt is.
//	Role Role
//
//	// Tool names the tool of a call or result, as the agent spells it.
//	Tool string
//	// Args holds a call's arguments, usually a JSON object.
//	Args json.RawMessage
//	// CallID ties a result to its call. Without it, results pair with calls of
//	// the same tool.
//	CallID string
//	// Dir is the folder in which a call runs, if the agent says.
//	Dir string
//	// Failed marks the result of a call that ended in an error.
//	Failed bool
//
//	// Server names the MCP server of a manifest, a call or a result.
//	Server string
//	// Tools is a manifest's list of tools.
//	Tools []Tool
//	// Screen is set on a manifest by a caller that will keep from the model
//	// whatever is stopped. The decision then says which tools those are.
//	Screen *Screen
//
//	// Agent names the subagent that acts. It is empty for the root agent.
//	Agent string
//	// Name names the subagent that is spawned or reports.
//	Name string
//	// Instructions is what a spawned subagent is told.
//	Instructions string
//	// GrantedTools lists a spawned subagent's tools. Nil inherits the parent's;
//	// an empty list grants none.
//	GrantedTools []string
type Event = event.Event

// Kind says what happened in an [Event].
type Kind = event.Kind

// Role says whose words a [UserPrompt] is.
type Role = event.Role

// Tool is one entry of an MCP server's manifest.
// Its fields are:
//
//	Name        string
//	Description string
//	Schema      json.RawMessage
//	Annotations json.RawMessage
type Tool = event.Tool

// Screen marks a manifest whose stopped parts the caller will withhold.
// Its fields are:
//
//	// Changed holds the indexes of the tools that differ from their pins.
//	Changed []int
type Screen = event.Screen

// Source is the place that text came from.
// Its fields are:
//
//	Kind SourceKind
//	Host string // of FromNetwork
//	Name string // of FromMCPServer and FromSubagent; the tool, for local output
//	Path string // of FromFile
type Source = event.Source

// SourceKind is the sort of place that a [Source] is.
type SourceKind = event.SourceKind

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

// Decision is a verdict with its grounds. Its text is redacted, but may quote
// an attacker: escape it for wherever it is shown.
// Its fields are:
//
//	Verdict Verdict
//	// Shadowed is the verdict that shadow mode held back.
//	Shadowed Verdict
//	// Rule names the rule that decided. It is empty if none matched.
//	Rule string
//	// Reason says what was stopped and why, briefly enough for the model.
//	Reason string
//	// Target says what a rule stopped, such as "Running make". Reason has it too, before a colon.
//	Target string
//	// Remedy is a command line by which the user can lift this block.
//	Remedy string
//	// Grants are what would lift it, as data.
//	Grants []Grant
//	// OWASP is the rule's category in the OWASP Top 10 for LLM Applications
//	// 2025, such as "LLM01".
//	OWASP string
//	// Judged says what the judge answered for each escalate rule, or why the
//	// rule's fallback was taken.
//	Judged []string
//	// Answer is set in the decision that ends a call's wait for a person, and
//	// AnsweredBy names who gave it.
//	Answer     Answer
//	AnsweredBy string
//	// Warning is a note for the model about a text that it is about to read.
//	Warning string
//
//	Effects  []Effect
//	Findings []Finding
//	// Origin says where the value that mattered came from, if that is known.
//	Origin *Origin
//	// Stopped lists the tools of a screened manifest that a rule stops, or would
//	// but for shadow mode.
//	Stopped []StoppedTool
type Decision = event.Decision

// Verdict is [Allow], [Ask] or [Deny].
type Verdict = event.Verdict

// Grant is one entry of a policy that would lift a block. Kind is the policy's key,
// such as "allow_hosts", "exceptions" or "allow_calls".
// Its fields are:
//
//	Kind  Kind
//	Value string
//	// Rule is that of an Exception.
//	Rule string
//	// Method and Path are those of a Request. For a Repository, Path is the workspace.
//	Method string
//	Path   string
//	// Profile and Workspace are set only under "cordon run": the profile, and the workspace, that it is for.
//	Profile   string
//	Workspace string
type Grant = grant.Grant

// Effect is one thing that a call would do, of a kind such as "read", "delete" or "send".
// Its fields are:
//
//	Kind EffectKind
//	// Target is the path, host, recipient, command or tool that is acted on.
//	Target string
//	// Traits are what the firewall found to be true of it. Rules match on them.
//	Traits []Trait
type Effect = event.Effect

// Finding is an injection, a secret or a piece of personal data.
// Its fields are:
//
//	Kind FindingKind
//	// Rule names what was recognised, such as "github-pat" or "card".
//	Rule string
//	// Start and End are byte offsets into the text that was scanned: an event's
//	// content, or the part of it that In names.
//	Start int
//	End   int
//	In    string
//	// Score is the detector's confidence, from 0 to 1.
//	Score float64
type Finding = event.Finding

// Origin says where a value of a call was seen before.
// Its fields are:
//
//	Value   string
//	Source  Source
//	Setting Setting
//	// Passage quotes the request, if the value stood in one.
//	Passage string
type Origin = event.Origin

// StoppedTool is a tool that a rule stops, of a manifest with a [Screen].
// Its fields are:
//
//	Index int
//	Rule  string
type StoppedTool = event.StoppedTool

// Question is what a [Judge] is asked about one effect.
// Its fields are:
//
//	// Prompts are the user's latest words, oldest first.
//	Prompts []string
//	// Event is the call.
//	Event Event
//	// Proposed is the decision that the rule would make: the effect, the rule's
//	// reason, and the origin of the value without its passage.
//	Proposed Decision
type Question = event.Question

// Record is one inspected event, redacted: an entry of the audit log, and
// part of what a session needs to resume.
// Its fields are:
//
//	Session string
//	// Seq counts a session's records from 1, without gaps.
//	Seq      int64
//	Time     time.Time
//	Event    Event
//	Decision Decision
//	// Memory is what the session learned beyond Event. A store keeps it as it is.
//	Memory json.RawMessage
//	// EndUser names whom the agent served, and Traceparent is the W3C header of the
//	// application's trace. A server sets them.
//	EndUser     string
//	Traceparent string
//	// ViaAPI says that the event's sender enforces the decision and handles an ask itself.
//	ViaAPI bool
//	// Unasked says that the verdict is Ask, and that the event was refused because nobody could be asked.
//	Unasked bool
type Record = event.Record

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
