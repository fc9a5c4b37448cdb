package event

import "github.com/cordon/cordon/internal/base/grant"

// Verdict is the firewall's answer to an event.
type Verdict string

// The verdicts, from the mildest to the strictest. Allow means "no objection":
// it never stands in for a permission that the agent would ask of its user.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Stricter reports whether v interrupts more than w does.
func (v Verdict) Stricter(w Verdict) bool { return v.rank() > w.rank() }

func (v Verdict) rank() int {
	switch v {
	case Allow:
		return 0
	case Ask:
		return 1
	}
	return 2 // a verdict that nobody set must not pass for Allow
}

// Decision is a verdict with its grounds. All its text is redacted, but may
// quote an attacker: escape it for wherever it is shown.
type Decision struct {
	Verdict Verdict `json:"verdict"`
	// Shadowed is the verdict that shadow mode held back.
	Shadowed Verdict `json:"shadowed,omitempty"`
	// Rule names the rule that decided. It is empty if none matched.
	Rule string `json:"rule"`
	// Reason says what was stopped and why, briefly enough for the model.
	Reason string `json:"reason"`
	// Target says what a rule stopped, such as "Running make". Reason has it too, before a colon.
	Target string `json:"target,omitempty"`
	// Remedy is a command line by which the user can lift this block.
	Remedy string `json:"remedy,omitempty"`
	// Grants are what would lift it, as data.
	Grants []grant.Grant `json:"grants,omitempty"`
	// OWASP is the rule's category in the OWASP Top 10 for LLM Applications
	// 2025, such as "LLM01".
	OWASP string `json:"owasp,omitempty"`
	// Judged says what the judge answered for each escalate rule, or why the
	// rule's fallback was taken.
	Judged []string `json:"judged,omitempty"`
	// Answer is set in the decision that ends a call's wait for a person, and
	// AnsweredBy names who gave it.
	Answer     Answer `json:"answer,omitempty"`
	AnsweredBy string `json:"answered_by,omitempty"`
	// Warning is a note for the model about a text that it is about to read.
	Warning string `json:"warning,omitempty"`

	Effects  []Effect  `json:"effects,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
	// Origin says where the value that mattered came from, if that is known.
	Origin *Origin `json:"origin,omitempty"`
	// Stopped lists the tools of a screened manifest that a rule stops, or would
	// but for shadow mode.
	Stopped []StoppedTool `json:"stopped,omitempty"`
}

// StoppedTool is one tool of a manifest, by its index, and the rule that stops it.
type StoppedTool struct {
	Index int    `json:"index"`
	Rule  string `json:"rule"`
}

// FindingKind is the detector that made a finding.
type FindingKind string

// The kinds of finding.
const (
	FoundInjection FindingKind = "injection"
	FoundSecret    FindingKind = "secret"
	FoundPII       FindingKind = "pii"
)

// Finding is something that a detector saw. It never holds the matched text.
type Finding struct {
	Kind FindingKind `json:"kind"`
	// Rule names what was recognised, such as "github-pat" or "card".
	Rule string `json:"rule"`
	// Start and End are byte offsets into the text that was scanned: an event's
	// content, or the part of it that In names.
	Start int    `json:"start"`
	End   int    `json:"end"`
	In    string `json:"in,omitempty"`
	// Score is the detector's confidence, from 0 to 1.
	Score float64 `json:"score"`
}

// Setting is the kind of text in which a value was seen.
type Setting string

// The settings, from the most trusted to the least.
const (
	InPrompt    Setting = "prompt"    // the user wrote it
	InField     Setting = "field"     // it was a whole field of a result
	InProse     Setting = "prose"     // it stood in running text
	InRequest   Setting = "request"   // it stood in a passage that asks the reader to act
	InInjection Setting = "injection" // that passage also bears the marks of an attack
)

// Origin says where a value of a call was seen before.
type Origin struct {
	Value   string  `json:"value"`
	Source  Source  `json:"source"`
	Setting Setting `json:"setting"`
	// Passage quotes the request, if the value stood in one.
	Passage string `json:"passage,omitempty"`
}

// Question is what a judge is asked about one effect. All its text is redacted,
// and it quotes no result.
type Question struct {
	// Prompts are the user's latest words, oldest first.
	Prompts []string
	// Event is the call.
	Event Event
	// Proposed is the decision that the rule would make: the effect, the rule's
	// reason, and the origin of the value without its passage.
	Proposed Decision
}
